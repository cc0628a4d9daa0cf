//! Files that are replaced whole or not at all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::console::Console;
use crate::litter::{self, Litter};
use crate::options::Source;

/// In the name of one of `build`'s files, this stands for the kernel's.
pub(crate) const KERNEL_PLACEHOLDER: &str = "{kernel}";

/// Files that are written in full under temporary names, and take their own only in
/// [`commit`](Self::commit). Dropping this leaves every old file as it was.
#[derive(Default)]
pub(crate) struct Outputs {
    /// The files that no output may replace.
    sources: Vec<PathBuf>,
    kernel: Option<String>,
    /// These stay in memory, so that a kernel that crashes meanwhile leaves no draft behind.
    held: Vec<(PathBuf, Vec<u8>)>,
    drafts: Vec<(Litter, PathBuf)>,
}

impl Outputs {
    /// Outputs that refuse to replace the kernel's source or its headers.
    pub(crate) fn sparing(source: &Source) -> Self {
        Self { sources: source.files(), ..Self::default() }
    }

    /// Puts this name in the place of [`KERNEL_PLACEHOLDER`] from now on.
    pub(crate) fn name_after(&mut self, kernel: &str) {
        self.kernel = Some(kernel.to_owned());
    }

    /// Fails early on a path that plainly cannot be written.
    pub(crate) fn check(path: &Path) -> Result<()> {
        let (shown, folder) = (path.display(), folder_of(path));
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!is_folder, "cannot write {shown}: it is a folder");
        ensure!(folder.is_dir(), "cannot write {shown}: there is no folder {}", folder.display());
        Ok(())
    }

    pub(crate) fn stage_bytes(&mut self, path: &Path, bytes: impl Into<Vec<u8>>) -> Result<()> {
        let path = self.expand(path)?;
        Self::check(&path)?;
        self.held.push((path, bytes.into()));
        Ok(())
    }

    pub(crate) fn stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        Self::check(path)?;
        self.try_stage(path, write).with_context(|| format!("cannot write {}", path.display()))
    }

    pub(crate) fn commit(mut self) -> Result<()> {
        for (path, bytes) in std::mem::take(&mut self.held) {
            self.stage(&path, |file| Ok(file.write_all(&bytes)?))?;
        }
        let rename = |(draft, path): &(Litter, PathBuf)| {
            fs::rename(draft.path(), path)
                .with_context(|| format!("cannot write {}", path.display()))
        };
        // Code and its description must not come from two builds.
        litter::uninterrupted(|| self.drafts.iter().try_for_each(rename))
    }

    fn expand(&self, path: &Path) -> Result<PathBuf> {
        let pattern = path.to_str().filter(|text| text.contains(KERNEL_PLACEHOLDER));
        let Some((pattern, name)) = pattern.zip(self.kernel.as_deref()) else {
            return Ok(path.to_owned());
        };
        // IR allows any name, such as `../x`.
        let is_plain = !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\0']);
        ensure!(is_plain, "no file can be named after the kernel `{name}`; build it with --kernel");
        Ok(pattern.replace(KERNEL_PLACEHOLDER, name).into())
    }

    fn try_stage(
        &mut self,
        path: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let fill = |sink: &mut dyn Write| {
            let mut writer = BufWriter::new(sink);
            write(&mut writer)?;
            anyhow::Ok(writer.flush()?)
        };
        if is_stdout(path) {
            return fill(&mut Console::Stdout);
        } else if is_stream(path) {
            return fill(&mut File::options().append(true).open(path)?);
        }
        let path = resolve(path)?;
        ensure!(!self.sources.contains(&path), "it is the source, or one of its headers");
        ensure!(self.drafts.iter().all(|draft| draft.1 != path), "two outputs have this name");
        let (mut file, draft) = Litter::file_in(folder_of(&path))?;
        fill(&mut file)?;
        if let Ok(old) = fs::metadata(&path) {
            file.set_permissions(old.permissions())?;
            // Some file systems tell only now that they are full.
            file.sync_data()?;
        }
        self.drafts.push((draft, path));
        Ok(())
    }
}

/// Whether `path` is a pipe, a device or an open stream, which no file may replace or stand beside.
pub(crate) fn is_stream(path: &Path) -> bool {
    is_stdout(path)
        || ["/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|open| path.starts_with(open))
        || fs::metadata(path).is_ok_and(|old| !old.is_file())
}

fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout"].iter().any(|name| path == Path::new(name))
}

/// The one name of the file that `path` leads to, which need not exist.
fn resolve(path: &Path) -> Result<PathBuf> {
    /// Linux gives up after as many.
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(folder_of(link).join(link.read_link().ok()?));
    let mut chain = std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS);
    let end = chain.find(|path| !path.is_symlink()).context("its links form a loop")?;
    Ok(folder_of(&end).canonicalize()?.join(end.file_name().context("it is a folder")?))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
