//! Sampling, loading and querying images.
//!
//! An intrinsic's name lists its modifiers in a fixed order, such as `image.sample.c.d.cl.o.2d`, and
//! its operands come in another: offset, bias, depth, gradients, coordinates, then level or clamp.

use ir_core::{Type, Value};

use super::buffer::Direction;
use super::{AmdBuilder, CachePolicy};

/// One image instruction, for [`AmdBuilder::image`].
#[doc(alias = "ac_image_args")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Image<'m> {
    /// What it does.
    pub op: ImageOp<'m>,
    /// The image's shape.
    pub dim: ImageDim,
    /// The image's descriptor, an `<8 x i32>`.
    pub resource: Value<'m>,
    /// Floats with a sampler and `i32`s without. The layer or the face follows the position, and
    /// the sample's number comes last.
    pub coords: Vec<Value<'m>>,
    /// Which of the four channels the result has. A gather ignores it.
    pub channels: [bool; 4],
    /// How it uses the caches.
    pub cache: CachePolicy,
}

impl<'m> Image<'m> {
    /// An instruction that gives all four channels.
    pub fn new(op: ImageOp<'m>, dim: ImageDim, resource: Value<'m>, coords: &[Value<'m>]) -> Self {
        let (coords, channels) = (coords.to_vec(), [true; 4]);
        Self { op, dim, resource, coords, channels, cache: CachePolicy::Cached }
    }
}

/// What an image instruction does.
#[doc(alias = "ac_image_opcode")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ImageOp<'m> {
    /// Filters texels.
    Sample(Sampling<'m>),
    /// Gives one channel, from 0 to 3, of the four texels that a bilinear filter would use.
    Gather4(Sampling<'m>, u32),
    /// Reads a texel of the first level.
    Load,
    /// Reads a texel of this level, an `i32`.
    LoadMip(Value<'m>),
    /// Gives the clamped and the unclamped level of detail that this sampler would use.
    GetLod(Value<'m>),
    /// Gives the width, height and depth of this level, and the number of levels, as `i32`s. It
    /// takes no coordinates.
    GetResInfo(Value<'m>),
}

/// The shape of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ImageDim {
    /// A row.
    D1,
    /// A picture.
    D2,
    /// A volume.
    D3,
    /// A cube map or an array of them, at [`AmdBuilder::cube_coords`].
    Cube,
    /// Layers of rows.
    D1Array,
    /// Layers of pictures.
    D2Array,
    /// A picture with several samples in each texel.
    D2Multisampled,
    /// Layers of those.
    D2ArrayMultisampled,
}

/// A sampler, and the modifiers of one use of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sampling<'m> {
    /// The sampler's descriptor, a `<4 x i32>`.
    pub sampler: Value<'m>,
    /// How the level of detail is chosen.
    pub lod: Lod<'m>,
    /// The least level of detail, a float. It cannot limit a level that is given outright.
    pub min_lod: Option<Value<'m>>,
    /// The depth to compare texels with, a float.
    pub compare: Option<Value<'m>>,
    /// Nothing, or an `i32` from -32 to 31 for each axis: the texels to move by.
    pub offset: Vec<Value<'m>>,
    /// Whether coordinates count texels, and do not run from 0 to 1.
    pub unnormalized: bool,
}

impl<'m> Sampling<'m> {
    /// Sampling with no other modifier.
    pub fn new(sampler: Value<'m>, lod: Lod<'m>) -> Self {
        Self { sampler, lod, min_lod: None, compare: None, offset: Vec::new(), unnormalized: false }
    }
}

/// How the level of detail is chosen. The values are floats.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Lod<'m> {
    /// From the coordinates' differences within the quad.
    Implicit,
    /// The same, plus this much.
    Bias(Value<'m>),
    /// It is this level.
    Level(Value<'m>),
    /// It is the first level.
    Zero,
    /// From these derivatives.
    Gradients(Gradients<'m>),
}

/// The derivatives of coordinates on the screen.
#[derive(Clone, Debug)]
pub struct Gradients<'m> {
    /// One for each coordinate, from one pixel to the next in a row.
    pub along_x: Vec<Value<'m>>,
    /// The same from one row to the next.
    pub along_y: Vec<Value<'m>>,
}

impl ImageDim {
    /// Its name in LLVM, the axes of its position, and the number of all its coordinates.
    fn shape(self) -> (&'static str, usize, usize) {
        match self {
            Self::D1 => ("1d", 1, 1),
            Self::D2 => ("2d", 2, 2),
            Self::D3 => ("3d", 3, 3),
            Self::Cube => ("cube", 2, 3),
            Self::D1Array => ("1darray", 1, 2),
            Self::D2Array => ("2darray", 2, 3),
            Self::D2Multisampled => ("2dmsaa", 2, 3),
            Self::D2ArrayMultisampled => ("2darraymsaa", 2, 4),
        }
    }
}

/// A call of an image intrinsic, without its result, its channels and its last operands.
#[derive(Default)]
struct Call<'m> {
    name: String,
    overloads: Vec<Type<'m>>,
    args: Vec<Value<'m>>,
}

impl<'m> AmdBuilder<'m> {
    /// Carries out an image instruction. The result has a float for each channel that was asked
    /// for; an integer image's texels are its bits.
    #[doc(alias = "ac_emit_image_opcode")]
    #[track_caller]
    pub fn image(&self, image: &Image<'m>) -> Value<'m> {
        let (module, int) = (self.module(), self.module().i32());
        let asked: u32 = (0..).zip(image.channels).map(|(at, on)| u32::from(on) << at).sum();
        let (mask, ty) = match image.op {
            ImageOp::Gather4(_, channel) => (1 << channel.min(3), self.floats(4)),
            _ => (asked, self.floats(asked.count_ones())),
        };
        let result = if matches!(image.op, ImageOp::GetResInfo(_)) { ty.as_int() } else { ty };
        let checked = if mask == 0 { Err("at least one channel".to_owned()) } else { Ok(()) };
        let call = match checked.and_then(|()| self.image_call(image)) {
            Ok(call) => call,
            Err(what) => {
                module.report_mistake(format!("this image instruction needs {what}"));
                return result.poison();
            }
        };
        let last = [int.zero(), self.cache_bits(image.cache, Direction::Load)];
        let args = [&[self.word(mask)], &call.args[..], &last].concat();
        let name = format!("image.{}.{}", call.name, image.dim.shape().0);
        self.bitcast(self.amdgcn(&name, &[&[ty], &call.overloads[..]].concat(), ty, &args), result)
    }

    /// On failure, says what the instruction needs.
    fn image_call(&self, image: &Image<'m>) -> Result<Call<'m>, String> {
        use ImageDim::*;
        let (int, (_, _, count)) = (self.module().i32(), image.dim.shape());
        expect(&[image.resource], 1, int.vector(8), "descriptor")?;
        if matches!(image.dim, D2Multisampled | D2ArrayMultisampled)
            && !matches!(image.op, ImageOp::Load | ImageOp::GetResInfo(_))
        {
            return Err("an image that is not multisampled".to_owned());
        }
        let (name, count, level) = match image.op {
            ImageOp::Sample(ref sampling) => return self.sampling_call("sample", image, sampling),
            ImageOp::Gather4(ref sampling, channel) => {
                return match (channel, image.dim, &sampling.lod) {
                    (4.., ..) => Err("a channel from 0 to 3".to_owned()),
                    (.., Lod::Gradients(_)) => Err("a level that is not from gradients".to_owned()),
                    (_, D2 | D2Array | Cube, _) => self.sampling_call("gather4", image, sampling),
                    _ => Err("a picture, an array of them or a cube".to_owned()),
                };
            }
            ImageOp::GetLod(sampler) => {
                return self.sampling_call("getlod", image, &Sampling::new(sampler, Lod::Implicit));
            }
            ImageOp::Load => ("load", count, None),
            ImageOp::LoadMip(level) => ("load.mip", count, Some(level)),
            ImageOp::GetResInfo(level) => ("getresinfo", 0, Some(level)),
        };
        expect(&image.coords, count, int, "coordinate(s)")?;
        level.map_or(Ok(()), |level| expect(&[level], 1, int, "level"))?;
        let args = [&image.coords[..], level.as_slice(), &[image.resource]].concat();
        Ok(Call { name: name.to_owned(), overloads: vec![int, image.resource.ty()], args })
    }

    fn sampling_call(
        &self,
        stem: &str,
        image: &Image<'m>,
        sampling: &Sampling<'m>,
    ) -> Result<Call<'m>, String> {
        let (module, (_, axes, count)) = (self.module(), image.dim.shape());
        let (int, float) = (module.i32(), module.f32());
        let Sampling { sampler, ref lod, min_lod, compare, ref offset, unnormalized } = *sampling;
        expect(&[sampler], 1, int.vector(4), "sampler")?;
        expect(&image.coords, count, float, "coordinate(s)")?;
        let (lod_name, bias, level, slopes) = match *lod {
            Lod::Implicit => ("", None, None, Vec::new()),
            Lod::Bias(bias) => (".b", Some(bias), None, Vec::new()),
            Lod::Level(_) | Lod::Zero if min_lod.is_some() => {
                return Err("either a level or a least level".to_owned());
            }
            Lod::Level(level) => (".l", None, Some(level), Vec::new()),
            Lod::Zero => (".lz", None, None, Vec::new()),
            Lod::Gradients(Gradients { ref along_x, ref along_y }) => {
                expect(along_x, axes, float, "derivative(s) along x")?;
                expect(along_y, axes, float, "derivative(s) along y")?;
                (".d", None, None, [&along_x[..], along_y].concat())
            }
        };
        for value in [bias, level, min_lod, compare].into_iter().flatten() {
            expect(&[value], 1, float, "bias, level or depth")?;
        }

        let mut call = Call::default();
        if !offset.is_empty() {
            expect(offset, axes, int, "offset(s)")?;
            let fields = (0..).zip(offset).map(|(at, &by)| self.shl(self.and(by, 63), 8 * at));
            call.args.extend(fields.reduce(|packed, field| self.or(packed, field)));
        }
        call.args.extend(bias.into_iter().chain(compare).chain(slopes.iter().copied()));
        call.args.extend(image.coords.iter().copied().chain(level).chain(min_lod));
        call.args.extend([image.resource, sampler, module.const_bool(unnormalized)]);
        call.overloads.extend((bias.is_some() || !slopes.is_empty()).then_some(float));
        call.overloads.extend([float, image.resource.ty(), sampler.ty()]);
        let suffix = |present: bool, suffix| if present { suffix } else { "" };
        let (compares, clamps) =
            (suffix(compare.is_some(), ".c"), suffix(min_lod.is_some(), ".cl"));
        call.name = [stem, compares, lod_name, clamps, suffix(!offset.is_empty(), ".o")].concat();
        Ok(call)
    }
}

fn expect<'m>(values: &[Value<'m>], count: usize, ty: Type<'m>, what: &str) -> Result<(), String> {
    let fits = values.len() == count && values.iter().all(|value| value.ty() == ty);
    if fits { Ok(()) } else { Err(format!("{count} {what} of type {ty}")) }
}
