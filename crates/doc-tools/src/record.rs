//! The record of each library's public API: a line for each feature, item and implemented trait.

use anyhow::Result;
use public_api::PublicItem;
use rustdoc_types::{Crate, ItemEnum};

use crate::files::Generated;
use crate::items::last_name;
use crate::workspace::{Features, Workspace, crate_name};

/// Traits that users cannot name. The compiler's own also come and go with the toolchain.
const UNNAMEABLE_TRAITS: [&str; 5] =
    ["Freeze", "Sealed", "StructuralPartialEq", "TrivialClone", "UnsafeUnpin"];

/// Names that are ambiguous without their module.
const QUALIFIED_IN_STD: [&str; 5] = ["Error", "Iter", "Ordering", "Result", "Write"];

pub(crate) fn all(workspace: &Workspace) -> Result<Vec<Generated>> {
    let feature = |(name, is_default): &(String, bool)| {
        format!("feature {name}{}\n", if *is_default { " (default)" } else { "" })
    };
    let record = |(library, features): (&String, &Features)| {
        let path = workspace.root.join(format!("ci/api/{library}.txt"));
        let features: String = features.iter().map(feature).collect();
        Ok(Generated { path, text: features + &lines(workspace, library)? })
    };
    workspace.libraries.iter().map(record).collect()
}

fn lines(workspace: &Workspace, library: &str) -> Result<String> {
    let krate = workspace.json(library)?;
    let api = public_api::Builder::from_rustdoc_json(workspace.json_path(library));
    let api = api.omit_blanket_impls(true).include_function_parameter_names(false).build()?;
    let own = crate_name(library);
    let mut lines: Vec<_> = api
        .items()
        .filter(|item| !is_noise(&krate, item))
        .map(|item| shorten_paths(&item.to_string(), &own) + "\n")
        .collect();
    lines.dedup();
    Ok(lines.concat())
}

/// Unnameable traits are noise, and so are the methods that an `impl Trait` line implies.
fn is_noise(krate: &Crate, item: &PublicItem) -> bool {
    let inner = |id| krate.index.get(&id).map(|item| &item.inner);
    let trait_name = |id| match inner(id)? {
        ItemEnum::Impl(block) => block.trait_.as_ref().map(|it| last_name(&it.path)),
        _ => None,
    };
    match inner(item.id()) {
        Some(ItemEnum::Function(_)) => item.parent_id().and_then(trait_name).is_some(),
        _ => trait_name(item.id()).is_some_and(|name| UNNAMEABLE_TRAITS.contains(&name)),
    }
}

/// Rustdoc knows another crate's item only by the module that defines it, which may be private.
/// Leaving that out keeps a move within the other crate from changing this record.
fn shorten_paths(line: &str, own: &str) -> String {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let shorten = |piece: &str| {
        let path = piece.trim_end_matches(|c| !is_in_path(c));
        let short = match path.split("::").collect::<Vec<_>>()[..] {
            ["core" | "alloc" | "std", module, .., name] => {
                let qualified = QUALIFIED_IN_STD.contains(&name) && module != "result";
                if qualified { format!("{module}::{name}") } else { name.to_owned() }
            }
            // These are public, and share names with their crate's root.
            ["kernel_abi", module @ ("amdgpu" | "vulkan"), .., name] if own != "kernel_abi" => {
                format!("kernel_abi::{module}::{name}")
            }
            [first, .., name] if first != own && first.starts_with(char::is_lowercase) => {
                format!("{first}::{name}")
            }
            _ => path.to_owned(),
        };
        short + &piece[path.len()..]
    };
    line.split_inclusive(|c| !is_in_path(c)).map(shorten).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_other_crates_paths_are_shortened() {
        let line = "pub fn own::a::B::f(&other::private::C, Self::Item) -> \
                    core::result::Result<alloc::vec::Vec<u8>, std::io::error::Error>";
        let short = "pub fn own::a::B::f(&other::C, Self::Item) -> Result<Vec<u8>, io::Error>";
        assert_eq!(super::shorten_paths(line, "own"), short);
    }
}
