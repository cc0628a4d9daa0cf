//! The results as Markdown.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use crate::machine::Machine;
use crate::{Contender, Row, Timing};
use kernel_bench::workloads::{NBODY_FLOPS, SAXPY_BYTES, SGEMM_FLOPS, TINY};

type Rows<'a> = [(&'a str, Row)];

/// A table's column: its heading, its digits after the point, and its number for a row.
type Column<'a> = (String, usize, Box<dyn Fn(&Row) -> Option<f64> + 'a>);

const RUN: fn(&Timing) -> f64 = |timing| timing.run_ms;
const COMPILE: fn(&Timing) -> f64 = |timing| timing.compile_ms;

pub(crate) fn tables(rows: &Rows<'_>, machine: &Machine) -> String {
    let all: BTreeSet<_> = rows.iter().flat_map(|(_, row)| row.keys()).collect();
    let times = |what, digits| {
        let peers = all.iter().filter_map(|&peer| match peer {
            Contender::OpenCl { name, .. } => Some(column(name, digits, peer.clone(), what)),
            _ => None,
        });
        let ratio: Column<'_> =
            ("fastest peer / ours".to_owned(), 2, Box::new(move |row| speedup(row, what)));
        peers
            .chain([column("kernelsmith", digits, Contender::ours("cpu"), what), ratio])
            .collect::<Vec<_>>()
    };
    let mut run = times(RUN, 2);
    run.push(ratio_column("checked / unchecked", Contender::checked(), Contender::ours("cpu")));

    let mut ports = Vec::new();
    for &port in &all {
        if let Contender::Ispc { isa, .. } = port {
            let ours = Contender::ours(&format!("cpu:{isa}"));
            let theirs = move |row: &Row| {
                row.iter()
                    .find(|(c, _)| matches!(c, Contender::Ispc { isa: own, .. } if own == isa))
                    .map(|(_, t)| t.run_ms)
            };
            let heading = format!("ISPC, {isa}");
            if !ports.iter().any(|(known, ..): &Column<'_>| *known == heading) {
                ports.push((heading, 2, Box::new(theirs)));
                ports.push(column(&format!("ours, {isa}"), 2, ours.clone(), RUN));
                ports.push((
                    "ISPC / ours".to_owned(),
                    2,
                    Box::new(move |row| Some(theirs(row)? / row.get(&ours)?.run_ms)),
                ));
            }
        }
    }
    let sections = [
        format!("Measured on {}.", machine.description),
        table("Run time, in milliseconds", rows, &run),
        table("Against ISPC, in milliseconds", rows, &ports),
        table("Cold compile time from source, in milliseconds", rows, &times(COMPILE, 0)),
        other_figures(rows, machine),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// For each kernel, the fastest peer's run time over ours.
pub(crate) fn speedups<'a>(rows: &Rows<'a>) -> Vec<(&'a str, f64)> {
    rows.iter()
        .filter(|(name, _)| *name != TINY)
        .filter_map(|(name, row)| Some((*name, speedup(row, RUN)?)))
        .collect()
}

/// Replaces what stands between the page's two markers.
pub(crate) fn write(page: &Path, tables: &str) -> Result<()> {
    const START: &str = "<!-- cargo xtask bench --write -->";
    const END: &str = "<!-- end of what it writes -->";
    let text = std::fs::read_to_string(page)?;
    let (before, rest) = text.split_once(START).context("the page has no start marker")?;
    let (_, after) = rest.split_once(END).context("the page has no end marker")?;
    Ok(std::fs::write(page, format!("{before}{START}\n\n{tables}\n\n{END}{after}"))?)
}

fn fastest_peer(row: &Row, what: fn(&Timing) -> f64) -> Option<f64> {
    row.iter()
        .filter(|(contender, _)| matches!(contender, Contender::OpenCl { .. }))
        .map(|(_, timing)| what(timing))
        .reduce(f64::min)
}

fn speedup(row: &Row, what: fn(&Timing) -> f64) -> Option<f64> {
    Some(fastest_peer(row, what)? / what(row.get(&Contender::ours("cpu"))?))
}

fn column<'a>(
    heading: &str,
    digits: usize,
    contender: Contender,
    what: fn(&Timing) -> f64,
) -> Column<'a> {
    (heading.to_owned(), digits, Box::new(move |row| row.get(&contender).map(what)))
}

