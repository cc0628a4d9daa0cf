//! The table of MPI's routines, and the handles of MPICH and Open MPI.

use ir_core::analysis::base_objects;
use ir_core::{Inst, InstKind, Linkage, Value};

use super::{Library, Operand, Refusal, Symbol, is_fixed};
use crate::analysis::Kind;
use crate::known::Callee;

/// The kinds of MPI routine.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "MPI_CallType")]
pub(crate) enum Operation {
    /// A send, a receive or both, which is left pending if the routine gives a request.
    Message,
    Wait,
    Collective(Collective),
    /// Carries no data, and at most writes handles and integers through its pointers.
    Local,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Collective {
    Bcast,
    Reduce,
    Allreduce,
    Gather,
    Scatter,
    Allgather,
    ReduceScatter,
    Alltoall,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Routine {
    pub(crate) name: &'static str,
    pub(crate) operation: Operation,
    /// The parameters in C. Those of the sending side start with `s`, and those of the receiving
    /// side with `r`, unless the two share them.
    params: &'static str,
}

#[rustfmt::skip]
const ROUTINES: &[Routine] = {
    use Collective::*;
    use Operation::{Message, Wait};
    const fn routine(name: &'static str, operation: Operation, params: &'static str) -> Routine {
        Routine { name, operation, params }
    }
    const SEND: &str = "sbuf count type speer tag comm";
    const ISEND: &str = "sbuf count type speer tag comm request";
    &[
        routine("Send", Message, SEND),
        routine("Ssend", Message, SEND),
        routine("Bsend", Message, SEND),
        routine("Rsend", Message, SEND),
        routine("Isend", Message, ISEND),
        routine("Issend", Message, ISEND),
        routine("Ibsend", Message, ISEND),
        routine("Irsend", Message, ISEND),
        routine("Recv", Message, "rbuf count type rpeer tag comm status"),
        routine("Irecv", Message, "rbuf count type rpeer tag comm request"),
        routine("Sendrecv", Message, "sbuf scount stype speer stag rbuf rcount rtype rpeer rtag comm status"),
        routine("Wait", Wait, "request status"),
        routine("Waitall", Wait, "count request status"),
        routine("Bcast", Operation::Collective(Bcast), "buf count type root comm"),
        routine("Reduce", Operation::Collective(Reduce), "sbuf rbuf count type op root comm"),
        routine("Allreduce", Operation::Collective(Allreduce), "sbuf rbuf count type op comm"),
        routine("Reduce_scatter_block", Operation::Collective(ReduceScatter), "sbuf rbuf count type op comm"),
        routine("Gather", Operation::Collective(Gather), "sbuf scount stype rbuf rcount rtype root comm"),
        routine("Scatter", Operation::Collective(Scatter), "sbuf scount stype rbuf rcount rtype root comm"),
        routine("Allgather", Operation::Collective(Allgather), "sbuf scount stype rbuf rcount rtype comm"),
        routine("Alltoall", Operation::Collective(Alltoall), "sbuf scount stype rbuf rcount rtype comm"),
    ]
};
const LOCAL: Routine = Routine { name: "", operation: Operation::Local, params: "" };

/// A barrier is among these: derivatives wait for the messages that carry them, and need no other
/// order.
const WITHOUT_DATA: &str = "abort barrier init init_thread initialized finalized wtime wtick \
    comm_rank comm_size comm_remote_size comm_compare comm_test_inter comm_dup comm_split \
    comm_split_type comm_create comm_create_group comm_group comm_get_name comm_set_name \
    comm_set_errhandler group_incl group_excl group_rank group_size group_free dims_create \
    cart_create cart_sub cart_shift cart_coords cart_rank cart_get graph_create type_size \
    get_count get_processor_name get_version error_string comm_c2f comm_f2c";
/// The reverse sweep would use what these have ended.
const ENDINGS: &str = "finalize comm_free";
/// These would see the tangents that travel with a message.
const PROBES: &str = "probe iprobe";

const ELSEWHERE: &str = "use the routines that have rules or, if no derivative flows through it on \
    any rank, call it in a function that is marked inactive";
const NO_RULE: Refusal =
    Refusal { problem: "is an MPI routine that has no rule", remedy: ELSEWHERE };
const UNKNOWN_TYPE: Refusal = Refusal {
    problem: "has no rule for a datatype that is derived, or not known at compile time",
    remedy: "name `MPI_DOUBLE` or another predefined type in the call, the same for both sides",
};
const NOT_A_SUM: Refusal =
    Refusal { problem: "has no rule for this way of reducing floats", remedy: ELSEWHERE };

/// Whose constants a program was compiled with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Vendor {
    /// Handles are integers. Intel's, Cray's and Microsoft's libraries have the same.
    Mpich,
    /// Handles are addresses in C, and small integers in Fortran.
    OpenMpi,
}

/// What a message is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Payload {
    Integers,
    /// Anything at all.
    Bytes,
    /// Items of `parts` floats of `bytes` each, which is two for a complex number.
    Floats {
        bytes: u8,
        parts: u8,
    },
}

