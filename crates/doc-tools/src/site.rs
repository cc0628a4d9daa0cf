//! Builds the site: the manual through mdBook, with rustdoc's pages under `api/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::items::Items;
use crate::page::{Page, place_in_site};
use crate::workspace::{Workspace, crate_name};
use crate::{files, links};

/// The file that makes doctests of the pages' examples.
const DOCTESTS: &str = "tests/documents.rs";

/// Rustdoc's help and settings link to a front page that it does not write.
const API_INDEX: &str = r#"<meta http-equiv="refresh" content="0;URL=kernelsmith/index.html">"#;

pub(crate) fn build(workspace: &Workspace, items: &Items, mdbook: &Path) -> Result<()> {
    let (book, site) = (workspace.target.join("book"), workspace.target.join("site"));
    for old in [&book, &site].into_iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(old)?;
    }
    let mut faults = stage(workspace, items, &book)?;

    let mut command = Command::new(mdbook);
    command.env("MDBOOK_LOG", "warn").arg("build").arg(&book).arg("--dest-dir").arg(&site);
    let status = command.status().with_context(|| format!("cannot start {}", mdbook.display()))?;
    ensure!(status.success(), "mdBook failed with {status}");

    // The page for a wrong address links to the server's root, which a folder does not have.
    let is_checked = |it: &PathBuf| files::has_extension(it, "html") && !it.ends_with("404.html");
    let pages: Vec<_> = files::under(&site)?.into_iter().filter(is_checked).collect();
    for file in files::under(&workspace.rustdoc())? {
        // An unpublished crate has one empty file there.
        let from = workspace.rustdoc().join(&file);
        if !files::has_extension(&file, "json") && from.metadata()?.len() > 0 {
            files::copy(&from, &site.join("api").join(&file))?;
        }
    }
    files::write(&site.join("api/index.html"), API_INDEX)?;
    faults.extend(links::broken(&site, &pages)?);
    ensure!(faults.is_empty(), "the manual has faults:\n{}", faults.join("\n"));
    eprintln!("The site is at {}", site.join("index.html").display());
    Ok(())
}

/// Writes mdBook's input, and gives the faults of the pages.
fn stage(workspace: &Workspace, items: &Items, book: &Path) -> Result<Vec<String>> {
    let root = &workspace.root;
    let staged = |file: &Path| book.join("src").join(place_in_site(file));
    let contents = files::read(&root.join("docs/SUMMARY.md"))?;
    let doctests = files::read(&root.join(DOCTESTS))?;
    let mut faults = Vec::new();

    let manual = files::under(&root.join("docs"))?.into_iter().map(|it| Path::new("docs").join(it));
    for file in manual.chain(["README.md".into()]) {
        if let Ok(setting) = file.strip_prefix("docs/site") {
            files::copy(&root.join(&file), &book.join(setting))?;
            continue;
        }
        if !files::has_extension(&file, "md") {
            files::copy(&root.join(&file), &staged(&file))?;
            continue;
        }
        let mut page = Page::convert(root, &file, &files::read(&root.join(&file))?, items);
        let name = file.display();
        if page.has_rust_example && !doctests.contains(&format!("\"../{name}\"")) {
            faults.push(format!("{name}: its Rust examples are not run; list it in {DOCTESTS}"));
        }
        if let Ok(inner) = file.strip_prefix("docs")
            && !inner.ends_with("SUMMARY.md")
            && !contents.contains(&format!("({})", inner.display()))
        {
            faults.push(format!("{name}: it is not in docs/SUMMARY.md"));
        }
        let is_its_page = |library: &&String| file.ends_with(format!("crates/{library}.md"));
        if let Some(library) = workspace.libraries.keys().find(is_its_page) {
            let link =
                format!("\n\n[API reference](../api/{}/index.html)\n\n", crate_name(library));
            page.text = page.text.replacen("\n\n", &link, 1);
        }
        for source in &page.sources {
            files::copy(&root.join(source), &staged(source))?;
        }
        files::write(&staged(&file), page.text)?;
        faults.extend(page.faults);
    }
    Ok(faults)
}
