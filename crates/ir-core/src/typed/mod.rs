//! The typed builder, for writing kernels in Rust.
//!
//! The Rust code runs once and records the kernel. A [`Val`] stands for a value that each
//! work-item will compute, and an operator on it records an instruction. So Rust's own `if` and
//! `for` decide and unroll while the kernel is built, an ordinary function of `Val`s is inlined,
//! and [`when`](KernelBuilder::when), [`for_range`](KernelBuilder::for_range) and their kin record
//! the kernel's control flow. Each instruction carries the Rust line that recorded it, and faults
//! and findings name that line.
//!
//! ```
//! use ir_core::{Axis, KernelBuilder};
//!
//! let k = KernelBuilder::new("saxpy");
//! let a = k.scalar::<f32>("a");
//! let (xs, ys) = (k.buffer::<f32>("xs"), k.buffer_mut::<f32>("ys"));
//! let i = k.global_id(Axis::X);
//! k.when(i.lt(ys.len()), || ys.store(i, a * xs.load(i) + ys.load(i)));
//! let kernel = k.finish()?;
//! assert_eq!(
//!     kernel.signature().to_string(),
//!     "saxpy(float a, global const float* xs, global float* ys)"
//! );
//! # Ok::<(), ir_core::Error>(())
//! ```
//!
//! Nothing converts by itself, so mixing types does not compile:
//!
//! ```compile_fail,E0277
//! # use ir_core::{Axis, KernelBuilder};
//! # let k = KernelBuilder::new("mixed");
//! k.scalar::<f32>("a") * k.global_id(Axis::X);
//! ```
//!
//! Nor does a write to a buffer that was declared for reading:
//!
//! ```compile_fail,E0599
//! # let k = ir_core::KernelBuilder::new("read_only");
//! k.buffer::<f32>("xs").store(0, 1.0);
//! ```

mod atomic;
mod control;
mod data;
mod finish;
mod group;
mod math;
mod memory;
mod operators;
mod value;
mod vector;

use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::Location;

pub use atomic::{AtomicRef, AtomicScalar};
pub use control::{Loop, When};
pub use data::{Bits, Data, Float, Int, Number, Scalar, Signed};
pub use group::{Collective, SubGroup};
pub use half::f16;
use kernel_abi::{Param, ParamKind, Signature};
pub use memory::{Slice, SliceMut};
pub use value::{IntoVal, Operand, Val, Var};

use crate::kernel::WorkItem;
use crate::{Axis, Block, Builder, Flags, Function, Module, Op, Type, Value};

/// The function's name until its parameters are known.
const DRAFT: &str = "draft";

/// Records one kernel. See the [module's documentation](self).
///
/// Parameters are declared by calls, in the order that a launch passes them. No call needs `?`:
/// [`finish`](Self::finish) returns the first mistake, with its line.
pub struct KernelBuilder {
    // Handles borrow the module, so none can be kept here. Instead, the block that is being
    // written is always the function's last, and the first holds a stand-in for each parameter.
    module: Module,
    signature: RefCell<Signature>,
    float_flags: Cell<Flags>,
}

