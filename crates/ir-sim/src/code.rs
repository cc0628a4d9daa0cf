//! The compact code that a module is decoded into, once.
//!
//! Every value is flattened into scalar registers of at most 64 bits: a vector has one for each
//! lane, and a wide integer one for each limb. Kernels do not recurse, so each value and each
//! `alloca` has one fixed place, and a call only pushes its return address.

use ir_core::kernel::MathFn;
use ir_core::{BinaryOp, CastOp, FloatPredicate, IntPredicate, Op, Ordering, RmwOp, SourceLoc};
use kernel_abi::internal::printf::ArgType;

use crate::machine::Call;
use crate::models::{Exchange, LaneFn};
use crate::object::{Object, ObjectId};

/// An index into a work-item's registers.
pub(crate) type Reg = u32;
/// An index into [`Code::instrs`]. While decoding, it is the number of a label.
pub(crate) type Pc = u32;
/// An index into [`Code::places`].
pub(crate) type Site = u32;
/// The site of code that has no line.
pub(crate) const NO_SITE: Site = 0;

/// A register's content.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    /// The value, zero-extended.
    pub(crate) bits: u64,
    /// Which of the bits were never initialised.
    pub(crate) undefined: u64,
    /// The variable that undefined bits come from, or else the one that a pointer was derived from.
    pub(crate) origin: ObjectId,
}

impl Cell {
    pub(crate) const fn new(bits: u64) -> Self {
        Self { bits, undefined: 0, origin: 0 }
    }

    pub(crate) const fn undefined(width: u8, origin: ObjectId) -> Self {
        Self { bits: 0, undefined: mask(width), origin }
    }

    /// A result that is wholly undefined if any bit of an input is.
    pub(crate) fn derived(bits: u64, width: u8, inputs: &[Cell]) -> Self {
        match inputs.iter().find(|input| input.undefined != 0) {
            Some(input) => Self { bits, ..Self::undefined(width, input.origin) },
            None => Self::new(bits),
        }
    }
}

/// The lowest `width` bits, of 1 to 64.
pub(crate) const fn mask(width: u8) -> u64 {
    u64::MAX >> (64 - width)
}

/// The lowest `width` bits as a signed number.
pub(crate) const fn signed(bits: u64, width: u8) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// A decoded kernel.
#[derive(Debug, Default)]
pub(crate) struct Code {
    /// The kernel starts at the first.
    pub(crate) instrs: Vec<Instr>,
    /// Each instruction's site.
    pub(crate) sites: Vec<Site>,
    pub(crate) places: Vec<Option<SourceLoc>>,
    /// The names and texts of the source files that the module carries.
    pub(crate) sources: Vec<(String, String)>,
    /// The registers that a work-item starts with: the constants are in place.
    pub(crate) registers: Vec<Cell>,
    pub(crate) objects: Vec<Object>,
    /// The first bytes of the module's global and constant variables.
    pub(crate) variables: Vec<(ObjectId, Vec<u8>)>,
    pub(crate) params: Vec<ParamSlot>,
    pub(crate) scratch: ObjectId,
    pub(crate) private_bytes: u64,
    /// Whether work-items ever wait for each other.
    pub(crate) meets: bool,
}

/// Where a kernel's argument goes.
#[derive(Debug)]
pub(crate) struct ParamSlot {
    pub(crate) reg: Reg,
    pub(crate) parts: Vec<Part>,
    /// What the parameter points to, or 0 if it is no pointer.
    pub(crate) object: ObjectId,
}

/// One register of a value, and where it lies when the value is in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Part {
    pub(crate) offset: u32,
    pub(crate) width: u8,
}

impl Part {
    pub(crate) fn bytes(self) -> usize {
        usize::from(self.width.div_ceil(8))
    }
}

/// How a value is loaded or stored.
#[derive(Debug)]
pub(crate) struct Transfer {
    pub(crate) parts: Vec<Part>,
    pub(crate) size: u64,
    pub(crate) align: u32,
    pub(crate) atomic: Option<Ordering>,
    pub(crate) volatile: bool,
}

/// An integer or a float of up to 128 bits, in one or two registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number {
    pub(crate) reg: Reg,
    pub(crate) width: u8,
}

/// One lane of an intrinsic.
#[derive(Debug)]
pub(crate) struct Application {
    pub(crate) function: LaneFn,
    pub(crate) result: Number,
    pub(crate) args: Vec<Number>,
}

/// The registers of an argument or a result, which all have one type.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lanes {
    pub(crate) reg: Reg,
    pub(crate) count: u32,
    pub(crate) width: u8,
    pub(crate) float: bool,
}

