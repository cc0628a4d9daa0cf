//! Reading, writing and comparing files.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// What a file in the repository should hold.
pub(crate) struct Generated {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl Generated {
    /// Writes the files that differ or, without `write`, fails with their differences.
    pub(crate) fn settle(all: &[Self], write: bool, remedy: &str) -> Result<()> {
        let mut report = String::new();
        for Self { path, text } in all {
            let old = if path.exists() { read(path)? } else { String::new() };
            if old == *text {
                continue;
            }
            if write {
                self::write(path, text)?;
                eprintln!("Wrote {}", path.display());
            } else {
                report += &format!("{}:\n{}", path.display(), changed_lines(&old, text));
            }
        }
        ensure!(report.is_empty(), "{report}If these changes are meant, run `{remedy}`.");
        Ok(())
    }
}

fn changed_lines(old: &str, new: &str) -> String {
    let (old, new) = (BTreeSet::from_iter(old.lines()), BTreeSet::from_iter(new.lines()));
    let removed = old.difference(&new).map(|line| format!("- {line}\n"));
    removed.chain(new.difference(&old).map(|line| format!("+ {line}\n"))).collect()
}

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes a file, and makes its folder first.
pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    write(to, fs::read(from).with_context(|| format!("cannot read {}", from.display()))?)
}

/// The files under a folder, relative to it and sorted.
pub(crate) fn under(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(inner) = pending.pop() {
        for entry in folder.join(&inner).read_dir()? {
            let entry = entry?;
            let list = if entry.path().is_dir() { &mut pending } else { &mut found };
            list.push(inner.join(entry.file_name()));
        }
    }
    found.sort();
    Ok(found)
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stale_file_fails_with_its_differences_until_it_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("record.txt");
        write(&path, "kept\nold\n").unwrap();
        let wanted = [Generated { path: path.clone(), text: "kept\nnew\n".into() }];

        let error = Generated::settle(&wanted, false, "mend").unwrap_err().to_string();
        assert!(error.contains("record.txt:\n- old\n+ new\n"), "{error}");
        assert_eq!(read(&path).unwrap(), "kept\nold\n");
        Generated::settle(&wanted, true, "mend").unwrap();
        Generated::settle(&wanted, false, "mend").unwrap();
    }
}
