//! Runs OpenCL C on every device, and compares builtins with references lane by lane.

use cpu_jit::{Cpu, Isa};
use ir_core::Kernel;
use ir_core::abi::{Arg, CompileOptions, Executable, NdRange, ScalarType};
use ir_sim::Sim;
use opencl_front::Options;

use crate::numbers::{float_of, truncated};

pub(crate) fn full_tests() -> bool {
    std::env::var_os("KERNELSMITH_FULL_TESTS").is_some()
}

/// One width, which `turn` varies from type to type. A full run takes every other one.
pub(crate) fn widths(turn: usize) -> Vec<usize> {
    let all = [1, 2, 3, 4, 8, 16];
    let count = if full_tests() { 3 } else { 1 };
    (0..count).map(|step| all[(turn + 2 * step) % all.len()]).collect()
}

/// The name of a scalar or of a vector of them.
pub(crate) fn spell(ty: ScalarType, width: usize) -> String {
    if width == 1 { ty.to_string() } else { format!("{ty}{width}") }
}

/// The only kernel of `source`, which is OpenCL C 3.0 with halves.
pub(crate) fn kernel(source: &str) -> Kernel {
    let options: Options = "-cl-std=CL3.0 -Werror".parse().unwrap();
    let source = format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#line 1\n{source}");
    let program = opencl_front::compile("test.cl", &source, &options);
    program.unwrap_or_else(|error| panic!("{error}")).sole_kernel().unwrap()
}

/// The host, and the oldest x86, which has no instruction that rounds, fuses or converts halves.
const ISAS: &[Isa] = &[Isa::Host, Isa::X64];

/// The simulator comes first, so that it finds a wild access before unchecked code makes it.
fn executables(kernel: &Kernel, isas: &[Isa]) -> Vec<(&'static str, Box<dyn Executable>)> {
    let simulated = Sim::new().compile(kernel).unwrap();
    let mut all: Vec<(_, Box<dyn Executable>)> = vec![("sim", Box::new(simulated))];
    for &isa in isas {
        let compiled = Cpu::new(isa).unwrap().compile_with(kernel, &CompileOptions::unchecked());
        all.push((isa.name(), Box::new(compiled.unwrap())));
    }
    all
}

/// Launches a kernel whose only parameter is a buffer, and gives what each device leaves in it.
pub(crate) fn run_each<T: bytemuck::Pod>(
    kernel: &Kernel,
    range: &NdRange,
    data: &[T],
) -> Vec<(&'static str, Vec<T>)> {
    run_on(ISAS, kernel, range, data)
}

fn run_on<T: bytemuck::Pod>(
    isas: &[Isa],
    kernel: &Kernel,
    range: &NdRange,
    data: &[T],
) -> Vec<(&'static str, Vec<T>)> {
    let run = |(device, executable): (_, Box<dyn Executable>)| {
        // No vector type needs a stricter alignment.
        let size = size_of_val(data);
        let mut room = vec![0; size + 128];
        let start = room.as_ptr().align_offset(128);
        let bytes = &mut room[start..start + size];
        bytes.copy_from_slice(bytemuck::cast_slice(data));
        let args = &mut [Arg::SliceMut { bytes, data_type: None }];
        // SAFETY: the simulator checks everything, and on any other device it has run this launch.
        #[expect(unsafe_code, reason = "unchecked code is what users run for speed")]
        let launch = unsafe { executable.launch_unchecked(range, args) };
        launch.and_then(|event| event.wait()).unwrap_or_else(|error| panic!("{device}: {error}"));
        (device, bytemuck::pod_collect_to_vec(&room[start..start + size]))
    };
    executables(kernel, isas).into_iter().map(run).collect()
}

/// Asserts that `source` turns its one buffer from `before` into `after` on every device.
#[track_caller]
pub(crate) fn assert_run<T>(source: &str, range: impl Into<NdRange>, before: &[T], after: &[T])
where
    T: bytemuck::Pod + PartialEq + std::fmt::Debug,
{
    for (device, result) in run_each(&kernel(source), &range.into(), before) {
        assert_eq!(result, after, "on {device}");
    }
}

/// The bits that a lane must have, given those of `x`, `y` and `z`. `None` allows any.
type Reference<'a> = Box<dyn Fn([u64; 3]) -> Option<u64> + 'a>;

/// Expressions of the variables `x`, `y` and `z`, to be checked in one kernel.
pub(crate) struct Lanewise<'a> {
    ty: ScalarType,
    width: usize,
    checks: Vec<(String, ScalarType, Reference<'a>)>,
}

impl<'a> Lanewise<'a> {
    /// The variables have `width` lanes of `ty`.
    pub(crate) fn new(ty: ScalarType, width: usize) -> Self {
        Self { ty, width, checks: Vec::new() }
    }

    /// Any NaN matches any other.
    pub(crate) fn check(
        &mut self,
        expression: impl Into<String>,
        result: ScalarType,
        reference: impl Fn([u64; 3]) -> Option<u64> + 'a,
    ) {
        self.checks.push((expression.into(), result, Box::new(reference)));
    }

    pub(crate) fn run(self, inputs: &[[u64; 3]]) {
        let items = inputs.len().div_ceil(self.width);
        let inputs: Vec<_> = inputs.iter().cycle().take(items * self.width).collect();
        // The buffer is a run of sections with 8 bytes a lane: three of inputs, then the results.
        let section = 8 * inputs.len();
        let mut data = vec![0_u8; section * (3 + self.checks.len())];
        let size = self.ty.size() as usize;
        for (lane, input) in inputs.iter().enumerate() {
            for (variable, bits) in input.iter().enumerate() {
                data[variable * section + lane * size..][..size]
                    .copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        // The CPU splits vectors into scalars, so more lanes would only take longer to compile.
        let isas = if self.width <= 2 { ISAS } else { &[] };
        for (device, data) in run_on(isas, &kernel(&self.source(section)), &items.into(), &data) {
            for (index, (expression, ty, reference)) in self.checks.iter().enumerate() {
                let results = data[(3 + index) * section..].chunks(ty.size() as usize);
                for (&&input, bytes) in inputs.iter().zip(results) {
                    let found = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    let wanted = reference(input).map_or(found, |bits| truncated(*ty, bits));
                    let is_nan = |bits| ty.is_float() && float_of(*ty, bits).is_nan();
                    assert!(
                        found == wanted || is_nan(found) && is_nan(wanted),
                        "{expression} of {} {input:#x?} on {device} is {found:#x}, not {wanted:#x}",
                        spell(self.ty, self.width),
                    );
                }
            }
        }
    }

    fn source(&self, section: usize) -> String {
        let (width, name) = (self.width, spell(self.ty, self.width));
        let array = |ty, index| format!("((global {ty} *)(data + {}))", index * section);
        let mut source = "kernel void test(global uchar *data) {\n".to_owned();
        source += "size_t i = get_global_id(0);\n";
        for (index, variable) in ["x", "y", "z"].into_iter().enumerate() {
            source += &match (width, array(self.ty, index)) {
                (1, array) => format!("{name} {variable} = {array}[i];\n"),
                (_, array) => format!("{name} {variable} = vload{width}(i, {array});\n"),
            };
        }
        for (index, (expression, ty, _)) in self.checks.iter().enumerate() {
            source += &match (width, array(*ty, 3 + index)) {
                (1, array) => format!("{array}[i] = {expression};\n"),
                (_, array) => format!("vstore{width}({expression}, i, {array});\n"),
            };
        }
        source + "}"
    }
}
