//! The passes by name, and their order.

use ir_core::abi::vulkan::Reflection;
use ir_core::{Module, Result};

use crate::{Options, passes};

macro_rules! passes {
    ($($(#[$meta:meta])* $variant:ident = $file:ident,)*) => {
        /// One step from the kernel form towards SPIR-V. Each can be run alone, on a module that has
        /// one kernel and has been through the steps that its description names.
        ///
        /// ```
        /// use spirv_passes::Pass;
        ///
        /// let text = "define spir_kernel void @k(ptr addrspace(1) %p) {
        ///     %pair = load <2 x float>, ptr addrspace(1) %p
        ///     %sum = fadd <2 x float> %pair, %pair
        ///     store <2 x float> %sum, ptr addrspace(1) %p
        ///     ret void
        /// }";
        /// let mut module = ir_core::Module::parse("k.ll", text)?;
        /// Pass::LowerVectors.run(&mut module, &Default::default(), &mut Default::default())?;
        /// assert_eq!(module.to_string().matches("fadd float").count(), 2);
        /// # Ok::<(), ir_core::Error>(())
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[doc(alias = "initializeClspvPasses")]
        #[non_exhaustive]
        pub enum Pass {
            $($(#[$meta])* $variant,)*
        }

        impl Pass {
            /// Every pass, in the order that they run.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in snake case, which is also its file's.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($file),)*
                }
            }

            /// Runs it. What it decides about bindings and inputs is added to `reflection`.
            pub fn run(
                self,
                module: &mut Module,
                options: &Options,
                reflection: &mut Reflection,
            ) -> Result<()> {
                let mut context = passes::Context { options, reflection };
                match self {
                    $(Self::$variant => passes::$file::run(module, &mut context)?,)*
                }
                module.sweep();
                if cfg!(debug_assertions) { module.verify() } else { Ok(()) }
            }
        }
    };
}

passes! {
    /// Drops what the kernel does not use, other kernels' local memory included.
    #[doc(alias("createFunctionInternalizerPass", "createShareModuleScopeVariablesPass"))]
    Internalize = internalize,
    /// Inlines every function, so that no pointer, struct result or unused value is ever passed.
    #[doc(alias(
        "createInlineEntryPointsPass",
        "createInlineFuncWithPointerBitCastArgPass",
        "createInlineFuncWithPointerToFunctionArgPass",
        "createInlineFuncWithSingleCallSitePass",
        "createMultiVersionUBOFunctionsPass",
        "createOpenCLInlinerPass",
        "createRemoveUnusedArgumentsPass",
        "createUndoSRetPass",
    ))]
    Inline = inline,
    /// Clears private variables. It runs with [`Options::zero_private_memory`].
    #[doc(alias = "createZeroInitializeAllocasPass")]
    ZeroPrivateMemory = zero_private_memory,
    /// Reads by-value parameters, structs too, from the launch's inputs.
    #[doc(alias = "createUndoByvalPass")]
    LowerArguments = lower_arguments,
    /// Computes ids and sizes from Vulkan's builtins and the launch's inputs.
    #[doc(alias = "createDefineOpenCLWorkItemBuiltinsPass")]
    LowerWorkItems = lower_work_items,
    /// Marks what the kernel's attributes may promise, and runs LLVM's scalar optimisations.
    #[doc(alias = "createAddFunctionAttributesPass")]
    Optimize = optimize,
    /// Binds real images and samplers, each with the one type that the kernel uses it as.
    #[doc(alias("createSpecializeImageTypesPass", "createUndoTranslateSamplerFoldPass"))]
    LowerImages = lower_images,
    /// Reduces sub-group operations to those on 32-bit integers and floats that Vulkan has.
    LowerSubGroups = lower_sub_groups,
    /// Picks Vulkan's own math functions where their accuracy will do.
    #[doc(alias = "createNativeMathPass")]
    NativeMath = native_math,
    /// Writes out the other math functions, and arithmetic on `half`.
    #[doc(alias = "createReplaceOpenCLBuiltinPass")]
    ExpandMath = expand_math,
    /// Brings division and square roots within OpenCL's accuracy.
    RefineArithmetic = refine_arithmetic,
    /// Writes out the LLVM intrinsics that Vulkan has no instruction for.
    #[doc(alias = "createReplaceLLVMIntrinsicsPass")]
    LowerIntrinsics = lower_intrinsics,
    /// Turns copies and fills of memory into loops, and makes every atomic a relaxed one.
    LowerMemoryOperations = lower_memory_operations,
    /// Puts all constants into one array of words.
    #[doc(alias = "createClusterModuleScopeConstantVars")]
    ClusterConstants = cluster_constants,
    /// Turns constant expressions into instructions.
    #[doc(alias("createRewriteConstantExpressionsPass", "createUndoGetElementPtrConstantExprPass"))]
    ExpandConstantExpressions = expand_constant_expressions,
    /// Splits vectors of any length, structs and arrays into scalars, after intrinsics are lowered.
    #[doc(alias(
        "createLongVectorLoweringPass",
        "createRewriteInsertsPass",
        "createScalarizePass",
        "createSplatArgPass",
        "createSplatSelectConditionPass",
    ))]
    LowerVectors = lower_vectors,
    /// Turns pointers into numbers, and each access of a scalar into accesses of an array's words.
    #[doc(alias(
        "createDirectResourceAccessPass",
        "createHideConstantLoadsPass",
        "createReplacePointerBitcastPass",
        "createSimplifyPointerBitcastPass",
        "createUnhideConstantLoadsPass",
    ))]
    LowerPointers = lower_pointers,
    /// Does integers of every other width, and stored `bool`s and `half`s, in 32-bit ones.
    #[doc(alias(
        "createUndoBoolPass",
        "createUndoInstCombinePass",
        "createUndoTruncateToOddIntegerPass",
    ))]
    LegalizeIntegers = legalize_integers,
    /// Folds and removes what lowering left behind, such as the upper halves of indices.
    CleanUp = clean_up,
    /// Avoids what WebGPU would give another meaning. It runs for such a device.
    SuitWebGpu = suit_web_gpu,
    /// Compares signed integers as unsigned ones. It runs with [`Options::avoid_signed_compares`].
    #[doc(alias = "createSignedCompareFixupPass")]
    AvoidSignedCompares = avoid_signed_compares,
    /// Keeps a critical section inside the loop that waits for its lock, where it cannot deadlock.
    KeepLocksInLoops = keep_locks_in_loops,
    /// Finds out whether the driver cut a loop short. It runs for a device that can.
    WatchLoops = watch_loops,
    /// Rebuilds any control flow as nested selections and loops, with their blocks in order.
    #[doc(alias("createFixupStructuredCFGPass", "createReorderBasicBlocksPass"))]
    Structurize = structurize,
    /// Removes `freeze`, and makes undefined values zero.
    #[doc(alias = "createStripFreezePass")]
    StripFreeze = strip_freeze,
    /// Avoids what Mesa 22's lavapipe gets wrong. It runs only for that driver.
    #[doc(hidden)]
    SuitOldLavapipe = suit_old_lavapipe,
    /// Joins accesses of neighbouring words into those of vectors, except for WebGPU.
    WidenAccesses = widen_accesses,
    /// Lays out the launch's inputs in push constants, a uniform buffer or a storage buffer.
    #[doc(alias(
        "createAutoPodArgsPass",
        "createClusterPodKernelArgumentsPass",
        "createDeclarePushConstantsPass",
        "createUBOTypeTransformPass",
    ))]
    ClusterInputs = cluster_inputs,
    /// Gives each buffer that is still in use its binding.
    #[doc(alias = "createAllocateDescriptorsPass")]
    AllocateDescriptors = allocate_descriptors,
}

impl Pass {
    /// The passes that run with these options, in order.
    pub fn pipeline(options: &Options) -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|pass| match pass {
            Self::ZeroPrivateMemory => options.zero_private_memory,
            Self::AvoidSignedCompares => options.avoid_signed_compares,
            Self::WatchLoops | Self::SuitOldLavapipe => options.arch.features.truncates_loops,
            Self::SuitWebGpu => options.arch.features.web_gpu,
            Self::WidenAccesses => !options.arch.features.web_gpu,
            _ => true,
        })
    }

    /// The pass of this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|pass| pass.name() == name)
    }
}
