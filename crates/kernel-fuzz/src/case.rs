//! A kernel with its launch, and the file that holds them.

use std::fmt;
use std::str::FromStr;

use kernelsmith::NdRange;

use crate::dice::Dice;

/// The file that a case's command line reads its buffers from. It holds [`noise`].
pub const NOISE_FILE: &str = "noise.bin";

pub(crate) const BUFFER_BYTES: usize = 32 << 10;
/// Where [`noise`] has a kilobyte of equal bytes, which work-items agree on without seeming to.
pub(crate) const PLATEAU: usize = 8 << 10;

/// The bytes that every buffer of every case starts with.
pub fn noise() -> Vec<u8> {
    let dice = Dice::new(0);
    let mut bytes: Vec<_> = (0..BUFFER_BYTES).map(|_| dice.bits() as u8).collect();
    bytes[PLATEAU..][..1024].fill(3);
    bytes
}

/// A kernel with its launch.
///
/// It prints as a `.ll` file whose first line gives the options for `kernelsmith run`, and it
/// parses from that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub(crate) launch: Launch,
    /// One for each parameter.
    pub(crate) args: Vec<Argument>,
    pub(crate) ir: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Launch {
    pub(crate) global: Vec<usize>,
    pub(crate) local: Vec<usize>,
    pub(crate) offset: Vec<usize>,
    pub(crate) sub_group_size: u32,
    /// The vector width that a CPU is made to use.
    pub(crate) lanes: Option<u32>,
}

/// What a parameter is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A number.
    Int(i64),
    /// A buffer of [`noise`].
    Noise,
    /// This many bytes of local memory.
    Local(u64),
}

impl Case {
    /// The kernel, as LLVM's text.
    pub fn ir(&self) -> &str {
        &self.ir
    }

    /// One for each parameter.
    pub fn args(&self) -> &[Argument] {
        &self.args
    }

    /// The range of the launch.
    pub fn range(&self) -> NdRange {
        self.launch.range()
    }
}

impl Launch {
    pub(crate) fn range(&self) -> NdRange {
        NdRange::new(&self.global).with_local(&self.local).with_offset(&self.offset)
    }
}

const HEADER: &str = "; kernelsmith run FILE";

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Launch { global, local, offset, sub_group_size, lanes } = &self.launch;
        f.write_str(HEADER)?;
        for (option, sizes) in [("global", global), ("local", local), ("offset", offset)] {
            let sizes: Vec<_> = sizes.iter().map(usize::to_string).collect();
            write!(f, " --{option} {}", sizes.join(","))?;
        }
        write!(f, " --sub-group-size {sub_group_size}")?;
        for (index, arg) in self.args.iter().enumerate() {
            match arg {
                Argument::Int(value) => write!(f, " --arg {index}={value}"),
                Argument::Noise => write!(f, " --arg {index}=bytes:{NOISE_FILE}"),
                Argument::Local(bytes) => write!(f, " --arg {index}=local:{bytes}"),
            }?;
        }
        lanes.iter().try_for_each(|lanes| write!(f, " --lanes {lanes}"))?;
        write!(f, "\n{}", self.ir)
    }
}

/// A file's first line is not one that a [`Case`] prints.
#[derive(Debug, thiserror::Error)]
#[error("the first line must be `{HEADER}` and the options that the fuzzer writes")]
pub struct MalformedCase;

impl FromStr for Case {
    type Err = MalformedCase;

    fn from_str(text: &str) -> Result<Self, MalformedCase> {
        parse(text).ok_or(MalformedCase)
    }
}

fn parse(text: &str) -> Option<Case> {
    let (header, ir) = text.trim_start_matches('\u{feff}').split_once('\n')?;
    let mut case = Case { launch: Launch::default(), args: Vec::new(), ir: ir.to_owned() };
    let mut words = header.strip_prefix(HEADER)?.split_whitespace();
    while let Some(option) = words.next() {
        let value = words.next()?;
        let sizes = || value.split(',').map(|size| size.parse().ok()).collect::<Option<_>>();
        match option {
            "--global" => case.launch.global = sizes()?,
            "--local" => case.launch.local = sizes()?,
            "--offset" => case.launch.offset = sizes()?,
            "--sub-group-size" => case.launch.sub_group_size = value.parse().ok()?,
            "--lanes" => case.launch.lanes = Some(value.parse().ok()?),
            "--arg" => {
                let value = value.strip_prefix(&format!("{}=", case.args.len()))?;
                case.args.push(match value.split_once(':') {
                    None => Argument::Int(value.parse().ok()?),
                    Some(("bytes", NOISE_FILE)) => Argument::Noise,
                    Some(("local", bytes)) => Argument::Local(bytes.parse().ok()?),
                    Some(_) => return None,
                });
            }
            _ => return None,
        }
    }
    Some(case)
}
