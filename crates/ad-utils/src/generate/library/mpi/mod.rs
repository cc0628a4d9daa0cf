//! The rules of MPI, after Moses et al., "Scalable Automatic Differentiation of Multiple Parallel
//! Paradigms through Compiler Augmentation" (SC 2022).
//!
//! Every rank that takes part must be running a derivative of the same mode and width.

mod binding;
mod collectives;
mod messages;
mod records;

use ir_core::{Builder, Inst, InstKind, Type, Value};

use super::{allocate, free, outline_effects};
use crate::generate::sweep::Sweep;
use crate::known::Callee;
use crate::library::mpi::{Call, Operation, Payload, Vendor};
use crate::library::{Library, Symbol};
use crate::runtime::{abort_if, outline};
use binding::{Arguments, Derivatives, Mpi};
use messages::Messages;
use records::{PENDING, SESSION, variable};

/// What each item of a message is made of.
#[derive(Clone, Copy)]
struct Floats<'m> {
    ty: Type<'m>,
    parts: u64,
}

impl Floats<'_> {
    fn item_bytes(self) -> u64 {
        self.ty.size() * self.parts
    }
}

impl<'m> Sweep<'_, 'm> {
    /// The program's first call that sends or receives floats from rank to rank.
    fn first_message(&self) -> Option<Call> {
        let program = &self.cx.facts.program;
        program.insts().find_map(|inst| match program.callee(inst)? {
            Callee::Library(Library::Mpi(call)) => {
                (call.has_floats() && call.routine.operation == Operation::Message).then_some(call)
            }
            _ => None,
        })
    }

    /// Whose library a call goes to and what it carries, if it needs its rule. A wait shows neither,
    /// and takes them from a message.
    fn carried(&self, routine: Call) -> Option<(Vendor, Floats<'m>)> {
        let shown = if routine.routine.operation == Operation::Wait {
            self.first_message()?
        } else {
            routine
        };
        let (vendor, Payload::Floats { bytes, parts }, _) = shown.data? else { return None };
        Some((
            vendor,
            Floats { ty: self.cx.module.float(8 * u32::from(bytes)), parts: parts.into() },
        ))
    }

    fn binding<'a>(
        &'a self,
        b: &'a Builder<'m>,
        symbol: &'a Symbol,
        routine: Call,
        vendor: Vendor,
    ) -> Mpi<'a, 'm> {
        let table = self.cx.table.as_ref().map(|table| (table, self.table));
        Mpi { b, symbol, fortran: routine.fortran, vendor, table }
    }

    /// The derivatives of one of a call's buffers in each lane.
    fn buffer_shadows(
        &self,
        b: &Builder<'m>,
        args: &Arguments<'m>,
        name: &str,
    ) -> Vec<Derivatives<'m>> {
        let null = self.cx.module.ptr().zero();
        let buffer = args.find(name).unwrap_or(null);
        let derivatives = |lane| {
            let shadow = self.shadow_of(b, buffer, lane);
            let shadow = shadow.map_or(null, |own| b.select(own.exists, own.pointer, null));
            Derivatives { buffer, shadow, lane }
        };
        (0..self.cx.width).map(derivatives).collect()
    }

    fn new_record(&self, mpi: &Mpi<'_, 'm>) -> Value<'m> {
        let (b, long, bytes) = (mpi.b, self.cx.module.i64(), mpi.record_type(self.cx.width).size());
        if !self.cx.reverse {
            return allocate(b, long.const_int(1), bytes);
        }
        let record = self.cx.tape.reserve(b, self.state, long.const_int(bytes));
        b.memset(record, 0, bytes, 8);
        record
    }

    /// In reverse mode, saves the call's arguments, then the session, whether this call opened it,
    /// the receives that it completed, and this rank's shares in a maximum or a minimum.
    pub(super) fn mpi_call(&mut self, call: Inst<'m>, routine: Call, symbol: &Symbol) {
        let Some((vendor, floats)) = self.carried(routine) else { return };
        let (cx, b, null) = (self.cx, Builder::before(call), self.cx.module.ptr().zero());
        let args = Arguments::fetch(&b, call, routine);
        let has_session = cx.reverse && self.first_message().is_some();
        let mut results = outline(&b, |b| {
            let mpi = self.binding(b, symbol, routine, vendor);
            let (mut session, mut is_first) = (null, cx.module.const_bool(false));
            if has_session {
                let place = variable(cx.module, SESSION);
                is_first = b.not(mpi.is_set(b.load(null.ty(), place)));
                b.when(is_first, || b.store(place, self.new_record(&mpi)));
                session = b.load(null.ty(), place);
            }
            let [sent, received] = ["sbuf", "rbuf"].map(|name| self.buffer_shadows(b, &args, name));
            let messages =
                Messages { mpi, width: cx.width, session: has_session.then_some(session) };
            let shares =
                routine.is_extreme.then(|| collectives::shares(&messages.mpi, &args, floats));
            let [code, completed] = match routine.routine.operation {
                Operation::Collective(collective) => {
                    for lane in (0..cx.width).filter(|_| !cx.reverse) {
                        collectives::carry(
                            &messages.mpi,
                            collective,
                            &args,
                            floats,
                            [sent[lane], received[lane]],
                            shares,
                            false,
                        );
                    }
                    [messages.mpi.repeat(&args), null]
                }
                Operation::Wait => messages.wait(&args),
                _ => messages.start(
                    &args,
                    floats,
                    [&sent, &received],
                    self.new_record(&messages.mpi),
                ),
            };
            vec![code, session, is_first, completed, shares.unwrap_or(null)]
        });
        let (code, shares) = (results.remove(0), results[3]);
        match (routine.is_extreme, cx.reverse) {
            (true, true) => self.free_with_tape(&b, "free", cx.module.void(), shares),
            (true, false) => free(&b, shares),
            _ => {}
        }
        if routine.fortran {
            b.store(call.args()[args.values.len()], code);
        }
        self.replaced.push((*call, (!routine.fortran).then_some(code)));
        self.saved.insert(call, [args.values, results].concat());
    }

    pub(super) fn mpi_adjoint(
        &self,
        b: &Builder<'m>,
        call: Inst<'m>,
        routine: Call,
        symbol: &Symbol,
    ) {
        let (Some((vendor, floats)), [values @ .., session, is_first, completed, shares]) =
            (self.carried(routine), &self.saved[&call][..])
        else {
            return;
        };
        let (args, width) = (Arguments { routine, values: values.to_vec() }, self.cx.width);
        outline_effects(b, |b| {
            let [sent, received] = ["sbuf", "rbuf"].map(|name| self.buffer_shadows(b, &args, name));
            let mpi = self.binding(b, symbol, routine, vendor);
            let messages = Messages { mpi, width, session: Some(*session) };
            let operation = routine.routine.operation;
            if let Operation::Collective(collective) = operation {
                for lane in 0..width {
                    collectives::carry(
                        &messages.mpi,
                        collective,
                        &args,
                        floats,
                        [sent[lane], received[lane]],
                        routine.is_extreme.then_some(*shares),
                        true,
                    );
                }
            } else {
                if args.find("status").is_some() {
                    messages.return_adjoints(*session, *completed);
                }
                if args.find("sbuf").is_some() {
                    messages.collect_adjoint(&args, floats, &sent);
                }
            }
            if self.first_message().is_some() {
                b.when(*is_first, || messages.finish(*session));
            }
        });
    }

    /// Makes the root's forward sweep check that no request outlives it, and close its session.
    pub(in crate::generate) fn end_messages(&self) {
        let module = self.cx.module;
        if self.body.function != self.cx.root() || self.first_message().is_none() {
            return;
        }
        for &ret in
            self.body.insts.iter().filter(|inst| matches!(inst.kind(), InstKind::Return { .. }))
        {
            let (b, null) = (Builder::before(ret), module.ptr().zero());
            let is_pending = b.ne(b.load(module.ptr(), variable(module, PENDING)), null);
            abort_if(
                &b,
                is_pending,
                "an MPI request was not waited for within the differentiated function",
            );
            b.store(variable(module, SESSION), null);
        }
    }
}

/// Adds `count` items at `from` to those at `to`.
fn add_floats<'m>(
    b: &Builder<'m>,
    floats: Floats<'m>,
    count: Value<'m>,
    from: Value<'m>,
    to: Value<'m>,
) {
    combine(b, floats, count, from, to, |_, term, sum| b.add(sum, term));
}

/// Replaces each float of `count` items at `to` by what `new` makes of its index, its counterpart
/// at `from`, and itself.
fn combine<'m>(
    b: &Builder<'m>,
    floats: Floats<'m>,
    count: Value<'m>,
    from: Value<'m>,
    to: Value<'m>,
    new: impl FnOnce(Value<'m>, Value<'m>, Value<'m>) -> Value<'m>,
) {
    b.for_range(0, b.mul(count, floats.parts), |at| {
        let [from, to] = [from, to].map(|start| b.element_ptr(floats.ty, start, at));
        b.store(to, new(at, b.load(floats.ty, from), b.load(floats.ty, to)));
    });
}
