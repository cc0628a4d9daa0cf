//! Each operation, on each chip, either reassembles with the expected instructions or is refused.

use amdgpu_build::Generation::{self, *};
use amdgpu_build::*;
use ir_core::kernel::Combine;

use crate::{Shader, chips, reassemble};

enum Outcome {
    /// For each of these, an instruction has all its words.
    Shows(&'static [&'static str]),
    /// The chip "has no" this.
    Lacks(&'static str),
}
use Outcome::*;

struct Case {
    name: &'static str,
    stage: Stage,
    build: fn(&Shader<'_>),
    outcome: fn(Generation, u32) -> Outcome,
}

macro_rules! cases {
    ($($stage:ident $name:ident: $build:expr => { $($chips:pat => $outcome:expr),* $(,)? })*) => {
        &[$(Case {
            name: stringify!($name),
            stage: Stage::$stage,
            build: $build,
            outcome: |generation, wave| match (generation, wave) { $($chips => $outcome,)* },
        }),*]
    };
}

#[rustfmt::skip]
const CASES: &[Case] = cases! {
    Compute intrinsic: |s| s.keep(s.b.amdgcn("fract", &[s.x.ty()], s.x.ty(), &[s.x])) => {
        _ => Shows(&["v_fract_f32"]),
    }
    Compute gather: |s| s.keep(s.b.gather(&[s.x, s.y, s.z])) => {
        (Rdna3 | Rdna4, _) => Shows(&["global_store_b96"]),
        _ => Shows(&["global_store_dwordx3"]),
    }
    Compute gather_strided: |s| {
        let slots = [0, 1, 2].map(|index| s.b.indexed_ptr(s.x.ty(), s.table, 100 * index));
        s.keep(s.b.gather_strided(&slots, 2, 2, Some(s.x.ty())));
    } => { _ => Shows(&["s_load_ 0x0", "s_load_ 0x320"]) }
    Compute fast_div: |s| s.keep(s.b.fast_div(s.x, s.y)) => { _ => Shows(&["v_rcp_f32", "!v_div_scale"]) }
    Compute clamp: |s| s.keep(s.b.clamp(s.b.add(s.x, s.y))) => { _ => Shows(&["v_add_f32 clamp"]) }
    Compute pack_halves: |s| s.keep(s.b.pack_halves(s.x, s.y)) => { _ => Shows(&["v_cvt_pk rtz_f16_f32"]) }
    Compute unsigned_msb: |s| s.keep(s.b.unsigned_msb(s.n)) => {
        (Rdna3 | Rdna4, _) => Shows(&["v_clz_i32_u32"]),
        _ => Shows(&["v_ffbh_u32"]),
    }
    Compute signed_msb: |s| s.keep(s.b.signed_msb(s.n)) => {
        (Rdna3 | Rdna4, _) => Shows(&["v_cls_i32"]),
        _ => Shows(&["v_ffbh_i32"]),
    }
    Compute bit_fields: |s| {
        s.keep(s.b.bit_field(s.n, s.scalar, s.n, Signedness::Signed));
        s.keep(s.b.bit_field(s.n, s.n, s.scalar, Signedness::Unsigned));
    } => { _ => Shows(&["v_bfe_i32", "v_bfe_u32"]) }
    Compute cube: |s| {
        let slopes = Gradients { along_x: vec![s.y, s.z, s.x], along_y: vec![s.z, s.x, s.y] };
        let cube = s.b.cube_coords([s.x, s.y, s.z], Some(s.x), Some(&slopes));
        s.keep(s.b.gather(&cube.coords));
        s.keep(s.b.gather(&cube.gradients.unwrap().along_y));
    } => { _ => Shows(&["v_cubeid", "v_cubesc", "v_cubetc", "v_cubema", "v_rndne"]) }

    Compute indexed_store: |s| s.b.indexed_store(s.out, s.n, s.x) => { _ => Shows(&["global_store_"]) }
    Compute divergent_load: |s| s.keep(s.b.indexed_load(s.x.ty(), s.table, s.n, Uniformity::Divergent)) => {
        _ => Shows(&["global_load_", "!s_load_"]),
    }
    Compute uniform_load: |s| s.keep(s.b.indexed_load(s.x.ty(), s.table, s.n, Uniformity::Uniform)) => {
        _ => Shows(&["v_readfirstlane", "s_load_", "!global_load_"]),
    }
    Compute constant_load: |s| {
        s.keep(s.x);
        s.keep(s.b.constant_load(s.four.ty(), s.out, s.scalar));
    } => { _ => Shows(&["s_load_", "!global_load_"]) }

    Compute buffer_load: |s| {
        let at = s.buffer().with_index(s.n).with_offset(s.b.and(s.n, 255)).with_wave_offset(s.scalar);
        s.keep(s.b.buffer_load(at.with_constant_offset(24), 3, BufferLoad::Mutable(CachePolicy::Cached)));
    } => {
        (Rdna3 | Rdna4, _) => Shows(&["buffer_load_b96 idxen offen offset:24"]),
        _ => Shows(&["buffer_load_dwordx3 idxen offen offset:24"]),
    }
    Compute coherent_load: |s| s.keep(s.b.buffer_load(s.buffer(), 1, BufferLoad::Mutable(CachePolicy::Coherent))) => {
        (Cdna3, _) => Shows(&["buffer_load_ sc1"]),
        (Rdna2, _) => Shows(&["buffer_load_ glc dlc"]),
        (Rdna4, _) => Shows(&["buffer_load_ scope:SCOPE_DEV"]),
        _ => Shows(&["buffer_load_ glc"]),
    }
    Compute streaming_load: |s| s.keep(s.b.buffer_load(s.buffer(), 4, BufferLoad::ReadOnly(CachePolicy::Streaming))) => {
        (Cdna3, _) => Shows(&["buffer_load_ nt"]),
        (Rdna4, _) => Shows(&["buffer_load_ th:TH_LOAD_NT"]),
        _ => Shows(&["buffer_load_ slc"]),
    }
    Compute uniform_buffer_load: |s| s.keep(s.b.uniform_buffer_load(s.four, s.n, 4)) => { _ => Shows(&["s_buffer_load_"]) }
    Compute own_descriptor: |s| {
        let at = BufferAddress::new(s.b.buffer_resource(s.out, s.scalar)).with_offset(s.n);
        s.b.buffer_store(at, s.x, CachePolicy::Cached);
    } => {
        (Rdna2, _) => Shows(&["buffer_store_ offen", "s_mov_b32 0x31014000"]),
        (Rdna3 | Rdna4, _) => Shows(&["buffer_store_ offen", "s_mov_b32 0x30014000"]),
        _ => Shows(&["buffer_store_ offen", "s_mov_b32 0x20000"]),
    }
    Compute store_words: |s| s.b.typed_buffer_store_words(s.buffer().with_offset(s.n), s.b.gather(&[s.x, s.y])) => {
        (Gcn5 | Cdna2, _) => Shows(&["tbuffer_store_format_xy BUF_DATA_FORMAT_32_32,BUF_NUM_FORMAT_UINT glc slc"]),
        (Cdna3, _) => Shows(&["tbuffer_store_format_xy BUF_DATA_FORMAT_32_32,BUF_NUM_FORMAT_UINT nt sc1"]),
        (Rdna4, _) => Shows(&["tbuffer_store_format_xy BUF_FMT_32_32_UINT th:TH_STORE_NT scope:SCOPE_DEV"]),
        _ => Shows(&["tbuffer_store_format_xy BUF_FMT_32_32_UINT glc slc"]),
    }
    Compute rare_format: |s| {
        let format = BufferFormat { data: DataFormat::X11Y11Z10, number: NumberFormat::Snorm };
        s.b.typed_buffer_store(s.buffer().with_index(s.n), s.b.gather(&[s.x; 3]), format, CachePolicy::Cached);
    } => {
        (Rdna3 | Rdna4, _) => Lacks("buffer format X11Y11Z10 Snorm"),
        _ => Shows(&["tbuffer_store_format_xyz 10_11_11 SNORM idxen"]),
    }

    Compute lane_id: |s| s.keep(s.b.lane_id()) => {
        (_, 32) => Shows(&["v_mbcnt_lo", "!v_mbcnt_hi"]),
        _ => Shows(&["v_mbcnt_lo", "v_mbcnt_hi"]),
    }
    Compute ballot: |s| s.keep(s.b.ballot(s.b.lt(s.x, s.y))) => { _ => Shows(&["v_cmp_lt_f32"]) }
    Compute read_lane: |s| s.keep(s.b.read_lane(s.x, s.scalar)) => { _ => Shows(&["v_readlane_b32"]) }
    Compute permute: |s| s.keep(s.b.permute(s.x, s.n)) => {
        (Rdna2 | Rdna3, 64) => Shows(&["ds_bpermute_b32", "v_readlane_b32"]),
        _ => Shows(&["ds_bpermute_b32", "!v_readlane_b32"]),
    }
    Compute reduce: |s| s.keep(s.b.reduce(Combine::Add, s.n, 64)) => { _ => Shows(&["v_add_ row_mirror"]) }
    Compute scan: |s| s.keep(s.b.scan(Combine::Add, s.n, Scan::Exclusive)) => {
        (Gcn5 | Cdna2 | Cdna3, _) => Shows(&["row_shr:8", "row_bcast:31", "wave_shr:1"]),
        _ => Shows(&["row_shr:8", "!row_bcast"]),
    }
    Compute barrier: |s| s.b.barrier(Fenced::All) => { _ => Shows(&["s_barrier"]) }

    Pixel coarse_x: |s| s.keep(s.b.derivative(Derivative::CoarseX, s.x)) => {
        (Cdna2 | Cdna3, _) => Shows(&["quad_perm:[1,1,1,1]", "quad_perm:[0,0,0,0]"]),
        _ => Shows(&["quad_perm:[1,1,1,1]", "quad_perm:[0,0,0,0]", "s_wqm_"]),
    }
    Pixel coarse_y: |s| s.keep(s.b.derivative(Derivative::CoarseY, s.x)) => { _ => Shows(&["quad_perm:[2,2,2,2]"]) }
    Pixel fine_x: |s| s.keep(s.b.derivative(Derivative::FineX, s.x)) => { _ => Shows(&["quad_perm:[1,1,3,3]"]) }
    Pixel fine_y: |s| s.keep(s.b.derivative(Derivative::FineY, s.b.gather(&[s.x, s.y]))) => {
        _ => Shows(&["quad_perm:[2,3,2,3]"]),
    }
    Pixel interpolate: |s| s.keep(s.b.interpolate(s.varying(), s.x, s.y)) => {
        (Cdna2 | Cdna3, _) => Lacks("interpolation"),
        (Gcn5 | Rdna2, _) => Shows(&["v_interp_p1_f32 attr3.y", "v_interp_p2_f32 attr3.y"]),
        _ => Shows(&["ds_param_load attr3.y", "v_interp_p10_f32", "v_interp_p2_f32"]),
    }
    Pixel flat: |s| s.keep(s.b.interpolate_flat(s.varying(), Parameter::P0)) => {
        (Cdna2 | Cdna3, _) => Lacks("interpolation"),
        (Gcn5 | Rdna2, _) => Shows(&["v_interp_mov_f32 p0, attr3.y"]),
        _ => Shows(&["ds_param_load attr3.y", "quad_perm:[0,0,0,0]", "s_wqm_"]),
    }
    Pixel third_vertex: |s| s.keep(s.b.interpolate_flat(s.varying(), Parameter::P20)) => {
        (Cdna2 | Cdna3, _) => Lacks("interpolation"),
        (Gcn5 | Rdna2, _) => Shows(&["v_interp_mov_f32 p20,"]),
        _ => Shows(&["quad_perm:[2,2,2,2]"]),
    }
    Pixel kill: |s| { s.b.kill_if_negative(s.x); s.keep(s.y) } => {
        (Cdna2 | Cdna3, _) => Lacks("pixels to kill"),
        _ => Shows(&["v_cmp_ gt_f32", "s_and exec", "exp done"]),
    }
    Pixel demote: |s| { s.b.demote_if(s.b.eq(s.n, 7)); s.keep(s.b.derivative(Derivative::FineX, s.x)) } => {
        (Cdna2 | Cdna3, _) => Lacks("pixels to kill"),
        _ => Shows(&["s_wqm_", "exp done"]),
    }

    Pixel color: |s| s.b.export(&Export::new(ExportTarget::Color(5), &[s.x, s.n]).done().with_valid_mask()) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5 | Rdna2, _) => Shows(&["exp mrt5 off, done vm"]),
        _ => Shows(&["exp mrt5 off, done"]),
    }
    Pixel packed: |s| s.b.export(&Export::packed(ExportTarget::Color(0), [s.b.pack_halves(s.x, s.y), s.n])) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5 | Rdna2, _) => Shows(&["exp mrt0 compr", "!exp off"]),
        _ => Shows(&["exp mrt0 off,", "!compr"]),
    }
    Pixel depth: |s| s.b.export(&Export::new(ExportTarget::Depth, &[s.z])) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        _ => Shows(&["exp mrtz"]),
    }
    Pixel null: |s| s.b.export(&Export::new(ExportTarget::Null, &[]).done()) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5 | Rdna2, _) => Shows(&["exp null done"]),
        _ => Shows(&["exp mrt0 off, done"]),
    }
    Geometry position: |s| s.b.export(&Export::new(ExportTarget::Position(4), &[s.x; 4])) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5, _) => Lacks("export target Position(4)"),
        _ => Shows(&["exp pos4"]),
    }
    Geometry parameter: |s| s.b.export(&Export::new(ExportTarget::Parameter(31), &[s.x])) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5 | Rdna2, _) => Shows(&["exp param31"]),
        _ => Lacks("export target Parameter(31)"),
    }
    Geometry primitive: |s| s.b.export(&Export::new(ExportTarget::Primitive, &[s.n]).done()) => {
        (Cdna2 | Cdna3, _) => Lacks("exports"),
        (Gcn5, _) => Lacks("export target Primitive"),
        _ => Shows(&["exp prim done"]),
    }
    Vertex vertex_stage: |s| s.keep(s.x) => {
        (Rdna3 | Rdna4, _) => Lacks("vertex stage"),
        _ => Shows(&["s_endpgm"]),
    }
    Hull hull_stage: |s| s.keep(s.x) => { _ => Shows(&["s_endpgm"]) }

    Compute interrupt: |s| s.b.send_message(Message::Interrupt, 0) => { _ => Shows(&["s_sendmsg MSG_INTERRUPT"]) }
    Geometry emit: |s| {
        s.b.send_message(Message::Geometry(GsOp::Emit, 2), s.scalar);
        s.b.send_message(Message::Geometry(GsOp::Cut, 3), s.scalar);
    } => {
        (Gcn5 | Rdna2, _) => Shows(&["sendmsg(MSG_GS, GS_OP_EMIT, 2)", "sendmsg(MSG_GS, GS_OP_CUT, 3)"]),
        _ => Lacks("message Geometry(Emit, 2)"),
    }
    Geometry done: |s| {
        s.b.send_message(Message::GeometryDone(Some((GsOp::EmitAndCut, 1))), s.scalar);
        s.b.send_message(Message::GeometryDone(None), s.scalar);
    } => {
        (Gcn5 | Rdna2, _) => Shows(&["MSG_GS_DONE, GS_OP_EMIT_CUT, 1)", "MSG_GS_DONE, GS_OP_NOP"]),
        _ => Lacks("message GeometryDone"),
    }
    Geometry allocate: |s| s.b.send_message(Message::AllocateExports, s.scalar) => {
        (Gcn5 | Cdna2 | Cdna3, _) => Lacks("message AllocateExports"),
        _ => Shows(&["s_sendmsg MSG_GS_ALLOC_REQ"]),
    }
    Compute free_registers: |s| s.b.send_message(Message::FreeRegisters, 0) => {
        (Rdna3 | Rdna4, _) => Shows(&["s_sendmsg MSG_DEALLOC_VGPRS"]),
        _ => Lacks("message FreeRegisters"),
    }
};

