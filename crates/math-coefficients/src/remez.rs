//! Minimax polynomials with machine coefficients.
//!
//! Remez's exchange algorithm runs on a fixed grid. The coefficients are then rounded lowest
//! first, each later one making up for the earlier roundings: Babai's nearest-plane method, as in
//! Brisebarre and Chevillard, "Efficient polynomial L∞-approximations" (ARITH 2007).

use crate::Precision;
use crate::fits::Fit;
use crate::real::{ONE, Real, ZERO, real};

const GRID_POINTS: u32 = 400;
const MOST_TERMS: usize = 30;
const MOST_EXCHANGES: usize = 20;

pub(crate) struct Polynomial {
    pub(crate) coefficients: Vec<f64>,
    /// The worst weighted error, in roundoffs.
    pub(crate) error: f64,
}

struct Sample {
    x: f64,
    value: Real,
    weight: f64,
}

/// The polynomial with the fewest terms that is within the fit's tolerance, if the fit is wanted
/// in this precision.
pub(crate) fn shortest(fit: &Fit, precision: Precision) -> Option<Polynomial> {
    let tolerance = precision.pick(fit.tolerance.0, fit.tolerance.1)?;
    let grid = sample(fit, precision);
    let worst = |coefficients: &[Real]| {
        let worst = errors(&grid, coefficients).into_iter().map(f64::abs).fold(0.0, f64::max);
        worst / precision.roundoff()
    };
    let found = (2..=MOST_TERMS).find_map(|terms| {
        let ideal = minimax(&grid, terms, tolerance * precision.roundoff())?;
        let rounded = round(&grid, &ideal, precision);
        let (error, coefficients) = (worst(&rounded), rounded.iter().map(|c| c.high).collect());
        (error <= tolerance).then_some(Polynomial { coefficients, error })
    });
    Some(found.unwrap_or_else(|| panic!("{} cannot be met in {precision:?} precision", fit.name)))
}

/// The points crowd toward the ends, as the error's extremes do.
fn sample(fit: &Fit, precision: Precision) -> Vec<Sample> {
    let (start, end) = precision.pick(fit.interval[0], fit.interval[1]);
    let at = |index| {
        let t = (f64::from(index) + 0.5) / f64::from(GRID_POINTS);
        let x = start + (end - start) * t * t * (3.0 - 2.0 * t);
        let (value, weight) = (fit.target)(real(x), precision);
        Sample { x, value, weight: weight.high.abs() }
    };
    (0..GRID_POINTS).map(at).collect()
}

fn errors(grid: &[Sample], coefficients: &[Real]) -> Vec<f64> {
    let evaluate = |x| coefficients.iter().rev().fold(ZERO, |sum, &c| sum * x + c);
    grid.iter().map(|point| (evaluate(point.x) - point.value).high * point.weight).collect()
}

/// The best polynomial of so many terms, or nothing once its error is sure to exceed `limit`.
fn minimax(grid: &[Sample], terms: usize, limit: f64) -> Option<Vec<Real>> {
    let spread = |k| (2 * k + 1) * grid.len() / (2 * terms + 2);
    let mut nodes: Vec<_> = (0..=terms).map(spread).collect();
    let mut coefficients = Vec::new();
    for _ in 0..MOST_EXCHANGES {
        coefficients = level(grid, &nodes);
        // De la Vallée Poussin: no polynomial does better than the levelled error.
        if coefficients.pop()?.high.abs() > limit {
            return None;
        }
        let next = extremes(&errors(grid, &coefficients), terms + 1);
        if next == nodes || next.len() <= terms {
            break;
        }
        nodes = next;
    }
    Some(coefficients)
}

/// The coefficients whose error alternates with one size at `nodes`, followed by that size.
fn level(grid: &[Sample], nodes: &[usize]) -> Vec<Real> {
    let equation = |(k, &node): (usize, &usize)| {
        let Sample { x, value, weight } = grid[node];
        let powers = std::iter::successors(Some(ONE), |&power| Some(power * x));
        let sign = if k % 2 == 0 { ONE } else { -ONE };
        powers.take(nodes.len() - 1).chain([sign / weight, value]).collect()
    };
    solve(nodes.iter().enumerate().map(equation).collect())
}

/// Gaussian elimination, on rows that end in their right-hand side.
fn solve(mut rows: Vec<Vec<Real>>) -> Vec<Real> {
    let size = rows.len();
    for column in 0..size {
        rows[column..].sort_by(|a, b| b[column].high.abs().total_cmp(&a[column].high.abs()));
        let pivot = rows[column].clone();
        for row in &mut rows[column + 1..] {
            let factor = row[column] / pivot[column];
            subtract_multiple(row, &pivot, factor);
        }
    }
    let mut solution = vec![ZERO; size];
    for (k, row) in rows.iter().enumerate().rev() {
        solution[k] = (row[size] - dot(row, &solution)) / row[k];
    }
    solution
}

fn dot(a: &[Real], b: &[Real]) -> Real {
    a.iter().zip(b).fold(ZERO, |sum, (&a, &b)| sum + a * b)
}

fn subtract_multiple(from: &mut [Real], other: &[Real], factor: Real) {
    from.iter_mut().zip(other).for_each(|(entry, &other)| *entry = *entry - other * factor);
}

/// The places of the `count` largest errors that alternate in sign.
fn extremes(errors: &[f64], count: usize) -> Vec<usize> {
    let size = |index: usize| errors[index].abs();
    let mut peaks: Vec<usize> = Vec::new();
    for (index, &error) in errors.iter().enumerate() {
        match peaks.last_mut() {
            Some(last) if (errors[*last] < 0.0) == (error < 0.0) => {
                *last = if size(index) > size(*last) { index } else { *last };
            }
            _ => peaks.push(index),
        }
    }
    while peaks.len() > count {
        let last = peaks.len() - 1;
        let smaller = |a: usize, b: usize| if size(peaks[a]) <= size(peaks[b]) { a } else { b };
        let least = if last == count { smaller(0, last) } else { (0..=last).fold(0, smaller) };
        // Inside, peaks go in pairs, so that the signs still alternate.
        let other = if least == 0 || least == last { least } else { smaller(least - 1, least + 1) };
        peaks.drain(least.min(other)..=least.max(other));
    }
    peaks
}

fn round(grid: &[Sample], ideal: &[Real], precision: Precision) -> Vec<Real> {
    let points: Vec<_> = grid.iter().step_by(4).collect();
    let first: Vec<_> = points.iter().map(|point| real(point.weight)).collect();
    let times_x =
        |last: &Vec<Real>| Some(last.iter().zip(&points).map(|(&v, p)| v * p.x).collect());
    let monomials: Vec<_> = std::iter::successors(Some(first), times_x).take(ideal.len()).collect();

    // What no higher monomial can express of each.
    let mut own = monomials.clone();
    for k in (0..own.len()).rev() {
        let (lower, higher) = own.split_at_mut(k);
        let square = dot(&higher[0], &higher[0]);
        for vector in lower {
            let factor = dot(vector, &higher[0]) / square;
            subtract_multiple(vector, &higher[0], factor);
        }
    }
    let mut lacking = vec![ZERO; points.len()];
    let round_next = |k: usize| {
        let wanted = ideal[k] + dot(&lacking, &own[k]) / dot(&own[k], &own[k]);
        let rounded = real(precision.round(wanted.high));
        subtract_multiple(&mut lacking, &monomials[k], rounded - ideal[k]);
        rounded
    };
    (0..ideal.len()).map(round_next).collect()
}
