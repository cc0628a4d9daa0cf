//! The programs behind `cargo xtask api` and `cargo xtask docs`, which run rustdoc first.
#![forbid(unsafe_code)]

mod aliases;
mod files;
mod items;
mod links;
mod page;
mod record;
mod site;
mod source_aliases;
mod workspace;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::files::Generated;
use crate::items::Items;
use crate::workspace::Workspace;

#[derive(Parser)]
enum Task {
    /// Compare each published crate's public API with its record
    Api {
        #[arg(long)]
        write: bool,
    },
    /// Compare the tables of aliases with the code, build the site and check its links
    Site {
        #[arg(long)]
        write: bool,
        #[arg(long)]
        mdbook: PathBuf,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let workspace = Workspace::find()?;
    match task {
        Task::Api { write } => {
            Generated::settle(&record::all(&workspace)?, write, "cargo xtask api --write")
        }
        Task::Site { write, mdbook } => {
            let items = Items::read(&workspace)?;
            let pages = aliases::pages(&workspace, &items)?;
            Generated::settle(&pages, write, "cargo xtask docs --write")?;
            site::build(&workspace, &items, &mdbook)
        }
    }
}
