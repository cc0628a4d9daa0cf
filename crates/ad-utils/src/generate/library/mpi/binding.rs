//! Emits calls of the MPI library and language that the differentiated call goes to.

use ir_core::{Builder, Inst, Type, Value};

use crate::generate::table::{Bytes, Table};
use crate::library::Symbol;
use crate::library::mpi::{self, Call, MPICH_SUM, OPEN_MPI_SUM, Vendor};
use crate::runtime::abort_if;

pub(super) struct Mpi<'a, 'm> {
    pub(super) b: &'a Builder<'m>,
    pub(super) symbol: &'a Symbol,
    pub(super) fortran: bool,
    pub(super) vendor: Vendor,
    /// The table of derivatives that are found by address, and where it is.
    pub(super) table: Option<(&'a Table<'m>, Value<'m>)>,
}

/// Where the derivatives of a buffer are in one lane.
#[derive(Clone, Copy)]
pub(super) struct Derivatives<'m> {
    pub(super) buffer: Value<'m>,
    /// Null if there are none, and `buffer` if they are in the table.
    pub(super) shadow: Value<'m>,
    pub(super) lane: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Arg<'m> {
    /// An integer or a handle, which Fortran passes by reference.
    Value(Value<'m>),
    Address(Value<'m>),
}

/// The arguments of a call, as C would pass them.
#[derive(Clone)]
pub(super) struct Arguments<'m> {
    pub(super) routine: Call,
    pub(super) values: Vec<Value<'m>>,
}

impl<'m> Arguments<'m> {
    pub(super) fn fetch(b: &Builder<'m>, call: Inst<'m>, routine: Call) -> Self {
        let value = |(name, arg)| {
            if routine.fortran && !is_address(name) { b.load(b.module().i32(), arg) } else { arg }
        };
        Self { routine, values: routine.names().zip(call.args()).map(value).collect() }
    }

    pub(super) fn find(&self, name: &str) -> Option<Value<'m>> {
        self.routine.position(name).map(|at| self.values[at])
    }

    /// An argument that the table gives the routine.
    pub(super) fn get(&self, name: &str) -> Value<'m> {
        self.find(name).expect("the routine has this parameter")
    }

    pub(super) fn set(&mut self, name: &str, value: Value<'m>) {
        self.routine.position(name).inspect(|&at| self.values[at] = value);
    }

    /// The datatype, from the side that is sure to name it.
    pub(super) fn datatype(&self) -> Value<'m> {
        self.values[self.routine.data.map_or(0, |(.., at)| at)]
    }
}

fn is_address(name: &str) -> bool {
    name.ends_with("buf") || name == "request" || name == "status"
}

