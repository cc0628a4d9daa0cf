//! Finds the files that a kernel is made of, so that no output replaces one.

use std::path::{Path, PathBuf};

/// The source and each header that it names, directly or not, whether or not an `#if` skips it.
pub(crate) fn source_files(source: &Path, include_dirs: &[PathBuf]) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(source.canonicalize());
    let mut next = 0;
    while let Some(file) = files.get(next).cloned() {
        next += 1;
        // A pipe can be read only once.
        let bytes = file.is_file().then(|| std::fs::read(&file).ok()).flatten().unwrap_or_default();
        let folders = Vec::from_iter(
            file.parent().into_iter().chain(include_dirs.iter().map(PathBuf::as_path)),
        );
        for name in String::from_utf8_lossy(&bytes).lines().filter_map(included_name) {
            for header in folders.iter().flat_map(|folder| folder.join(name).canonicalize()) {
                if !files.contains(&header) {
                    files.push(header);
                }
            }
        }
    }
    files
}

fn included_name(line: &str) -> Option<&str> {
    let directive = line.trim_start_matches('\u{feff}').trim_start().strip_prefix('#')?;
    let quoted = directive.trim_start().strip_prefix("include")?.trim_start();
    quoted.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
