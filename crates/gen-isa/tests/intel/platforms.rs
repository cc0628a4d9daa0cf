//! The table of GPUs, and the occupancy model.

use gen_isa::{Ocloc, Platform, Simd};

fn platform(name: &str) -> Platform {
    name.parse().unwrap()
}

#[test]
fn igc_agrees_on_doubles_and_on_the_narrowest_width() {
    let is_full = std::env::var_os("KERNELSMITH_FULL_TESTS").is_some();
    let ocloc = Ocloc::find().unwrap();
    for &platform in Platform::ALL.iter().rev().step_by(if is_full { 1 } else { 8 }) {
        let takes = |source: &str| ocloc.compile(source.as_bytes(), platform, "").is_ok();
        assert_eq!(
            takes("kernel void k(global double *x) { *x *= 3; }"),
            platform.f64,
            "{platform}"
        );
        let narrow = "kernel __attribute__((intel_reqd_sub_group_size(8))) void k() {}";
        assert_eq!(takes(narrow), platform.simd_widths()[0] == Simd::X8, "{platform}");
    }
}

#[test]
fn a_group_needs_a_width_at_which_its_threads_fit() {
    let threads = ["skl", "bxt", "tgllp", "pvc"].map(|name| platform(name).threads_per_group());
    assert_eq!(threads, [56, 54, 64, 64]);
    let least =
        [448, 449, 896, 897, 1793].map(|items| platform("skl").least_simd(items).map(Simd::lanes));
    assert_eq!(least, [Some(8), Some(16), Some(16), Some(32), None]);
    assert_eq!(platform("pvc").least_simd(1), Some(Simd::X16));
    assert!(Platform::ALL.iter().all(|it| it.least_simd(it.max_group_items).is_some()));
}

#[test]
fn occupancy_counts_whole_groups() {
    let skl = platform("skl");
    assert_eq!(skl.occupancy(Simd::X8, 256, 0), 32.0 / 56.0);
    assert_eq!(skl.occupancy(Simd::X16, 256, 0), 48.0 / 56.0);
    assert_eq!(skl.occupancy(Simd::X32, 256, 0), 1.0);
    assert_eq!(skl.occupancy(Simd::X32, 250, 30_000), 16.0 / 56.0);
    assert_eq!(skl.occupancy(Simd::X8, 0, 1 << 40), 0.0);
    assert_eq!(skl.best_simd(256, 0), Some(Simd::X32));
    assert_eq!(skl.best_simd(256, 40_000), Some(Simd::X8));
}
