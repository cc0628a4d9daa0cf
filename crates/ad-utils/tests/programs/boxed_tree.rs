//! A recursive type, evaluated and dropped by recursion.

include!("check.rs.in");

struct Tree {
    weight: f64,
    children: Option<Box<(Tree, Tree)>>,
}

fn build(x: &[f64]) -> Tree {
    let (left, right) = x.split_at(x.len() / 2);
    Tree { weight: x[0], children: (x.len() > 1).then(|| Box::new((build(left), build(right)))) }
}

fn value(tree: &Tree) -> f64 {
    tree.children.as_ref().map_or(tree.weight, |pair| (value(&pair.0) * tree.weight).sin() + value(&pair.1))
}

fn f(x: &mut [f64]) -> f64 {
    value(&build(x))
}
