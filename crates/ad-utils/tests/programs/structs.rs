//! Structs with operators, passed by value.

include!("check.rs.in");

#[derive(Clone, Copy)]
struct Vector([f64; 3]);

impl std::ops::Sub for Vector {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|i| self.0[i] - other.0[i]))
    }
}

struct Body {
    id: u32,
    at: Vector,
}

fn f(x: &mut [f64]) -> f64 {
    let body = |(c, id): (&[f64], u32)| Body { id, at: Vector([c[0], c[1], c[2]]) };
    let bodies: Vec<_> = x.chunks_exact(3).zip(1..).map(body).collect();
    let mut energy = 0.0;
    for a in &bodies {
        for b in bodies.iter().filter(|b| b.id < a.id) {
            energy += f64::from(a.id) / (a.at - b.at).0.iter().map(|d| d * d).sum::<f64>().sqrt();
        }
    }
    energy
}
