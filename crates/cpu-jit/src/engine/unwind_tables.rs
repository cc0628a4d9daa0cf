//! Keeps a module from writing unwind tables of its own.
//!
//! Loading hands the tables to the process's unwinder, which trusts them, and reads them at any
//! panic, even if none of the code has run. So only the code generator may write them.

use ir_core::{Error, Function, Module, Result, ValueKind};

pub(super) fn refuse_own_tables(module: &Module) -> Result<()> {
    let is_suspect = |text: &str| {
        let text = text.to_ascii_lowercase();
        // A macro or an included file could spell either of the first two.
        ["eh_frame", ".cfi_", ".macro", ".irp", ".inc"].iter().any(|word| text.contains(word))
    };
    let refuse =
        |loc| Err(Error::unsupported("a module that writes unwind tables of its own", loc));
    let (functions, globals) = (module.functions(), module.globals());
    let symbols = functions.iter().map(|it| **it).chain(globals.iter().map(|it| **it));
    let mut texts = symbols.filter_map(|symbol| symbol.section()).chain([module.inline_assembly()]);
    if texts.any(|text| is_suspect(&text)) {
        return refuse(None);
    }
    for inst in functions.into_iter().flat_map(Function::insts) {
        if let Some(callee) = inst.operands().pop()
            && callee.value_kind() == ValueKind::InlineAsm
            && is_suspect(&callee.to_string())
        {
            return refuse(inst.source_loc());
        }
    }
    Ok(())
}
