//! LLVM's small enumerations.

use llvm_sys::{
    LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMIntPredicate, LLVMLinkage, LLVMOpcode,
    LLVMRealPredicate,
};

macro_rules! mirror {
    ($(#[$meta:meta])* $name:ident: $raw:ident { $($variant:ident = $twin:ident $doc:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = $doc] $variant,)*
        }

        impl $name {
            pub(super) fn raw(self) -> $raw {
                match self {
                    $(Self::$variant => $raw::$twin,)*
                }
            }

            pub(super) fn from_raw(raw: $raw) -> Option<Self> {
                #[allow(unreachable_patterns, reason = "some mirrors are complete")]
                match raw {
                    $($raw::$twin => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

mirror! {
    /// An operation on two values of one type.
    BinaryOp: LLVMOpcode {
        Add = LLVMAdd "Integer sum.",
        Sub = LLVMSub "Integer difference.",
        Mul = LLVMMul "Integer product.",
        UDiv = LLVMUDiv "Unsigned quotient.",
        SDiv = LLVMSDiv "Signed quotient, rounded toward zero.",
        URem = LLVMURem "Unsigned remainder.",
        SRem = LLVMSRem "Remainder with the dividend's sign.",
        Shl = LLVMShl "Shift left.",
        LShr = LLVMLShr "Shift right, filling with zeros.",
        AShr = LLVMAShr "Shift right, filling with the sign.",
        And = LLVMAnd "Bitwise and.",
        Or = LLVMOr "Bitwise or.",
        Xor = LLVMXor "Bitwise exclusive or.",
        FAdd = LLVMFAdd "Float sum.",
        FSub = LLVMFSub "Float difference.",
        FMul = LLVMFMul "Float product.",
        FDiv = LLVMFDiv "Float quotient.",
        FRem = LLVMFRem "C's `fmod`.",
    }
}

impl BinaryOp {
    /// Whether the operands are floats.
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }

    /// Whether this divides integers, and so may trap.
    pub fn is_int_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }
}

mirror! {
    /// A conversion.
    #[non_exhaustive]
    CastOp: LLVMOpcode {
        Trunc = LLVMTrunc "To a narrower integer.",
        ZExt = LLVMZExt "To a wider integer, filling with zeros.",
        SExt = LLVMSExt "To a wider integer, filling with the sign.",
        FpToUi = LLVMFPToUI "Float to unsigned; poison when out of range.",
        FpToSi = LLVMFPToSI "Float to signed; poison when out of range.",
        UiToFp = LLVMUIToFP "Unsigned to float.",
        SiToFp = LLVMSIToFP "Signed to float.",
        FpTrunc = LLVMFPTrunc "To a narrower float.",
        FpExt = LLVMFPExt "To a wider float.",
        PtrToInt = LLVMPtrToInt "Pointer to integer.",
        PtrToAddr = LLVMPtrToAddr "Pointer to its address, without its provenance.",
        IntToPtr = LLVMIntToPtr "Integer to pointer.",
        BitCast = LLVMBitCast "The same bits as another type.",
        AddrSpaceCast = LLVMAddrSpaceCast "Pointer to another address space.",
    }
}

mirror! {
    /// A comparison of integers or pointers.
    IntPredicate: LLVMIntPredicate {
        Eq = LLVMIntEQ "`==`",
        Ne = LLVMIntNE "`!=`",
        Ugt = LLVMIntUGT "Unsigned `>`.",
        Uge = LLVMIntUGE "Unsigned `>=`.",
        Ult = LLVMIntULT "Unsigned `<`.",
        Ule = LLVMIntULE "Unsigned `<=`.",
        Sgt = LLVMIntSGT "Signed `>`.",
        Sge = LLVMIntSGE "Signed `>=`.",
        Slt = LLVMIntSLT "Signed `<`.",
        Sle = LLVMIntSLE "Signed `<=`.",
    }
}

mirror! {
    /// A comparison of floats. With a NaN, an ordered one is false and an unordered one true.
    FloatPredicate: LLVMRealPredicate {
        False = LLVMRealPredicateFalse "Never true.",
        Oeq = LLVMRealOEQ "Ordered `==`.",
        Ogt = LLVMRealOGT "Ordered `>`.",
        Oge = LLVMRealOGE "Ordered `>=`.",
        Olt = LLVMRealOLT "Ordered `<`.",
        Ole = LLVMRealOLE "Ordered `<=`.",
        One = LLVMRealONE "Ordered `!=`.",
        Ord = LLVMRealORD "Neither is NaN.",
        Uno = LLVMRealUNO "Either is NaN.",
        Ueq = LLVMRealUEQ "Unordered `==`.",
        Ugt = LLVMRealUGT "Unordered `>`.",
        Uge = LLVMRealUGE "Unordered `>=`.",
        Ult = LLVMRealULT "Unordered `<`.",
        Ule = LLVMRealULE "Unordered `<=`.",
        Une = LLVMRealUNE "Unordered `!=`.",
        True = LLVMRealPredicateTrue "Always true.",
    }
}

mirror! {
    /// How an atomic update combines the old value with its operand.
    #[non_exhaustive]
    RmwOp: LLVMAtomicRMWBinOp {
        Exchange = LLVMAtomicRMWBinOpXchg "Replaces it.",
        Add = LLVMAtomicRMWBinOpAdd "Integer sum.",
        Sub = LLVMAtomicRMWBinOpSub "Integer difference.",
        And = LLVMAtomicRMWBinOpAnd "Bitwise and.",
        Nand = LLVMAtomicRMWBinOpNand "Bitwise and, inverted.",
        Or = LLVMAtomicRMWBinOpOr "Bitwise or.",
        Xor = LLVMAtomicRMWBinOpXor "Bitwise exclusive or.",
        SMax = LLVMAtomicRMWBinOpMax "Signed maximum.",
        SMin = LLVMAtomicRMWBinOpMin "Signed minimum.",
        UMax = LLVMAtomicRMWBinOpUMax "Unsigned maximum.",
        UMin = LLVMAtomicRMWBinOpUMin "Unsigned minimum.",
        FAdd = LLVMAtomicRMWBinOpFAdd "Float sum.",
        FSub = LLVMAtomicRMWBinOpFSub "Float difference.",
        FMax = LLVMAtomicRMWBinOpFMax "Float maximum, ignoring NaN.",
        FMin = LLVMAtomicRMWBinOpFMin "Float minimum, ignoring NaN.",
    }
}

mirror! {
    /// How an atomic access orders other accesses.
    Ordering: LLVMAtomicOrdering {
        Unordered = LLVMAtomicOrderingUnordered "It is only never torn.",
        Relaxed = LLVMAtomicOrderingMonotonic "It orders accesses to its own address alone.",
        Acquire = LLVMAtomicOrderingAcquire "Later accesses stay after it.",
        Release = LLVMAtomicOrderingRelease "Earlier accesses stay before it.",
        AcqRel = LLVMAtomicOrderingAcquireRelease "Both acquire and release.",
        SeqCst = LLVMAtomicOrderingSequentiallyConsistent "All such accesses have one order.",
    }
}

mirror! {
    /// Who can see a function or a global, and what happens when two are linked.
    #[non_exhaustive]
    Linkage: LLVMLinkage {
        External = LLVMExternalLinkage "Visible to all.",
        AvailableExternally = LLVMAvailableExternallyLinkage "A copy, for inlining only.",
        LinkOnceAny = LLVMLinkOnceAnyLinkage "Merged when linked, and dropped if unused.",
        LinkOnceOdr = LLVMLinkOnceODRLinkage "The same, with all definitions equivalent.",
        WeakAny = LLVMWeakAnyLinkage "Merged when linked, and kept.",
        WeakOdr = LLVMWeakODRLinkage "The same, with all definitions equivalent.",
        Appending = LLVMAppendingLinkage "An array that linking concatenates.",
        Internal = LLVMInternalLinkage "Visible in its module alone.",
        Private = LLVMPrivateLinkage "Internal, and without a symbol.",
        ExternalWeak = LLVMExternalWeakLinkage "Null if nothing defines it.",
        Common = LLVMCommonLinkage "C's tentative definition.",
    }
}

/// The work-items among which an atomic access is atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    /// The work-item itself.
    WorkItem,
    /// Its sub-group.
    SubGroup,
    /// Its work-group.
    WorkGroup,
    /// The whole device.
    Device,
    /// Every device and the host.
    System,
}

impl Scope {
    pub(super) const ALL: [Self; 5] =
        [Self::WorkItem, Self::SubGroup, Self::WorkGroup, Self::Device, Self::System];

    /// The name of the `syncscope` that stands for it.
    pub(super) fn name(self) -> &'static str {
        ["singlethread", "subgroup", "workgroup", "device", ""][self as usize]
    }
}

/// A calling convention, by LLVM's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallConv(pub u32);

impl CallConv {
    /// The platform's C convention.
    pub const C: Self = Self(0);
    /// Whatever is fastest, for calls within a module.
    pub const FAST: Self = Self(8);
    /// A kernel, in SPIR and in the kernel form.
    pub const SPIR_KERNEL: Self = Self(76);
}