/// Each sort of predefined datatype, with its handles: the low bytes of MPICH's, Open MPI's names
/// in C, and its numbers in Fortran.
#[rustfmt::skip]
const DATATYPES: [(Payload, &[u8], &str, &[u64]); 6] = [
    (Payload::Floats { bytes: 4, parts: 1 }, &[0x0a, 0x1c, 0x27], "float real real4", &[13, 14]),
    (Payload::Floats { bytes: 8, parts: 1 }, &[0x0b, 0x1f, 0x29], "double dblprec real8", &[15, 17]),
    (Payload::Floats { bytes: 4, parts: 2 }, &[0x1e, 0x28, 0x34, 0x40], "cplex complex8 cxx_cplex c_float_complex", &[18, 19]),
    (Payload::Floats { bytes: 8, parts: 2 }, &[0x22, 0x2a, 0x35, 0x41], "dblcplex complex16 cxx_dblcplex c_double_complex", &[20, 22]),
    (Payload::Bytes, &[0x01, 0x02, 0x0d, 0x0f, 0x18, 0x1a, 0x37, 0x3b], "char signed_char unsigned_char byte packed character int8_t uint8_t", &[1, 2, 5]),
    (
        Payload::Integers,
        &[0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0x09, 0x16, 0x19, 0x1b, 0x1d, 0x20, 0x2f, 0x30, 0x31, 0x33, 0x38, 0x39, 0x3a, 0x3c, 0x3d, 0x3e, 0x3f, 0x43, 0x44, 0x45],
        "short unsigned_short int unsigned long unsigned_long long_long_int unsigned_long_long 2int integer logical 2integer integer2 \
         integer4 integer8 cxx_bool c_bool int16_t int32_t int64_t uint16_t uint32_t uint64_t aint offset count",
        &[6, 7, 9, 10, 11, 25],
    ),
];
const MPICH_BUILTIN: u64 = 0x4c;
const MPICH_NO_TYPE: u64 = 0x0c00_0000;
pub(crate) const MPICH_SUM: u64 = 0x5800_0003;
pub(crate) const OPEN_MPI_SUM: (&str, u64) = ("ompi_mpi_op_sum", 3);
/// `MPI_MAX` and `MPI_MIN`, in the same two forms.
const EXTREMES: [(u64, (&str, u64)); 2] =
    [(0x5800_0001, ("ompi_mpi_op_max", 1)), (0x5800_0002, ("ompi_mpi_op_min", 2))];

/// A call of one of the routines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Call {
    pub(crate) routine: &'static Routine,
    pub(crate) fortran: bool,
    /// What the datatype shows, and the position of the argument that is sure to name it.
    pub(crate) data: Option<(Vendor, Payload, usize)>,
    /// Whether it takes the maximum or the minimum of floats.
    pub(crate) is_extreme: bool,
}

/// The routine that a symbol stands for, in lower case and without its prefix.
#[doc(alias = "canonicalizeMPIName")]
pub(crate) fn canonical(name: &str) -> Option<String> {
    let name = name.to_ascii_lowercase();
    let stem = name.strip_prefix('p').unwrap_or(&name).strip_prefix("mpi_")?;
    Some(stem.trim_end_matches('_').to_owned())
}

/// C's names are in mixed case, and Fortran's are not.
#[doc(alias = "isFortranMPICall")]
fn is_fortran(name: &str) -> bool {
    name == name.to_ascii_lowercase() || name == name.to_ascii_uppercase()
}

