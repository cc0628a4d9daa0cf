//! Images and samplers.

use std::marker::PhantomData;

use ir_core::abi::{ImageAccess, ImageDim, ImageType, ParamKind, Sampler};
use ir_core::kernel::{ImageOp, Texel};
use ir_core::typed::{Data, IntoVal, Scalar, Val};
use ir_core::{KernelBuilder, Op, Value};

/// Declares a kernel's images and samplers.
///
/// ```
/// use ir_core::abi::{Addressing, Filter, ImageAccess, ImageDim, Sampler};
/// use ir_core::{Axis, KernelBuilder};
/// use kernel_lib::typed::ImageParams;
///
/// let k = KernelBuilder::new("enlarge");
/// let small = k.image::<f32>("small", ImageDim::D2, ImageAccess::ReadOnly);
/// let large = k.image::<f32>("large", ImageDim::D2, ImageAccess::WriteOnly);
/// let smooth = k.constant_sampler(Sampler::new(Filter::Linear, Addressing::ClampToEdge));
/// let at = k.val([k.global_id(Axis::X), k.global_id(Axis::Y)]).cast::<i32>();
/// large.write(at, small.sample(smooth, (at.cast::<f32>() + 0.5) / 2.0));
/// k.finish()?;
/// # Ok::<(), ir_core::Error>(())
/// ```
pub trait ImageParams: super::Sealed {
    /// Declares an image, whose texels the kernel sees as four `T`s.
    #[track_caller]
    fn image<T: TexelLane>(&self, name: &str, dim: ImageDim, access: ImageAccess) -> Image<'_, T>;

    /// Declares a sampler.
    #[track_caller]
    fn sampler(&self, name: &str) -> SamplerVal<'_>;

    /// A sampler that is compiled into the kernel.
    #[track_caller]
    fn constant_sampler(&self, sampler: Sampler) -> SamplerVal<'_>;
}

impl ImageParams for KernelBuilder {
    fn image<T: TexelLane>(&self, name: &str, dim: ImageDim, access: ImageAccess) -> Image<'_, T> {
        let ty = ImageType { dim, access };
        let value = self.param(name, ParamKind::Image(ty), self.module().image_type(ty));
        Image { k: self, value, ty, texel: PhantomData }
    }

    fn sampler(&self, name: &str) -> SamplerVal<'_> {
        SamplerVal(self.param(name, ParamKind::Sampler, self.module().sampler_type()))
    }

    fn constant_sampler(&self, sampler: Sampler) -> SamplerVal<'_> {
        SamplerVal(self.builder().op(Op::Sampler, &[self.val(sampler.bits()).value()]))
    }
}

/// A sampler within a kernel.
#[derive(Clone, Copy, Debug)]
pub struct SamplerVal<'k>(Value<'k>);

/// An image within a kernel. Coordinates have one lane for each axis, the layer of an array last,
/// and four where that would be three.
#[derive(Clone, Copy, Debug)]
pub struct Image<'k, T> {
    k: &'k KernelBuilder,
    value: Value<'k>,
    ty: ImageType,
    texel: PhantomData<T>,
}

impl<'k, T: TexelLane> Image<'k, T> {
    /// The texel at `at`.
    #[doc(alias("read_imagef", "read_imagei", "read_imageui"))]
    #[track_caller]
    pub fn read<C: Coordinates<Lane = i32>>(self, at: impl IntoVal<'k, C>) -> Val<'k, [T; 4]> {
        let at = self.coordinates(at, self.ty.access != ImageAccess::WriteOnly, "read");
        self.k.wrap(self.op(ImageOp::Read(T::TEXEL), &[at]))
    }

    /// What `sampler` finds at `at`, in a read-only image.
    #[track_caller]
    pub fn sample<C: Coordinates>(
        self,
        sampler: SamplerVal<'k>,
        at: impl IntoVal<'k, C>,
    ) -> Val<'k, [T; 4]> {
        let is_allowed =
            self.ty.access == ImageAccess::ReadOnly && self.ty.dim != ImageDim::D1Buffer;
        let at = self.coordinates(at, is_allowed, "sampled");
        self.k.wrap(self.op(ImageOp::Sample(T::TEXEL), &[sampler.0, at]))
    }

    /// Writes the texel at `at`.
    #[doc(alias("write_imagef", "write_imagei", "write_imageui"))]
    #[track_caller]
    pub fn write<C: Coordinates<Lane = i32>>(
        self,
        at: impl IntoVal<'k, C>,
        texel: impl IntoVal<'k, [T; 4]>,
    ) {
        let at = self.coordinates(at, self.ty.access != ImageAccess::ReadOnly, "written");
        self.op(ImageOp::Write(T::TEXEL), &[at, self.k.val(texel).value()]);
    }

    /// The width, the height, the depth and the number of layers, with 1 for what the image lacks.
    #[doc(alias("get_image_dim", "get_image_width", "get_image_height", "get_image_array_size"))]
    #[track_caller]
    pub fn size(self) -> Val<'k, [i32; 4]> {
        self.k.wrap(self.op(ImageOp::Size, &[]))
    }

    /// The channel order and the channel type, as OpenCL's `CLK_` constants.
    #[doc(alias("get_image_channel_order", "get_image_channel_data_type"))]
    #[track_caller]
    pub fn format(self) -> Val<'k, [i32; 2]> {
        self.k.wrap(self.op(ImageOp::Format, &[]))
    }

    #[track_caller]
    fn coordinates<C: Coordinates>(
        self,
        at: impl IntoVal<'k, C>,
        is_allowed: bool,
        used: &str,
    ) -> Value<'k> {
        let (ty, lanes) = (self.ty, self.ty.dim.rank().next_power_of_two());
        if !is_allowed {
            self.k.module().report_mistake(format!("a {ty} cannot be {used}"));
        } else if C::LANES != lanes {
            self.k.module().report_mistake(format!("a {ty} takes {lanes} coordinate(s)"));
        }
        self.k.val(at).value()
    }

    #[track_caller]
    fn op(self, op: ImageOp, args: &[Value<'k>]) -> Value<'k> {
        self.k.builder().op(Op::Image(op), &[&[self.value], args].concat())
    }
}

/// How a kernel can see a texel's channels: `f32`, `i32` or `u32`.
pub trait TexelLane: Scalar {
    /// The same, in the kernel form.
    const TEXEL: Texel;
}

impl TexelLane for f32 {
    const TEXEL: Texel = Texel::Float;
}

impl TexelLane for i32 {
    const TEXEL: Texel = Texel::Int;
}

impl TexelLane for u32 {
    const TEXEL: Texel = Texel::Uint;
}

/// A place in an image: one, two or four `i32`s or `f32`s.
pub trait Coordinates: Data {}
impl Coordinates for i32 {}
impl Coordinates for f32 {}
impl Coordinates for [i32; 2] {}
impl Coordinates for [f32; 2] {}
impl Coordinates for [i32; 4] {}
impl Coordinates for [f32; 4] {}