fn ratio_column<'a>(heading: &str, above: Contender, below: Contender) -> Column<'a> {
    (
        heading.to_owned(),
        2,
        Box::new(move |row| Some(row.get(&above)?.run_ms / row.get(&below)?.run_ms)),
    )
}

fn table(title: &str, rows: &Rows<'_>, columns: &[Column<'_>]) -> String {
    let rows: Vec<_> = rows
        .iter()
        .filter(|(name, row)| *name != TINY && columns.iter().any(|column| column.2(row).is_some()))
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    let line = |label: &str, cell: &dyn Fn(&Column<'_>) -> String| {
        format!("| {label} | {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    let number = |value: Option<f64>, digits: usize| {
        value.map_or("-".to_owned(), |value| format!("{value:.digits$}"))
    };
    let mean = |column: &Column<'_>| {
        let logs: Option<f64> = rows.iter().map(|(_, row)| column.2(row).map(f64::ln)).sum();
        number(logs.map(|sum| (sum / rows.len() as f64).exp()), column.1)
    };
    let mut lines = vec![
        format!("### {title}\n"),
        line("Kernel", &|column| column.0.clone()),
        line("---", &|_| "---:".to_owned()),
    ];
    lines.extend(
        rows.iter().map(|(name, row)| line(name, &|column| number(column.2(row), column.1))),
    );
    lines.push(line("**geometric mean**", &mean));
    lines.join("\n")
}

fn other_figures(rows: &Rows<'_>, machine: &Machine) -> String {
    let row = |kernel: &str| rows.iter().find(|(name, _)| *name == kernel).map(|(_, row)| row);
    let ours = |kernel| Some(row(kernel)?.get(&Contender::ours("cpu"))?.run_ms);
    let share = |kernel, amount: f64, peak: Option<f64>, unit: &str, of: &str| {
        let (rate, peak) = (amount / ours(kernel)? / 1e6, peak? / 1e9);
        Some(format!(
            "- `{kernel}` reaches {rate:.0} {unit}, {:.0}% of the measured {of} of {peak:.0} {unit}.",
            100.0 * rate / peak
        ))
    };
    let launch = || {
        let (ours, peer) = (1e3 * ours(TINY)?, 1e3 * fastest_peer(row(TINY)?, RUN)?);
        Some(format!(
            "- A launch of 64 work-items takes {ours:.2} µs, against the fastest peer's {peer:.2} µs."
        ))
    };
    let builder = || {
        let (ours, peer) =
            (row(TINY)?.get(&Contender::Builder)?.compile_ms, fastest_peer(row(TINY)?, COMPILE)?);
        Some(format!(
            "- `saxpy` from the Rust builder is ready in {ours:.1} ms, against {peer:.0} ms for the fastest peer on its OpenCL twin."
        ))
    };
    let lines = [
        share("saxpy", SAXPY_BYTES, Some(machine.bandwidth), "GB/s", "memory bandwidth"),
        share("sgemm", SGEMM_FLOPS, machine.flops, "GFLOP/s", "FMA peak"),
        share("nbody", NBODY_FLOPS, machine.flops, "GFLOP/s", "FMA peak"),
        launch(),
        builder(),
    ];
    let lines: Vec<_> = lines.into_iter().flatten().collect();
    if lines.is_empty() {
        String::new()
    } else {
        format!("### Limits and overheads\n\n{}", lines.join("\n"))
    }
}
