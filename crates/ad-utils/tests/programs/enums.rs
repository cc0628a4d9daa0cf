//! Enums with floats in them, and Option.

include!("check.rs.in");

enum Shape {
    Circle(f64),
    Rectangle { width: f64, height: f64 },
    Empty,
}

fn area(shape: &Shape) -> Option<f64> {
    match *shape {
        Shape::Circle(radius) => Some(std::f64::consts::PI * radius * radius),
        Shape::Rectangle { width, height } => Some(width * height),
        Shape::Empty => None,
    }
}

fn f(x: &mut [f64]) -> f64 {
    let shape = |(i, pair): (usize, &[f64])| match i % 3 {
        0 => Shape::Circle(pair[0]),
        1 => Shape::Rectangle { width: pair[0], height: pair[1] },
        _ => Shape::Empty,
    };
    let shapes: Vec<_> = x.windows(2).enumerate().map(shape).collect();
    shapes.iter().filter_map(area).map(f64::ln_1p).sum()
}
