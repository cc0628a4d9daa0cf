//! Compares a kernel's derivatives with finite differences of the kernel itself.

use std::fmt;

use kernel_abi::{Arg, DataType, ImageLayout, NdRange, ParamKind, Sampler, ScalarType};

use crate::{CompiledKernel, Device, Kernel, Result, ad};

/// Checks both modes' derivatives of `kernel` at the point `args`, which are left as they are.
///
/// Each `active` parameter is moved in a random direction of its own, by three steps of different
/// sizes, and the best agreement counts. The outputs are the active buffers that the kernel changes.
///
/// ```
/// use kernelsmith::{Axis, Device, KernelBuilder, args, check_gradient};
///
/// let k = KernelBuilder::new("wave");
/// let (pitch, ys) = (k.scalar::<f64>("pitch"), k.buffer_mut::<f64>("ys"));
/// let i = k.global_id(Axis::X);
/// ys.store(i, (pitch * ys.load(i)).sin());
/// let (kernel, cpu) = (k.finish()?, Device::open("cpu")?);
/// let check = check_gradient(&cpu, &kernel, 2, args![1.5, &mut [0.3, 0.9]], &["pitch", "ys"])?;
/// assert!(check.passes(), "{check}");
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn check_gradient(
    device: &Device,
    kernel: &Kernel,
    range: impl Into<NdRange>,
    args: &[Arg<'_>],
    active: &[&str],
) -> Result<GradientCheck> {
    let (params, range) = (&kernel.signature().params, range.into());
    kernel.signature().check_args(args)?;
    let forward = device.compile(&ad::kernel::forward(kernel, active)?)?;
    let reverse = device.compile(&ad::kernel::reverse(kernel, active)?)?;
    let primal = device.compile(kernel)?;
    let point = args.iter().map(Held::copy_of).collect::<Result<Vec<_>>>()?;
    let is_active: Vec<_> = (params.iter().enumerate())
        .map(|(index, param)| {
            active.iter().any(|&name| name == param.name || name == index.to_string())
        })
        .collect();
    let numbers =
        |index: &usize| is_active[*index] && !matches!(point[*index], Held::Local(_) | Held::Null);
    let inputs: Vec<_> = (0..params.len()).filter(numbers).collect();
    let floats = inputs
        .iter()
        .map(|&index| Floats::of(&params[index].kind, &args[index], &params[index].name));
    let floats: Vec<_> = inputs.iter().copied().zip(floats.collect::<Result<Vec<_>>>()?).collect();

    let result = run(&primal, range, point.clone())?;
    let outputs: Vec<_> =
        floats.iter().copied().filter(|&(index, _)| result[index] != point[index]).collect();
    if outputs.is_empty() {
        return Err(bad_request(
            "the kernel changes no active buffer; make its output active, or give it arguments \
             that change it"
                .into(),
        ));
    }
    let gather = |all: &dyn Fn(usize) -> Held| -> Vec<f64> {
        outputs.iter().flat_map(|&(index, floats)| floats.read(&all(index))).collect()
    };
    // The derivative's arguments: each shadow follows its parameter.
    let shadow_at =
        |index: usize| index + is_active[..=index].iter().filter(|&&active| active).count();
    let with_shadows = |shadow: &dyn Fn(usize) -> Held| {
        let pair =
            |index: usize| [Some(point[index].clone()), is_active[index].then(|| shadow(index))];
        (0..point.len()).flat_map(pair).flatten().collect()
    };
    let seeds = |index: usize| match outputs.iter().find(|output| output.0 == index) {
        Some(&(_, floats)) => floats.write(&point[index], noise(2 * index as u64 + 1)),
        None => point[index].zeroed().into_memory(),
    };
    let adjoints = run(&reverse, range, with_shadows(&seeds))?;
    let seed = gather(&seeds);

    let is_single = floats.iter().any(|(_, floats)| *floats == Floats::Single);
    let (steps, tolerance) =
        if is_single { ([3e-2, 3e-3, 3e-4], 1e-2) } else { ([1e-4, 1e-5, 1e-7], 1e-5) };
    let mut errors = Vec::new();
    for &(index, floats) in &floats {
        let (start, direction) =
            (floats.read(&point[index]), floats.write(&point[index], noise(2 * index as u64)));
        let tangents = run(
            &forward,
            range,
            with_shadows(&|other| {
                if other == index { direction.clone() } else { point[other].zeroed() }
            }),
        )?;
        let (tangent, direction) =
            (gather(&|output| tangents[shadow_at(output)].clone()), floats.read(&direction));
        let adjoint = dot(&floats.read(&adjoints[shadow_at(index)]), &direction);
        let size = Some(norm(&start) / (start.len() as f64).sqrt())
            .filter(|&size| size > 0.0)
            .unwrap_or(1.0);
        let mut best = Discrepancy {
            name: params[index].name.clone(),
            forward: f64::INFINITY,
            reverse: f64::INFINITY,
        };
        for step in steps.map(|step| step * size) {
            let moved = |step: f64| {
                let mut args = point.clone();
                args[index] = floats
                    .write(&point[index], start.iter().zip(&direction).map(|(x, v)| x + step * v));
                run(&primal, range, args).map(|result| gather(&|output| result[output].clone()))
            };
            let slope: Vec<_> = moved(step)?
                .iter()
                .zip(moved(-step)?)
                .map(|(up, down)| (up - down) / (2.0 * step))
                .collect();
            // A difference cannot see a slope that is lost in the outputs' rounding.
            let epsilon = if is_single { f32::EPSILON.into() } else { f64::EPSILON };
            let floor = norm(&gather(&|output| result[output].clone())) * epsilon
                / (steps[0] * size * tolerance);
            let scale = (norm(&slope) + floor).max(f64::MIN_POSITIVE);
            let miss: Vec<_> = tangent.iter().zip(&slope).map(|(a, b)| a - b).collect();
            best.forward = best.forward.min(norm(&miss) / scale);
            best.reverse = best.reverse.min((adjoint - dot(&seed, &slope)).abs() / scale);
        }
        errors.push(best);
    }
    Ok(GradientCheck { errors, tolerance })
}

/// What [`check_gradient`] found. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GradientCheck {
    /// One for each active parameter that holds numbers.
    pub errors: Vec<Discrepancy>,
    /// What finite differences can be trusted to: 10⁻² if any of them has `float`s, and else 10⁻⁵.
    pub tolerance: f64,
}

