//! Tests of the Intel back end and of the helpers for IGC's IR. They need ocloc, and no GPU.

mod compile;
mod dumps;
mod platforms;
mod queries;
mod resources;
mod rewrites;

use ir_core::{Module, Value};

fn parse(text: &str) -> Module {
    Module::parse("test.ll", text).unwrap_or_else(|error| panic!("{error}"))
}

/// The parameter or the instruction of this name.
fn named<'m>(module: &'m Module, name: &str) -> Value<'m> {
    let values = module.functions().into_iter().flat_map(|function| {
        function.params().into_iter().chain(function.insts().into_iter().map(|inst| *inst))
    });
    values.into_iter().find(|value| value.name() == name).unwrap_or_else(|| panic!("no %{name}"))
}

fn inst<'m>(module: &'m Module, name: &str) -> ir_core::Inst<'m> {
    named(module, name).as_inst().unwrap()
}
