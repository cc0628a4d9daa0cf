//! What is remembered of a message between its start, its completion and its adjoint.

use ir_core::{Linkage, Module, Type, Value};

use super::binding::{Derivatives, Mpi};

/// The fields of a record, which is followed by the address of its buffer's shadow in each lane.
#[derive(Clone, Copy)]
#[doc(alias = "MPI_Elem")]
pub(super) enum Field {
    /// The program's buffer if this is a receive, and otherwise null.
    Buffer,
    /// The memory that MPI was given instead.
    Staging,
    /// The next record of each list that this one may be in.
    NextPending,
    NextCompleted,
    NextHeld,
    NextInFlight,
    /// The receive that was started before this one.
    Older,
    /// The last receive that was started before this one completed.
    Newest,
    Request,
    Datatype,
    Comm,
    Peer,
    Tag,
    Count,
    ItemBytes,
    /// The number of reverse sweeps that have sent its adjoint.
    Sweeps,
    Shadows,
}

/// The variable that heads the list of requests which have not been waited for.
pub(super) const PENDING: &str = "ad.mpi.pending";
/// The variable that points to the running forward sweep's session. That is a record too: it heads
/// the lists of the reverse sweep, and its `Newest` is the last receive so far.
pub(super) const SESSION: &str = "ad.mpi.session";

pub(super) fn variable<'m>(module: &'m Module, name: &str) -> Value<'m> {
    *module.global(name).unwrap_or_else(|| {
        let global = module.add_global(name, module.ptr(), 0u32);
        global.set_initializer(module.ptr().zero());
        global.set_linkage(Linkage::Internal);
        global
    })
}

impl<'m> Mpi<'_, 'm> {
    /// Each field takes eight bytes.
    #[doc(alias = "getMPIHelper")]
    pub(super) fn record_type(&self, width: usize) -> Type<'m> {
        self.b.module().i64().array(Field::Shadows as u64 + width as u64)
    }

    /// The address of one of a record's fields.
    #[doc(alias = "getMPIMemberPtr")]
    pub(super) fn field(&self, record: Value<'m>, field: Field) -> Value<'m> {
        self.b.offset_ptr(record, 8 * field as i32)
    }

    pub(super) fn shadow_field(&self, record: Value<'m>, lane: usize) -> Value<'m> {
        self.b.offset_ptr(self.field(record, Field::Shadows), 8 * lane)
    }

    pub(super) fn derivatives(&self, record: Value<'m>, lane: usize) -> Derivatives<'m> {
        let shadow = self.b.load(record.ty(), self.shadow_field(record, lane));
        Derivatives { buffer: self.get(record, Field::Buffer), shadow, lane }
    }

    pub(super) fn get(&self, record: Value<'m>, field: Field) -> Value<'m> {
        let module = self.b.module();
        let ty = match field {
            Field::Request | Field::Datatype | Field::Comm => self.handle_type(),
            Field::Peer | Field::Tag => module.i32(),
            Field::Count | Field::ItemBytes | Field::Sweeps => module.i64(),
            _ => module.ptr(),
        };
        self.b.load(ty, self.field(record, field))
    }

    pub(super) fn set(&self, record: Value<'m>, field: Field, value: Value<'m>) {
        self.b.store(self.field(record, field), value);
    }

    pub(super) fn is_set(&self, pointer: Value<'m>) -> Value<'m> {
        self.b.ne(pointer, pointer.ty().zero())
    }

    /// Puts a record first in the list whose head is at `head`.
    pub(super) fn push(&self, head: Value<'m>, next: Field, record: Value<'m>) {
        self.set(record, next, self.b.load(record.ty(), head));
        self.b.store(head, record);
    }

    /// Emits `visit` for each record from `first` on, up to but without `end`.
    pub(super) fn walk(
        &self,
        first: Value<'m>,
        end: Value<'m>,
        next: Field,
        visit: impl FnOnce(Value<'m>),
    ) {
        let b = self.b;
        b.when(b.ne(first, end), || {
            b.do_while(&[first], |record| {
                let following = self.get(record[0], next);
                visit(record[0]);
                (b.ne(following, end), vec![following])
            });
        });
    }

    /// Emits `visit` for the records of the list whose head is at `head`. It gives whether to take
    /// the record out, and whether to go on.
    pub(super) fn sift(
        &self,
        head: Value<'m>,
        next: Field,
        visit: impl FnOnce(Value<'m>) -> (Value<'m>, Value<'m>),
    ) {
        let (b, pointer) = (self.b, self.b.module().ptr());
        b.when(self.is_set(b.load(pointer, head)), || {
            b.do_while(&[head], |link| {
                let record = b.load(pointer, link[0]);
                let following = self.get(record, next);
                let (take, go_on) = visit(record);
                b.store(link[0], b.select(take, following, record));
                let link = b.select(take, link[0], self.field(record, next));
                (b.and(go_on, self.is_set(following)), vec![link])
            });
        });
    }

    /// Takes the record of a request out of the pending ones, or gives null.
    pub(super) fn take_pending(&self, request: Value<'m>) -> Value<'m> {
        let (b, module) = (self.b, self.b.module());
        let found = b.alloca(module.ptr());
        b.store(found, module.ptr().zero());
        self.sift(variable(module, PENDING), Field::NextPending, |record| {
            let matches = b.eq(self.get(record, Field::Request), request);
            b.store(found, b.select(matches, record, module.ptr().zero()));
            (matches, b.not(matches))
        });
        b.load(module.ptr(), found)
    }
}
