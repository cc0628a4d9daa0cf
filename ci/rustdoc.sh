#!/usr/bin/env bash
# Stands in for rustdoc under `cargo xtask`, and writes a library's JSON beside its pages.
#
# The JSON needs RUSTC_BOOTSTRAP on a stable toolchain. Build scripts watch that variable, so setting
# it for all of cargo would rebuild every dependency.
set -euo pipefail

# Rustdoc links to another crate only if that crate's folder is there, and cargo runs them in any order.
previous=
for word in "$@"; do
    if [[ $previous == -o ]]; then
        for crate in "$(dirname "$0")"/../crates/*/src/lib.rs; do
            name=$(basename "${crate%/src/lib.rs}")
            mkdir -p "$word/${name//-/_}"
        done
    fi
    previous=$word
done

"$KERNELSMITH_RUSTDOC" "$@"
if [[ " $* " == *" --crate-type lib "* ]]; then
    RUSTC_BOOTSTRAP=1 "$KERNELSMITH_RUSTDOC" "$@" -Z unstable-options --output-format json
fi
