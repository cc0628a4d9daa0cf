//! Checks that each link of the finished site leads to a file, and to an anchor in it.
//!
//! mdBook and rustdoc put every attribute in double quotes and escape the text, so a search finds
//! them. Links to other sites are not followed: a check must not depend on the network.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::page::normalize;

/// The broken links of these pages, which are relative to `site`.
pub(crate) fn broken(site: &Path, pages: &[PathBuf]) -> Result<Vec<String>> {
    let mut texts = HashMap::new();
    let mut faults = Vec::new();
    for page in pages {
        let html = files::read(&site.join(page))?;
        for link in attributes(&html, "href").chain(attributes(&html, "src")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            if path.contains(':') {
                continue;
            }
            let target = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let target = normalize(&target);
            let mut exists = !target.starts_with("..") && site.join(&target).is_file();
            if exists && !anchor.is_empty() {
                let text = texts.entry(target).or_insert_with_key(|it| files::read(&site.join(it)));
                exists = text.as_ref().is_ok_and(|it| attributes(it, "id").any(|id| id == anchor));
            }
            if !exists {
                faults.push(format!("{}: the link `{link}` is broken", page.display()));
            }
        }
    }
    Ok(faults)
}

fn attributes<'h>(html: &'h str, name: &str) -> impl Iterator<Item = &'h str> {
    let start = format!(" {name}=\"");
    let tags = html.split('<').skip(1).filter_map(|rest| rest.split('>').next());
    tags.filter_map(move |tag| tag.split_once(&start)?.1.split('"').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_files_and_anchors_are_found() {
        let site = tempfile::tempdir().unwrap();
        let page = r##"<h1 id="top"><a href="#top"><a href="../api/b.html#method.f"> href="text"
            <a href="https://example.org/gone"><a href="../api/b.html#method.g"><img src="gone.png">"##;
        files::write(&site.path().join("deep/a.html"), page).unwrap();
        files::write(&site.path().join("api/b.html"), r#"<section id="method.f">"#).unwrap();

        let faults = broken(site.path(), &["deep/a.html".into()]).unwrap();
        let links: Vec<_> = faults.iter().map(|it| it.split('`').nth(1).unwrap()).collect();
        assert_eq!(links, ["../api/b.html#method.g", "gone.png"]);
    }
}
