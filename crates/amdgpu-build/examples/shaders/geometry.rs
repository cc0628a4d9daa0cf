//! A geometry shader that turns each point into a square: a strip of four vertices.
//!
//! It reads the point from LDS, where the stage before has left it, and writes vertices to a ring
//! in memory. RDNA 3 dropped this way of working, so from then on it is refused.

use amdgpu_build::{AmdBuilder, Arch, BufferAddress, GsOp, Input, Message, Stage, Uniformity};
use ir_core::{Module, Result};

const CORNERS: [[f32; 2]; 4] = [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]];

pub(crate) fn build(module: &Module, chip: Arch) -> Result<()> {
    let (int, float) = (module.i32(), module.f32());
    let scalars = [module.ptr_in(4u32), module.ptr_in(3u32), int, int, float].map(Input::Scalar);
    let inputs = [&scalars[..], &[Input::Vector(int)]].concat();
    let b = AmdBuilder::shader(module, chip, Stage::Geometry, "geometry", &inputs);
    let [table, lds, ring_offset, wave_id, radius, first_word] =
        std::array::from_fn(|at| b.function().param(at));

    let ring =
        BufferAddress::new(b.constant_load(int.vector(4), table, 0)).with_wave_offset(ring_offset);
    let point = [0, 1, 2, 3].map(|channel| {
        b.indexed_load(float, lds, b.add(first_word, channel), Uniformity::Divergent)
    });
    for (vertex, [right, up]) in (0..).zip(CORNERS) {
        let [x, y, z, w] = point;
        let corner = [b.mad(radius, right, x), b.mad(radius, up, y), z, w];
        // The ring holds all of a primitive's values of one channel together.
        for (channel, value) in (0..).zip(corner) {
            b.typed_buffer_store_words(
                ring.with_constant_offset(4 * (4 * channel + vertex)),
                value,
            );
        }
        b.send_message(Message::Geometry(GsOp::Emit, 0), wave_id);
    }
    b.send_message(Message::Geometry(GsOp::Cut, 0), wave_id);
    b.send_message(Message::GeometryDone(None), wave_id);
    b.ret_void();
    b.finish()
}
