//! A pixel shader that cuts a textured surface out by its alpha, and adds a cube map's reflection.

use amdgpu_build::{
    AmdBuilder, Arch, Derivative, Export, ExportTarget, Gradients, Image, ImageDim, ImageOp, Input,
    Lod, Parameter, Sampling, Stage, Varying,
};
use ir_core::{Module, Result};

/// The shader's inputs.
const TEXTURE_COORDS: u32 = 0;
const REFLECTED: u32 = 1;
const SHININESS: u32 = 2;

pub(crate) fn build(module: &Module, chip: Arch) -> Result<()> {
    let (int, table) = (module.i32(), Input::Scalar(module.ptr_in(4u32)));
    let inputs = [table, table, Input::Scalar(int), Input::Vector(module.f32().vector(2))];
    let b = AmdBuilder::shader(module, chip, Stage::Pixel, "pixel", &inputs);
    let [images, samplers, primitive_mask, weights] =
        std::array::from_fn(|at| b.function().param(at));

    let varying = |attribute, channel| Varying { attribute, channel, primitive_mask };
    let (i, j) = (b.extract(weights, 0), b.extract(weights, 1));
    let sample = |place: u32, dim, coords: &[_], lod| {
        let sampling = Sampling::new(b.constant_load(int.vector(4), samplers, place), lod);
        let resource = b.constant_load(int.vector(8), images, place);
        b.decompose(b.image(&Image::new(ImageOp::Sample(sampling), dim, resource, coords)))
    };

    let coords = [0, 1].map(|channel| b.interpolate(varying(TEXTURE_COORDS, channel), i, j));
    let surface = sample(0, ImageDim::D2, &coords, Lod::Implicit);

    // A killed pixel no longer helps its neighbours, so their derivatives are taken first.
    let direction = [0, 1, 2].map(|channel| b.interpolate(varying(REFLECTED, channel), i, j));
    let [along_x, along_y] = [Derivative::CoarseX, Derivative::CoarseY]
        .map(|which| direction.map(|part| b.derivative(which, part)).to_vec());
    b.kill_if_negative(b.sub(surface[3], 0.5));

    let cube = b.cube_coords(direction, None, Some(&Gradients { along_x, along_y }));
    let sky =
        sample(1, ImageDim::Cube, &cube.coords, cube.gradients.map_or(Lod::Zero, Lod::Gradients));
    let shininess = b.interpolate_flat(varying(SHININESS, 0), Parameter::P0);
    let [red, green, blue] = [0, 1, 2].map(|at| b.clamp(b.mad(sky[at], shininess, surface[at])));

    let pairs = [b.pack_halves(red, green), b.pack_halves(blue, surface[3])];
    b.export(&Export::packed(ExportTarget::Color(0), pairs).done().with_valid_mask());
    b.ret_void();
    b.finish()
}
