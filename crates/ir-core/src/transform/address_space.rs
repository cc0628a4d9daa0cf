//! Moves the uses of a pointer to another address space.
//!
//! LLVM's C API cannot change a value's type, so the addresses are made again from the new pointer.
//! A phi or a select follows only if all its pointers do, and whatever cannot follow stays on the
//! old pointer. The function therefore keeps its meaning at every step.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expand_constant_exprs;
use crate::analysis::Cfg;
use crate::{Builder, CastOp, Function, Inst, InstKind, Type, Value, ValueKind};

/// Makes the accesses of `function` through `old` go through `new`, which is the same memory in
/// another address space, and is defined wherever `old` is used.
///
/// `follow` is offered each other use, with the address that it has and the one that it could have.
///
/// ```
/// use ir_core::{Module, transform::change_address_space};
///
/// let module = Module::parse("f.ll", "define i32 @f(ptr addrspace(4) %any, ptr addrspace(1) %p) {
///     %second = getelementptr i32, ptr addrspace(4) %any, i64 1
///     %value = load i32, ptr addrspace(4) %second
///     ret i32 %value }")?;
/// let f = module.function("f").unwrap();
/// change_address_space(f, f.param(0), f.param(1), |_, _, _| ());
/// assert!(!f.param(0).is_used());
/// # Ok::<(), ir_core::Error>(())
/// ```
#[doc(alias = "FixAddressSpaceInAllUses")]
pub fn change_address_space<'m>(
    function: Function<'m>,
    old: Value<'m>,
    new: Value<'m>,
    mut follow: impl FnMut(Inst<'m>, Value<'m>, Value<'m>),
) {
    if old.is_constant() {
        expand_constant_exprs(function);
    }
    let order: Vec<_> =
        Cfg::new(function).blocks().iter().flat_map(|block| block.insts()).collect();
    let derived = derived_from(old, &order);
    let mut twins = FxHashMap::from_iter([(old, new)]);
    for &inst in &derived {
        let (b, mut kind) = (Builder::before(inst), inst.kind());
        let twin = if inst.is_phi() {
            *b.phi(new.ty(), &[])
        } else {
            kind.operands_mut()
                .into_iter()
                .for_each(|it| *it = twins.get(it).copied().unwrap_or(*it));
            b.emit_flagged(&kind, inst.flags())
        };
        twins.insert(*inst, twin);
    }
    for phi in derived.iter().filter(|inst| inst.is_phi()) {
        let twin = twins[&**phi].as_inst();
        for (value, from) in phi.incoming() {
            // Only a value from a block that never runs has no twin.
            let value = twins.get(&value).copied().unwrap_or(new.ty().poison());
            twin.inspect(|twin| twin.add_incoming(value, from));
        }
    }

    for user in order.into_iter().filter(|inst| !twins.contains_key(&**inst) && **inst != new) {
        let moved = |ptr| twins.get(&ptr).copied();
        match user.kind() {
            InstKind::Load { ptr, .. }
            | InstKind::Store { ptr, .. }
            | InstKind::AtomicRmw { ptr, .. }
            | InstKind::CmpXchg { ptr, .. } => {
                if let Some(copy) = moved(ptr).and_then(|ptr| clone_access(user, ptr, None)) {
                    if copy.ty().is_void() { user.erase() } else { user.replace_with(copy) }
                }
            }
            InstKind::Cast { op: CastOp::AddrSpaceCast, value, to } if to == new.ty() => {
                moved(value).inspect(|&twin| user.replace_with(twin));
            }
            _ => {
                let offer = user.operands().into_iter().find_map(|it| Some((it, moved(it)?)));
                offer.inspect(|&(address, twin)| follow(user, address, twin));
            }
        }
    }
    let made = derived.iter().filter_map(|inst| twins[&**inst].as_inst());
    erase_unused(derived.iter().copied().chain(made).filter(|inst| **inst != new).collect());
}

/// The addresses that are made from `root` and nothing else, in `order`.
fn derived_from<'m>(root: Value<'m>, order: &[Inst<'m>]) -> Vec<Inst<'m>> {
    let inputs = |inst: &Inst<'m>| match inst.kind() {
        _ if inst.ty() != root.ty() || **inst == root => None,
        InstKind::Gep { base: value, .. } | InstKind::Freeze { value } => Some(vec![value]),
        InstKind::Select { then, otherwise, .. } => Some(vec![then, otherwise]),
        InstKind::Phi { .. } => Some(inst.operands()),
        _ => None,
    };
    // Starting from all of them lets a loop's phi and its step vouch for each other.
    let mut derived: Vec<_> =
        order.iter().filter_map(|inst| Some((*inst, inputs(inst)?))).collect();
    loop {
        let known: FxHashSet<_> = derived.iter().map(|it| *it.0).chain([root]).collect();
        derived.retain(|(_, inputs)| inputs.iter().all(|input| known.contains(input)));
        if derived.len() + 1 == known.len() {
            return derived.into_iter().map(|it| it.0).collect();
        }
    }
}

/// Erases those of `insts` that only others of them use.
fn erase_unused(insts: Vec<Inst<'_>>) {
    let mut dead: FxHashSet<_> = insts.iter().copied().collect();
    let is_needed = |inst: &Inst<'_>| inst.inst_users().iter().any(|user| !dead.contains(user));
    let mut live: Vec<_> = insts.iter().copied().filter(is_needed).collect();
    while let Some(inst) = live.pop() {
        if dead.remove(&inst) {
            live.extend(inst.operands().into_iter().filter_map(Value::as_inst));
        }
    }
    insts.into_iter().filter(|inst| dead.contains(inst)).for_each(Inst::erase);
}

/// Puts before a load, a store or an atomic update a copy that goes through `ptr`, of any address
/// space. It keeps the alignment, ordering and metadata. A store writes `stored`, if that is given.
#[doc(alias("cloneLoad", "cloneStore"))]
pub fn clone_access<'m>(
    inst: Inst<'m>,
    ptr: Value<'m>,
    stored: Option<Value<'m>>,
) -> Option<Inst<'m>> {
    let mut kind = inst.kind();
    match &mut kind {
        InstKind::Store { ptr: place, value, .. } => {
            (*place, *value) = (ptr, stored.unwrap_or(*value))
        }
        InstKind::Load { ptr: place, .. }
        | InstKind::AtomicRmw { ptr: place, .. }
        | InstKind::CmpXchg { ptr: place, .. } => *place = ptr,
        _ => return None,
    }
    let copy = Builder::before(inst).emit(&kind).as_inst()?;
    copy.copy_all_metadata(inst);
    Some(copy)
}

impl<'m> Builder<'m> {
    /// The pointer of type `to` that has the same number as `pointer`. Unlike an address-space
    /// cast, this suits spaces whose pointers are offsets into a buffer.
    #[doc(alias = "mutatePtrType")]
    pub fn retype_pointer(&self, pointer: Value<'m>, to: Type<'m>) -> Value<'m> {
        match pointer.operation() {
            _ if pointer.ty() == to => pointer,
            _ if pointer.value_kind() == ValueKind::Zero => to.zero(),
            Some(InstKind::Cast { op: CastOp::IntToPtr, value, .. }) => {
                self.cast(CastOp::IntToPtr, value, to)
            }
            _ => {
                let number = self.cast(CastOp::PtrToInt, pointer, self.module().i64());
                self.cast(CastOp::IntToPtr, number, to)
            }
        }
    }
}
