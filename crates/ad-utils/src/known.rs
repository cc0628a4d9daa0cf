//! What each callee means for a derivative: one table for the C, C++ and Rust libraries, LLVM's
//! intrinsics and the kernel form's operations.

use ir_core::analysis::Cfg;
use ir_core::{Function, Inst, InstKind, Op, TypeKind, ValueKind};

use crate::analysis::{Kind, returning_blocks};
use crate::registry::Registry;
use crate::rules::{Formula, OpRule};

/// Marks a call whose result carries no derivative, whatever its callee.
pub(crate) const INACTIVE: &str = "enzyme_inactive";

pub(crate) const NEVER_RETURNS: &str = "never returns";
const CATCHES: &str = "catches exceptions";
const VARIADIC: &str = "takes a variable number of arguments";

/// The meaning of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(alias = "attributeKnownFunctions")]
pub(crate) enum Callee<'m> {
    /// A float function with a rule.
    Math(Formula),
    /// Returns new memory. `size` is the argument that gives its bytes, unless it comes zeroed.
    Allocate { size: Option<usize> },
    /// Releases the block at this argument.
    Free { block: usize },
    /// `llvm.memcpy` or `llvm.memmove`.
    Copy,
    /// `llvm.memset`.
    Fill,
    /// Returns its first argument, or an address near it.
    SameObject,
    /// Follows or changes the links of libstdc++'s lists and trees, which lie at these offsets.
    Links(&'static [i64]),
    /// Says what the memory at its first argument holds.
    Hint(Kind),
    /// Writes nothing that the program reads back, as in printing.
    #[doc(alias("isCertainPrint", "isDebugFunction"))]
    Observes,
    /// May write memory, but no derivative flows through it.
    Inactive,
    /// Is inactive, but may repoint the `std::string`s that are its first so many arguments.
    Text(usize),
    /// Has a user's forward rule.
    Forward(Function<'m>),
    /// Has a user's augmented and reverse rules.
    Reverse(Function<'m>, Function<'m>),
    /// Goes to a library whose rules are built in.
    Library(crate::library::Library),
    /// Has a body to differentiate.
    Defined(Function<'m>),
    /// Anything else.
    Unknown,
}

const OBSERVERS: &str = "printf fprintf vprintf vfprintf dprintf puts fputs putchar putc fputc \
    fflush perror __printf_chk __fprintf_chk fwrite write strlen strnlen strcmp strncmp memcmp \
    bcmp atoi atol atof rand srand random srandom drand48 srand48 lrand48 clock getenv \
    __errno_location malloc_usable_size omp_get_wtime omp_get_thread_num omp_get_max_threads \
    __cxa_atexit atexit isnan isinf finite __isnan __isinf __fpclassify __fpclassifyf ilogb ilogbf \
    lround lroundf llround llroundf lrint lrintf llrint llrintf nan nanf usleep sleep \
    _ZSt11_Hash_bytesPKvmm";
const WRITERS: &str = "sprintf snprintf vsnprintf __sprintf_chk __snprintf_chk strcpy strncpy \
    strcat strncat stpcpy strtol strtoul strtod time gettimeofday clock_gettime rand_r fopen \
    fclose fgets __cxa_guard_acquire __cxa_guard_release __cxa_guard_abort pthread_mutex_lock \
    pthread_mutex_unlock _ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm \
    _ZNKSt8__detail20_Prime_rehash_policy11_M_next_bktEm";
/// Parts of the mangled names of C++ and Rust functions that print, tell the time or do nothing.
const OBSERVING_PARTS: &str = "_ZNSo _ZSt16__ostream_insert _ZSt4endl _ZSt5flush \
    _ZStlsISt11char_traitsIcEERSt13basic_ostream _ZStlsIcSt11char_traitsIcE _ZNKSt5ctypeIcE \
    _ZNSt9basic_iosIc _ZNKSt9basic_iosIc _ZNSt6chrono3_V2 2io5stdio6__print 2io5stdio7__eprint 2io5stdio6_print \
    _ZNSaIcE __rust_no_alloc_shim __enzyme_iter";
/// Parts of the names of functions that wait for a lock or keep a list of destructors.
const LOCKING_PARTS: &str = "lock_contended 5futex5Mutex4wake 5futexNtB2_5Mutex4wake \
    17is_zero_slow_path 11destructors __cxa_thread_atexit pthread_rwlock_ pthread_spin_";
const OBSERVING_INTRINSICS: &str = "lifetime dbg assume experimental.noalias invariant sideeffect \
    donothing prefetch objectsize is.constant is.fpclass expect trap ubsantrap debugtrap stacksave \
    stackrestore lround llround lrint llrint fptosi.sat fptoui.sat fake.use var.annotation";

impl<'m> Callee<'m> {
    /// The meaning of `call` in reverse mode, or else in forward mode.
    pub(crate) fn of(call: Inst<'m>, registry: &Registry, reverse: bool) -> Self {
        if call.attributes().has(INACTIVE) {
            return Self::Inactive;
        }
        let Some(function) = direct_callee(call) else { return Self::Unknown };
        let (name, module) = (function.name(), call.module());
        let named = |name: &String| module.function(name);
        if registry.inactive.contains(&name) {
            return Self::Inactive;
        }
        let custom = if reverse {
            registry.reverse.get(&name).and_then(|(a, r)| Some(Self::Reverse(named(a)?, named(r)?)))
        } else {
            registry.forward.get(&name).and_then(named).map(Self::Forward)
        };
        let custom = custom
            .or_else(|| Formula::named(registry.like.get(&name)?).map(Self::Math))
            .or_else(|| Some(Self::Allocate { size: Some(*registry.allocators.get(&name)?) }))
            .or_else(|| Some(Self::Free { block: *registry.deallocators.get(&name)? }));
        let custom = custom.or_else(|| crate::library::callee(call, reverse));
        let known = custom.or_else(|| match (function.intrinsic_name(), function.op()) {
            (Some(intrinsic), _) => Self::intrinsic(intrinsic.strip_prefix("llvm.")?),
            (_, Some(op)) => Self::operation(op),
            _ => Self::library(&name, function.is_defined()),
        });
        match known.filter(|known| known.fits(call)) {
            Some(known) => known,
            None if is_logger(function) => Self::Inactive,
            None if function.is_defined() => Self::Defined(function),
            None => Self::Unknown,
        }
    }

    fn intrinsic(name: &str) -> Option<Self> {
        Some(match name {
            "memcpy" | "memcpy.inline" | "memmove" => Self::Copy,
            "memset" | "memset.inline" => Self::Fill,
            "ptrmask" | "launder.invariant.group" | "strip.invariant.group" => Self::SameObject,
            "threadlocal.address" | "ptr.annotation" => Self::SameObject,
            _ if words(OBSERVING_INTRINSICS).any(|start| name.starts_with(start)) => Self::Observes,
            _ => Self::Math(Formula::named(name)?),
        })
    }

    fn operation(op: Op) -> Option<Self> {
        match (OpRule::of(op), op) {
            (OpRule::Formula, Op::Math(function)) => Some(Self::Math(Formula::Library(function))),
            (OpRule::Inactive, Op::Barrier(_)) => Some(Self::Inactive),
            (OpRule::Inactive, _) => Some(Self::Observes),
            _ => None,
        }
    }

    fn library(name: &str, defined: bool) -> Option<Self> {
        let sized = |size| Some(Self::Allocate { size: Some(size) });
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let hints = [
            ("__enzyme_double", Kind::Float(8)),
            ("__enzyme_float", Kind::Float(4)),
            ("__enzyme_integer", Kind::Integer),
            ("__enzyme_pointer", Kind::Pointer),
        ];
        match name {
            "malloc" | "valloc" => sized(0),
            "aligned_alloc" | "memalign" => sized(1),
            "calloc" => Some(Self::Allocate { size: None }),
            "free" => Some(Self::Free { block: 0 }),
            _ if name.ends_with("__rust_alloc") => sized(0),
            _ if name.ends_with("__rust_alloc_zeroed") => Some(Self::Allocate { size: None }),
            _ if name.ends_with("__rust_dealloc") => Some(Self::Free { block: 0 }),
            // The placement forms take a second pointer, and allocate nothing.
            _ if starts(&["_ZnwmPv", "_ZnamPv", "_ZdlPvS_", "_ZdaPvS_"]) => None,
            _ if starts(&["_Znwm", "_Znam"]) => sized(0),
            _ if starts(&["_ZdlPv", "_ZdaPv"]) => Some(Self::Free { block: 0 }),
            _ if words(OBSERVING_PARTS).any(|part| name.contains(part)) => Some(Self::Observes),
            _ if name.starts_with("_ZN9__gnu_cxx12__to_xstring") => Some(Self::Text(1)),
            _ if defined => None,
            _ if words(LOCKING_PARTS).any(|part| name.contains(part)) => Some(Self::Inactive),
            _ if name.starts_with("_ZSt") && name.contains("_Rb_tree_") => {
                Some(Self::Links(&[8, 16, 24]))
            }
            _ if name.starts_with("_ZNSt8__detail15_List_node_base") => Some(Self::Links(&[0, 8])),
            _ if words(OBSERVERS).any(|word| word == name) => Some(Self::Observes),
            _ if words(WRITERS).any(|word| word == name) => Some(Self::Inactive),
            _ if starts(&["_ZNSt7__cxx1112basic_stringIc", "_ZNKSt7__cxx1112basic_stringIc"]) => {
                let takes_another = name.ends_with("RS4_") || name.ends_with("OS4_");
                Some(Self::Text(if name.contains("_S_") {
                    0
                } else {
                    1 + usize::from(takes_another)
                }))
            }
            _ => {
                let hint = hints.into_iter().find(|(hint, _)| name.contains(hint));
                let stem = || Formula::named(name.strip_suffix(['f', 'l'])?);
                let math = Formula::named(name).or_else(stem).map(Self::Math);
                hint.map(|(_, kind)| Self::Hint(kind)).or(math)
            }
        }
    }

    /// Whether the call has the shape that the name suggests.
    fn fits(self, call: Inst<'m>) -> bool {
        let types: Vec<_> = call.args().iter().map(|arg| arg.ty()).collect();
        let pointer_at = |index: usize| types.get(index).is_some_and(|ty| ty.is_pointer());
        match self {
            Self::Math(formula) => formula.fits(&types, call.ty()),
            Self::Allocate { size } => {
                call.ty().is_pointer() && types.get(size.unwrap_or(0)).is_some_and(|ty| ty.is_int())
            }
            Self::Free { block } => pointer_at(block),
            Self::Hint(_) => pointer_at(0),
            Self::Text(strings) => (0..strings).all(pointer_at),
            _ => true,
        }
    }
}

/// Whether `function` is variadic only to hand its arguments to `vprintf` or its kin.
pub(crate) fn is_logger(function: Function<'_>) -> bool {
    let is_harmless = |inst: Inst<'_>| match direct_callee(inst) {
        Some(callee) if callee.is_intrinsic() => !callee.name().starts_with("llvm.mem"),
        Some(callee) => {
            let name = callee.name();
            words(OBSERVERS).chain(words(WRITERS)).any(|word| word == name)
                || callee.attributes().has("noreturn")
        }
        None => !inst.is_call() && !matches!(inst.kind(), InstKind::Other { .. }),
    };
    let prints = |inst: &Inst<'_>| {
        direct_callee(*inst)
            .is_some_and(|f| f.name().starts_with('v') && f.name().ends_with("printf"))
    };
    matches!(function.function_type().kind(), TypeKind::Function { variadic: true, .. })
        && function.insts().iter().any(prints)
        && function.insts().into_iter().all(|inst| !inst.ty().is_float() && is_harmless(inst))
}

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split_ascii_whitespace()
}

