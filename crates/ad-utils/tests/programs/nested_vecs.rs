//! A grid as a Vec of Vecs, overwritten in steps.

include!("check.rs.in");

fn f(x: &mut [f64]) -> f64 {
    let mut grid: Vec<Vec<f64>> = x.chunks(4).map(<[f64]>::to_vec).collect();
    for _ in 0..3 {
        let mut next = vec![vec![0.0; 4]; grid.len()];
        for (i, row) in next.iter_mut().enumerate() {
            for (j, cell) in row.iter_mut().enumerate() {
                *cell = (grid[i][j] * grid[(i + 1) % 3][(j + 1) % 4]).tanh();
            }
        }
        grid = next;
    }
    grid.iter().flatten().sum()
}
