//! Sends, receives and waits.
//!
//! **Forward mode** packs each message's tangents behind its values, so that wildcards, short
//! messages and the order of waits work just as they do in the program.
//!
//! **Reverse mode** sends a receive's adjoint where the receive completed, and receives a send's
//! adjoint where the send started. The adjoints are sent from copies and never block, so each
//! rank only waits for what followed from its own send in the forward sweep, and cannot deadlock.
//!
//! Messages between two ranks with one tag match in the order in which they were started, and the
//! sender takes their adjoints in the opposite order. A program may wait for them in any order, so
//! an adjoint is held back until those of all later receives of its sort have been sent.

use ir_core::Value;

use super::binding::{Arg, Arguments, Derivatives, Mpi};
use super::records::{Field, PENDING, variable};
use super::{Floats, add_floats};
use crate::generate::library::{allocate, free};
use crate::runtime::abort_if;

/// Marks the tag of a message that has derivatives in it, which the program must never receive as
/// its own. Both libraries allow larger tags on every network.
const DERIVED: i32 = 1 << 22;

pub(super) struct Messages<'a, 'm> {
    pub(super) mpi: Mpi<'a, 'm>,
    pub(super) width: usize,
    /// The session, in reverse mode.
    pub(super) session: Option<Value<'m>>,
}

/// The derivatives of a buffer in each lane.
pub(super) type Shadows<'a, 'm> = &'a [Derivatives<'m>];

