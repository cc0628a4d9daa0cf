//! Where results go: the console, and files that are replaced whole or not at all.

use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

/// Files that are written in full under temporary names, and take their own only in
/// [`commit`](Self::commit). Dropping this leaves every old file as it was.
#[derive(Default)]
pub(crate) struct Outputs {
    staged: Vec<(TempPath, PathBuf)>,
}

impl Outputs {
    /// Fails early on a path that plainly cannot be written.
    pub(crate) fn check(path: &Path) -> Result<()> {
        let (shown, folder) = (path.display(), folder_of(path));
        ensure!(!path.is_dir(), "cannot write {shown}: it is a folder");
        ensure!(folder.is_dir(), "cannot write {shown}: there is no folder {}", folder.display());
        Ok(())
    }

    pub(crate) fn stage_bytes(&mut self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.stage(path, |file| Ok(file.write_all(bytes.as_ref())?))
    }

    pub(crate) fn stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        Self::check(path)?;
        self.try_stage(path, write).with_context(|| format!("cannot write {}", path.display()))
    }

    fn try_stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let fill = |file: &File| {
            let mut writer = BufWriter::new(file);
            write(&mut writer)?;
            anyhow::Ok(writer.flush()?)
        };
        let old = fs::metadata(path).ok();
        // A pipe or a device, such as /dev/null, must not be replaced by a file.
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fill(&File::options().write(true).open(path)?);
        }
        // Nor must a symbolic link.
        let path = if old.is_some() { path.canonicalize()? } else { path.to_owned() };
        let temporary = tempfile::Builder::new()
            .prefix(".kernelsmith-")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder_of(&path))?;
        fill(temporary.as_file())?;
        if let Some(old) = old {
            temporary.as_file().set_permissions(old.permissions())?;
            // Some file systems tell only now that they are full.
            temporary.as_file().sync_data()?;
        }
        self.staged.push((temporary.into_temp_path(), path));
        Ok(())
    }

    pub(crate) fn commit(self) -> Result<()> {
        self.staged.into_iter().try_for_each(|(temporary, path)| {
            let moved = temporary.persist(&path).map_err(|failure| failure.error);
            moved.with_context(|| format!("cannot write {}", path.display()))
        })
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A stream for text.
#[derive(Clone, Copy)]
pub(crate) enum Console {
    Stdout,
    Stderr,
}

impl Console {
    /// Prints a line. A reader that has had enough, such as `head`, is not an error.
    pub(crate) fn print_line(self, line: impl Display) -> Result<()> {
        let line = format!("{line}\n");
        let written = match self {
            Self::Stdout => io::stdout().write_all(line.as_bytes()),
            Self::Stderr => io::stderr().write_all(line.as_bytes()),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other.context("cannot print"),
        }
    }
}
