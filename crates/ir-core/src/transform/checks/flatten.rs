//! Turns the kernel into one function whose plain variables are SSA values.
//!
//! Unoptimised code keeps every index and pointer in memory, where neither bounds nor proofs could
//! follow it. LLVM's SROA mends that, but it also deletes an access that it sees to be out of
//! bounds, and the fault would go unreported. So it is only shown the variables whose every access
//! is in bounds by its constants.

use super::provenance::constant_offset;
use crate::analysis::Cfg;
use crate::transform::inline_all;
use crate::{Builder, Function, Inst, InstKind, Module, Result, Value};

/// The name of an unknown function, which makes SROA leave alone the variables passed to it.
const PIN: &str = "ks.pin";
/// Each round frees the variables whose addresses were kept in those of the last.
const ROUNDS: usize = 8;

pub(super) fn flatten(module: &mut Module) -> Result<()> {
    inline_all(module)?;
    let insts = module.kernel()?.insts();
    // What is left of gathers and scatters.
    if insts.iter().any(|inst| inst.ty().is_vector() && matches!(inst.kind(), InstKind::Gep { .. }))
    {
        insts.into_iter().for_each(fold_missing_lane);
        module.run_passes("function(scalarizer)")?;
    }
    remove_dead_blocks(module.kernel()?);
    gather_allocas(module.kernel()?);
    for _ in 0..ROUNDS {
        let (safe, risky): (Vec<_>, Vec<_>) =
            allocas(module.kernel()?).into_iter().partition(|&alloca| is_always_in_bounds(alloca));
        if safe.is_empty() {
            break;
        }
        let is_last = risky.is_empty();
        for alloca in risky {
            let pin = format!("{PIN}.{}", alloca.ty().mangled());
            let pin = module.declare_function(&pin, module.void().function(&[alloca.ty()]));
            Builder::after(alloca).call(pin, &[*alloca]);
        }
        module.run_passes("function(sroa<preserve-cfg>)")?;
        for pin in module.functions().into_iter().filter(|f| f.name().starts_with(PIN)) {
            pin.callers().into_iter().for_each(Inst::erase);
            pin.erase();
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

/// LLVM's scalarizer crashes on a constant lane that is out of range.
fn fold_missing_lane(inst: Inst<'_>) {
    if let InstKind::ExtractElement { vector, index }
    | InstKind::InsertElement { vector, index, .. } = inst.kind()
        && index.const_bits().is_some_and(|lane| lane >= vector.ty().lanes().into())
    {
        inst.replace_with(inst.ty().poison());
    }
}

/// Gives the kernel a new entry block that holds all its variables and nothing else, so that each
/// exists once and what is computed there is available everywhere.
pub(super) fn gather_allocas(kernel: Function<'_>) {
    let Some(old) = kernel.entry() else { return };
    let entry = kernel.append_block("checks");
    entry.move_after(old);
    old.move_after(entry);
    let b = Builder::at_end(entry);
    allocas(kernel).into_iter().for_each(|alloca| b.move_inst(alloca));
    b.jump(old);
}

pub(super) fn allocas(kernel: Function<'_>) -> Vec<Inst<'_>> {
    let has_fixed_size = |inst: &Inst<'_>| {
        inst.ty().is_pointer()
            && matches!(inst.kind(), InstKind::Alloca { count, .. } if count.const_u64().is_some())
    };
    kernel.insts().into_iter().filter(has_fixed_size).collect()
}

/// The bytes of a variable from [`allocas`].
pub(super) fn alloca_bytes(alloca: Inst<'_>) -> u64 {
    let InstKind::Alloca { ty, count, .. } = alloca.kind() else { return 0 };
    ty.size().saturating_mul(count.const_u64().unwrap_or(u64::MAX))
}

/// Dead code may use its own results, which would lead the later steps in circles.
fn remove_dead_blocks(kernel: Function<'_>) {
    let cfg = Cfg::new(kernel);
    let is_live = |block| cfg.number(block).is_some();
    for phi in cfg.blocks().iter().flat_map(|block| block.phis()) {
        let mut incoming = phi.incoming();
        if incoming.extract_if(.., |&mut (_, from)| !is_live(from)).count() > 0 {
            phi.with_incoming(incoming);
        }
    }
    kernel.blocks().into_iter().filter(|&block| !is_live(block)).for_each(|block| block.erase());
}

fn is_always_in_bounds(alloca: Inst<'_>) -> bool {
    let bytes = alloca_bytes(alloca);
    let mut pending: Vec<(Value<'_>, u64)> = vec![(*alloca, 0)];
    while let Some((pointer, offset)) = pending.pop() {
        let fits = |size: u64| offset <= bytes && size <= bytes - offset;
        for user in pointer.inst_users() {
            let is_safe = match user.kind() {
                InstKind::Load { ty, access, .. } => access.is_plain() && fits(ty.store_size()),
                InstKind::Store { value, access, .. } => {
                    value != pointer && access.is_plain() && fits(value.ty().store_size())
                }
                InstKind::Gep { source, indices, .. } => constant_offset(source, &indices)
                    .map(|step| pending.push((*user, offset.wrapping_add_signed(step))))
                    .is_some(),
                InstKind::Cast { to, .. } if to.is_pointer() => {
                    pending.push((*user, offset));
                    true
                }
                InstKind::Call { args, .. } => match user.intrinsic() {
                    Some("llvm.lifetime.start" | "llvm.lifetime.end") => true,
                    Some("llvm.memcpy" | "llvm.memmove" | "llvm.memset") => {
                        args[2].const_u64().is_some_and(fits)
                    }
                    _ => false,
                },
                _ => false,
            };
            if !is_safe {
                return false;
            }
        }
    }
    true
}
