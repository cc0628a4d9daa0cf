//! A small language that compiles to kernels, with only `ir-core` and `cpu-jit`.
//!
//! The compiler emits the code of one work-item. The CPU device spreads that over SIMD lanes and
//! cores, and reports a bad index or a failed assertion at the language's own line.
//!
//! ```sh
//! cargo run --release -p cpu-jit --example formula
//! ```

mod compile;
mod parse;

use cpu_jit::{Cpu, CpuKernel, Isa};
use ir_core::abi::{Executable, args};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The steps that each number takes to reach 1.
const COLLATZ: &str = "collatz(starts[], limit, out steps[]) {
    n = starts[id];
    assert n > 0;
    count = 0;
    while n > 1 {
        if count == limit { break; }
        n = if n % 2 == 0 then n / 2 else 3 * n + 1;
        count = count + 1;
    }
    steps[id] = count;
}";

fn main() -> Result<()> {
    let starts: Vec<_> = (1..=100_000).map(f64::from).collect();
    let steps = collatz(&starts, 1000.0)?;
    let longest = (0..steps.len()).max_by(|&a, &b| steps[a].total_cmp(&steps[b])).unwrap_or(0);
    println!("{} takes the most steps: {}", starts[longest], steps[longest]);
    Ok(())
}

fn collatz(starts: &[f64], limit: f64) -> Result<Vec<f64>> {
    let mut steps = vec![0.0; starts.len()];
    let kernel = build("collatz.formula", COLLATZ)?;
    kernel.launch(starts.len(), args![starts, limit, &mut steps])?.wait()?;
    Ok(steps)
}

fn build(file: &str, source: &str) -> Result<CpuKernel> {
    let kernel = compile::compile(file, &parse::parse(file, source)?)?;
    Ok(Cpu::new(Isa::Host)?.compile(&kernel)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_and_branches_agree_with_rust() {
        let steps_from = |start: u32| {
            let next = |&n: &u64| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
            (std::iter::successors(Some(start.into()), next).count() - 1).min(100) as f64
        };
        let starts: Vec<_> = (1..1000).map(f64::from).collect();
        assert_eq!(collatz(&starts, 100.0).unwrap(), Vec::from_iter((1..1000).map(steps_from)));
    }

    #[test]
    fn math_functions_agree_with_rust() {
        let kernel = build("a", "f(out ys[]) { ys[id] = exp(sin(id)) - hypot(id, 2); }").unwrap();
        let mut ys = [0.0; 37];
        kernel.launch(ys.len(), args![&mut ys]).unwrap().wait().unwrap();
        for (x, y) in (0..).map(f64::from).zip(ys) {
            assert!((y - (x.sin().exp() - x.hypot(2.0))).abs() < 1e-13, "{x}: {y}");
        }
    }

    #[test]
    fn a_fault_names_the_line_of_the_formula() {
        let failed = collatz(&[5.0, -1.0], 10.0).unwrap_err().to_string();
        assert!(
            failed.starts_with("collatz.formula:3") && failed.contains("assertion"),
            "{failed}"
        );

        let shift = build("shift.formula", "shift(out ys[]) {\n\n ys[id + 1] = 1; }").unwrap();
        let overrun = shift.launch(4, args![&mut [0.0; 4]]).unwrap_err().to_string();
        assert!(overrun.starts_with("shift.formula:3"), "{overrun}");
        assert!(overrun.contains("index 4 of `ys`"), "{overrun}");
    }

    #[test]
    fn a_mistake_names_the_line_of_the_formula() {
        for (body, message) in [
            ("x = 1", "a:2: expected `;`, not `}`"),
            ("x = y;", "a:2: there is no number named `y`"),
            ("xs[0] = 1;", "a:2: `xs` is not an `out` array"),
            ("x = sin(1, 2);", "a:2: there is no function `sin` of 2 numbers"),
            ("break;", "a:2: there is no loop to leave"),
        ] {
            let error = build("a", &format!("f(xs[]) {{\n{body} }}")).unwrap_err();
            assert_eq!(error.to_string(), message);
        }
    }
}