/// How far the derivatives with respect to one parameter are from finite differences, relative to
/// the size of those. A NaN counts as infinitely far.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Discrepancy {
    /// The parameter's name.
    pub name: String,
    /// The error of forward mode.
    pub forward: f64,
    /// The error of reverse mode.
    pub reverse: f64,
}

impl GradientCheck {
    /// Whether every error is within the tolerance. A kernel that jumps near the point fails too,
    /// since its derivative does not tell how it changes.
    pub fn passes(&self) -> bool {
        self.errors.iter().all(|error| error.forward.max(error.reverse) <= self.tolerance)
    }
}

impl fmt::Display for GradientCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            self.errors.iter().map(|error| error.name.len()).fold("parameter".len(), usize::max);
        write!(f, "{:width$}  {:>8}  {:>8}", "parameter", "forward", "reverse")?;
        self.errors.iter().try_for_each(|Discrepancy { name, forward, reverse }| {
            let verdict = if forward.max(*reverse) <= self.tolerance { "ok" } else { "DIFFERS" };
            write!(f, "\n{name:width$}  {forward:8.1e}  {reverse:8.1e}  {verdict}")
        })
    }
}

/// An argument that owns its bytes. Memory is kept in words, so that it is aligned.
#[derive(Clone, PartialEq)]
enum Held {
    Value(Vec<u8>),
    Memory { words: Vec<u64>, len: usize },
    Image(ImageLayout, Box<Held>),
    Local(u64),
    Sampler(Sampler),
    Null,
}

impl Held {
    fn copy_of(arg: &Arg<'_>) -> Result<Self> {
        let value = |bytes: &[u8]| Self::Value(bytes.to_vec());
        Ok(match arg {
            Arg::Value { bytes, .. } => value(bytes),
            Arg::Slice { bytes, .. } => value(bytes).into_memory(),
            Arg::SliceMut { bytes, .. } => value(bytes).into_memory(),
            Arg::Buffer { buffer, .. } => {
                let mut bytes = vec![0; buffer.size() as usize];
                buffer.read(&mut bytes)?;
                Self::Value(bytes).into_memory()
            }
            Arg::Image { layout, texels } => Self::Image(*layout, Self::copy_of(texels)?.into()),
            Arg::Local(bytes) => Self::Local(*bytes),
            Arg::Sampler(sampler) => Self::Sampler(*sampler),
            _ => Self::Null,
        })
    }

