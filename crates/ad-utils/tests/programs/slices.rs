//! Slices, iterators and bounds checks.

include!("check.rs.in");

fn f(x: &mut [f64]) -> f64 {
    let (left, right) = x.split_at(x.len() / 2);
    let dot: f64 = left.iter().zip(right).map(|(a, b)| a * b.sin()).sum();
    x.windows(2).fold(dot, |sum, pair| sum + pair[0] / pair[1]) * x[3]
}