/// The name of `routine`, such as `Recv`, spelt as the MPI function `like` is.
#[doc(alias = "getRenamedPerCallingConv")]
pub(crate) fn sibling(like: &str, routine: &str) -> String {
    let profiled = if like.starts_with(['p', 'P']) { "P" } else { "" };
    let name = format!("{profiled}MPI_{routine}{}", &like[like.trim_end_matches('_').len()..]);
    match is_fortran(like) {
        false => name,
        true if like.starts_with(['m', 'p']) => name.to_ascii_lowercase(),
        true => name.to_ascii_uppercase(),
    }
}

fn routine_named(stem: &str) -> Option<&'static Routine> {
    ROUTINES.iter().find(|routine| routine.name.eq_ignore_ascii_case(stem))
}

pub(super) fn recognise<'m>(call: Inst<'m>, name: &str, reverse: bool) -> Option<Callee<'m>> {
    let (stem, fortran) = (canonical(name)?, is_fortran(name));
    let is_among = |list: &str| list.split_whitespace().any(|word| word == stem);
    let is_local = is_among(WITHOUT_DATA) || is_among(if reverse { PROBES } else { ENDINGS });
    let known = match routine_named(&stem) {
        Some(routine) => Call { routine, fortran, data: None, is_extreme: false }.complete(call),
        None if is_local => Ok(Call { routine: &LOCAL, fortran, data: None, is_extreme: false }),
        None => Err(NO_RULE),
    };
    Some(Callee::Library(known.map_or_else(Library::Refused, Library::Mpi)))
}

