//! Libraries, pruning, files, struct layouts and debug information.

use ir_core::shading::{Emitter, Width};
use ir_core::{Builder, CallConv, Library, Linkage, Module, layout_of, transform};

const RUNTIME: &str = "
    %pair = type {float, float}
    @calls = global i32 0
    @spare = global i32 0
    define internal i32 @helper() { %n = load i32, ptr @calls\n ret i32 %n }
    define i32 @hook() { ret i32 1 }
    define fastcc i32 @used(%pair %p) { call i32 @hook()\n %n = call i32 @helper()\n ret i32 %n }
    define void @unused() { store i32 1, ptr @spare\n ret void }";

fn names(module: &Module) -> Vec<String> {
    let functions = module.functions().into_iter().map(|function| function.name());
    let mut names: Vec<_> = functions.chain(module.globals().iter().map(|g| g.name())).collect();
    names.sort();
    names
}

#[test]
fn a_library_gives_only_what_is_used_and_yields_to_the_module() {
    let library = Library::parse("runtime.ll", RUNTIME).unwrap();
    assert_eq!(library.function_names(), ["hook", "unused", "used"]);
    let mut module = Module::parse("main.ll", "define i32 @hook() { ret i32 2 }").unwrap();
    let used = library.declare(&module, "used").unwrap();
    assert!(library.declare(&module, "helper").is_none());
    let b =
        Builder::at_end(module.add_function("main", module.i32().function(&[])).append_block(""));
    b.ret(b.call(used, &[used.param(0).ty().zero()]));
    module.link_library(&library).unwrap();
    assert_eq!(names(&module), ["calls", "helper", "hook", "main", "used"]);
    assert_eq!(module.function("used").unwrap().call_conv(), CallConv::FAST);
    assert!(module.function("hook").unwrap().to_string().contains("ret i32 2"));
    assert!(module.function("main").unwrap().to_string().contains("call fastcc i32 @used"));
}

#[test]
fn a_declaration_that_disagrees_with_the_library_is_an_error() {
    let mut module = Module::parse("main.ll", "declare float @hook(i32)").unwrap();
    let error = module.link_library(&Library::parse("runtime.ll", RUNTIME).unwrap()).unwrap_err();
    assert!(
        error.to_string().contains("`hook` has type float (i32), but the library's has i32 ()")
    );
}

#[test]
fn pruning_keeps_what_the_exports_reach() {
    let mut module = Module::parse("runtime.ll", RUNTIME).unwrap();
    let error = transform::prune(&mut module, &["usde"]).unwrap_err();
    assert!(error.to_string().contains("`usde` is to be kept"));
    transform::prune(&mut module, &["used"]).unwrap();
    assert_eq!(names(&module), ["calls", "helper", "hook", "used"]);
    let linkage = |name| module.function(name).unwrap().linkage();
    assert_eq!((linkage("used"), linkage("hook")), (Linkage::External, Linkage::Internal));
}

#[test]
fn internalizing_hides_only_the_names_picked() {
    let module = Module::parse("runtime.ll", RUNTIME).unwrap();
    transform::internalize(&module, |name| name.starts_with('u') && name != "used");
    let linkage = |name| module.function(name).unwrap().linkage();
    assert_eq!((linkage("used"), linkage("unused")), (Linkage::External, Linkage::Internal));
}

#[test]
fn an_optimised_away_body_is_empty_and_a_deleted_one_is_gone() {
    let mut module = Module::parse("f.ll", "define void @f() { alloca i32\n ret void }").unwrap();
    assert!(!module.function("f").unwrap().is_empty());
    module.run_passes("sroa").unwrap();
    let f = module.function("f").unwrap();
    assert!(f.is_empty());
    f.delete_body();
    assert!(!f.is_empty() && f.to_string().contains("declare void @f()"));
}

#[test]
fn files_read_back_and_an_invalid_module_spares_the_old_one() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (text, bitcode) = (folder.join("runtime.ll"), folder.join("runtime.bc"));
    let module = Module::parse("runtime.ll", RUNTIME).unwrap();
    module.write_text(&text).unwrap();
    module.write_bitcode(&bitcode).unwrap();
    let expected = names(&module);
    module.add_function("unfinished", module.void().function(&[])).append_block("entry");
    assert!(module.write_bitcode(&bitcode).is_err());
    for path in [text, bitcode] {
        assert_eq!(names(&Module::parse("copy", std::fs::read(path).unwrap()).unwrap()), expected);
    }
    let error = module.write_text(folder.join("absent/runtime.ll")).unwrap_err().to_string();
    assert!(error.starts_with("cannot write") && error.contains("absent/runtime.ll"));
}

#[test]
fn a_struct_is_checked_against_its_rust_twin() {
    #[repr(C)]
    struct Globals {
        flag: u8,
        time: f64,
        color: [f32; 3],
    }
    let module = Module::for_kernels("layouts");
    let twin = layout_of!(Globals { flag, time, color });
    let check = |fields: &[_]| module.named_struct_type("G", fields).validate_layout(&twin);
    let (byte, color) = (module.i8(), module.f32().array(3));
    check(&[byte, module.f64(), color]).unwrap();
    let fault = |fields: &[_]| check(fields).unwrap_err().to_string();
    assert!(fault(&[byte, module.f32(), color]).contains("differ in the field `time`"));
    assert!(fault(&[byte, module.f64()]).contains("differ in the number of fields"));
    insta::assert_snapshot!(twin, @r"
    Globals: 32 bytes, aligned to 8
         0..1     flag
         1..8     (padding)
         8..16    time
        16..28    color
        28..32    (padding)
    ");
}

#[test]
fn inlined_source_functions_nest_and_survive_bitcode() {
    let module = Module::new("debug");
    let f = module.add_function("f", module.void().function(&[module.ptr()]));
    let mut e = Emitter::new(f, Width::new(4));
    e.push_inlined_source("ignored", "a.sl", 1);
    assert!(!e.has_debug_info());
    e.push_source_function(module.add_debug_unit("a.sl"), "f", "a.sl", 1);
    e.set_location("a.sl", 2, 5);
    e.push_inlined_source("g", "b.sl", 10);
    e.set_location("c.sl", 11, 0);
    let pair = module.struct_type(&[e.wide_type(module.f32().array(3)), module.ptr()]);
    e.name_variable(e.variable(pair.zero()), "pair");
    e.pop_source();
    e.store(e.param(0), e.constant(1));
    e.pop_source();
    e.finish().unwrap();

    let copy = module.try_clone().unwrap();
    let stacks = copy.function("f").unwrap().insts().into_iter().filter_map(|inst| {
        let frames = std::iter::successors(Some(inst.debug_loc()?), |loc| loc.inlined_at());
        Some(frames.map(|loc| loc.source_loc().to_string()).collect::<Vec<_>>().join(" < "))
    });
    assert_eq!(stacks.collect::<Vec<_>>(), ["c.sl:11 < a.sl:2:5", "a.sl:2:5"]);
    assert!(copy.to_string().contains("DILocalVariable(name: \"pair\""));
}
