//! A job with its code and its answers, and their files.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use gpu_launch::GpuKernel;
use gpu_launch::abi::{Binary, Device};
use serde::{Deserialize, Serialize};

use super::{Argument, Job};

/// One check of one target.
#[derive(Debug)]
pub struct Packed {
    /// The compiled kernel.
    pub binary: Binary,
    /// Its launch.
    pub job: Job,
    /// What each buffer must hold afterwards.
    pub answers: Vec<Vec<u8>>,
}

/// The content of a `.job` file. Each string names a file in `data/`.
#[derive(Serialize, Deserialize)]
struct Stored {
    job: Job<String>,
    /// Each answer, exclusive-ored with its buffer's start, which leaves mostly zeros.
    changes: Vec<String>,
}

/// The names of a bundle's jobs for a target, in order.
pub fn job_names(bundle: &Path, target: &str) -> Result<Vec<String>> {
    let folder = bundle.join("jobs").join(target);
    let files = folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))?;
    let name = |file: fs::DirEntry| Some(file.file_name().to_str()?.strip_suffix(".job")?.into());
    let mut names: Vec<_> = files.flatten().filter_map(name).collect();
    names.sort();
    Ok(names)
}

impl Packed {
    /// Reads one of the [`job_names`].
    pub fn read(bundle: &Path, target: &str, name: &str) -> Result<Self> {
        let code = code_path(bundle, target, name);
        let stored: Stored = serde_json::from_slice(&read(&code.with_added_extension("job"))?)?;
        let fetch = |name: &String| {
            miniz_oxide::inflate::decompress_to_vec_zlib(&read(&bundle.join("data").join(name))?)
                .map_err(|error| anyhow!("data/{name} is damaged: {error}"))
        };
        let job = stored.job.try_map(fetch)?;
        let answer = |((start, _), name): ((&Vec<u8>, _), _)| Ok(xor(start, &fetch(name)?));
        let answers = job.buffers().zip(&stored.changes).map(answer).collect::<Result<_>>()?;
        Ok(Self { binary: Binary::read(code)?, job, answers })
    }

    /// Adds it to a bundle. Several threads may add to one bundle at once.
    pub fn write(&self, bundle: &Path, name: &str) -> Result<()> {
        let store = |bytes: &Vec<u8>| {
            let mut hasher = DefaultHasher::new();
            bytes.hash(&mut hasher);
            let name = format!("{:016x}", hasher.finish());
            let path = bundle.join("data").join(&name);
            if !path.exists() {
                write(&path, &miniz_oxide::deflate::compress_to_vec_zlib(bytes, 6))?;
            }
            Ok(name)
        };
        let changes = self.job.buffers().zip(&self.answers);
        let changes = changes.map(|((start, _), end)| store(&xor(start, end)));
        let stored =
            Stored { job: self.job.try_map(store)?, changes: changes.collect::<Result<_>>()? };
        let code = code_path(bundle, &self.binary.description.target, name);
        write_binary(&code, &self.binary)?;
        write(&code.with_added_extension("job"), &serde_json::to_vec(&stored)?)
    }

    /// Runs the job on `kernel`, and says what differs from the answers.
    ///
    /// # Safety
    ///
    /// The kernel is this binary, and the job is as it was packed.
    #[expect(unsafe_code, reason = "calls compiled code")]
    pub unsafe fn check(&self, device: &dyn Device, kernel: &GpuKernel) -> Result<()> {
        // SAFETY: `sim` found no fault in the job when it was packed.
        let ends = unsafe { self.job.run(device, kernel) }?;
        ensure!(ends.len() == self.answers.len(), "it lacks an answer");
        let params = self.binary.description.signature.params.iter().zip(&self.job.args);
        let buffers = params.filter_map(|(param, arg)| match *arg {
            Argument::Buffer { tolerance, .. } => Some((&param.name, tolerance)),
            _ => None,
        });
        for ((name, tolerance), (got, wanted)) in buffers.zip(ends.iter().zip(&self.answers)) {
            compare(got, wanted, tolerance).with_context(|| format!("in `{name}`"))?;
        }
        Ok(())
    }
}

fn compare(got: &[u8], wanted: &[u8], tolerance: Option<f64>) -> Result<()> {
    ensure!(got.len() == wanted.len(), "the answer has another size");
    let float = |word: &[u8]| word.try_into().map_or(f32::NAN, f32::from_le_bytes);
    let is_near = |a, b| tolerance.is_some_and(|most| f64::from(float(a) - float(b)).abs() <= most);
    let words = got.chunks(4).zip(wanted.chunks(4)).enumerate();
    let mut wrong = words.filter(|&(_, (got, wanted))| got != wanted && !is_near(got, wanted));
    let Some((index, (got, wanted))) = wrong.next() else { return Ok(()) };
    let count = 1 + wrong.count();
    bail!("{count} words differ; at byte {} are {got:02x?}, and {wanted:02x?} on sim", 4 * index)
}

fn code_path(bundle: &Path, target: &str, name: &str) -> PathBuf {
    bundle.join("jobs").join(target).join(name)
}

fn xor(first: &[u8], second: &[u8]) -> Vec<u8> {
    first.iter().zip(second).map(|(a, b)| a ^ b).collect()
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Writes a file, and makes its folder if need be.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and(fs::write(path, bytes));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes the two files that `kernelsmith build` would.
pub(crate) fn write_binary(path: &Path, binary: &Binary) -> Result<()> {
    write(path, &binary.code)?;
    write(&Binary::description_path(path), binary.description.to_json().as_bytes())
}
