//! Fresh dumps of IGC's, judged by the binary that it made from them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use gen_isa::{Dump, Intrinsic, Ocloc, Opcode, Platform, Report, Shader, ZeInfo, ZeKernel};

use crate::parse;

const SOURCE: &str = include_str!("kernels.cl");

static DUMPS: LazyLock<Vec<(Platform, Dump)>> = LazyLock::new(|| {
    let is_full = std::env::var_os("KERNELSMITH_FULL_TESTS").is_some();
    let names =
        if is_full { &["tgllp", "pvc", "skl", "icllp", "dg2"][..] } else { &["tgllp", "pvc"] };
    let dump = |name: &&str| {
        let platform = name.parse().unwrap();
        (
            platform,
            Ocloc::find().unwrap().dump(SOURCE.as_bytes(), platform, "-cl-std=CL2.0").unwrap(),
        )
    };
    names.iter().map(dump).collect()
});

/// Calls `check` with the report on each kernel at each stage, and with the binary's description.
fn for_each_kernel(check: impl Fn(&Report, &ZeKernel, &str)) {
    for (platform, dump) in DUMPS.iter() {
        let binary = ZeInfo::parse(&dump.binary).unwrap();
        for (stage, text) in [("optimized", &dump.optimized), ("codegen", &dump.codegen)] {
            let reports = Report::of_dump(&parse(text), Some(*platform), None);
            assert_eq!(reports.len(), SOURCE.matches("kernel void").count());
            for report in &reports {
                let described = binary.kernels.iter().find(|it| it.name == report.name).unwrap();
                check(report, described, &format!("{platform}, {stage}: {report:?}"));
            }
        }
    }
}

#[test]
fn every_operation_is_known() {
    let mut seen = BTreeSet::new();
    for text in DUMPS.iter().flat_map(|(_, dump)| [&dump.optimized, &dump.codegen]) {
        for function in parse(text).functions() {
            if function.name().contains("GenISA") {
                seen.insert(
                    Opcode::from_name(&function.name())
                        .unwrap_or_else(|| panic!("{function:?}"))
                        .name(),
                );
            }
            function
                .insts()
                .into_iter()
                .for_each(|inst| assert!(Opcode::of(inst).is_some(), "{inst}"));
        }
    }
    assert!(seen.len() >= 25, "{seen:?}");
}

#[test]
fn resources_agree_with_the_binary() {
    for_each_kernel(|report, binary, context| {
        let pointers = binary.payload_arguments.iter().filter(|it| it.arg_type == "arg_bypointer");
        for argument in pointers {
            let resource = report.resources.iter().find(|it| it.param == argument.arg_index);
            let resource =
                resource.unwrap_or_else(|| panic!("{argument:?} is missing from {context}"));
            let kind = match argument.addrspace.as_deref().unwrap() {
                "global" | "constant" => "buffer",
                other => other,
            };
            assert_eq!(resource.kind, kind, "{context}");
            if kind == "sampler" {
                assert_eq!(resource.binding, argument.sampler_index, "{context}");
            }
            let forbidden = match argument.access_type.as_deref() {
                Some("readonly") => &["write", "atomic"][..],
                Some("writeonly") => &["read", "sample", "atomic"],
                _ => &[],
            };
            assert!(!forbidden.iter().any(|how| resource.uses.contains_key(how)), "{context}");
        }
        for surface in &binary.binding_table_indices {
            let resource = report.resources.iter().find(|it| it.param == Some(surface.arg_index));
            assert_eq!(resource.and_then(|it| it.binding), Some(surface.bti_value), "{context}");
        }
        let env = &binary.execution_env;
        assert_eq!(report.messages.contains_key("barrier"), env.barrier_count > 0, "{context}");
        if context.contains("codegen") {
            assert_eq!(report.local_bytes, env.slm_size, "{context}");
        }
        if report.simd_width_from == Some("kernel") {
            assert_eq!(report.simd_width, Some(env.simd_size), "{context}");
        }
    });
}

#[test]
fn uses_are_those_of_the_source() {
    for_each_kernel(|report, _, context| {
        for resource in &report.resources {
            assert_ne!(resource.kind, "unknown", "{context}");
            let Some((_, letters)) =
                resource.name.rsplit_once('_').filter(|_| resource.param.is_some())
            else {
                continue;
            };
            let found: String = resource.uses.keys().map(|how| &how[..1]).collect();
            assert_eq!(found, letters.replace('n', ""), "{} in {context}", resource.name);
        }
    });
}

#[test]
fn messages_have_their_classes() {
    let expected = [
        ("sample", "sample", 1),
        ("copy_image", "load", 1),
        ("in_place", "typed", 1),
        ("reduce", "wave", 1),
        ("shuffle", "sub_group", 1),
        ("block_copy", "block", 2),
        ("media_copy", "sub_group", 2),
        ("histogram", "stateless_atomic", 1),
        ("local_atomics", "barrier", 2),
    ];
    for_each_kernel(|report, _, context| {
        for (_, class, least) in expected.iter().filter(|it| it.0 == report.name) {
            assert!(report.messages.get(*class) >= Some(least), "{class} in {context}");
        }
        assert!(report.unknown_intrinsics.is_empty(), "{context}");
    });
}

#[test]
fn local_memory_limits_occupancy() {
    let (platform, dump) = &DUMPS[0];
    let reports = Report::of_dump(&dump.module().unwrap(), Some(*platform), Some(64));
    let tiled = reports.iter().find(|report| report.name == "transpose").unwrap();
    assert_eq!((tiled.local_bytes, tiled.group_items, tiled.simd_width), (65536, 256, Some(8)));
    assert_eq!(tiled.occupancy, Some(64.0 / 112.0));
}

#[test]
fn the_metadata_names_entries_and_strings() {
    let module = DUMPS[0].1.module().unwrap();
    let shader = Shader::new(&module);
    assert_eq!(shader.first_entry(), module.function("saxpy"));
    assert!(shader.is_entry(shader.symbol_table_program().unwrap()));
    let strings: Vec<_> = shader.printf_strings().into_iter().map(|it| it.1).collect();
    assert_eq!(strings, ["value %d of %s\n", "x"]);

    let calls = module.function("sample").unwrap().insts().into_iter().filter_map(Intrinsic::of);
    let sample = calls.into_iter().find(|call| call.sampler().is_some()).unwrap();
    assert_eq!((sample.name(), sample.texture_index()), ("sampleLptr", Some(0)));
    assert!(!shader.is_a64(sample.texture().unwrap().ty()) && shader.is_a64(module.ptr_in(1u32)));
}
