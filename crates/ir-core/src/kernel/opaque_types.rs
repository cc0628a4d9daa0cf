//! Images and samplers, which keep the opaque types that clang gives them.

use kernel_abi::{ImageAccess, ImageDim, ImageType};

use crate::{Module, Type, TypeKind};

/// Each shape's `Dim` and `Arrayed` operands in SPIR-V's `OpTypeImage`.
const SHAPES: [(ImageDim, u32, u32); 6] = [
    (ImageDim::D1, 0, 0),
    (ImageDim::D1Array, 0, 1),
    (ImageDim::D2, 1, 0),
    (ImageDim::D2Array, 1, 1),
    (ImageDim::D3, 2, 0),
    (ImageDim::D1Buffer, 5, 0),
];
const ACCESSES: [ImageAccess; 3] =
    [ImageAccess::ReadOnly, ImageAccess::WriteOnly, ImageAccess::ReadWrite];

impl Module {
    /// The type of an image in the kernel form.
    pub fn image_type(&self, image: ImageType) -> Type<'_> {
        let (_, dim, arrayed) =
            SHAPES.into_iter().find(|shape| shape.0 == image.dim).unwrap_or(SHAPES[0]);
        self.spirv_type("Image", &[dim, 0, arrayed, 0, 0, 0, image.access as u32])
    }

    /// The type of a sampler in the kernel form.
    pub fn sampler_type(&self) -> Type<'_> {
        self.spirv_type("Sampler", &[])
    }
}

impl Type<'_> {
    /// The image that this type stands for in the kernel form.
    pub fn as_image(self) -> Option<ImageType> {
        let TypeKind::Target { name, ints } = self.kind() else { return None };
        let ("spirv.Image", &[dim, 0, arrayed, 0, _, _, access]) = (name.as_str(), &ints[..])
        else {
            return None;
        };
        let (dim, ..) = SHAPES.into_iter().find(|shape| (shape.1, shape.2) == (dim, arrayed))?;
        Some(ImageType { dim, access: *ACCESSES.get(access as usize)? })
    }

    /// Whether this is the kernel form's sampler type.
    pub fn is_sampler(self) -> bool {
        self == self.module().sampler_type()
    }
}
