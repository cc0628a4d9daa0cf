//! A vertex shader that multiplies each position by a matrix, and passes its normal on.
//!
//! RDNA 3 has no vertex stage and no parameter exports. There it is a primitive shader, which also
//! passes its primitives through and writes the normal to a ring in memory.

use amdgpu_build::{
    AmdBuilder, Arch, BufferAddress, BufferLoad, CachePolicy, Export, ExportTarget, Generation,
    Input, Message, Signedness, Stage,
};
use ir_core::{Atomic, InstKind, Module, Ordering, Result, Scope, Value};

/// The places of descriptors in the shader's table.
const VERTICES: u32 = 0;
const MATRIX: u32 = 1;
const ATTRIBUTE_RING: u32 = 2;

pub(crate) fn build(module: &Module, chip: Arch) -> Result<()> {
    let (int, table) = (module.i32(), Input::Scalar(module.ptr_in(4u32)));
    if chip.generation() < Generation::Rdna3 {
        let b =
            AmdBuilder::shader(module, chip, Stage::Vertex, "vertex", &[table, Input::Vector(int)]);
        let (position, normal) = transform(&b, b.function().param(1));
        b.export(&Export::new(ExportTarget::Position(0), &position).done());
        b.export(&Export::new(ExportTarget::Parameter(0), &b.decompose(normal)));
        b.ret_void();
        return b.finish();
    }

    let (scalar, vector) = (Input::Scalar(int), Input::Vector(int));
    let inputs = [table, scalar, scalar, scalar, vector, vector];
    let b = AmdBuilder::shader(module, chip, Stage::Geometry, "vertex", &inputs);
    let [group, wave, ring_offset, primitive, vertex] =
        [1, 2, 3, 4, 5].map(|at| b.function().param(at));
    let field =
        |packed, offset: u32, width: u32| b.bit_field(packed, offset, width, Signedness::Unsigned);
    let (lane, wave_id) = (b.lane_id(), field(wave, 24, 4));
    b.when(b.eq(wave_id, 0), || {
        let counts = b.or(field(group, 12, 9), b.shl(field(group, 22, 9), 12));
        b.send_message(Message::AllocateExports, counts);
    });
    b.when(b.ult(lane, field(wave, 8, 8)), || {
        b.export(&Export::new(ExportTarget::Primitive, &[primitive]).done());
    });
    b.when(b.ult(lane, field(wave, 0, 8)), || {
        let (position, normal) = transform(&b, vertex);
        let slot = BufferAddress::new(descriptor(&b, ATTRIBUTE_RING))
            .with_index(b.add(b.mul(wave_id, chip.wave_size()), lane))
            .with_wave_offset(b.shl(field(ring_offset, 0, 15), 9));
        b.buffer_store(slot, normal, CachePolicy::Coherent);
        // The last position lets pixel shaders start, so the normal must have arrived by then.
        b.emit(&InstKind::Fence(Atomic { ordering: Ordering::Release, scope: Scope::Device }));
        b.export(&Export::new(ExportTarget::Position(0), &position).done());
    });
    b.ret_void();
    b.finish()
}

/// A vertex's position in clip space, and its normal.
fn transform<'m>(b: &AmdBuilder<'m>, vertex: Value<'m>) -> (Vec<Value<'m>>, Value<'m>) {
    let record = BufferAddress::new(descriptor(b, VERTICES)).with_index(vertex);
    let fetch = |at| b.buffer_load(at, 3, BufferLoad::ReadOnly(CachePolicy::Cached));
    let (position, normal) = (b.decompose(fetch(record)), fetch(record.with_constant_offset(12)));
    let matrix = b.decompose(b.uniform_buffer_load(descriptor(b, MATRIX), 0, 16));
    let dot = |row: &[Value<'m>]| (0..3).fold(row[3], |sum, at| b.mad(row[at], position[at], sum));
    (matrix.chunks(4).map(dot).collect(), normal)
}

fn descriptor<'m>(b: &AmdBuilder<'m>, place: u32) -> Value<'m> {
    b.constant_load(b.module().i32().vector(4), b.function().param(0), place)
}