macro_rules! work_item_queries {
    ($($(#[$doc:meta])* $name:ident = $query:ident;)*) => {
        $($(#[$doc])*
        #[track_caller]
        pub fn $name(&self, axis: Axis) -> Val<'_, u32> {
            self.work_item(WorkItem::$query, axis).cast()
        })*
    };
}

impl KernelBuilder {
    /// Starts a kernel that has no parameters yet.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        let module = Module::for_kernels(name);
        let reserved = name.starts_with("ks.") || name.starts_with("llvm.");
        if name.is_empty() || name.contains('\0') || reserved {
            module.report_mistake(format!("{name:?} cannot be a kernel's name"));
        }
        let function = module.add_function(DRAFT, module.void().function(&[]));
        let caller = Location::caller();
        let unit = module.add_debug_unit(caller.file());
        function.set_debug_scope(Some(unit.function(name, caller.file(), caller.line())));
        Builder::at_end(function.append_block("entry")).jump(function.append_block("start"));
        let signature = Signature::new(name, Vec::new()).into();
        Self { module, signature, float_flags: Cell::default() }
    }

    /// Declares a number or a vector that is passed by value.
    #[track_caller]
    pub fn scalar<T: Number>(&self, name: &str) -> Val<'_, T> {
        let ty = T::ir_type(&self.module);
        self.wrap(self.param(name, ParamKind::Value(T::data_type()), ty))
    }

    /// Makes a [`Val`] of a Rust number, or a vector of an array or a tuple.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("k");
    /// let half = k.val(0.5_f32);
    /// let up = k.val([0.0_f32, 1.0, 0.0]);
    /// let mixed = k.val((half, 1.0, up.z()));
    /// # let _: ir_core::typed::Val<[f32; 3]> = mixed;
    /// ```
    #[track_caller]
    pub fn val<'k, T: Data>(&'k self, value: impl IntoVal<'k, T>) -> Val<'k, T> {
        value.into_val(self)
    }

    work_item_queries! {
        /// The work-item's id in the launch, offset included.
        global_id = GlobalId;
        /// The work-item's id in its work-group.
        local_id = LocalId;
        /// The work-group's id.
        group_id = GroupId;
        /// The launch's size.
        global_size = GlobalSize;
        /// The work-group's size, which is smaller in the last group if sizes do not divide.
        local_size = LocalSize;
        /// The number of work-groups.
        group_count = GroupCount;
        /// The first global id.
        global_offset = GlobalOffset;
    }

    /// Any id or size, in the 64 bits that a launch of 2³² or more work-items needs.
    #[track_caller]
    pub fn work_item(&self, query: WorkItem, axis: Axis) -> Val<'_, u64> {
        self.wrap(self.builder().op(Op::WorkItem(query, axis), &[]))
    }

    /// The number of dimensions of the launch.
    #[track_caller]
    pub fn dimensions(&self) -> Val<'_, u32> {
        self.wrap(self.builder().op(Op::WorkDim, &[]))
    }

    /// Makes the launch fail with `message` and this line unless `cond` holds. The work-item goes
    /// on. Unchecked launches make this check too.
    #[track_caller]
    pub fn assert<'k>(&'k self, cond: impl IntoVal<'k, bool>, message: &str) {
        let cond = self.val(cond).value();
        self.builder().assert(cond, message);
    }

    /// Allows only this work-group size, which lets the compiler rely on it.
    #[track_caller]
    pub fn require_group_size(&self, size: [u32; 3]) {
        self.module.require(!size.contains(&0), "a work-group cannot be empty");
        self.signature.borrow_mut().required_group_size = Some(size);
    }

    /// Relaxes the float operations that follow, and returns the flags that held before. At first
    /// there are none: arithmetic is IEEE's, and `a * b + c` rounds twice.
    pub fn set_float_flags(&self, flags: Flags) -> Flags {
        self.float_flags.replace(flags & Flags::FAST)
    }
}

/// The way down to the general builder, for libraries that add operations.
impl KernelBuilder {
    /// A general builder at the kernel's end, which gives instructions the caller's line.
    ///
    /// ```
    /// # let k = ir_core::KernelBuilder::new("k");
    /// let x = k.scalar::<u32>("x");
    /// let mirrored = k.wrap::<u32>(k.builder().elementwise("llvm.bitreverse", &[x.value()]));
    /// ```
    #[track_caller]
    pub fn builder(&self) -> Builder<'_> {
        let b = Builder::at_end(self.block());
        let caller = Location::caller();
        b.set_debug_loc(self.function().debug_scope().map(|scope| {
            let scope =
                if scope.file() == caller.file() { scope } else { scope.in_file(caller.file()) };
            scope.at(caller.line(), caller.column())
        }));
        b.set_float_flags(self.float_flags.get());
        b
    }

    /// Gives a type to a value from the general builder. It is a mistake if that is not its type.
    #[track_caller]
    pub fn wrap<'k, T: Data>(&'k self, value: Value<'k>) -> Val<'k, T> {
        let ty = T::ir_type(&self.module);
        if value.ty() == ty {
            return Val::new(self, value);
        }
        self.module.report_mistake(format!("expected a {ty}, found {}", value.ty()));
        Val::new(self, ty.poison())
    }

    /// Declares a parameter of any kind, whose type in the kernel form is `ty`.
    #[track_caller]
    pub fn param<'k>(&'k self, name: &str, kind: ParamKind, ty: Type<'k>) -> Value<'k> {
        let params = &mut self.signature.borrow_mut().params;
        if params.iter().any(|param| param.name == name) {
            self.module.report_mistake(format!("there is already a parameter named `{name}`"));
        }
        params.push(Param::new(name, kind));
        let entry_end = self.function().entry().and_then(Block::terminator);
        entry_end.map_or(ty.poison(), |end| Builder::before(end).freeze(ty.poison()))
    }

    /// The module that the kernel is built in.
    pub fn module(&self) -> &Module {
        &self.module
    }

    fn function(&self) -> Function<'_> {
        self.module.declare_function(DRAFT, self.module.void().function(&[]))
    }

    fn block(&self) -> Block<'_> {
        let function = self.function();
        function.last_block().unwrap_or_else(|| function.append_block("entry"))
    }
}

impl fmt::Debug for KernelBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KernelBuilder({})", self.signature.borrow())
    }
}
