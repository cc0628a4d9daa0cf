//! What the calls of [`crate::library`] mean for activity, and which of them must be refused.

use ir_core::Inst;

use super::Kind;
use super::activity::{Activities, Inputs};
use super::layout::holds_float;
use super::outside::{Times, Touch};
use crate::known::Callee;
use crate::library::mpi::{self, Operation, Payload};
use crate::library::{Library, Operand, Refusal, Symbol};
use crate::{Diagnostic, ErrorKind};

impl<'m> Inputs<'_, 'm> {
    fn library_calls(self) -> impl Iterator<Item = (Inst<'m>, Library)> {
        self.program.insts().filter_map(move |inst| match self.program.callee(inst)? {
            Callee::Library(library) => Some((inst, library)),
            _ => None,
        })
    }

    /// The nodes whose derivatives go into a call, and those that its derivatives go to.
    pub(super) fn library_ends(self, call: Inst<'m>, library: Library) -> (Vec<usize>, Vec<usize>) {
        let behind = |operand: Operand<'m>| {
            let objects = self.memory.objects_of(operand.pointer);
            objects.filter(move |&o| !self.is_inactive(o)).map(move |o| self.object_node(o))
        };
        let float = |value: ir_core::Value<'m>| {
            self.memory.numbers.get(&value).copied().filter(|_| holds_float(value.ty()))
        };
        let from =
            library.inputs(call).flat_map(behind).chain(call.args().into_iter().filter_map(float));
        (from.collect(), library.outputs(call).flat_map(behind).chain(float(*call)).collect())
    }

    /// The reads and writes of floats that library calls make.
    pub(super) fn library_touches(self) -> Vec<Touch<'m>> {
        let (times, mut touches) = (Times::new(&self.program.bodies[0]), Vec::new());
        for (inst, library) in self.library_calls() {
            let touch = |writes, time| {
                move |Operand { pointer, size, .. }| Touch { inst, pointer, size, writes, time }
            };
            touches.extend(library.inputs(inst).map(touch(false, times.latest(inst))));
            touches.extend(library.outputs(inst).map(touch(true, times.earliest(inst))));
        }
        touches
    }

    /// The nodes where derivatives come in from other ranks or start at a probe, and those where
    /// they go out to other ranks.
    pub(super) fn boundaries(self) -> (Vec<usize>, Vec<usize>) {
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (call, library) in self.library_calls().filter(|(_, library)| library.is_boundary()) {
            let (from, to) = self.library_ends(call, library);
            inputs.extend(to);
            outputs.extend(from.into_iter().filter(|_| library != Library::Probe));
        }
        (inputs, outputs)
    }

    /// Why a call cannot be differentiated, if it cannot.
    pub(super) fn library_problem(
        self,
        activities: &Activities<'m>,
        call: Inst<'m>,
        library: Library,
    ) -> Option<Diagnostic> {
        let Refusal { problem, remedy } = match library {
            Library::Refused(refusal) => refusal,
            Library::Mpi(routine) => self.message_problem(activities, call, routine)?,
            _ => return None,
        };
        let name = Symbol::of_call(call)?.plain;
        Some(Diagnostic::new(ErrorKind::NoDerivative, call, format!("`{name}` {problem}"), remedy))
    }

    fn message_problem(
        self,
        activities: &Activities<'m>,
        call: Inst<'m>,
        routine: mpi::Call,
    ) -> Option<Refusal> {
        let others = || {
            self.library_calls().filter_map(|(_, library)| match library {
                Library::Mpi(other) => Some(other),
                _ => None,
            })
        };
        let may_hold_floats = |buffer| {
            self.memory.objects_of(buffer).any(|object| {
                let mut cells = self.memory.objects[object].cells.iter();
                activities.shadowed[object] || cells.any(|cell| cell.kind.is_float())
            })
        };
        let is_message =
            |call: mpi::Call| call.has_floats() && call.routine.operation == Operation::Message;
        // An array in a struct seems to cover its neighbours, so an integer there counts for more.
        let starts_with_float = |buffer| {
            self.memory.targets(buffer).iter().any(|&at| {
                let cells = || self.memory.objects[at.object].cells_at(at, 1, 0);
                cells().any(|cell| cell.kind.is_float())
                    && cells().all(|cell| cell.kind != Kind::Integer)
            })
        };
        let hides_floats = |buffer| match routine.data {
            Some((_, Payload::Bytes, _)) => may_hold_floats(buffer),
            Some((_, Payload::Integers, _)) => starts_with_float(buffer),
            _ => false,
        };
        if routine.buffers(call).into_iter().any(hides_floats) {
            return Some(Refusal {
                problem: "sends or receives floats as bytes or integers, which would lose their derivatives",
                remedy: "use `MPI_DOUBLE` or `MPI_FLOAT` for the floats",
            });
        }
        if !is_message(routine) {
            return None;
        }
        if routine.position("request").is_some()
            && !others().any(|other| other.routine.operation == Operation::Wait)
        {
            return Some(Refusal {
                problem: "starts a request that the differentiated code never waits for",
                remedy: "call `MPI_Wait` or `MPI_Waitall` before the function returns",
            });
        }
        let shares_requests =
            |other: mpi::Call| is_message(other) || other.routine.operation == Operation::Wait;
        others().any(|other| shares_requests(other) && other.fortran != routine.fortran).then_some(Refusal {
            problem: "has no rule where messages are passed through both C's and Fortran's bindings",
            remedy: "use one of the two in all the differentiated code",
        })
    }
}
