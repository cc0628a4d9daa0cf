//! Lowers `printf` to records in a buffer, which the host formats after the launch.
//!
//! A call reserves its record with one atomic add, and fills it only if all of it fits. Strings
//! are never read: a pointer is compared with each literal's address and recorded as an offset in
//! the host's copy of them. So whatever the arguments are, only the buffer is touched.

use ir_core::abi::internal::printf::{ArgKind, ArgType, Table, header};
use ir_core::kernel::WorkItem;
use ir_core::transform::remove_unused_symbols;
use ir_core::{
    Access, Atomic, Axis, Builder, Error, Global, Inst, Module, Op, Ordering, Result, RmwOp, Scope,
    Value,
};

/// Replaces each [`Op::Printf`] by stores to [`Op::PrintfBuffer`], and returns what is needed to
/// read them, unless there was none. A call gives 0, or -1 once records fill `buffer_bytes`.
///
/// ```
/// let text = r#"@hello = addrspace(2) constant [4 x i8] c"hi\0A\00"
/// define spir_kernel void @greet() {
///     call i32 @ks.printf(ptr addrspace(2) @hello)
///     ret void
/// }
/// declare i32 @ks.printf(ptr addrspace(2))"#;
/// let mut module = ir_core::Module::parse("greet.ll", text)?;
/// let table = kernel_lib::internal::lower_printf(&mut module, 1 << 20)?;
/// assert_eq!(table.map(|table| table.sites.len()), Some(1));
/// # Ok::<(), ir_core::Error>(())
/// ```
pub fn lower_printf(module: &mut Module, buffer_bytes: u32) -> Result<Option<Table>> {
    let calls = module.ops().into_iter().filter(|&(_, op)| op == Op::Printf);
    let calls: Vec<_> = calls.map(|(call, _)| call).collect();
    if calls.is_empty() {
        return Ok(None);
    }
    let mut table = Table::default();
    table.capacity = buffer_bytes / 4;
    let literals = Literals::gather(module, &calls, &mut table.strings);
    for call in calls {
        let (b, args, int) = (&Builder::before(call), call.args(), module.i32());
        let mut words = vec![int.const_int(table.sites.len() as u64 + 1)];
        words.extend(Axis::ALL.map(|axis| {
            let ask = |query| b.op(Op::WorkItem(query, axis), &[]);
            b.trunc(b.sub(ask(WorkItem::GlobalId), ask(WorkItem::GlobalOffset)), int)
        }));
        words.push(literals.offset_of(b, args[0]));
        let mut types = Vec::new();
        for &arg in &args[1..] {
            let refusal =
                || Error::unsupported(format!("printing a {}", arg.ty()), call.source_loc());
            let ty = arg.ty().as_printf_arg().ok_or_else(refusal)?;
            words.extend(words_of(b, arg, ty, &literals));
            types.push(ty);
        }
        table.sites.push(types);
        call.replace_with(append_record(b, &words));
    }
    remove_unused_symbols(module);
    Ok(Some(table))
}

fn words_of<'m>(
    b: &Builder<'m>,
    arg: Value<'m>,
    ty: ArgType,
    literals: &Literals<'m>,
) -> Vec<Value<'m>> {
    let (module, int) = (b.module(), b.module().i32());
    let halves = |wide| b.decompose(b.bitcast(wide, int.vector(2)));
    let lane_words = |lane| match ty.kind {
        ArgKind::Int(..=32) => vec![b.zext(lane, int)],
        ArgKind::Float => vec![b.bitcast(b.convert_signed(lane, module.f32()), int)],
        ArgKind::Double => halves(lane),
        ArgKind::Int(_) | ArgKind::Pointer => halves(b.convert_unsigned(lane, module.i64())),
        ArgKind::Constant => {
            [halves(b.convert_unsigned(lane, module.i64())), vec![literals.offset_of(b, lane)]]
                .concat()
        }
    };
    b.decompose(arg).into_iter().flat_map(lane_words).collect()
}

/// Gives `printf`'s result.
fn append_record<'m>(b: &Builder<'m>, words: &[Value<'m>]) -> Value<'m> {
    let (int, buffer) = (b.module().i32(), b.op(Op::PrintfBuffer, &[]));
    let field = |index: usize| b.element_ptr(int, buffer, index);
    let atomic = Atomic { ordering: Ordering::Relaxed, scope: Scope::Device };
    let capacity = b.load(int, field(header::CAPACITY));
    let length = int.const_int(words.len() as u64);

    // Once the buffer is full the count stands still, so it cannot wrap round to a used place.
    let access = Access { atomic: Some(atomic), ..Access::aligned(4) };
    let used = b.load_with(int, field(header::USED), access);
    let reserve = || vec![b.atomic_rmw(RmwOp::Add, field(header::USED), length, atomic)];
    let start = b.if_else(b.ule(used, capacity), reserve, || vec![used])[0];
    let fits = b.and(b.ule(start, capacity), b.ule(length, b.sub(capacity, start)));
    let fill = || {
        let record = b.element_ptr(int, field(header::WORDS), start);
        words
            .iter()
            .enumerate()
            .for_each(|(at, &word)| b.store(b.element_ptr(int, record, at), word));
        vec![int.zero()]
    };
    let count_loss = || {
        b.atomic_rmw(RmwOp::Add, field(header::LOST), int.const_int(1), atomic);
        vec![int.const_int(-1)]
    };
    b.if_else(fits, fill, count_loss)[0]
}

/// The string literals that calls may name, each with its offset in the host's copy.
struct Literals<'m>(Vec<(Global<'m>, u64)>);

impl<'m> Literals<'m> {
    fn gather(module: &'m Module, calls: &[Inst<'m>], strings: &mut Vec<u8>) -> Self {
        let is_string =
            |arg: &Value<'_>| arg.ty().as_printf_arg().map(|ty| ty.kind) == Some(ArgKind::Constant);
        let named: Vec<_> = calls.iter().flat_map(|call| call.args()).filter(is_string).collect();
        let any = named.iter().any(|pointer| pointer.as_global().is_none());
        let candidates = module.globals().into_iter().filter(|g| any || named.contains(g));
        let copy = |global: Global<'m>| {
            let offset = strings.len() as u64;
            strings.extend(global.string_literal()?);
            strings.push(0);
            Some((global, offset))
        };
        Self(candidates.filter_map(copy).collect())
    }

    fn offset_of(&self, b: &Builder<'m>, pointer: Value<'m>) -> Value<'m> {
        let (int, wide) = (b.module().i32(), b.module().i64());
        let nowhere = int.const_int(Table::NO_STRING);
        if let Some(global) = pointer.as_global() {
            let found = self.0.iter().find(|literal| literal.0 == global);
            return found.map_or(nowhere, |literal| int.const_int(literal.1));
        }
        // Freezing keeps the builder from folding addresses into constant expressions.
        let address = b.freeze(b.convert_unsigned(pointer, wide));
        self.0.iter().fold(nowhere, |found, &(global, offset)| {
            let within = b.sub(address, b.convert_unsigned(*global, wide));
            let here = b.ult(within, global.value_type().size());
            b.select(here, b.add(b.trunc(within, int), offset), found)
        })
    }
}
