//! Division and square roots on a device whose own are as loose as Vulkan allows.
//!
//! Software drivers round both correctly, so such a device is played by the CPU, with an error put
//! into each instruction that the pass leaves.

use fastrand::Rng;
use kernelsmith::ir::kernel::{DATA_LAYOUT, TRIPLE};
use kernelsmith::ir::{BinaryOp, Builder, InstKind, Module};
use kernelsmith::vulkan::{Options, Pass};
use kernelsmith::{Arg, Device, Kernel};

/// Replaces each pair of bit patterns by its quotient and by the root of its first.
fn compute(ty: &str, fpmath: &str, pairs: &[u64]) -> Vec<u64> {
    let text = format!(
        "target datalayout = \"{DATA_LAYOUT}\"\ntarget triple = \"{TRIPLE}\"
        define spir_kernel void @k(ptr addrspace(1) %pairs) {{
            %i = call i64 @ks.global_id.x()
            %p = getelementptr [2 x i64], ptr addrspace(1) %pairs, i64 %i
            %q = getelementptr i64, ptr addrspace(1) %p, i64 1
            %x = load {ty}, ptr addrspace(1) %p
            %y = load {ty}, ptr addrspace(1) %q
            %quotient = fdiv {ty} %x, %y{fpmath}
            %root = call {ty} @llvm.sqrt({ty} %x){fpmath}
            store {ty} %quotient, ptr addrspace(1) %p
            store {ty} %root, ptr addrspace(1) %q
            ret void
        }}
        declare i64 @ks.global_id.x()"
    );
    let (mut module, mut options) =
        (Module::parse("k.ll", text).unwrap(), Options::new("minimal".parse().unwrap()));
    options.arch.features.subnormals = true;
    Pass::RefineArithmetic.run(&mut module, &options, &mut Default::default()).unwrap();
    loosen(&module);

    let cpu = Device::open("cpu").unwrap();
    let (kernel, buffer) = (Kernel::new(module).unwrap(), cpu.buffer(pairs).unwrap());
    let arg = Arg::Buffer { buffer: buffer.as_raw(), data_type: None };
    cpu.compile(&kernel).unwrap().launch(pairs.len() / 2, &mut [arg]).unwrap().wait().unwrap();
    buffer.to_vec().unwrap()
}

/// Moves each normal quotient by up to 2 ulp of a `float`, and each root by up to 4.
fn loosen(module: &Module) {
    for inst in module.kernel().unwrap().insts() {
        let ulps: i32 = match inst.kind() {
            InstKind::Binary { op: BinaryOp::FDiv, .. } => 2,
            _ if inst.intrinsic() == Some("llvm.sqrt") => 4,
            _ => continue,
        };
        let (b, users, int) = (Builder::after(inst), inst.inst_users(), inst.ty().as_int());
        let bits = b.bitcast(*inst, int);
        let error = b.sub(b.urem(bits, 2 * ulps + 1), ulps);
        let error = if int.scalar_bits() == 64 { b.shl(error, 29) } else { error };
        let is_normal = b.and(b.gt(b.abs(*inst), 1e-37), b.lt(b.abs(*inst), 1e38));
        let loose = b.select(is_normal, b.bitcast(b.add(bits, error), inst.ty()), *inst);
        users.into_iter().for_each(|user| user.replace_operand(*inst, loose));
    }
}

/// Pairs of edge cases, of any bits, and of short numbers, whose results are often exact or ties.
fn pairs(width: u32, fraction_bits: u32) -> Vec<u64> {
    let (all, least) = (u64::MAX >> (64 - width), 1 << fraction_bits);
    let (infinity, one) = (all >> 1 & !(least - 1), all >> 2 & !(least - 1));
    let edges = [0, 1, 3, least - 1, least, 2 * least - 1, one - 1, one, one + least];
    let edges = edges.into_iter().chain([infinity - 1, infinity, infinity + 1]);
    let edges: Vec<_> = edges.flat_map(|size| [size, size | 1 << (width - 1)]).collect();
    let mut pairs: Vec<_> =
        edges.iter().flat_map(|&x| edges.iter().flat_map(move |&y| [x, y])).collect();
    let mut rng = Rng::with_seed(1);
    for _ in 0..50_000 {
        let short = one + (rng.u64(..64) << (fraction_bits - 3));
        pairs.extend([rng.u64(..=all), rng.u64(..=all), rng.u64(..4 * least), short]);
    }
    pairs
}

/// The pairs whose quotient or root is further than `ulps` from the right one.
fn misses(
    pairs: &[u64],
    got: &[u64],
    ulps: u64,
    right: fn(u64, u64) -> [Option<u64>; 2],
    is_nan: fn(u64) -> bool,
) -> Vec<String> {
    let is_near = |(&got, right): (&u64, Option<u64>)| {
        right.map_or(is_nan(got), |it| it.abs_diff(got) <= ulps)
    };
    let rows = pairs.chunks(2).zip(got.chunks(2));
    let wrong = rows.filter(|(pair, got)| !got.iter().zip(right(pair[0], pair[1])).all(is_near));
    wrong.take(5).map(|(pair, got)| format!("{pair:x?} gives {got:x?}")).collect()
}

#[test]
fn floats_are_rounded_as_their_metadata_asks() {
    let pairs = pairs(32, 23);
    let right = |x, y| {
        let [x, y] = [x, y].map(|bits| f32::from_bits(bits as u32));
        [x / y, x.sqrt()].map(|it| (!it.is_nan()).then(|| it.to_bits().into()))
    };
    for (fpmath, ulps) in [("", 0), (", !fpmath !{float 2.5}", 2)] {
        let got = compute("float", fpmath, &pairs);
        let wrong = misses(&pairs, &got, ulps, right, |bits| f32::from_bits(bits as u32).is_nan());
        assert!(wrong.is_empty(), "{fpmath}: {wrong:#?}");
    }
}

#[test]
fn doubles_are_rounded_correctly() {
    let pairs = pairs(64, 52);
    let right = |x, y| {
        let [x, y] = [x, y].map(f64::from_bits);
        [x / y, x.sqrt()].map(|it| (!it.is_nan()).then(|| it.to_bits()))
    };
    let got = compute("double", "", &pairs);
    let wrong = misses(&pairs, &got, 0, right, |bits| f64::from_bits(bits).is_nan());
    assert!(wrong.is_empty(), "{wrong:#?}");
}