impl<'m> Messages<'_, 'm> {
    /// Makes a call that sends, receives or both, and fills in `record`. Gives the error code, and
    /// the receive that has completed, or null.
    pub(super) fn start(
        &self,
        args: &Arguments<'m>,
        floats: Floats<'m>,
        [sent, received]: [Shadows<'_, 'm>; 2],
        record: Value<'m>,
    ) -> [Value<'m>; 2] {
        let (mpi, b, null) = (&self.mpi, self.mpi.b, record.ty().zero());
        let (mut own, status) = (args.clone(), mpi.new_status());
        own.set("status", status);
        for tag in ["stag", "rtag"].into_iter().filter_map(|name| args.find(name)) {
            abort_if(b, b.ge(tag, DERIVED), "a message with derivatives needs a tag below 2²²");
        }
        let packed = args.find("sbuf").filter(|_| self.session.is_none()).map(|buffer| {
            let staging = self.stage(&mut own, ["sbuf", "scount", "stag"], floats);
            let bytes = b.mul(mpi.long(args.get("scount")), floats.item_bytes());
            b.when(b.not(mpi.is_nobody(args.get("speer"))), || {
                b.memcpy(staging, buffer, bytes, 1);
                for &tangents in sent {
                    let to = b.offset_ptr(staging, b.mul(bytes, 1 + tangents.lane));
                    mpi.with_derivatives(tangents, bytes, |from| b.memcpy(to, from, bytes, 1));
                }
            });
            mpi.set(record, Field::Staging, staging);
            staging
        });
        let receives = args.find("rbuf").inspect(|&buffer| {
            mpi.set(record, Field::Buffer, buffer);
            mpi.set(record, Field::Datatype, args.datatype());
            mpi.set(record, Field::Comm, args.get("comm"));
            mpi.set(record, Field::Peer, args.get("rpeer"));
            mpi.set(record, Field::ItemBytes, b.module().i64().const_int(floats.item_bytes()));
            (0..self.width)
                .for_each(|lane| b.store(mpi.shadow_field(record, lane), received[lane].shadow));
            match self.session {
                Some(session) => mpi.push(mpi.field(session, Field::Newest), Field::Older, record),
                None => mpi.set(
                    record,
                    Field::Staging,
                    self.stage(&mut own, ["rbuf", "rcount", "rtag"], floats),
                ),
            }
        });
        let code = mpi.repeat(&own);
        let is_recorded = receives.is_some() || packed.is_some();
        if let Some(request) = args.find("request") {
            if is_recorded {
                mpi.set(record, Field::Request, b.load(mpi.handle_type(), request));
                mpi.push(variable(b.module(), PENDING), Field::NextPending, record);
            }
            return [code, null];
        }
        packed.filter(|_| receives.is_some()).inspect(|&staging| free(b, staging));
        if is_recorded {
            self.complete(record, status);
        }
        args.find("status").inspect(|&to| mpi.report(to, status, b.module().i64().const_int(1)));
        [code, receives.map_or(null, |_| record)]
    }

    /// Gives one side of a call a new buffer, with room for the tangents too.
    fn stage(
        &self,
        args: &mut Arguments<'m>,
        [buffer, count, tag]: [&str; 3],
        floats: Floats<'m>,
    ) -> Value<'m> {
        let (mpi, b) = (&self.mpi, self.mpi.b);
        let items = b.mul(mpi.long(args.get(count)), 1 + self.width);
        let staging = allocate(b, items, floats.item_bytes());
        args.set(buffer, staging);
        args.set(count, mpi.count(items));
        // `MPI_ANY_TAG` has every bit set already.
        args.set(tag, b.or(args.get(tag), DERIVED));
        staging
    }

    /// Makes a call that waits. Gives the error code, and the list of receives that have completed.
    #[doc(alias = "getOrInsertDifferentialWaitallSave")]
    pub(super) fn wait(&self, args: &Arguments<'m>) -> [Value<'m>; 2] {
        let (mpi, b, module) = (&self.mpi, self.mpi.b, self.mpi.b.module());
        let count =
            args.find("count").map_or(module.i64().const_int(1), |count| b.max(mpi.long(count), 0));
        let (records, statuses) =
            (allocate(b, count, 8), allocate(b, count, mpi.status_type().size()));
        // Waiting clears the handles. The last of them is usually the first in the list.
        b.for_range(0, count, |step| {
            let at = b.sub(b.sub(count, 1), step);
            let request = b
                .load(mpi.handle_type(), b.element_ptr(mpi.handle_type(), args.get("request"), at));
            b.store(b.element_ptr(module.ptr(), records, at), mpi.take_pending(request));
        });
        let (mut own, completed) = (args.clone(), b.alloca(module.ptr()));
        own.set("status", statuses);
        let code = mpi.repeat(&own);
        b.store(completed, module.ptr().zero());
        b.for_range(0, count, |at| {
            let record = b.load(module.ptr(), b.element_ptr(module.ptr(), records, at));
            b.when(mpi.is_set(record), || {
                self.session.inspect(|_| mpi.push(completed, Field::NextCompleted, record));
                self.complete(record, b.element_ptr(mpi.status_type(), statuses, at));
            });
        });
        mpi.report(args.get("status"), statuses, count);
        [records, statuses].into_iter().for_each(|block| free(b, block));
        [code, b.load(module.ptr(), completed)]
    }

    /// Unpacks a message that has arrived, or notes who sent it. Forward mode frees the record.
    fn complete(&self, record: Value<'m>, status: Value<'m>) {
        let (mpi, b, int) = (&self.mpi, self.mpi.b, self.mpi.b.module().i32());
        let (buffer, staging) = (mpi.get(record, Field::Buffer), mpi.get(record, Field::Staging));
        // A send's record has no item size.
        let is_receive = b.ne(mpi.get(record, Field::ItemBytes), 0);
        b.when(b.and(is_receive, b.not(mpi.is_nobody(mpi.get(record, Field::Peer)))), || {
            let ([source, tag_place], datatype) =
                (mpi.envelope(status), Arg::Value(mpi.get(record, Field::Datatype)));
            let (tag, items) =
                (b.load(int, tag_place), mpi.ask("Get_count", &[Arg::Address(status), datatype]));
            let is_derived = b.ne(b.and(tag, DERIVED), 0);
            if self.session.is_some() {
                abort_if(
                    b,
                    is_derived,
                    "a receive from any source with any tag took another rank's adjoint",
                );
                mpi.set(record, Field::Peer, b.load(int, source));
                mpi.set(record, Field::Tag, tag);
                return mpi.set(record, Field::Count, mpi.long(items));
            }
            abort_if(
                b,
                b.not(is_derived),
                "a message came from code that is not being differentiated",
            );
            let items = b.udiv(items, 1 + self.width);
            let bytes = b.mul(mpi.long(items), mpi.get(record, Field::ItemBytes));
            b.memcpy(buffer, staging, bytes, 1);
            for lane in 0..self.width {
                let from = b.offset_ptr(staging, b.mul(bytes, 1 + lane));
                mpi.with_derivatives(mpi.derivatives(record, lane), bytes, |to| {
                    b.memcpy(to, from, bytes, 1)
                });
            }
            mpi.call("Status_set_elements", &[Arg::Address(status), datatype, Arg::Value(items)]);
            b.store(tag_place, b.xor(tag, DERIVED));
        });
        match self.session {
            Some(session) => mpi.set(record, Field::Newest, mpi.get(session, Field::Newest)),
            None => [staging, record].into_iter().for_each(|block| free(b, block)),
        }
    }

    /// Sends back the adjoints of a list of receives, each as soon as its turn has come.
    #[doc(alias = "getOrInsertDifferentialMPI_Wait")]
    pub(super) fn return_adjoints(&self, session: Value<'m>, completed: Value<'m>) {
        let (mpi, b, module) = (&self.mpi, self.mpi.b, self.mpi.b.module());
        let (held, null) = (mpi.field(session, Field::NextHeld), module.ptr().zero());
        mpi.walk(completed, null, Field::NextCompleted, |record| {
            let bytes = b.mul(mpi.get(record, Field::Count), mpi.get(record, Field::ItemBytes));
            let staging = allocate(b, bytes, self.width as u64);
            for lane in 0..self.width {
                mpi.with_derivatives(mpi.derivatives(record, lane), bytes, |shadow| {
                    b.memcpy(b.offset_ptr(staging, b.mul(bytes, lane)), shadow, bytes, 1);
                    b.memset(shadow, 0, bytes, 1);
                });
            }
            mpi.set(record, Field::Staging, staging);
            mpi.push(held, Field::NextHeld, record);
        });
        let progress = b.alloca(module.i1());
        b.do_while(&[], |_| {
            b.store(progress, module.const_bool(false));
            mpi.sift(held, Field::NextHeld, |record| {
                let is_due = self.is_due(session, record);
                b.when(is_due, || {
                    self.send_adjoint(session, record);
                    b.store(progress, module.const_bool(true));
                });
                (is_due, module.const_bool(true))
            });
            (b.load(module.i1(), progress), Vec::new())
        });
        self.reap(session, false);
    }

    /// Whether every later receive of the same sort has had its adjoint sent. Those that started
    /// after this one completed certainly have.
    fn is_due(&self, session: Value<'m>, record: Value<'m>) -> Value<'m> {
        let (mpi, b, module) = (&self.mpi, self.mpi.b, self.mpi.b.module());
        let due = b.alloca(module.i1());
        b.store(due, module.const_bool(true));
        mpi.walk(mpi.get(record, Field::Newest), record, Field::Older, |later| {
            let same = |field| b.eq(mpi.get(later, field), mpi.get(record, field));
            let is_unsent = b.eq(mpi.get(later, Field::Sweeps), mpi.get(session, Field::Sweeps));
            let blocks = [Field::Comm, Field::Peer, Field::Tag]
                .into_iter()
                .fold(is_unsent, |all, field| b.and(all, same(field)));
            b.store(due, b.and(b.load(module.i1(), due), b.not(blocks)));
        });
        b.load(module.i1(), due)
    }

    fn send_adjoint(&self, session: Value<'m>, record: Value<'m>) {
        let (mpi, b) = (&self.mpi, self.mpi.b);
        let get = |field| mpi.get(record, field);
        let args = [
            Arg::Address(get(Field::Staging)),
            Arg::Value(mpi.count(b.mul(get(Field::Count), self.width))),
            Arg::Value(get(Field::Datatype)),
            Arg::Value(get(Field::Peer)),
            Arg::Value(b.or(get(Field::Tag), DERIVED)),
            Arg::Value(get(Field::Comm)),
            Arg::Address(mpi.field(record, Field::Request)),
        ];
        mpi.call("Isend", &args);
        mpi.set(record, Field::Sweeps, b.add(get(Field::Sweeps), 1));
        mpi.push(mpi.field(session, Field::NextInFlight), Field::NextInFlight, record);
    }

    /// Frees the copies of the adjoints that have left, after waiting for `all` of them.
    fn reap(&self, session: Value<'m>, all: bool) {
        let (mpi, b, module) = (&self.mpi, self.mpi.b, self.mpi.b.module());
        let (status, flag) = (Arg::Address(mpi.new_status()), b.alloca(module.i32()));
        mpi.sift(mpi.field(session, Field::NextInFlight), Field::NextInFlight, |record| {
            let request = Arg::Address(mpi.field(record, Field::Request));
            b.store(flag, module.i32().const_int(1));
            if all {
                mpi.call("Wait", &[request, status]);
            } else {
                mpi.call("Test", &[request, Arg::Address(flag), status]);
            }
            let has_left = b.ne(b.load(module.i32(), flag), 0);
            b.when(has_left, || free(b, mpi.get(record, Field::Staging)));
            (has_left, module.const_bool(true))
        });
    }

    /// Ends a reverse sweep's communication.
    pub(super) fn finish(&self, session: Value<'m>) {
        self.reap(session, true);
        self.mpi.set(
            session,
            Field::Sweeps,
            self.mpi.b.add(self.mpi.get(session, Field::Sweeps), 1),
        );
    }

    /// Receives the adjoint of what a call sent, and adds it to the buffer's shadows.
    pub(super) fn collect_adjoint(
        &self,
        args: &Arguments<'m>,
        floats: Floats<'m>,
        shadows: Shadows<'_, 'm>,
    ) {
        let (mpi, b) = (&self.mpi, self.mpi.b);
        b.when(b.not(mpi.is_nobody(args.get("speer"))), || {
            let count = mpi.long(args.get("scount"));
            let items = b.mul(count, self.width);
            let staging = allocate(b, items, floats.item_bytes());
            let values = [
                mpi.count(items),
                args.datatype(),
                args.get("speer"),
                b.or(args.get("stag"), DERIVED),
                args.get("comm"),
            ];
            let status = Arg::Address(mpi.new_status());
            mpi.call(
                "Recv",
                &[&[Arg::Address(staging)], &values.map(Arg::Value)[..], &[status]].concat(),
            );
            for (lane, &shadow) in shadows.iter().enumerate() {
                let from = b.offset_ptr(staging, b.mul(count, lane as u64 * floats.item_bytes()));
                mpi.with_derivatives(shadow, b.mul(count, floats.item_bytes()), |to| {
                    add_floats(b, floats, count, from, to)
                });
            }
            free(b, staging);
        });
    }
}
