//! The float methods, and println.

include!("check.rs.in");

fn f(x: &mut [f64]) -> f64 {
    let (sin, cos) = x[0].sin_cos();
    let y = sin * cos.exp() + x[1].powf(x[2]) + x[3].hypot(x[4]) + x[5].atan2(x[6]) + x[7].tan();
    println!("y = {y:.3}");
    y * x[8].cbrt() + x[9].log(3.0) + (x[10] - 1.0).abs() + x[11].recip().to_degrees() / 50.0
}