/// Whether an instruction has all the words of `pattern`, or if that starts with `!`, none does.
fn shows(code: &str, pattern: &str) -> bool {
    let words = || pattern.trim_start_matches('!').split(' ');
    code.lines().any(|line| words().all(|word| line.contains(word))) != pattern.starts_with('!')
}

#[test]
fn each_operation_reassembles_or_is_refused_by_name() {
    let mut faults = Vec::new();
    for chip in chips() {
        let (module, mut accepted) = (chip.shader_module("all").unwrap(), Vec::new());
        for Case { name, stage, build, outcome } in CASES {
            let lacks = |what| format!("{} has no {what}", chip.name());
            match (
                outcome(chip.generation(), chip.wave_size()),
                Shader::refusal(chip, *stage, build),
            ) {
                (Shows(patterns), None) => {
                    Shader::add(&module, chip, *stage, name, build);
                    accepted.push((*name, patterns));
                }
                (Lacks(what), Some(refusal)) if refusal.contains(&lacks(what)) => {}
                (_, refusal) => faults.push(format!("{name} on {chip}: {refusal:?}")),
            }
        }
        let functions = reassemble(chip, &chip.shader_assembly(module).unwrap());
        for (name, patterns) in accepted {
            if let Some(pattern) = patterns.iter().find(|it| !shows(&functions[name], it)) {
                faults.push(format!("{name} on {chip} fails `{pattern}`:\n{}", functions[name]));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_assembler_knows_each_format_by_its_name() {
    for chip in chips().into_iter().filter(|chip| chip.wave_size() == chip.wave_sizes()[0]) {
        let formats: Vec<_> =
            BufferFormat::all().filter(|it| it.encoding(chip).is_some()).collect();
        assert_eq!(formats.len(), if chip.generation() >= Rdna3 { 63 } else { 77 });
        let module = chip.shader_module("formats").unwrap();
        Shader::add(&module, chip, Stage::Compute, "formats", |s| {
            for (index, &format) in (1..).zip(&formats) {
                let at = s.buffer().with_index(s.n).with_constant_offset(32 * index);
                s.b.typed_buffer_store(at, s.x, format, CachePolicy::Cached);
            }
        });
        let code = &reassemble(chip, &chip.shader_assembly(module).unwrap())["formats"];
        for (index, BufferFormat { data, number }) in (1..).zip(formats) {
            let line = code.lines().find(|it| it.ends_with(&format!(" offset:{}", 32 * index)));
            let printed = line.unwrap().split_once("format:[").map_or("", |(_, rest)| rest);
            let printed = printed.split(']').next().unwrap().replace("BUF_FMT_", "");
            let printed = printed.replace("BUF_DATA_FORMAT_", "").replace("BUF_NUM_FORMAT_", "");

            // AMD's names start at the highest bits, and the assembler leaves the defaults out.
            let data = format!("{data:?}");
            let widths: Vec<_> =
                data.rsplit(char::is_alphabetic).filter(|it| !it.is_empty()).collect();
            let mut parts = vec![widths.join("_"), format!("{number:?}").to_uppercase()];
            let is_rdna = chip.generation() >= Rdna2;
            if !is_rdna || parts == ["8", "UNORM"] {
                parts.retain(|part| part != "8" && part != "UNORM");
            }
            assert_eq!(printed, parts.join(if is_rdna { "_" } else { "," }), "on {chip}");
        }
    }
}

#[test]
fn an_intrinsic_is_named_after_its_types() {
    let module = ir_core::Module::new("names");
    let types = [module.f32().vector(4), module.ptr_in(8u32), module.int(16)];
    assert_eq!(AmdBuilder::intrinsic_name("x.y", &types), "llvm.amdgcn.x.y.v4f32.p8.i16");
}
