//! Reading, writing and measuring images, and literal samplers.

use ir_core::abi::ImageDim;
use ir_core::kernel::{ImageOp, Texel};
use ir_core::{Op, Value};

use super::Call;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let b = &call.b;
    if call.name == "__translate_sampler_initializer" {
        return Some(b.op(Op::Sampler, call.args));
    }
    let (verb, suffix) = call.name.split_once("_image")?;
    let image = *call.args.first().filter(|_| matches!(verb, "read" | "write" | "get"))?;
    let Some(dim) = image.ty().as_image().map(|image| image.dim) else {
        let opaque = image.ty().to_string().contains("spirv.Image");
        return opaque.then(|| call.refuse("a depth or multisample image"))?;
    };
    let perform = |op, args: &[Value<'m>]| b.op(Op::Image(op), args);
    let size = || perform(ImageOp::Size, &[image]);
    let format = || perform(ImageOp::Format, &[image]);
    Some(match (verb, suffix, call.args) {
        ("read", _, [_, _]) => {
            b.convert_signed(perform(ImageOp::Read(texel(suffix)?), call.args), call.result)
        }
        ("read", _, [_, sampler, _]) if sampler.ty().is_sampler() => {
            b.convert_signed(perform(ImageOp::Sample(texel(suffix)?), call.args), call.result)
        }
        ("write", "h", &[_, coords, color]) => {
            let widened = b.convert_signed(color, b.module().f32().vector(4));
            perform(ImageOp::Write(Texel::Float), &[image, coords, widened])
        }
        ("write", _, [_, _, _]) => perform(ImageOp::Write(texel(suffix)?), call.args),
        ("get", "_width", [_]) => b.extract(size(), 0),
        ("get", "_height", [_]) => b.extract(size(), 1),
        ("get", "_depth", [_]) => b.extract(size(), 2),
        ("get", "_array_size", [_]) => b.convert_unsigned(b.extract(size(), 3), call.result),
        ("get", "_dim", [_]) if dim == ImageDim::D3 => b.insert(size(), 3, 0),
        ("get", "_dim", [_]) => b.swizzle(size(), [0, 1]),
        ("get", "_channel_order", [_]) => b.extract(format(), 0),
        ("get", "_channel_data_type", [_]) => b.extract(format(), 1),
        _ => return None,
    })
}

fn texel(suffix: &str) -> Option<Texel> {
    match suffix {
        "f" | "h" => Some(Texel::Float),
        "i" => Some(Texel::Int),
        "ui" => Some(Texel::Uint),
        _ => None,
    }
}
