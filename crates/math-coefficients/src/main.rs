//! Derives the polynomials and constants of `kernel-lib`'s math functions.
//!
//! `cargo run -p math-coefficients` rewrites `kernel-lib/src/math/coefficients.rs`. Only the basic
//! IEEE operations and big integers are used, so every machine writes the same file.

#![forbid(unsafe_code)]

mod constants;
mod fits;
mod functions;
mod real;
mod remez;

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    std::fs::write(output_path(), generate())
}

fn output_path() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../kernel-lib/src/math/coefficients.rs")
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Precision {
    Single,
    Double,
}

impl Precision {
    const BOTH: [Self; 2] = [Self::Single, Self::Double];

    fn pick<T>(self, single: T, double: T) -> T {
        if self == Self::Single { single } else { double }
    }

    /// The largest relative error of one rounding.
    fn roundoff(self) -> f64 {
        self.pick(f64::from(f32::EPSILON), f64::EPSILON) / 2.0
    }

    fn round(self, value: f64) -> f64 {
        self.pick(f64::from(value as f32), value)
    }
}

const HEADER: &str = "\
//! Polynomials, lowest degree first, and constants in several parts.
//!
//! Written by `cargo run -p math-coefficients`: change that program, not this file. An error is
//! that of the rounded coefficients in exact arithmetic, in units of 2^-24 or 2^-53.

#![allow(clippy::approx_constant, clippy::excessive_precision)]

use super::lanes::Constants;
";

fn generate() -> String {
    let mut text = HEADER.to_owned();
    for fit in fits::all() {
        let results = Precision::BOTH.map(|precision| remez::shortest(&fit, precision));
        let errors: Vec<_> = results.iter().flatten().map(|p| format!("{:.3}", p.error)).collect();
        let about = format!("{} Error: {}.", fit.about, errors.join(" and "));
        let lists = results.map(|result| result.map_or(Vec::new(), |p| p.coefficients));
        text += &item(fit.name, &about, &lists);
    }
    for (name, about, lists) in constants::all() {
        text += &item(name, about, &lists);
    }
    text
}

fn item(name: &str, about: &str, [single, double]: &[Vec<f64>; 2]) -> String {
    let single = list(single.iter().map(|&value| format!("{:?}", value as f32)).collect());
    let double = list(double.iter().map(|value| format!("{value:?}")).collect());
    format!(
        "\n/// {about}\npub(super) const {name}: Constants = Constants {{\n    \
         single: &[{single}],\n    double: &[{double}],\n}};\n"
    )
}

fn list(numbers: Vec<String>) -> String {
    if numbers.len() <= 3 {
        return numbers.join(", ");
    }
    let widest = numbers.iter().map(String::len).max().unwrap_or(0);
    let lines =
        numbers.chunks(92 / (widest + 2)).map(|row| format!("        {},\n", row.join(", ")));
    format!("\n{}    ", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_generated_file_is_fresh() {
        let stored = std::fs::read_to_string(super::output_path()).unwrap();
        assert!(stored == super::generate(), "run `cargo run -p math-coefficients`");
    }
}