/// A call of a kernel operation.
#[derive(Debug)]
pub(crate) struct Operation {
    pub(crate) op: Op,
    pub(crate) result: Lanes,
    pub(crate) args: Vec<Lanes>,
    /// What `printf` takes each argument for. It is empty for other operations.
    pub(crate) printf_types: Vec<ArgType>,
    /// The target's intrinsic that takes the place of `op`.
    pub(crate) exchange: Option<Exchange>,
}

/// What carries out an [`Operation`] that involves only its own work-item.
pub(crate) type Service = fn(&mut Call<'_, '_>);

/// Where an instruction lies in its function's control flow.
#[derive(Debug)]
pub(crate) struct Nest {
    /// Its block's number in reverse post-order.
    pub(crate) block: u32,
    /// The loops around it, outermost first.
    pub(crate) loops: Vec<CountedLoop>,
}

/// A loop in which work-items can meet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CountedLoop {
    /// Its header's number in reverse post-order.
    pub(crate) header: u32,
    pub(crate) iteration: Reg,
    /// Several back edges may stand for several nested loops of the source.
    pub(crate) has_one_latch: bool,
}

/// An operation on integers of more than 64 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum WideOp {
    Binary(BinaryOp),
    Compare(IntPredicate),
}

#[derive(Debug)]
pub(crate) enum Instr {
    Copy {
        dst: Reg,
        src: Reg,
    },
    CopyMany {
        dst: Reg,
        src: Reg,
        count: u32,
    },
    Freeze {
        dst: Reg,
        src: Reg,
    },
    Int {
        op: BinaryOp,
        width: u8,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    Float {
        op: BinaryOp,
        width: u8,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    ICmp {
        pred: IntPredicate,
        width: u8,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    FCmp {
        pred: FloatPredicate,
        width: u8,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    Wide {
        op: WideOp,
        width: u32,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    Math {
        function: MathFn,
        width: u8,
        dst: Reg,
        lhs: Reg,
        rhs: Reg,
    },
    /// Between integers and pointers.
    Resize {
        op: CastOp,
        from: u8,
        to: u8,
        dst: Reg,
        src: Reg,
    },
    /// Copies `width` bits at `from` in `src` to `to` in `dst`. Bits below `to` are kept.
    Deposit {
        from: u8,
        to: u8,
        width: u8,
        dst: Reg,
        src: Reg,
    },
    Select {
        width: u8,
        dst: Reg,
        cond: Reg,
        then: Reg,
        otherwise: Reg,
    },
    Apply(Box<Application>),
    /// `base + index * scale`, in a pointer of `width` bits.
    Offset {
        width: u8,
        index_width: u8,
        dst: Reg,
        base: Reg,
        index: Reg,
        scale: u64,
    },
    /// Makes a private variable uninitialised.
    Forget {
        ptr: Reg,
    },
    Load {
        dst: Reg,
        ptr: Reg,
        how: Box<Transfer>,
    },
    Store {
        src: Reg,
        ptr: Reg,
        how: Box<Transfer>,
    },
    Update {
        op: RmwOp,
        dst: Reg,
        ptr: Reg,
        value: Reg,
        how: Box<Transfer>,
    },
    CompareExchange {
        dst: Reg,
        ptr: Reg,
        expected: Reg,
        new: Reg,
        how: Box<Transfer>,
    },
    Fence(Ordering),
    CopyMemory {
        dst: Reg,
        src: Reg,
        len: Reg,
        align: [u32; 2],
    },
    FillMemory {
        dst: Reg,
        byte: Reg,
        len: Reg,
        align: u32,
    },
    Serve(Service, Box<Operation>),
    /// Waits for other work-items.
    Meet(Box<Operation>, Box<Nest>),
    Jump(Pc),
    Branch {
        cond: Reg,
        then: Pc,
        otherwise: Pc,
    },
    /// The cases are sorted by value.
    Switch {
        value: Reg,
        default: Pc,
        cases: Box<[(u64, Pc)]>,
    },
    Call(Pc, Box<Nest>),
    Return,
    /// A place that must not be reached, and what to call it.
    Trap(&'static str),
}

impl Instr {
    pub(crate) fn map_targets(&mut self, map: impl Fn(Pc) -> Pc) {
        match self {
            Self::Jump(to) | Self::Call(to, _) => *to = map(*to),
            Self::Branch { then, otherwise, .. } => {
                (*then, *otherwise) = (map(*then), map(*otherwise));
            }
            Self::Switch { default, cases, .. } => {
                *default = map(*default);
                cases.iter_mut().for_each(|(_, to)| *to = map(*to));
            }
            _ => {}
        }
    }
}
