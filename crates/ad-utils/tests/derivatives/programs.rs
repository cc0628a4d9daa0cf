//! Whole programs, each of which checks its own derivatives.
//!
//! `KERNELSMITH_PROGRAMS=vector,.rs` picks programs by parts of their names, and
//! `KERNELSMITH_LEVELS=02` picks optimisation levels.

use ad_utils::Options;

use crate::toolchain::{Program, check_all, compile, is_full, test_file};

/// These run every time, under valgrind. Enzyme gets all but the first wrong, or refuses them.
const KNOWN_TRAPS: [&str; 4] =
    ["unused_lanes.c", "moving_pointer.c", "plain_global.c", "tangent_function.c"];

/// Each program in a folder at each level, or by default one in `sample` at one level.
fn check_folder(folder: &str, sample: usize) -> usize {
    let files = std::fs::read_dir(test_file(folder)).unwrap();
    let mut names: Vec<_> =
        files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| [".c", ".cpp", ".rs"].iter().any(|end| name.ends_with(end)));
    names.sort();
    let (picked, levels) =
        (std::env::var("KERNELSMITH_PROGRAMS"), std::env::var("KERNELSMITH_LEVELS"));
    let mut cases = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let is_trap = KNOWN_TRAPS.contains(&name.as_str());
        let wanted = |&level: &u32| match &picked {
            Ok(parts) => parts.split(',').any(|part| name.contains(part)),
            Err(_) if is_full() => true,
            Err(_) if is_trap => level == 3,
            Err(_) => index % sample == 0 && level as usize == index / sample % 4,
        };
        let allowed = |level: &u32| {
            levels.as_ref().map_or(true, |levels| levels.contains(&level.to_string()))
        };
        let levels: Vec<_> = (0..4).filter(wanted).filter(allowed).collect();
        cases.extend((!levels.is_empty()).then_some((name, levels, is_trap || is_full())));
    }
    check_all(&cases, |(name, levels, watched)| {
        let at = |&level: &u32| Ok((compile(&test_file(folder).join(name), level)?, level));
        let modules = levels.iter().map(at).collect::<anyhow::Result<_>>()?;
        let program = Program::joined(modules, &Options::default())?;
        if *watched { program.run_under_valgrind() } else { program.run().map(drop) }?;
        println!("{name} passes at {levels:?}");
        Ok(())
    });
    names.len()
}

#[test]
fn both_modes_match_finite_differences() {
    assert!(check_folder("programs", 3) >= 60);
}

#[test]
fn each_sort_of_request_gives_its_closed_form() {
    assert!(check_folder("requests", 1) > 0);
}
