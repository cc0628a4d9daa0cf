//! Images and samplers as arguments.

use crate::{
    Arg, DataType, DeviceError, ImageAccess, ImageDim, ImageFormat, ImageLayout, ImageType, Param,
    Sampler, ScalarType,
};

impl ImageLayout {
    /// The argument for an image whose `texels` are a [`Buffer`](crate::Buffer) or a slice, of
    /// just [`bytes`](Self::bytes) bytes. Nothing is copied, and another launch may take the same
    /// memory as a buffer or as another image.
    ///
    /// ```
    /// use kernel_abi::{Addressing, Filter, ImageDim, ImageFormat, ImageLayout, Sampler, args};
    ///
    /// let layout = ImageLayout::new(ImageDim::D2, &[64, 32], ImageFormat::RGBA8)?;
    /// let (source, mut blurred) = (vec![0u8; 64 * 32 * 4], vec![0u8; 64 * 32 * 4]);
    /// let sampler = Sampler::new(Filter::Linear, Addressing::ClampToEdge);
    /// assert_eq!(args![layout.view(&source), sampler, layout.view(&mut blurred)].len(), 3);
    /// # Ok::<(), kernel_abi::ImageError>(())
    /// ```
    pub fn view<'a>(&self, texels: impl Texels<'a>) -> Arg<'a> {
        Arg::Image { layout: *self, texels: Box::new(texels.into()) }
    }
}

/// What can hold an image's texels: a borrowed buffer, slice, array or `Vec`, and not a value.
pub trait Texels<'a>: Into<Arg<'a>> {}

impl<'a, T: ?Sized> Texels<'a> for &'a T where &'a T: Into<Arg<'a>> {}
impl<'a, T: ?Sized> Texels<'a> for &'a mut T where &'a mut T: Into<Arg<'a>> {}
impl<'a> Texels<'a> for Arg<'a> {}

impl From<Sampler> for Arg<'_> {
    fn from(sampler: Sampler) -> Self {
        Self::Sampler(sampler)
    }
}

/// What a compiler can fold into code that samples in software: the formats of a launch's images
/// and the values of its samplers, each with its parameter's position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageSettings {
    /// The images' formats.
    pub formats: Vec<(usize, ImageFormat)>,
    /// The samplers.
    pub samplers: Vec<(usize, Sampler)>,
}

impl ImageSettings {
    /// The settings of a launch with these arguments.
    pub fn of(args: &[Arg<'_>]) -> Self {
        let mut settings = Self::default();
        for (index, arg) in args.iter().enumerate() {
            match arg {
                Arg::Image { layout, .. } => settings.formats.push((index, layout.format())),
                Arg::Sampler(sampler) => settings.samplers.push((index, *sampler)),
                _ => {}
            }
        }
        settings
    }
}

impl Arg<'_> {
    /// An image's texels, and any other argument itself.
    pub(crate) fn memory(&self) -> &Self {
        if let Self::Image { texels, .. } = self { texels } else { self }
    }
}

/// Checks an image against its parameter. Compiled code trusts the layout, so this is what keeps a
/// kernel inside `texels`.
pub(crate) fn check(
    param: &Param,
    ty: ImageType,
    layout: &ImageLayout,
    texels: &Arg<'_>,
) -> Result<(), DeviceError> {
    let refuse = |why: String| Err(param.mismatch(format!("an image of {layout}{why}")));
    let writes = ty.access != ImageAccess::ReadOnly;
    let (bytes, data_type) = match texels {
        Arg::Buffer { buffer, data_type } => (buffer.size(), data_type),
        Arg::SliceMut { bytes, data_type } => (bytes.len() as u64, data_type),
        Arg::Slice { bytes, data_type } if !writes => (bytes.len() as u64, data_type),
        Arg::Slice { .. } => return refuse(format!(" in {texels}; lend it with `&mut`")),
        other => return refuse(format!(" in {other}")),
    };
    let channel = layout.format().channel;
    // Bytes and packed pixels are common ways to hold any format.
    let packed = |scalar: ScalarType| {
        let whole_texel = scalar.size() == layout.format().texel_bytes();
        scalar == ScalarType::U8 || whole_texel && !scalar.is_float() && !scalar.is_signed()
    };
    let scalar = data_type.as_ref().and_then(DataType::scalar);
    if layout.dim() != ty.dim && (layout.dim(), ty.dim) != (ImageDim::D1, ImageDim::D1Buffer) {
        refuse(format!(", which suits `{}`", ImageType { dim: layout.dim(), ..ty }))
    } else if scalar.is_some_and(|scalar| scalar != channel.scalar() && !packed(scalar)) {
        refuse(format!(" in {texels}"))
    } else if bytes != layout.bytes() {
        refuse(format!(", which takes {} bytes, in {bytes} bytes", layout.bytes()))
    } else if let [used, ..] = param.texel_types[..]
        && !param.texel_types.contains(&channel.seen_as())
    {
        let seen = channel.seen_as();
        refuse(format!(", whose texels are `{seen}4` where the kernel uses `{used}4`"))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::{ParamKind, Signature};

    use super::*;

    #[test]
    fn images_that_do_not_suit_their_parameter_are_refused() {
        let ty = ImageType { dim: ImageDim::D2, access: ImageAccess::WriteOnly };
        let mut signature = Signature::new("fill", vec![Param::new("out", ParamKind::Image(ty))]);
        let layout = ImageLayout::new(ImageDim::D2, &[2, 1], ImageFormat::RGBA8).unwrap();
        let rows = ImageLayout::new(ImageDim::D1Array, &[2, 1], ImageFormat::RGBA8).unwrap();
        assert!(signature.check_args(&[layout.view(&mut [0u8; 8])]).is_ok());
        assert!(signature.check_args(&[layout.view(&mut [0u32; 2])]).is_ok());

        signature.params[0].texel_types = vec![ScalarType::U32];
        let refused = |arg, ending| {
            let error = signature.check_args(&[arg]).unwrap_err().to_string();
            assert!(error.ends_with(ending), "{error}");
        };
        let (mut short, mut floats, mut bytes) = ([0u8; 7], [0f32; 2], [[0u8; 8]; 2]);
        let [first, second] = &mut bytes;
        refused(layout.view(&mut short), "which takes 8 bytes, in 7 bytes");
        refused(layout.view(&[0u8; 8]), "in a read-only slice of `uchar`; lend it with `&mut`");
        refused(layout.view(Arg::Null), "in a null pointer");
        refused(layout.view(&mut floats), "in a slice of `float`");
        refused(rows.view(first), "which suits `write_only image1d_array_t`");
        refused(layout.view(second), "are `float4` where the kernel uses `uint4`");
    }
}
