//! Turns a page of the manual, which is written to be read in the repository, into one of the site.
//!
//! Rust paths in code spans become links into rustdoc, and links to the repository's other files
//! lead to copies. A path of either kind that names nothing is a fault.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::items::Items;

/// A code span that starts with one of these is a path from the repository's root.
const FOLDERS: [&str; 7] = ["ci/", "crates/", "docs/", "examples/", "fuzz/", "tests/", "xtask/"];

#[derive(Default)]
pub(crate) struct Page {
    pub(crate) text: String,
    /// The files outside the manual that it links to, from the repository's root.
    pub(crate) sources: Vec<PathBuf>,
    pub(crate) has_rust_example: bool,
    pub(crate) faults: Vec<String>,
}

/// Where the site has a file of the repository's.
pub(crate) fn place_in_site(file: &Path) -> PathBuf {
    match file.strip_prefix("docs") {
        Ok(page) => page.to_owned(),
        Err(_) if file == Path::new("README.md") => "index.md".into(),
        // Browsers show a `.txt`, but would download a `.cl`.
        Err(_) => format!("source/{}.txt", file.display()).into(),
    }
}

impl Page {
    /// `text` is that of `file`, which is relative to `root`.
    pub(crate) fn convert(root: &Path, file: &Path, text: &str, items: &Items) -> Self {
        let to_top = "../".repeat(place_in_site(file).components().count() - 1);
        let mut page = Self::default();
        let mut edits = Vec::<(Range<usize>, String)>::new();
        let mut unlinkable = 0;
        for (event, span) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
            let mut fault = |what: String| {
                let line = text[..span.start].matches('\n').count() + 1;
                page.faults.push(format!("{}:{line}: {what}", file.display()));
            };
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    unlinkable += 1;
                    let path = dest_url.split('#').next().unwrap_or_default();
                    if path.is_empty() || path.contains(':') {
                        continue;
                    }
                    let target = normalize(&file.with_file_name(path));
                    let at = text[span.clone()].rfind(&*dest_url).map(|at| span.start + at);
                    let Some(at) = at.filter(|_| root.join(&target).is_file()) else {
                        fault(format!("`{path}` is not an inline link to a file"));
                        continue;
                    };
                    let place = place_in_site(&target);
                    edits.push((at..at + path.len(), format!("{to_top}{}", place.display())));
                    page.sources.extend(place.starts_with("source").then_some(target));
                }
                Event::Start(Tag::Heading { .. }) => unlinkable += 1,
                Event::End(TagEnd::Link | TagEnd::Image | TagEnd::Heading(_)) => unlinkable -= 1,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    page.has_rust_example |=
                        language.starts_with("rust") && !language.contains("ignore");
                }
                Event::Code(code) if is_file_path(&code) && !root.join(&*code).exists() => {
                    fault(format!("`{code}` is not in the repository"));
                }
                Event::Code(code) => match rust_path(&code).map(|path| items.find(path)) {
                    Some(Ok(Some(item))) if unlinkable == 0 => {
                        let link = format!("[{}]({to_top}api/{})", &text[span.clone()], item.url);
                        edits.push((span, link));
                    }
                    Some(Err(error)) => fault(error.to_string()),
                    _ => {}
                },
                _ => {}
            }
        }
        page.text = text.to_owned();
        edits.sort_by_key(|(span, _)| span.start);
        for (span, new) in edits.into_iter().rev() {
            page.text.replace_range(span, &new);
        }
        page
    }
}

/// The path in `a::b`, `a::b(…)` or `a::b!`.
fn rust_path(code: &str) -> Option<&str> {
    let path = code.split(['(', '!']).next()?;
    let is_name = |it: &str| !it.is_empty() && it.chars().all(|c| c.is_alphanumeric() || c == '_');
    (path.contains("::") && path.split("::").all(is_name)).then_some(path)
}

/// Whether it names one file or folder. A placeholder such as `NAME` or `*` stands for many.
fn is_file_path(code: &str) -> bool {
    FOLDERS.iter().any(|folder| code.starts_with(folder))
        && code.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '/' | '.' | '-' | '_'))
}

/// Takes out each `.` and `..`.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => _ = normal.pop(),
            part => normal.push(part),
        }
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files;
    use crate::items::tests::sample;

    fn convert(text: &str) -> Page {
        let root = tempfile::tempdir().unwrap();
        for file in ["README.md", "docs/other.md", "crates/k.cl"] {
            files::write(&root.path().join(file), "").unwrap();
        }
        Page::convert(root.path(), Path::new("docs/deep/page.md"), text, &sample())
    }

    #[test]
    fn paths_become_links_and_links_follow_their_files() {
        let page = convert(
            "`Builder::add(x)` [`Builder::add`](../other.md#part) [a](../../README.md) \
             [b](../../crates/k.cl) `crates/NAME`",
        );
        let expected = "[`Builder::add(x)`](../api/core_crate/Builder/add) \
                        [`Builder::add`](../other.md#part) [a](../index.md) \
                        [b](../source/crates/k.cl.txt) `crates/NAME`";
        assert_eq!((page.text.as_str(), page.faults.len()), (expected, 0));
        assert_eq!(page.sources, [Path::new("crates/k.cl")]);
    }

    #[test]
    fn what_names_nothing_is_a_fault_with_its_line() {
        let page = convert("`Builder::sub`\n`crates/gone.rs`\n[a](gone.md)");
        let lines: Vec<_> = page.faults.iter().map(|it| it.split(": ").next().unwrap()).collect();
        assert_eq!(lines, ["docs/deep/page.md:1", "docs/deep/page.md:2", "docs/deep/page.md:3"]);
    }
}
