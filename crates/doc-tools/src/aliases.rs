//! The tables of the "coming from" pages, which lead from another project's names to our items.
//!
//! An alias does not say whose name it is, so a table's first column is also its input: it keeps
//! its names, and the other column is written anew. One page takes the aliases that are left.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use crate::files::{self, Generated};
use crate::items::{Item, Items, last_name};
use crate::source_aliases::{self, Aliased};
use crate::workspace::Workspace;

const PROJECTS: [&str; 5] = ["osl", "enzyme", "igc", "mesa", "clspv"];
const THE_REST: &str = "opencl-c";
const START: &str = "<!-- cargo xtask docs --write -->\n";
const END: &str = "<!-- end of what it writes -->";

pub(crate) fn pages(workspace: &Workspace, items: &Items) -> Result<Vec<Generated>> {
    let mut left: BTreeSet<_> = items.by_path.values().flat_map(|it| it.aliases.clone()).collect();
    let in_source = source_aliases::all(workspace)?;
    let mut pages = Vec::new();
    for project in PROJECTS.into_iter().chain([THE_REST]) {
        let path = workspace.root.join(format!("docs/coming-from/{project}.md"));
        let old = files::read(&path)?;
        let parts = old.split_once(START).and_then(|(it, rest)| Some((it, rest.split_once(END)?)));
        let (before, (old_table, after)) =
            parts.with_context(|| format!("{} lacks the marks of its table", path.display()))?;
        let names = if project == THE_REST { left.clone() } else { first_column(old_table) };
        left.retain(|alias| !names.contains(alias));
        let table =
            table(&names, items, &in_source).with_context(|| format!("in {}", path.display()))?;
        pages.push(Generated { path, text: format!("{before}{START}\n{table}\n{END}{after}") });
    }
    Ok(pages)
}

fn first_column(table: &str) -> BTreeSet<String> {
    let cells = table.lines().filter_map(|row| row.split('|').nth(1));
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

/// A row for each item that has some of the names.
fn table(names: &BTreeSet<String>, items: &Items, in_source: &[Aliased]) -> Result<String> {
    let mut names_of = BTreeMap::<_, Vec<_>>::new();
    for name in names {
        let found = cell(name, items, in_source);
        ensure!(!found.is_empty(), "no item has the alias or the name `{name}`");
        for cell in found {
            names_of.entry(cell).or_default().push(format!("`{name}`"));
        }
    }
    let row = |(cell, names): (String, Vec<_>)| format!("| {} | {cell} |\n", names.join(", "));
    let mut rows: Vec<_> = names_of.into_iter().map(row).collect();
    rows.sort_by_key(|row| row.to_lowercase());
    Ok(format!("| There | Here |\n| --- | --- |\n{}", rows.concat()))
}

/// Describes the public items with this alias, or else the private ones, or else those of this name.
fn cell(name: &String, items: &Items, in_source: &[Aliased]) -> Vec<String> {
    let cell = |place: String, summary: &str| format!("{place}<br>{}", summary.replace('|', "\\|"));
    let public = |(path, item): (_, &Item)| cell(format!("`{path}`"), &item.summary);
    let private = |Aliased { name, file, summary, .. }: &Aliased| {
        let short = file.split_once("/src/").map_or(file.as_str(), |(_, inner)| inner);
        cell(format!("Private: `{name}` in [{short}](../../{file})"), summary)
    };
    let all = || items.by_path.iter();
    let namesakes = || all().filter(|(path, _)| last_name(path) == name);
    let choices: [Vec<_>; 4] = [
        all().filter(|(_, item)| item.aliases.contains(name)).map(public).collect(),
        in_source.iter().filter(|item| item.aliases.contains(name)).map(private).collect(),
        // An item cannot have its own name as an alias, but its other aliases give it away.
        namesakes().filter(|(_, item)| !item.aliases.is_empty()).map(public).collect(),
        namesakes().map(public).collect(),
    ];
    choices.into_iter().find(|found| !found.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::items::tests::sample;

    #[test]
    fn a_table_keeps_its_names_and_finds_their_items() {
        let names = first_column("| There |\n| --- |\n| `op_add`, `add` | `stale` |");
        let table = table(&names, &sample(), &[]).unwrap();
        let row = "| `add`, `op_add` | `core_crate::Builder::add`<br>Gives `a \\| b` |\n";
        assert!(table.ends_with(row), "{table}");
        assert_eq!(first_column(&table), names);
    }

    #[test]
    fn a_lost_alias_is_an_error() {
        let error = table(&first_column("| `op_sub` |"), &sample(), &[]).unwrap_err();
        assert!(error.to_string().contains("`op_sub`"));
    }
}
