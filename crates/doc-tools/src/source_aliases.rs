//! Finds doc aliases in the source, since rustdoc does not show those of private items.

use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::items::first_sentence;
use crate::workspace::Workspace;

#[derive(Debug, PartialEq)]
pub(crate) struct Aliased {
    pub(crate) aliases: Vec<String>,
    pub(crate) name: String,
    /// From the repository's root.
    pub(crate) file: String,
    pub(crate) summary: String,
}

pub(crate) fn all(workspace: &Workspace) -> Result<Vec<Aliased>> {
    let mut found = Vec::new();
    for library in workspace.libraries.keys() {
        let folder = Path::new("crates").join(library).join("src");
        for file in files::under(&workspace.root.join(&folder))? {
            if files::has_extension(&file, "rs") {
                let file = folder.join(file);
                found.extend(scan(&files::read(&workspace.root.join(&file))?, &file));
            }
        }
    }
    Ok(found)
}

/// Relies on rustfmt's layout: comments and attributes start their lines, and the item follows.
fn scan(source: &str, file: &Path) -> Vec<Aliased> {
    let (mut found, mut docs, mut aliases) = (Vec::new(), String::new(), Vec::new());
    let mut in_alias = false;
    for line in source.lines().map(str::trim) {
        if in_alias || line.starts_with("#[doc(alias") {
            aliases.extend(line.split('"').skip(1).step_by(2).map(str::to_owned));
            in_alias = !line.ends_with(']');
        } else if let Some(text) = line.strip_prefix("///") {
            docs += text.trim_start();
            docs.push('\n');
        } else if !line.starts_with("#[") {
            if !aliases.is_empty() {
                found.push(Aliased {
                    aliases: std::mem::take(&mut aliases),
                    name: declared_name(line).to_owned(),
                    file: file.display().to_string(),
                    summary: first_sentence(&docs),
                });
            }
            docs.clear();
        }
    }
    found
}

/// The last word before the parameters, the type or the body.
fn declared_name(line: &str) -> &str {
    let line = line.strip_prefix("pub(").and_then(|it| Some(it.split_once(')')?.1)).unwrap_or(line);
    let head = line.split(['(', '<', '{', ':', '=', ',', ';']).next().unwrap_or_default();
    head.split_whitespace().last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_belongs_to_the_item_after_it() {
        let source = "/// Other.\nfn other() {}\n\n/// Two\n/// lines. More.\n\
            #[doc(alias(\n\"a\",\n\"b\",\n))]\n#[inline]\npub(crate) fn mine<'m>(x: u8) {}\n";
        let expected = Aliased {
            aliases: vec!["a".into(), "b".into()],
            name: "mine".into(),
            file: "f.rs".into(),
            summary: "Two lines".into(),
        };
        assert_eq!(scan(source, Path::new("f.rs")), [expected]);
    }
}