impl<'m> Mpi<'_, 'm> {
    /// Calls a routine, and gives its error code.
    pub(super) fn call(&self, routine: &str, args: &[Arg<'m>]) -> Value<'m> {
        let (b, module) = (self.b, self.b.module());
        let pass = |&arg: &Arg<'m>| match arg {
            Arg::Value(value) if self.fortran => {
                let place = b.alloca(value.ty());
                b.store(place, value);
                place
            }
            Arg::Value(value) | Arg::Address(value) => value,
        };
        let (name, mut args) =
            (mpi::sibling(&self.symbol.plain, routine), Vec::from_iter(args.iter().map(pass)));
        if !self.fortran {
            return self.symbol.call(b, &name, module.i32(), &args);
        }
        let code = b.alloca(module.i32());
        args.push(code);
        self.symbol.call(b, &name, module.void(), &args);
        b.load(module.i32(), code)
    }

    /// Makes the program's own call, with these arguments.
    pub(super) fn repeat(&self, args: &Arguments<'m>) -> Value<'m> {
        let arg =
            |(name, &value)| if is_address(name) { Arg::Address(value) } else { Arg::Value(value) };
        let all: Vec<_> = args.routine.names().zip(&args.values).map(arg).collect();
        self.call(args.routine.routine.name, &all)
    }

    /// The integer that a routine gives through one more argument.
    pub(super) fn ask(&self, routine: &str, args: &[Arg<'m>]) -> Value<'m> {
        let (b, int) = (self.b, self.b.module().i32());
        let answer = b.alloca(int);
        self.call(routine, &[args, &[Arg::Address(answer)]].concat());
        b.load(int, answer)
    }

    /// Emits `body` with the address of `len` bytes of derivatives, if there are any.
    pub(super) fn with_derivatives(
        &self,
        at: Derivatives<'m>,
        len: Value<'m>,
        body: impl FnOnce(Value<'m>),
    ) {
        let Derivatives { buffer: pointer, shadow, lane } = at;
        self.b.when(self.is_set(shadow), || match self.table {
            Some((table, address)) => {
                table.with(self.b, Bytes { table: address, pointer, shadow, lane, len }, true, body)
            }
            None => body(shadow),
        });
    }

    pub(super) fn long(&self, value: Value<'m>) -> Value<'m> {
        self.b.convert_signed(value, self.b.module().i64())
    }

    /// A number of items as MPI takes it.
    pub(super) fn count(&self, items: Value<'m>) -> Value<'m> {
        abort_if(
            self.b,
            self.b.gt(items, i32::MAX),
            "a message with its derivatives has 2³¹ items or more",
        );
        self.b.trunc(items, self.b.module().i32())
    }

    pub(super) fn handle_type(&self) -> Type<'m> {
        let module = self.b.module();
        if self.vendor == Vendor::OpenMpi && !self.fortran { module.ptr() } else { module.i32() }
    }

    /// One of the library's variables.
    fn variable(&self, name: &str) -> Value<'m> {
        let module = self.b.module();
        *module.global(name).unwrap_or_else(|| module.add_global(name, module.i32().array(0), 0u32))
    }

    fn address(&self, number: i64) -> Value<'m> {
        self.b.convert_signed(self.b.module().i64().const_int(number), self.b.module().ptr())
    }

    /// `MPI_SUM`, which adds up adjoints.
    #[doc(alias = "getOrInsertOpFloatSum")]
    pub(super) fn sum(&self) -> Value<'m> {
        match (self.vendor, self.fortran) {
            (Vendor::Mpich, _) => self.b.module().i32().const_int(MPICH_SUM),
            (Vendor::OpenMpi, true) => self.b.module().i32().const_int(OPEN_MPI_SUM.1),
            (Vendor::OpenMpi, false) => self.variable(OPEN_MPI_SUM.0),
        }
    }

    /// `MPI_IN_PLACE`, which in Fortran is a member of a common block.
    pub(super) fn in_place(&self) -> Value<'m> {
        match (self.vendor, self.fortran) {
            (Vendor::Mpich, false) => self.address(-1),
            (Vendor::OpenMpi, false) => self.address(1),
            (Vendor::Mpich, true) => self.b.offset_ptr(self.variable("mpipriv1_"), 4),
            (Vendor::OpenMpi, true) => self.variable("mpi_fortran_in_place_"),
        }
    }

    /// Whether a peer is `MPI_PROC_NULL`.
    pub(super) fn is_nobody(&self, peer: Value<'m>) -> Value<'m> {
        self.b.eq(peer, if self.vendor == Vendor::Mpich { -1 } else { -2 })
    }

    /// `MPI_Status`, as an array of integers.
    pub(super) fn status_type(&self) -> Type<'m> {
        self.b.module().i32().array(if self.vendor == Vendor::Mpich { 5 } else { 6 })
    }

    pub(super) fn new_status(&self) -> Value<'m> {
        let status = self.b.alloca_aligned(self.status_type(), 8);
        self.b.memset(status, 0, self.status_type().size(), 8);
        status
    }

    /// The addresses of a status's source and tag.
    pub(super) fn envelope(&self, status: Value<'m>) -> [Value<'m>; 2] {
        let source = if self.vendor == Vendor::Mpich { 2 } else { 0 };
        [source, source + 1].map(|field| self.b.element_ptr(self.b.module().i32(), status, field))
    }

    /// Gives the program `count` statuses, unless it asked to ignore them.
    pub(super) fn report(&self, to: Value<'m>, statuses: Value<'m>, count: Value<'m>) {
        // Fortran's `MPI_STATUS_IGNORE` has room for one, so only its plural matters.
        let ignored = match (self.vendor, self.fortran) {
            (Vendor::Mpich, false) => self.address(1),
            (Vendor::OpenMpi, false) => self.address(0),
            (Vendor::Mpich, true) => self.variable("mpipriv2_"),
            (Vendor::OpenMpi, true) => self.variable("mpi_fortran_statuses_ignore_"),
        };
        let b = self.b;
        b.when(b.ne(to, ignored), || {
            b.memcpy(to, statuses, b.mul(count, self.status_type().size()), 1)
        });
    }
}
