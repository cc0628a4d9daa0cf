//! How an engine compiles, and whom it tells about its code.

use std::sync::OnceLock;

use ir_core::OptLevel;

use crate::{Isa, Profiler};

/// The options of an [`Engine`](crate::Engine).
///
/// ```
/// let mut options = cpu_jit::EngineOptions::default();
/// options.isa = cpu_jit::Isa::Avx2;
/// options.opt_level = ir_core::OptLevel::O1;
/// assert_eq!(cpu_jit::Engine::new().with_options(options).width().lanes, 8);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EngineOptions {
    /// The instruction set. The default is [`Isa::Host`].
    pub isa: Isa,
    /// Which of LLVM's standard pipelines to run. The default is level 2.
    pub opt_level: OptLevel,
    /// Whether any product and sum may be fused, where the instruction set can. Otherwise only
    /// those that the IR marks are, and that is the default.
    #[doc(alias = "jit_fma")]
    pub fma: bool,
    /// Whether the code generator makes its greatest effort. Results do not change.
    #[doc(alias = "jit_aggressive")]
    pub aggressive: bool,
    /// Whether to tell gdb and lldb about the code. By default, that is done if a debugger was
    /// attached when the first engine was made, or if `KERNELSMITH_DEBUGGER` is `1`.
    ///
    /// A process has one list for this, which LLVM's own JITs edit under locks of their own. Do not
    /// load or drop code while another thread does so with one of them.
    pub debugger: bool,
    /// The profiler to tell about the code. The default is the one that `KERNELSMITH_PROFILER`
    /// names: `perf`, `jitdump` or `vtune`.
    pub profiler: Option<Profiler>,
}

impl Default for EngineOptions {
    fn default() -> Self {
        static TOOLS: OnceLock<(bool, Option<Profiler>)> = OnceLock::new();
        let &(debugger, profiler) = TOOLS.get_or_init(|| {
            let setting = |name| std::env::var(name).unwrap_or_default();
            let debugger = setting("KERNELSMITH_DEBUGGER") == "1" || is_traced();
            (debugger, Profiler::from_name(&setting("KERNELSMITH_PROFILER")))
        });
        let (isa, opt_level) = (Isa::Host, OptLevel::O2);
        Self { isa, opt_level, fma: false, aggressive: false, debugger, profiler }
    }
}

fn is_traced() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|pid| pid.trim() != "0")
}
