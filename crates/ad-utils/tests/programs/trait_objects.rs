//! Boxed trait objects.

include!("check.rs.in");

trait Step {
    fn apply(&self, v: f64) -> f64;
}

struct Scale(f64);
struct Shift(f64, f64);

impl Step for Scale {
    fn apply(&self, v: f64) -> f64 {
        self.0 * v
    }
}

impl Step for Shift {
    fn apply(&self, v: f64) -> f64 {
        (v + self.0).sin() * self.1
    }
}

fn f(x: &mut [f64]) -> f64 {
    let mut steps: Vec<Box<dyn Step>> = Vec::new();
    for pair in x.chunks(2) {
        steps.push(if pair[0] > 1.0 { Box::new(Scale(pair[1])) } else { Box::new(Shift(pair[0], pair[1])) });
    }
    steps.iter().fold(1.0, |v, step| step.apply(v))
}
