//! Draws data from a probabilistic program, and recovers the program's parameters by climbing the
//! gradient of the data's log-likelihood.
//!
//! ```text
//! cargo run -p ad-utils --example fit
//! ```
#![expect(unsafe_code, reason = "it calls compiled code")]

#[path = "../support/clang.rs"]
mod clang;

use anyhow::{Result, ensure};
use cpu_jit::Engine;

const POINTS: usize = 200;
const TRUTH: [f64; 3] = [1.5, -0.8, -0.7];
const RATE: f64 = 0.15 / POINTS as f64;

fn main() -> Result<()> {
    let mut module = clang::compile("fit/model.c", &[])?;
    ad_utils::differentiate(&mut module, &ad_utils::Options::default())?;
    // SAFETY: the module calls only the C library, with the right types.
    let code = unsafe { Engine::new().with_process_symbols() }.compile(module)?;
    let simulate =
        code.function::<fn(*const f64, *const f64, *mut f64, i32) -> *mut u8>("simulate")?;
    let score =
        code.function::<fn(*const f64, *mut f64, *const f64, i32, *mut u8) -> f64>("score")?;

    let x: Vec<_> = (0..POINTS).map(|i| (4 * i + 2) as f64 / POINTS as f64 - 2.0).collect();
    let (mut y, mut fitted) = (vec![0.0; POINTS], [0.0; 3]);
    // SAFETY: the arrays have the lengths that the model expects.
    let observed =
        unsafe { simulate.call(TRUTH.as_ptr(), x.as_ptr(), y.as_mut_ptr(), POINTS as i32) };
    for step in 0..=200 {
        let mut slopes = [0.0; 3];
        // SAFETY: so have these, and the trace is the one that the module made.
        let likelihood = unsafe {
            score.call(fitted.as_ptr(), slopes.as_mut_ptr(), x.as_ptr(), POINTS as i32, observed)
        };
        if step % 25 == 0 {
            println!("step {step:3}: log-likelihood {likelihood:9.3} at {fitted:7.4?}");
        }
        fitted.iter_mut().zip(slopes).for_each(|(parameter, slope)| *parameter += RATE * slope);
    }
    let best = least_squares(&x, &y);
    println!("least squares gives {best:.4?}, and the data came from {TRUTH:?}");
    ensure!(
        fitted.iter().zip(best).all(|(a, b)| (a - b).abs() < 1e-6),
        "the fit has not found the maximum"
    );
    Ok(())
}

/// The most likely parameters in closed form, for an `x` whose mean is zero.
fn least_squares(x: &[f64], y: &[f64]) -> [f64; 3] {
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        x.iter().zip(y).map(|(&x, &y)| term(x, y)).sum::<f64>() / x.len() as f64
    };
    let (intercept, slope) = (mean(&|_, y| y), mean(&|x, y| x * y) / mean(&|x, _| x * x));
    [intercept, slope, mean(&|x, y| (y - intercept - slope * x).powi(2)).ln() / 2.0]
}
