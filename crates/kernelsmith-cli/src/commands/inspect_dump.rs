//! `kernelsmith inspect` on IR that Intel's graphics compiler dumped.

use std::path::Path;

use anyhow::{Result, ensure};
use kernelsmith::intel::{Arch, Report};
use kernelsmith::ir::Module;
use kernelsmith::ir::internal::read_input;

/// The text of the file, if it is such a dump.
pub(super) fn read(file: &Path) -> Option<String> {
    let is_text_ir = file.extension().is_some_and(|extension| extension == "ll")
        // A pipe can be read only once.
        && file.is_file();
    let text = String::from_utf8_lossy(&is_text_ir.then(|| read_input(file).ok())??).into_owned();
    text.lines().any(|line| line.starts_with("!igc.functions")).then_some(text)
}

/// The reports on the kernel of this name, or on all.
pub(super) fn reports(
    file: &Path,
    text: &str,
    kernel: Option<&str>,
    arch: Option<&str>,
    group_items: Option<u32>,
) -> Result<Vec<Report>> {
    let platform = arch.map(str::parse::<Arch>).transpose()?.and_then(|arch| arch.platform);
    let module = Module::parse(&file.to_string_lossy(), text)?;
    let mut reports = Report::of_dump(&module, platform, group_items);
    let names = Vec::from_iter(reports.iter().map(|report| report.name.as_str())).join(", ");
    ensure!(!reports.is_empty(), "{} has no kernel", file.display());
    if let Some(name) = kernel {
        reports.retain(|report| report.name == name);
        ensure!(!reports.is_empty(), "there is no kernel named `{name}`; the dump has: {names}");
    }
    Ok(reports)
}
