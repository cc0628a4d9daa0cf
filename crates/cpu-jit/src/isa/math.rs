//! What the math library may use on each ISA.

use ir_core::{Builder, Value};
use kernel_lib::Capabilities;
use kernel_lib::internal::Primitive;

use super::Isa;

/// `vgetmant`'s controls: the interval [0.75, 1.5), and NaN for a negative number.
const MANTISSA_CONTROL: i32 = 0b1011;
/// The operand of a 512-bit intrinsic that leaves the rounding mode alone.
const CURRENT_ROUNDING: i32 = 4;

impl Isa {
    /// What to tell [`kernel_lib::expand_math`].
    #[doc(hidden)]
    pub fn math_capabilities(self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.f64 = true;
        capabilities.i64 = true;
        capabilities.fma = self.has_fma();
        capabilities.rounding = self.has_rounding();
        capabilities.half_conversions = self.has_half_conversions();
        if self.has_avx512() {
            capabilities.primitives = Some(avx512_primitive);
        }
        capabilities
    }
}

/// The intrinsics take whole registers, so the lanes are padded or cut to fit.
fn avx512_primitive<'m>(
    b: &Builder<'m>,
    primitive: Primitive,
    args: &[Value<'m>],
) -> Option<Value<'m>> {
    let ty = args[0].ty();
    let (lanes, bits) = (ty.lanes(), ty.scalar_bits());
    let narrowest = if primitive == Primitive::Lookup { 512 } else { 128 };
    let register = (lanes * bits).next_power_of_two().clamp(narrowest, 512) / bits;
    let piece = |first: u32| {
        let part = |&arg: &Value<'m>| match ty.is_vector() {
            true => b.swizzle(arg, (first..first + register).map(|lane| lane.min(lanes - 1))),
            false => b.splat(arg, register),
        };
        match primitive {
            Primitive::Lookup => look_up(b, part(&args[0]), args[1]),
            _ => on_register(b, primitive, args.iter().map(part).collect()),
        }
    };
    let count = lanes.div_ceil(register);
    let mut pieces: Vec<_> = (0..count).map(|k| piece(k * register)).collect::<Option<_>>()?;
    while pieces.len() > 1 {
        let join = |pair: &[Value<'m>]| {
            b.shuffle(pair[0], pair[pair.len() - 1], 0..2 * pair[0].ty().lanes())
        };
        pieces = pieces.chunks(2).map(join).collect();
    }
    Some(if ty.is_vector() { b.swizzle(pieces[0], 0..lanes) } else { b.extract(pieces[0], 0) })
}

/// Sixteen `double`s fill two registers.
fn look_up<'m>(b: &Builder<'m>, index: Value<'m>, table: Value<'m>) -> Option<Value<'m>> {
    let ty = Some(index.ty()).filter(|ty| ty.scalar_bits() == 64)?;
    let args = [b.swizzle(table, 0..8), b.bitcast(index, ty.as_int()), b.swizzle(table, 8..16)];
    Some(b.intrinsic("llvm.x86.avx512.vpermi2var.pd.512", &[], ty, &args))
}

fn on_register<'m>(
    b: &Builder<'m>,
    primitive: Primitive,
    mut args: Vec<Value<'m>>,
) -> Option<Value<'m>> {
    let (module, ty) = (b.module(), args[0].ty());
    let width = ty.lanes() * ty.scalar_bits();
    let name = match primitive {
        Primitive::RsqrtEstimate => "rsqrt14",
        Primitive::Scale => "mask.scalef",
        Primitive::Exponent => "mask.getexp",
        Primitive::Mantissa => "mask.getmant",
        _ => return None,
    };
    if primitive == Primitive::Mantissa {
        args.push(module.i32().const_int(MANTISSA_CONTROL));
    }
    args.extend([ty.zero(), module.int(ty.lanes().max(8)).const_int(-1)]);
    if width == 512 && primitive != Primitive::RsqrtEstimate {
        args.push(module.i32().const_int(CURRENT_ROUNDING));
    }
    let format = if ty.scalar_bits() == 64 { "pd" } else { "ps" };
    Some(b.intrinsic(&format!("llvm.x86.avx512.{name}.{format}.{width}"), &[], ty, &args))
}
