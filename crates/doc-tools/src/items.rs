//! Every public item, with its paths, its aliases and its place in rustdoc's pages.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::Path;

use anyhow::{Result, bail};
use pulldown_cmark::{Event, Parser, TagEnd};
use rustdoc_types::{Attribute, Crate, Id, ItemEnum, MacroKind, StructKind};

use crate::files;
use crate::workspace::{Workspace, crate_name};

#[derive(Default)]
pub(crate) struct Items {
    /// By the path under which rustdoc has put them.
    pub(crate) by_path: BTreeMap<String, Item>,
    /// Leads from an item's other public paths to that one, or to its definition in another crate.
    reexports: BTreeMap<String, String>,
    /// Leads from the path of a definition, which may be private, to the public one.
    definitions: HashMap<String, String>,
}

#[derive(Default)]
pub(crate) struct Item {
    /// Relative to rustdoc's folder.
    pub(crate) url: String,
    /// The first sentence of its documentation.
    pub(crate) summary: String,
    pub(crate) aliases: Vec<String>,
}

impl Items {
    pub(crate) fn read(workspace: &Workspace) -> Result<Self> {
        let mut items = Self::default();
        for library in workspace.libraries.keys() {
            items.add_crate(&workspace.json(library)?, &crate_name(library), &workspace.rustdoc());
        }
        Ok(items)
    }

    /// The item that a path, or the end of one, names.
    ///
    /// There is none if the path is ambiguous or starts with no name of ours. One that starts with
    /// such a name and then leads nowhere is an error.
    pub(crate) fn find(&self, path: &str) -> Result<Option<&Item>> {
        let first = path.split("::").next().unwrap_or_default();
        let known = self.by_path.keys().chain(self.reexports.keys());
        // What is re-exported from outside the workspace has no page here.
        let is_start = |known: &&String| last_name(known) == first && self.resolve(known).is_some();
        let starts: Vec<_> = known.filter(is_start).collect();
        let found: BTreeSet<_> = starts
            .iter()
            .filter_map(|start| self.resolve(&format!("{start}{}", &path[first.len()..])))
            .collect();
        match found.first() {
            None if !starts.is_empty() => bail!("`{path}` is not in the public API"),
            only => Ok(only.filter(|_| found.len() == 1).map(|path| &self.by_path[path])),
        }
    }

    fn resolve(&self, path: &str) -> Option<String> {
        if self.by_path.contains_key(path) {
            return Some(path.to_owned());
        }
        let mut ends = path.match_indices("::").map(|(at, _)| at).chain([path.len()]);
        let (target, rest) =
            ends.find_map(|end| Some((self.reexports.get(&path[..end])?, &path[end..])))?;
        self.resolve(&format!("{}{rest}", self.definitions.get(target).unwrap_or(target)))
    }

    /// Goes breadth first, so an item with several pages keeps the shortest path.
    fn add_crate(&mut self, krate: &Crate, name: &str, rustdoc: &Path) {
        let definition = |id| krate.paths.get(&id).map(|summary| summary.path.join("::"));
        let mut seen = BTreeSet::new();
        let mut pending = VecDeque::from([(name.to_owned(), krate.root)]);
        while let Some((path, id)) = pending.pop_front() {
            let item = krate.index.get(&id).filter(|item| item.crate_id == 0);
            let url = item.and_then(|item| page_url(&path, &item.inner));
            let url = url.filter(|url| is_page(&rustdoc.join(url)) && seen.insert(id));
            let (Some(item), Some(url)) = (item, url) else {
                self.reexports.extend(definition(id).filter(|it| *it != path).map(|it| (path, it)));
                continue;
            };
            self.definitions.extend(definition(id).map(|defined| (defined, path.clone())));
            for (name, child) in children(krate, id) {
                pending.push_back((format!("{path}::{name}"), child));
            }
            for (anchor, member) in members(krate, &item.inner) {
                let Some(name) = &member.name else { continue };
                let member = Item::new(member, format!("{url}#{anchor}.{name}"));
                self.insert(format!("{path}::{name}"), member);
            }
            self.insert(path, Item::new(item, url));
        }
    }

    /// A field and a method, or methods of several `impl`s, may share a path. The first stands.
    fn insert(&mut self, path: String, mut item: Item) {
        let aliases = std::mem::take(&mut item.aliases);
        self.by_path.entry(path).or_insert(item).aliases.extend(aliases);
    }
}

impl Item {
    fn new(item: &rustdoc_types::Item, url: String) -> Self {
        let aliases = item.attrs.iter().filter_map(|attribute| match attribute {
            Attribute::Other(text) => text.strip_prefix("#[doc(alias")?.split('"').nth(1),
            _ => None,
        });
        let summary = first_sentence(item.docs.as_deref().unwrap_or_default());
        Self { url, summary, aliases: aliases.map(str::to_owned).collect() }
    }
}

pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit("::").next().unwrap_or(path)
}

/// What a module exports, and under which names.
fn children(krate: &Crate, module: Id) -> Vec<(&str, Id)> {
    let Some(ItemEnum::Module(module)) = krate.index.get(&module).map(|it| &it.inner) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for item in module.items.iter().filter_map(|id| krate.index.get(id)) {
        match &item.inner {
            ItemEnum::Use(export) => match export.id {
                Some(id) if export.is_glob => found.extend(children(krate, id)),
                id => found.extend(id.map(|id| (export.name.as_str(), id))),
            },
            _ => found.extend(item.name.as_deref().map(|name| (name, item.id))),
        }
    }
    found
}

