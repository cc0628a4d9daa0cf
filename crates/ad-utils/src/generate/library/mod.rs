//! The derivatives of the calls that [`crate::library`] recognises.
//!
//! Each rule has up to three parts: a tangent, what the forward sweep saves for the reverse sweep,
//! and an adjoint. They are full of loops and branches, and the blocks of the function being
//! differentiated must not be split, so each is emitted by [`outline`] as a helper that is inlined
//! afterwards. Flags that are constants then leave only the one path that they select.

mod blas;
mod mpi;
mod probe;

use ir_core::{Builder, Inst, Value};

use super::sweep::Sweep;
use crate::library::{Library, Symbol};
use crate::runtime::{abort_if, call_c, outline, repeat_call};
use crate::{Diagnostic, ErrorKind, Mode, Result};

/// Terms to add to the adjoints of values.
pub(super) type Terms<'m> = Vec<(Value<'m>, Value<'m>)>;

/// The shadow of a pointer that has derivatives at least some of the time. It is the pointer itself
/// where those are in the table.
#[derive(Clone, Copy)]
struct Shadow<'m> {
    pointer: Value<'m>,
    /// Whether it has one this time.
    exists: Value<'m>,
}

impl<'m> Sweep<'_, 'm> {
    /// Adds the forward sweep's part of a call. `after` is just after it.
    pub(in crate::generate) fn library_call(
        &mut self,
        after: &Builder<'m>,
        call: Inst<'m>,
        library: Library,
    ) -> Result<()> {
        let (cx, before) = (self.cx, Builder::before(call));
        let Some(symbol) = Symbol::of_call(call) else { return Ok(()) };
        if let Some(reason) = cx.facts.guarded.get(&call) {
            for pointer in library.outputs(call).map(|output| output.pointer) {
                let is_given = before.ne(pointer, pointer.ty().zero());
                abort_if(
                    &before,
                    before.and(is_given, self.is_constant_memory(&before, pointer)),
                    reason,
                );
            }
        }
        let is_needed = cx.facts.is_active(*call)
            || library.outputs(call).any(|output| cx.facts.has_derivatives(output.pointer))
            || matches!(library, Library::Mpi(routine) if routine.has_floats());
        if is_needed && matches!(cx.request.mode, Mode::SplitForward | Mode::ErrorEstimate) {
            let problem = format!("`{}` has no rule in this mode", symbol.plain);
            let remedy = "use forward, reverse or split reverse mode";
            return Err(Diagnostic::new(ErrorKind::NoDerivative, call, problem, remedy).into());
        }
        match library {
            Library::Blas(routine) if is_needed => self.blas_call(after, call, routine, &symbol),
            Library::Mpi(routine) if !cx.facts.cut.contains(&call) => {
                self.mpi_call(call, routine, &symbol);
            }
            Library::Probe => self.probe_call(call),
            Library::Pointer(_) if cx.needs_shadow(*call) => {
                let shadow = |lane| {
                    let arg = |arg| self.shadow(after, arg, lane);
                    repeat_call(after, call, &call.args().into_iter().map(arg).collect::<Vec<_>>())
                };
                self.shadows.insert(*call, (0..cx.width).map(shadow).collect());
            }
            _ => {}
        }
        Ok(())
    }

    /// Emits the adjoint of a call, given that of its result in each lane, and gives the terms for
    /// its arguments in each lane.
    pub(super) fn library_adjoint(
        &self,
        b: &Builder<'m>,
        call: Inst<'m>,
        library: Library,
        seeds: &[Value<'m>],
    ) -> Vec<Terms<'m>> {
        let (Some(saved), Some(symbol)) = (self.saved.get(&call), Symbol::of_call(call)) else {
            return Vec::new();
        };
        // The rules choose for themselves what may be regrouped.
        let b = &b.clone();
        b.set_float_flags(ir_core::Flags::empty());
        let lanes = 0..self.cx.width;
        match library {
            Library::Blas(routine) => lanes
                .map(|lane| {
                    self.blas_adjoint(b, (call, routine, &symbol), seeds.get(lane).copied(), lane)
                })
                .collect(),
            Library::Mpi(routine) => {
                self.mpi_adjoint(b, call, routine, &symbol);
                Vec::new()
            }
            Library::Probe => {
                seeds.iter().map(|&seed| probe::adjoint(b, call, saved, seed)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn shadow_of(&self, b: &Builder<'m>, pointer: Value<'m>, lane: usize) -> Option<Shadow<'m>> {
        self.cx.facts.has_derivatives(pointer).then(|| Shadow {
            pointer: self.shadow(b, pointer, lane),
            exists: b.not(self.is_constant_memory(b, pointer)),
        })
    }

    /// Makes the function `free`, of this result type, release `block` together with the tape.
    fn free_with_tape(
        &self,
        b: &Builder<'m>,
        free: &str,
        result: ir_core::Type<'m>,
        block: Value<'m>,
    ) {
        if let Some(model) = call_c(b, free, result, &[block]).as_inst() {
            self.cx.tape.defer(b, self.state, model, &[block], b.module().const_bool(true));
            model.erase();
        }
    }
}

/// Zeroed memory for `count` items of `size` bytes.
fn allocate<'m>(b: &Builder<'m>, count: Value<'m>, size: u64) -> Value<'m> {
    let module = b.module();
    let block = call_c(b, "calloc", module.ptr(), &[b.max(count, 1), module.i64().const_int(size)]);
    abort_if(b, b.eq(block, module.ptr().zero()), "a rule's workspace does not fit in memory");
    block
}

fn free<'m>(b: &Builder<'m>, block: Value<'m>) {
    call_c(b, "free", b.module().void(), &[block]);
}

/// Like [`outline`], for code without results.
fn outline_effects<'m>(b: &Builder<'m>, body: impl FnOnce(&Builder<'m>)) {
    outline(b, |b| {
        body(b);
        Vec::new()
    });
}

/// Runs what `then` or `otherwise` emits.
fn either<'m>(b: &Builder<'m>, cond: Value<'m>, then: impl FnOnce(), otherwise: impl FnOnce()) {
    b.if_else(
        cond,
        || {
            then();
            Vec::new()
        },
        || {
            otherwise();
            Vec::new()
        },
    );
}
