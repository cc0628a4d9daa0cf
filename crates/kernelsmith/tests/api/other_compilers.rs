//! Bitcode from older clangs and from rustc. `other_compilers/make.sh` made it.

use std::path::PathBuf;

use kernelsmith::abi::{ImageDim, ImageFormat, ImageLayout};
use kernelsmith::ad::{self, Activity, Mode, Request};
use kernelsmith::cpu::Engine;
use kernelsmith::ir::Module;
use kernelsmith::{Arg, Device, NdRange, Target, args};

fn path(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/api/other_compilers", name].iter().collect()
}

/// The bytes of a `Setting`.
fn setting(gain: f32, shift: i32) -> Vec<u8> {
    [gain.to_le_bytes(), shift.to_le_bytes()].concat()
}

#[test]
fn kernels_from_older_clangs_run_and_compile_for_every_target() {
    for file in ["9-O0", "9-O2", "13-O0", "13-O2", "16-O0", "16-O2"] {
        let program =
            kernelsmith::load(path(&format!("blend-clang{file}.bc")), &Default::default());
        let [blend, pick] =
            ["blend", "pick"].map(|name| program.as_ref().unwrap().kernel(name).unwrap());
        for device in ["cpu", "sim"].map(|name| Device::open(name).unwrap()) {
            let own =
                [(1.0, 1), (4.0, 2), (9.0, 3), (16.0, 4)].map(|(gain, shift)| setting(gain, shift));
            let own = device.buffer(&own.concat()).unwrap();
            let shared = Arg::Value { bytes: setting(10.0, 100), data_type: None };
            let (mut out, mut count) = ([0f32; 8], [0]);
            let args = args![&mut out, own.as_raw(), shared, &mut count];
            let range = NdRange::new([4]).with_local([4]);
            device.compile(&blend).unwrap().launch(range, args).unwrap().wait().unwrap();
            assert_eq!(out, [141.0, 101.25, 132.0, 102.75, 123.0, 103.25, 114.0, 104.75], "{file}");
            assert_eq!(count, [10], "{file}");

            let layout = ImageLayout::new(ImageDim::D2, &[2, 1], ImageFormat::R32F).unwrap();
            let (texels, mut out) = ([5f32, 7.0], [0f32; 3]);
            let args = args![&mut out, layout.view(&texels)];
            device.compile(&pick).unwrap().launch(3, args).unwrap().wait().unwrap();
            assert_eq!(out, [5.0, 7.0, 7.0], "{file}");
        }
        for name in Target::names() {
            let built = Target::new(name, None).unwrap().compile(&blend, &Default::default());
            built.unwrap_or_else(|error| panic!("{file} for {name}: {error}"));
        }
    }
}

#[test]
#[expect(unsafe_code, reason = "calls compiled code")]
fn functions_from_older_clangs_and_rustc_run_and_have_gradients() {
    type Energy = fn(*const f64, *const f64, u64) -> f64;
    type Gradient = fn(*const f64, *mut f64, *const f64, u64, f64, *mut u8);
    let (x, springs) = ([0.5, 2.0, -1.0], [[3.0, 1.0], [0.5, -2.0], [2.0, 0.25]]);
    let terms = || x.iter().zip(&springs);
    let energy: f64 =
        terms().map(|(x, [k, rest])| k * (x - rest) * (x - rest) + f64::sin(*x)).sum();
    let slopes = terms().map(|(x, [k, rest])| 2.0 * k * (x - rest) + f64::cos(*x));

    // SAFETY: the code calls only the C library's math and allocator, with their own types.
    let engine = unsafe { Engine::new().with_process_symbols() };
    for compiler in ["clang9", "clang13", "clang16", "rustc"] {
        let bitcode = std::fs::read(path(&format!("energy-{compiler}.bc"))).unwrap();
        let mut module = Module::parse(compiler, bitcode).unwrap();
        let mut request = Request::new("energy", Mode::Reverse);
        request.params = vec![Activity::Duplicated, Activity::Constant];
        let derived = ad::derive(&mut module, &[request], &Default::default()).unwrap();
        let code = engine.compile(module).unwrap();
        let primal = code.function::<Energy>("energy").unwrap();
        let gradient = code.function::<Gradient>(&derived[0].derivative).unwrap();

        let (x, springs, mut found) = (x.as_ptr(), springs.as_ptr().cast(), [0.0; 3]);
        // SAFETY: each array has three items, and the gradient has no results to write.
        let value = unsafe {
            gradient.call(x, found.as_mut_ptr(), springs, 3, 1.0, &mut 0);
            primal.call(x, springs, 3)
        };
        for (found, right) in found.into_iter().zip(slopes.clone()).chain([(value, energy)]) {
            assert!((found - right).abs() < 1e-12, "{compiler}: {found} is not {right}");
        }
    }
}