/// The methods, fields and so on of a type or a trait, each with the prefix of its anchor.
fn members<'k>(krate: &'k Crate, owner: &ItemEnum) -> Vec<(&'static str, &'k rustdoc_types::Item)> {
    let (parts, impls): (&[Id], &[Id]) = match owner {
        ItemEnum::Struct(it) => match &it.kind {
            StructKind::Plain { fields, .. } => (fields, &it.impls),
            _ => (&[], &it.impls),
        },
        ItemEnum::Enum(it) => (&it.variants, &it.impls),
        ItemEnum::Trait(it) => (&it.items, &[]),
        _ => (&[], &[]),
    };
    let in_impl = |id| match &krate.index.get(id)?.inner {
        ItemEnum::Impl(block) if block.blanket_impl.is_none() => Some(&block.items),
        _ => None,
    };
    let with_anchor = |id| {
        let member = krate.index.get(id)?;
        let anchor = match &member.inner {
            ItemEnum::Function(function) if function.has_body => "method",
            ItemEnum::Function(_) => "tymethod",
            ItemEnum::Variant(_) => "variant",
            ItemEnum::StructField(_) => "structfield",
            ItemEnum::AssocConst { .. } => "associatedconstant",
            ItemEnum::AssocType { .. } => "associatedtype",
            _ => return None,
        };
        Some((anchor, member))
    };
    impls.iter().filter_map(in_impl).flatten().chain(parts).filter_map(with_anchor).collect()
}

fn page_url(path: &str, item: &ItemEnum) -> Option<String> {
    let kind = match item {
        ItemEnum::Module(_) => return Some(path.replace("::", "/") + "/index.html"),
        ItemEnum::Struct(_) => "struct",
        ItemEnum::Enum(_) => "enum",
        ItemEnum::Union(_) => "union",
        ItemEnum::Trait(_) => "trait",
        ItemEnum::Function(_) => "fn",
        ItemEnum::TypeAlias(_) => "type",
        ItemEnum::Constant { .. } => "constant",
        ItemEnum::Static(_) => "static",
        ItemEnum::ProcMacro(it) if it.kind == MacroKind::Derive => "derive",
        ItemEnum::Macro(_) => "macro",
        _ => return None,
    };
    let (module, name) = path.rsplit_once("::")?;
    Some(format!("{}/{kind}.{name}.html", module.replace("::", "/")))
}

fn is_page(file: &Path) -> bool {
    files::read(file).is_ok_and(|html| !html.contains("<title>Redirection</title>"))
}

/// As one line of Markdown, without links, which would lead nowhere outside rustdoc.
pub(crate) fn first_sentence(docs: &str) -> String {
    let resolve_all = Some(|_| Some(("".into(), "".into())));
    let events =
        Parser::new_with_broken_link_callback(docs, pulldown_cmark::Options::empty(), resolve_all);
    let mut sentence = String::new();
    for event in events {
        match event {
            Event::Text(text) => match text.split_once(". ") {
                Some((last, _)) => return sentence + last,
                None => sentence += &text,
            },
            Event::Code(code) => sentence += &format!("`{code}`"),
            Event::SoftBreak if !sentence.ends_with('.') => sentence.push(' '),
            Event::SoftBreak | Event::End(TagEnd::Paragraph) => break,
            _ => {}
        }
    }
    sentence.trim_end_matches(['.', ':']).to_owned()
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// `core_crate::Builder::add`, alias `op_add`, which `top::ir` re-exports, and two `Options`.
    pub(crate) fn sample() -> Items {
        let mut items = Items::default();
        let paths = ["core_crate", "core_crate::Builder", "core_crate::Builder::add", "top"];
        let options = ["core_crate::Options", "top::Options"];
        let constructors = options.map(|path| format!("{path}::new"));
        for path in paths.into_iter().chain(options).map(str::to_owned).chain(constructors) {
            let aliases = Vec::from_iter(path.ends_with("add").then(|| "op_add".to_owned()));
            let url = path.replace("::", "/");
            items.insert(path, Item { url, summary: "Gives `a | b`".into(), aliases });
        }
        items.reexports.insert("top::ir".into(), "core_crate".into());
        items.reexports.insert("top::foreign".into(), "foreign".into());
        items.reexports.insert("top::Maker".into(), "core_crate::private::Builder".into());
        items.definitions.insert("core_crate::private::Builder".into(), paths[1].into());
        items
    }

    #[test]
    fn paths_are_followed_through_reexports() {
        let items = sample();
        for path in ["Builder::add", "top::ir::Builder::add", "ir::Builder::add", "Maker::add"] {
            assert_eq!(items.find(path).unwrap().unwrap().url, "core_crate/Builder/add");
        }
        for unlinked in ["Options::new", "std::vector", "foreign::Item"] {
            assert!(items.find(unlinked).unwrap().is_none());
        }
        for wrong in ["Builder::sub", "core_crate::private::Builder"] {
            assert!(items.find(wrong).is_err());
        }
    }

    #[test]
    fn a_summary_is_the_first_sentence_without_links() {
        assert_eq!(first_sentence("Like [`a`](b::a) or\n[`c`]. More."), "Like `a` or `c`");
        assert_eq!(first_sentence("Within 2.5 ulp.\nMore."), "Within 2.5 ulp");
    }
}
