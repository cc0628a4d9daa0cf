//! Swaps, reversal, copies and fills within the input.

include!("check.rs.in");

fn f(x: &mut [f64]) -> f64 {
    x.swap(0, 5);
    x.reverse();
    x.copy_within(2..7, 4);
    x[9..10].fill(2.0);
    for i in 1..x.len() {
        x[i] = x[i].mul_add(x[i - 1], 0.1).clamp(0.2, 1.7).max(0.3);
    }
    x.iter().enumerate().map(|(i, v)| i as f64 * v).sum()
}
