//! Variables, addresses, and accesses to memory.

use ir_core::abi::ProgramVariables;
use ir_core::analysis::Address;
use ir_core::internal::lay_out_globals;
use ir_core::{
    Access, Atomic, Error, Flags, Global, Inst, Module, Ordering, Result, Scope, Type, TypeKind,
    Value,
};
use rspirv::spirv::{
    self, Capability, Decoration, MemoryAccess, MemorySemantics, Op, StorageClass, Word,
};

use super::writer::MAX_OPERANDS;
use super::{Producer, class_of};

/// The variables that have initial values, laid out side by side to get at their bytes.
struct Constants<'m> {
    globals: Vec<Global<'m>>,
    layout: ProgramVariables,
    bytes: Vec<u8>,
    /// The id of each that has been declared.
    ids: Vec<Option<Word>>,
}

impl<'m> Producer<'_, 'm> {
    pub(super) fn declare_globals(&mut self, module: &'m Module) -> Result<()> {
        let refuse = |global: Global<'_>| {
            Error::unsupported(format!("the initial value of `{}`", global.name()), None)
        };
        let used = module.globals().into_iter().filter(|global| global.is_used());
        let is_local = |global: &Global<'_>| class_of(global.ty()) == Some(StorageClass::Workgroup);
        let (locals, globals): (Vec<_>, Vec<_>) = used.partition(is_local);
        for local in locals {
            let is_blank = local.initializer().is_none_or(Value::is_undefined);
            let ty = self.storage(local.value_type(), 1).filter(|_| is_blank);
            let id = ty.and_then(|ty| self.variable(*local, ty, local.align(), None));
            id.ok_or_else(|| refuse(local))?;
        }

        let layout = lay_out_globals(&globals)?;
        let mut bytes = vec![0; layout.bytes() as usize];
        layout.initialize(&mut bytes, |_| 0);
        let mut constants = Constants { ids: vec![None; globals.len()], globals, layout, bytes };
        // Each comes after those that it points to, which leaves a cycle undeclared.
        let mut pending: Vec<_> = (0..constants.ids.len()).collect();
        while let Some(&first) = pending.first() {
            let before = pending.len();
            pending.retain(|&index| {
                constants.ids[index] = self.declare_constant(&constants, index);
                constants.ids[index].is_none()
            });
            if pending.len() == before {
                return Err(refuse(constants.globals[first]));
            }
        }
        Ok(())
    }

    fn declare_constant(&mut self, constants: &Constants<'m>, index: usize) -> Option<Word> {
        let (global, place) = (constants.globals[index], &constants.layout.variables[index]);
        let range = place.offset..place.offset + place.size;
        let pointers = constants.layout.pointers.iter().filter(|it| range.contains(&it.offset));
        let pointers = pointers.map(|it| Some((it, constants.ids[it.target]?)));
        let pointers = pointers.collect::<Option<Vec<_>>>()?;
        let element = element_of(global.value_type()).filter(|_| pointers.is_empty());
        let element = element.unwrap_or(global.module().i8());

        let (mut members, mut at) = (Vec::new(), range.start as usize);
        for (pointer, target) in pointers {
            members.extend(self.arrays(element, &constants.bytes[at..pointer.offset as usize])?);
            let ty = self.ty(constants.globals[pointer.target].ty())?;
            let start =
                self.out.declare(Op::SpecConstantOp, Some(ty), &[Op::Bitcast as Word, target]);
            let chain =
                [Op::PtrAccessChain as Word, start, self.out.integer(64, pointer.addend as u64)];
            members.push((ty, self.out.declare(Op::SpecConstantOp, Some(ty), &chain)));
            at = pointer.offset as usize + 8;
        }
        let has_pointers = !members.is_empty();
        let rest =
            if range.is_empty() { &[0; 8] } else { &constants.bytes[at..range.end as usize] };
        members.extend(self.arrays(element, rest)?);
        let (ty, value) = match members[..] {
            [only] if !has_pointers => only,
            _ if members.len() > MAX_OPERANDS => return None,
            _ => {
                let (types, values): (Vec<_>, Vec<_>) = members.into_iter().unzip();
                let ty = self.out.declare_new(Op::TypeStruct, None, &types);
                self.out.decorate(ty, Decoration::CPacked, &[]);
                let op =
                    if has_pointers { Op::SpecConstantComposite } else { Op::ConstantComposite };
                (ty, self.out.declare_new(op, Some(ty), &values))
            }
        };
        let id = self.variable(*global, ty, place.align, Some(value))?;
        if class_of(global.ty())? != StorageClass::Function {
            self.out.decorate(id, Decoration::Constant, &[]);
        }
        Some(id)
    }

    /// The types and ids of constant arrays that hold `bytes` between them.
    fn arrays(&mut self, element: Type<'m>, bytes: &[u8]) -> Option<Vec<(Word, Word)>> {
        let (ty, size) = (self.ty(element)?, element.size() as usize);
        let array = |bytes: &[u8]| {
            let number =
                |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
            let constant = |bytes| self.out.constant(ty, 8 * size as u32, number(bytes));
            let values: Vec<_> = bytes.chunks(size).map(constant).collect();
            let array = self.out.array(ty, values.len() as u64);
            (array, self.out.declare_new(Op::ConstantComposite, Some(array), &values))
        };
        Some(bytes.chunks(size * MAX_OPERANDS).map(array).collect())
    }

    /// An array with room for `count` values of `ty`, in whole words for the sake of atomics.
    fn storage(&mut self, ty: Type<'m>, count: u64) -> Option<Word> {
        let element = element_of(ty).unwrap_or(ty.module().i32());
        let bytes = ty.size().checked_mul(count)?.max(1).checked_next_multiple_of(4)?;
        let id = self.ty(element)?;
        Some(self.out.array(id, bytes.div_ceil(element.size())))
    }

    /// Declares a variable of type `ty`, and makes `pointer` stand for its address.
    fn variable(
        &mut self,
        pointer: Value<'m>,
        ty: Word,
        align: u32,
        value: Option<Word>,
    ) -> Option<Word> {
        let class = class_of(pointer.ty()).filter(|&class| class != StorageClass::Generic)?;
        let (own, operands) =
            (self.out.pointer(class, ty), [&[class as Word], value.as_slice()].concat());
        let id = if class == StorageClass::Function {
            let id = self.out.new_id();
            self.out.prologue.push(Op::Variable, &[&[own, id], &operands[..]].concat());
            id
        } else {
            self.out.declare_new(Op::Variable, Some(own), &operands)
        };
        self.out.name(id, &pointer.name());
        self.out.decorate(id, Decoration::Alignment, &[align.max(8)]);
        let head = [
            self.ty(pointer.ty())?,
            self.values.get(&pointer).copied().unwrap_or_else(|| self.out.new_id()),
        ];
        self.out.code.push(Op::Bitcast, &[head[0], head[1], id]);
        self.values.insert(pointer, head[1]);
        Some(id)
    }

    pub(super) fn alloca(
        &mut self,
        inst: Inst<'m>,
        ty: Type<'m>,
        count: u64,
        align: u32,
    ) -> Option<()> {
        let ty = self.storage(ty, count)?;
        let zeros = self.entry.checked.then(|| self.out.null(ty));
        self.variable(*inst, ty, align, zeros).map(drop)
    }

    /// Steps in the array's own elements where it can, which lets a driver keep a private array in
    /// registers and see that work-items touch neighbours.
    pub(super) fn element_address(
        &mut self,
        inst: Inst<'m>,
        source: Type<'m>,
        base: Value<'m>,
        indices: &[Value<'m>],
    ) -> Option<()> {
        let Address { terms, constant, .. } = Address::of_gep(source, base, indices);
        let divides = |element: &Type<'m>| {
            terms.iter().map(|it| it.1).chain([constant]).all(|it| it % element.size() as i64 == 0)
        };
        let element = element_of(source).filter(divides).unwrap_or(source.module().i8());
        let (size, long) = (element.size() as i64, self.out.int(64));
        let mut sum = (constant != 0).then(|| self.out.integer(64, (constant / size) as u64));
        for (index, scale) in terms {
            let mut term = self.value(index)?;
            if index.ty().is_bool() {
                let choices = [u64::MAX, 0].map(|it| self.out.integer(64, it));
                term = self.out.compute(Op::Select, long, &[term, choices[0], choices[1]]);
            } else if index.ty().scalar_bits() != 64 {
                term = self.out.compute(Op::SConvert, long, &[term]);
            }
            if scale != size {
                let factor = self.out.integer(64, (scale / size) as u64);
                term = self.out.compute(Op::IMul, long, &[term, factor]);
            }
            sum = Some(sum.map_or(term, |sum| self.out.compute(Op::IAdd, long, &[term, sum])));
        }
        let Some(index) = sum else {
            let base = self.value(base)?;
            return self.alias(inst, base);
        };
        let in_bounds = inst.flags().contains(Flags::IN_BOUNDS);
        let op = if in_bounds { Op::InBoundsPtrAccessChain } else { Op::PtrAccessChain };
        let (typed, start) = self.pointer_to(element, base)?;
        let (end, bytes) = (self.out.compute(op, typed, &[start, index]), self.ty(inst.ty())?);
        let end = self.recast(end, typed, bytes);
        self.alias(inst, end)
    }

    /// The type of a pointer to `ty`, and `pointer` as one.
    pub(super) fn pointer_to(&mut self, ty: Type<'m>, pointer: Value<'m>) -> Option<(Word, Word)> {
        let (pointee, bytes, id) = (self.ty(ty)?, self.ty(pointer.ty())?, self.value(pointer)?);
        let typed = self.out.pointer(class_of(pointer.ty())?, pointee);
        Some((typed, self.recast(id, bytes, typed)))
    }

    /// A pointer is kept in memory as a 64-bit integer, though a driver's may be narrower.
    pub(super) fn load(&mut self, inst: Inst<'m>, ptr: Value<'m>, access: Access) -> Option<()> {
        let ty = if inst.ty().is_pointer() { inst.module().i64() } else { inst.ty() };
        let operands = [&[self.pointer_to(ty, ptr)?.1], &memory_operands(ty, access)[..]].concat();
        if ty == inst.ty() {
            return self.define(inst, Op::Load, &operands);
        }
        let long = self.out.int(64);
        let address = self.out.compute(Op::Load, long, &operands);
        self.define(inst, Op::ConvertUToPtr, &[address])
    }

    pub(super) fn store(&mut self, ptr: Value<'m>, value: Value<'m>, access: Access) -> Option<()> {
        let ty = if value.ty().is_pointer() { value.module().i64() } else { value.ty() };
        let operands = [self.pointer_to(ty, ptr)?.1, self.number(value)?];
        // Nothing may write constant memory, and a validator refuses even a store that never runs.
        if class_of(ptr.ty())? != StorageClass::UniformConstant {
            self.out.code.push(Op::Store, &[operands, memory_operands(ty, access)].concat());
        }
        Some(())
    }

    /// A value, or its address if it is a pointer.
    pub(super) fn number(&mut self, value: Value<'m>) -> Option<Word> {
        let (id, long) = (self.value(value)?, self.out.int(64));
        Some(if value.ty().is_pointer() {
            self.out.compute(Op::ConvertPtrToU, long, &[id])
        } else {
            id
        })
    }

    pub(super) fn atomic(
        &mut self,
        inst: Inst<'m>,
        op: Op,
        ptr: Value<'m>,
        atomic: Atomic,
        values: &[Value<'m>],
    ) -> Option<()> {
        if inst.ty().scalar_bits() == 64 {
            self.out.require(Capability::Int64Atomics);
        }
        let mut operands = vec![self.pointer_to(inst.ty(), ptr)?.1];
        operands.extend([self.scope(atomic.scope), self.semantics(atomic.ordering, ALL_MEMORY)]);
        if op == Op::AtomicCompareExchange {
            let on_failure = match atomic.ordering {
                Ordering::Release => Ordering::Relaxed,
                Ordering::AcqRel => Ordering::Acquire,
                same => same,
            };
            operands.push(self.semantics(on_failure, ALL_MEMORY));
        }
        operands.extend(self.operands(values)?);
        self.define(inst, op, &operands)
    }

    /// Buffers are coarse-grained, so nothing outside the device can watch them.
    pub(super) fn scope(&mut self, scope: Scope) -> Word {
        let scope =
            if scope > Scope::WorkGroup { spirv::Scope::Device } else { spirv::Scope::Workgroup };
        self.out.integer(32, scope as u64)
    }

    /// `fences` has OpenCL's flags: local memory, global memory, and images, which are global.
    pub(super) fn semantics(&mut self, ordering: Ordering, fences: u64) -> Word {
        let mut semantics = match ordering {
            Ordering::Unordered | Ordering::Relaxed => return self.out.integer(32, 0),
            Ordering::Acquire => MemorySemantics::ACQUIRE,
            Ordering::Release => MemorySemantics::RELEASE,
            Ordering::AcqRel => MemorySemantics::ACQUIRE_RELEASE,
            Ordering::SeqCst => MemorySemantics::SEQUENTIALLY_CONSISTENT,
        };
        semantics.set(MemorySemantics::WORKGROUP_MEMORY, fences & 0b001 != 0);
        semantics.set(MemorySemantics::CROSS_WORKGROUP_MEMORY, fences & 0b110 != 0);
        self.out.integer(32, semantics.bits().into())
    }
}

pub(super) const ALL_MEMORY: u64 = 0b111;

fn memory_operands(ty: Type<'_>, access: Access) -> [Word; 2] {
    let mut flags = MemoryAccess::ALIGNED;
    flags.set(MemoryAccess::VOLATILE, access.volatile);
    [flags.bits(), access.align.min(ty.size() as u32)]
}

/// The number type that `ty` is nested arrays and vectors of. Those that a device may lack become
/// integers of their size.
fn element_of(ty: Type<'_>) -> Option<Type<'_>> {
    match ty.kind() {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element_of(element),
        TypeKind::Int(8 | 16 | 32 | 64) | TypeKind::Float(32) => Some(ty),
        TypeKind::Float(_) => Some(ty.as_int()),
        _ => None,
    }
}
