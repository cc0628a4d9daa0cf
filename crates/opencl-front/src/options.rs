//! Build options, as a struct and as the string that `clBuildProgram` takes.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::{Error, Result};

/// How to compile OpenCL C. By default, arithmetic follows IEEE 754 and OpenCL C 1.2.
///
/// ```
/// use opencl_front::{Options, Standard};
///
/// let mut options: Options = r#"-cl-std=CL2.0 -I "my headers" -cl-mad-enable"#.parse()?;
/// options.defines.push("TILE=16".to_owned());
/// assert_eq!(options.standard, Standard::V2_0);
/// assert_eq!(options.include_dirs, [std::path::Path::new("my headers")]);
/// # Ok::<(), opencl_front::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// `-cl-std`: the version of the language.
    pub standard: Standard,
    /// `-D`: macros, each as `NAME`, `NAME=VALUE` or `NAME(PARAMS)=VALUE`.
    pub defines: Vec<String>,
    /// `-I`: folders to search for headers.
    pub include_dirs: Vec<PathBuf>,
    /// `-w` and `-Werror`: what becomes of warnings.
    pub warnings: Warnings,
    /// `-cl-single-precision-constant`: a literal such as `0.1` is a `float`.
    pub single_precision_constant: bool,
    /// `-cl-denorms-are-zero`: subnormal floats may be flushed to zero.
    pub denorms_are_zero: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`: no target may loosen division or square roots.
    pub correctly_rounded_divide_sqrt: bool,
    /// `-cl-mad-enable`: a product and a sum may be fused even across statements.
    pub mad_enable: bool,
    /// `-cl-no-signed-zeros`: the sign of a zero does not matter.
    pub no_signed_zeros: bool,
    /// `-cl-unsafe-math-optimizations`: arithmetic may be regrouped, and functions approximated.
    pub unsafe_math_optimizations: bool,
    /// `-cl-finite-math-only`: no operand or result is NaN or infinite.
    pub finite_math_only: bool,
    /// `-cl-fast-relaxed-math`: the last four together, and the macro `__FAST_RELAXED_MATH__`.
    pub fast_relaxed_math: bool,
    /// `-cl-uniform-work-group-size`: the group size must divide the range, as it must before 2.0.
    pub uniform_work_group_size: bool,
    /// The clang to run. Without one, it is `$KERNELSMITH_CLANG`, or else looked for by name.
    pub clang: Option<PathBuf>,
}

impl Options {
    /// Adds the options in `text`, which is as `clBuildProgram` takes it: words, with quotes
    /// around those that hold spaces.
    pub fn apply(&mut self, text: &str) -> Result<()> {
        self.apply_words(split_words(text)?)
    }

    /// Adds options that are already split into words, as on a command line.
    pub fn apply_words(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let word = word.as_ref();
            let mut operand = |joined: &str| match joined {
                "" => (words.next().map(|next| next.as_ref().to_owned()))
                    .ok_or_else(|| bad_option(word, "needs a value")),
                _ => Ok(joined.to_owned()),
            };
            if let Some(joined) = word.strip_prefix("-D") {
                self.defines.push(operand(joined)?);
            } else if let Some(joined) = word.strip_prefix("-I") {
                self.include_dirs.push(operand(joined)?.into());
            } else if let Some(version) = word.strip_prefix("-cl-std=") {
                self.standard = version.parse()?;
            } else {
                self.apply_switch(word)?;
            }
        }
        Ok(())
    }

    fn apply_switch(&mut self, word: &str) -> Result<()> {
        match word {
            "-w" => self.warnings = Warnings::Ignore,
            "-Werror" => self.warnings = Warnings::Deny,
            "-cl-single-precision-constant" => self.single_precision_constant = true,
            "-cl-denorms-are-zero" => self.denorms_are_zero = true,
            "-cl-fp32-correctly-rounded-divide-sqrt" => self.correctly_rounded_divide_sqrt = true,
            "-cl-mad-enable" => self.mad_enable = true,
            "-cl-no-signed-zeros" => self.no_signed_zeros = true,
            "-cl-unsafe-math-optimizations" => self.unsafe_math_optimizations = true,
            "-cl-finite-math-only" => self.finite_math_only = true,
            "-cl-fast-relaxed-math" => self.fast_relaxed_math = true,
            "-cl-uniform-work-group-size" => self.uniform_work_group_size = true,
            // Names and line tables are always kept, and the others only permit something.
            "-cl-kernel-arg-info" | "-g" | "-cl-strict-aliasing" | "-cl-no-subgroup-ifp" => {}
            // The kernel form is never optimised; a back end has its own options.
            "-cl-opt-disable" => {}
            _ => return Err(bad_option(word, "is not one of OpenCL's")),
        }
        Ok(())
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Self::default();
        options.apply(text)?;
        Ok(options)
    }
}

/// A version of OpenCL C. It prints as `1.2`, and parses from that or from `CL1.2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Standard {
    /// OpenCL C 1.0.
    V1_0,
    /// OpenCL C 1.1.
    V1_1,
    /// OpenCL C 1.2.
    #[default]
    V1_2,
    /// OpenCL C 2.0, without pipes and device-side enqueue.
    V2_0,
    /// OpenCL C 3.0, with the optional [`FEATURES`](crate::FEATURES).
    V3_0,
}

impl fmt::Display for Standard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["1.0", "1.1", "1.2", "2.0", "3.0"][*self as usize])
    }
}

impl FromStr for Standard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = text.strip_prefix("CL").or(text.strip_prefix("cl")).unwrap_or(text);
        let all = [Self::V1_0, Self::V1_1, Self::V1_2, Self::V2_0, Self::V3_0];
        all.into_iter().find(|standard| standard.to_string() == number).ok_or_else(|| {
            bad_option(&format!("-cl-std={text}"), "is none of 1.0, 1.1, 1.2, 2.0 and 3.0")
        })
    }
}

/// What becomes of clang's warnings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Warnings {
    /// There are none.
    Ignore,
    /// [`compile_with_warnings`](crate::compile_with_warnings) returns them.
    #[default]
    Report,
    /// They are errors.
    Deny,
}

pub(crate) fn bad_option(option: &str, problem: &str) -> Error {
    Error::BuildOption { option: option.to_owned(), problem: problem.to_owned() }
}

/// Splits at white space outside quotes. A backslash protects a following quote or space.
fn split_words(text: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let protected = chars.next_if(|next| matches!(next, '"' | '\'' | ' '));
                word.get_or_insert_default().push(protected.unwrap_or(c));
            }
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            _ if c.is_whitespace() && quote.is_none() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if quote.is_some() {
        return Err(bad_option(&word.unwrap_or_default(), "has no closing quote"));
    }
    words.extend(word);
    Ok(words)
}
