//! The mutation that sends an instruction's result through other types and operations.
//!
//! The new code follows the instruction and takes over its name, so every use is still reached.

use ir_core::{Inst, InstKind, Module};

use super::Parts;
use super::detour::Detour;
use super::patch::{Patch, Val};
use super::ty::Ty;
use crate::dice::Dice;

/// The text of `module` with one more splice, which need not leave it valid, and its detours.
pub(super) fn splice(
    module: &Module,
    dice: &Dice,
    prefix: &str,
    parts: &Parts,
) -> Option<(String, Vec<&'static str>)> {
    let (site, ty) = choose_site(module, dice)?;
    let (function, block) = (site.function()?, site.block()?.name());
    let param = |it: ir_core::Value<'_>| {
        Some(Val { text: format!("%{}", it.name()), ty: Ty::of(it.ty())? })
    };
    let mut patch = Patch {
        is_kernel: !module.kernels().is_empty(),
        prefix: prefix.to_owned(),
        params: function.params().into_iter().filter_map(param).collect(),
        block: block.clone(),
        ..Patch::default()
    };
    let (mut value, mut names) = (Val { text: format!("%{prefix}"), ty: ty.clone() }, Vec::new());
    for dice in (0..3).map(|link| dice.part(link)).filter(|dice| parts.keeps(dice)) {
        if !dice.one_in(3) {
            let other = Ty::random(&dice, &ty, patch.is_kernel, 0);
            value = patch.convert(&dice, value, &other);
        }
        let detour = Detour::random(&dice, &value.ty, patch.is_kernel);
        value = detour.apply(&dice, &mut patch, &value);
        names.push(detour.name);
    }
    let result = patch.convert(dice, value, &ty).text;
    patch.body.push(format!("%{} = select i1 true, {ty} {result}, {ty} {result}", site.name()));
    let text = insert(&module.to_string(), &function.name(), &site.name(), &block, patch)?;
    Some((text, names))
}

/// The choice goes by name, so that it stays the same when other mutations are left out.
fn choose_site<'m>(module: &'m Module, dice: &Dice) -> Option<(Inst<'m>, Ty)> {
    let insts = module.functions().into_iter().flat_map(|function| function.insts());
    let is_plain = |inst: &Inst<'_>| {
        !inst.name().is_empty()
            && !matches!(inst.kind(), InstKind::Phi { .. } | InstKind::Alloca { .. })
    };
    let rank = |(inst, ty): &(Inst<'_>, Ty)| {
        let id = inst.name().bytes().fold(dice.part(0), |dice, byte| dice.part(byte.into())).id();
        // Floats carry the derivatives, and the originals' own values reach their results.
        let odds = if matches!(ty.lane(), Ty::Float(..)) { 3 } else { 1 };
        id / odds / if inst.name().starts_with("m.") { 1 } else { 8 }
    };
    insts.filter(is_plain).filter_map(|inst| Some((inst, Ty::of(inst.ty())?))).min_by_key(rank)
}

fn insert(text: &str, function: &str, site: &str, block: &str, patch: Patch) -> Option<String> {
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let (symbol, definition) = (format!("@{function}("), format!("  %{site} = "));
    let start =
        lines.iter().position(|line| line.starts_with("define") && line.contains(&symbol))?;
    let end = start + lines[start..].iter().position(|line| line == "}")?;
    let at = start + lines[start..end].iter().position(|line| line.starts_with(&definition))?;
    lines[at] = lines[at].replacen(&definition, &format!("  %{} = ", patch.prefix), 1);
    // The block's branch now stands at the end of the patch.
    for line in lines[start..end].iter_mut().filter(|line| line.contains(" = phi ")) {
        *line = line.replace(&format!(", %{block} ]"), &format!(", %{} ]", patch.block));
    }
    lines.splice(at + 1..=at, patch.body);
    lines.splice(start + 2..start + 2, patch.entry);
    for line in patch.top {
        let declared =
            line.strip_prefix("declare").and_then(|it| it.split('@').nth(1)?.split('(').next());
        let is_known = |name| {
            let symbol = format!("@{name}(");
            lines.iter().any(|line| line.starts_with("de") && line.contains(&symbol))
        };
        if !declared.is_some_and(is_known) {
            lines.push(line);
        }
    }
    Some(lines.join("\n"))
}