impl Call {
    pub(crate) fn names(self) -> impl Iterator<Item = &'static str> {
        self.routine.params.split_whitespace()
    }

    /// The position of a parameter. One side's, such as `scount`, may be one that both share.
    pub(crate) fn position(self, name: &str) -> Option<usize> {
        let find = |name| self.names().position(|own| own == name);
        find(name).or_else(|| find(name.strip_prefix(['s', 'r'])?))
    }

    /// Whether the floats of this call have derivatives that must travel too.
    pub(crate) fn has_floats(self) -> bool {
        matches!(self.data, Some((_, Payload::Floats { .. }, _)))
    }

    /// Checks the call against the routine, and reads its datatype.
    fn complete(self, call: Inst<'_>) -> Result<Self, Refusal> {
        let (args, module) = (call.args(), call.module());
        let fits = |(name, arg): (&str, &Value<'_>)| match name {
            _ if self.fortran => arg.ty() == module.ptr(),
            "buf" | "sbuf" | "rbuf" | "request" | "status" => arg.ty() == module.ptr(),
            "type" | "stype" | "rtype" | "op" | "comm" => {
                arg.ty() == module.ptr() || arg.ty() == module.i32()
            }
            _ => arg.ty() == module.i32(),
        };
        let count = self.names().count() + usize::from(self.fortran);
        let status_fits = match self.fortran {
            true => call.ty().is_void() && args.get(count - 1).is_some_and(|a| a.ty().is_pointer()),
            false => call.ty() == module.i32() && args.len() == count,
        };
        if !status_fits || !self.names().zip(&args).all(fits) {
            return Err(NO_RULE);
        }
        let handle =
            |at: usize| if self.fortran { constant_behind(args[at]) } else { Some(args[at]) };
        let mut data: Option<(Vendor, Payload, usize)> = None;
        for (at, _) in self.names().enumerate().filter(|(_, name)| name.ends_with("type")) {
            let handle = handle(at).ok_or(UNKNOWN_TYPE)?;
            // The side that is `MPI_IN_PLACE`, or is not the root's, needs no type.
            if handle.is_zero()
                || handle.const_u64() == Some(MPICH_NO_TYPE)
                || handle.name() == "ompi_mpi_datatype_null"
            {
                continue;
            }
            let (vendor, payload) = datatype(handle).ok_or(UNKNOWN_TYPE)?;
            if data.replace((vendor, payload, at)).is_some_and(|other| other.1 != payload) {
                return Err(UNKNOWN_TYPE);
            }
        }
        let known = Self { data, ..self };
        let op = self.position("op").filter(|_| known.has_floats()).map(handle);
        let is = |(mpich, (name, number)): (u64, (&str, u64))| {
            op.flatten().is_some_and(|op| {
                op.name() == name || op.const_u64().is_some_and(|op| op == mpich || op == number)
            })
        };
        let is_extreme = EXTREMES.into_iter().any(is)
            && self.routine.operation != Operation::Collective(Collective::ReduceScatter);
        match op {
            _ if data.is_none() && self.routine.operation != Operation::Wait => Err(UNKNOWN_TYPE),
            Some(_) if !is_extreme && !is((MPICH_SUM, OPEN_MPI_SUM)) => Err(NOT_A_SUM),
            _ => Ok(Self { is_extreme, ..known }),
        }
    }

    /// The buffers of the call.
    pub(crate) fn buffers(self, call: Inst<'_>) -> Vec<Value<'_>> {
        let named = self.names().zip(call.args());
        named.filter(|(name, _)| name.ends_with("buf")).map(|(_, arg)| arg).collect()
    }

    pub(super) fn operands(self, call: Inst<'_>) -> Vec<Operand<'_>> {
        let (args, names) = (call.args(), self.names().collect::<Vec<_>>());
        let contents = match self.data {
            Some((_, Payload::Floats { bytes, .. }, _)) => Kind::Float(bytes),
            _ => Kind::Unknown,
        };
        // A collective reads its receive buffer if the other one is `MPI_IN_PLACE`.
        let may_be_in_place = |at: usize| {
            matches!(self.routine.operation, Operation::Collective(_))
                && base_objects(args[at]).iter().any(|&base| is_fixed(base) || base.is_param())
        };
        let mut operands = Vec::new();
        for (position, &pointer) in args.iter().enumerate() {
            let (kind, size, reads, writes) = match names.get(position).copied() {
                _ if !pointer.ty().is_pointer() => continue,
                Some("sbuf") => (contents, None, true, false),
                Some("rbuf") => (contents, None, may_be_in_place(0), true),
                Some("buf") => (contents, None, true, true),
                Some("request" | "status") | None => (Kind::Unknown, None, true, true),
                Some(_) if self.fortran => (Kind::Integer, Some(4), true, false),
                Some(_) => continue,
            };
            operands.push(Operand { position, pointer, kind, size, reads, writes });
        }
        operands
    }
}

fn datatype(handle: Value<'_>) -> Option<(Vendor, Payload)> {
    let (name, number) = (handle.as_global().map(|global| global.name()), handle.const_u64());
    let name = name.as_ref().and_then(|name| name.strip_prefix("ompi_mpi_"));
    DATATYPES.into_iter().find_map(|(payload, mpich, names, numbers)| match number {
        Some(number) if number >> 24 == MPICH_BUILTIN => {
            mpich.contains(&(number as u8)).then_some((Vendor::Mpich, payload))
        }
        Some(number) => numbers.contains(&number).then_some((Vendor::OpenMpi, payload)),
        None => names
            .split_whitespace()
            .any(|own| Some(own) == name)
            .then_some((Vendor::OpenMpi, payload)),
    })
}

/// The one constant that a load from `pointer` can give: Fortran passes even `MPI_SUM` by address.
#[doc(alias = "simplifyLoad")]
fn constant_behind(pointer: Value<'_>) -> Option<Value<'_>> {
    let mut found = match pointer.as_global() {
        Some(global) if global.is_read_only() => return global.initializer(),
        Some(global) if global.linkage() == Linkage::Internal => global.initializer(),
        None if matches!(pointer.operation(), Some(InstKind::Alloca { .. })) => None,
        _ => return None,
    };
    let only_reads = |call: Inst<'_>| {
        let routine = Symbol::of_call(call).and_then(|s| routine_named(&canonical(&s.plain)?));
        let is_handle = |(arg, name): (Value<'_>, &str)| {
            arg != pointer || name.ends_with("type") || name == "op"
        };
        routine.is_some_and(|routine| {
            let names = routine.params.split_whitespace().chain(["error"]);
            call.args().into_iter().zip(names).all(is_handle)
        }) || call.intrinsic().is_some_and(|name| name.starts_with("llvm.lifetime"))
    };
    for user in pointer.users() {
        match user.operation()? {
            InstKind::Load { .. } => {}
            InstKind::Store { value, .. } if value.const_u64().is_some() => {
                if found.replace(value).is_some_and(|other| other != value) {
                    return None;
                }
            }
            _ if only_reads(user.as_inst()?) => {}
            _ => return None,
        }
    }
    found
}
