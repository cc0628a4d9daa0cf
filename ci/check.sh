#!/usr/bin/env bash
# All that a change must pass. It needs only Rust: xtask installs the rest.
set -euo pipefail
cd "$(dirname "$0")/.."

# A fresh clone is built once, so the data for later rebuilds would be wasted.
export CARGO_INCREMENTAL=0
# A snapshot that differs fails, and is not written anew.
export INSTA_UPDATE=no

cargo metadata --locked --format-version 1 >/dev/null
cargo xtask lint
cargo xtask api
cargo xtask docs
cargo xtask test
