//! A Vec that is pushed to, cloned and collected.

include!("check.rs.in");

fn f(x: &mut [f64]) -> f64 {
    let mut items = Vec::new();
    for (i, v) in x.iter().enumerate() {
        items.push(v * items.get(i / 2).copied().unwrap_or(1.0));
    }
    let mut more = items.clone();
    more.extend_from_slice(&x[..3]);
    more.remove(1);
    let squares: Vec<f64> = more.iter().map(|v| v.powi(2)).collect();
    squares.iter().zip(&items).map(|(a, b)| a * b).sum()
}