/// The function that `call` names, perhaps through an alias, if their types agree.
#[doc(alias("getFunctionFromCall", "isCalledFunction"))]
pub(crate) fn direct_callee(call: Inst<'_>) -> Option<Function<'_>> {
    let (InstKind::Call { ty, callee, .. } | InstKind::Invoke { ty, callee, .. }) = call.kind()
    else {
        return None;
    };
    let callee = if let ValueKind::Alias(target) = callee.value_kind() { target } else { callee };
    callee.as_function().filter(|function| function.function_type() == ty)
}

/// What the user can do about an [`obstacle`].
pub(crate) fn way_round(obstacle: &str) -> &'static str {
    match obstacle {
        CATCHES => "move the `try` out of the differentiated code or report failure by a result",
        VARIADIC => "pass the values in an array",
        NEVER_RETURNS => "let it return its result",
        _ => "use ordinary branches and returns",
    }
}

/// Why the body of `function` cannot be differentiated, if it cannot.
pub(crate) fn obstacle(function: Function<'_>) -> Option<&'static str> {
    let cfg = Cfg::new(function);
    let returning = returning_blocks(&cfg);
    if returning.first() != Some(&true) {
        return Some(NEVER_RETURNS);
    }
    for (block, returns) in cfg.blocks().iter().zip(returning) {
        for inst in block.insts() {
            match inst.kind() {
                InstKind::Other { name: "landingpad" } if returns => {
                    return Some(CATCHES);
                }
                InstKind::Other { name: "indirectbr" | "callbr" | "funclet" } => {
                    return Some("has a computed jump");
                }
                _ if inst.intrinsic() == Some("llvm.va_start") => {
                    return Some(VARIADIC);
                }
                _ if inst.is_call() && inst.attributes().has("returns_twice") => {
                    return Some("calls `setjmp`");
                }
                _ => {}
            }
        }
    }
    None
}