    /// A value as a buffer of one element.
    fn into_memory(self) -> Self {
        let Self::Value(bytes) = self else { return self };
        Self::Memory { words: bytemuck::pod_collect_to_vec(&bytes), len: bytes.len() }
    }

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Value(bytes) => bytes,
            Self::Memory { words, len } => &bytemuck::cast_slice(words)[..*len],
            _ => &[],
        }
    }

    /// The same kind of argument, with other bytes.
    fn with_bytes(&self, bytes: Vec<u8>) -> Self {
        match self {
            Self::Value(_) => Self::Value(bytes),
            Self::Memory { .. } => Self::Value(bytes).into_memory(),
            _ => self.clone(),
        }
    }

    fn zeroed(&self) -> Self {
        self.with_bytes(vec![0; self.bytes().len()])
    }

    fn as_arg(&mut self) -> Arg<'_> {
        match self {
            Self::Value(bytes) => Arg::Value { bytes: bytes.clone(), data_type: None },
            Self::Memory { words, len } => Arg::SliceMut {
                bytes: &mut bytemuck::cast_slice_mut(words)[..*len],
                data_type: None,
            },
            Self::Image(layout, texels) => {
                Arg::Image { layout: *layout, texels: texels.as_arg().into() }
            }
            Self::Local(bytes) => Arg::Local(*bytes),
            Self::Sampler(sampler) => Arg::Sampler(*sampler),
            Self::Null => Arg::Null,
        }
    }
}

fn run(kernel: &CompiledKernel, range: NdRange, mut args: Vec<Held>) -> Result<Vec<Held>> {
    kernel.launch(range, &mut args.iter_mut().map(Held::as_arg).collect::<Vec<_>>())?.wait()?;
    Ok(args)
}

#[derive(Clone, Copy, PartialEq)]
enum Floats {
    Single,
    Double,
}

impl Floats {
    /// A buffer of structs has the type that it was passed as.
    fn of(kind: &ParamKind, arg: &Arg<'_>, name: &str) -> Result<Self> {
        let declared = match kind {
            ParamKind::Value(element) | ParamKind::Buffer { element, .. } => element.scalar(),
            _ => None,
        };
        let passed = match arg {
            Arg::Value { data_type, .. }
            | Arg::Buffer { data_type, .. }
            | Arg::Slice { data_type, .. }
            | Arg::SliceMut { data_type, .. } => data_type.as_ref().and_then(DataType::scalar),
            _ => None,
        };
        match declared.or(passed) {
            Some(ScalarType::F32) => Ok(Self::Single),
            Some(ScalarType::F64) => Ok(Self::Double),
            _ => Err(bad_request(format!("finite differences need `{name}` as floats or doubles"))),
        }
    }

    fn read(self, arg: &Held) -> Vec<f64> {
        match self {
            Self::Single => {
                arg.bytes().as_chunks().0.iter().map(|&x| f32::from_ne_bytes(x).into()).collect()
            }
            Self::Double => {
                arg.bytes().as_chunks().0.iter().map(|&x| f64::from_ne_bytes(x)).collect()
            }
        }
    }

    /// An argument like `like`, filled from `numbers`.
    fn write(self, like: &Held, numbers: impl Iterator<Item = f64>) -> Held {
        let len = like.bytes().len();
        like.with_bytes(match self {
            Self::Single => numbers.flat_map(|x| (x as f32).to_ne_bytes()).take(len).collect(),
            Self::Double => numbers.flat_map(f64::to_ne_bytes).take(len).collect(),
        })
    }
}

/// Repeatable numbers of either sign, with magnitudes from ½ to 1.
fn noise(stream: u64) -> impl Iterator<Item = f64> {
    (1..).map(move |index: u64| {
        let mixed = (index ^ stream << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let uniform = ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 11) as f64
            / (1_u64 << 53) as f64;
        if uniform < 0.5 { uniform - 1.0 } else { uniform }
    })
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn norm(a: &[f64]) -> f64 {
    dot(a, a).sqrt()
}

fn bad_request(message: String) -> crate::Error {
    ad::Error::BadRequest(message).into()
}
