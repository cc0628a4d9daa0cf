#!/usr/bin/env bash
# Stands in for rustdoc under `cargo xtask`. It writes a published crate's JSON beside its pages, and
# keeps the other crates out of the API reference.
set -euo pipefail

args=("$@")
for i in "${!args[@]}"; do
    if [[ ${args[i]} == -o ]]; then out_at=$((i + 1)); fi
done
if [[ ! -v out_at ]]; then exec "$KERNELSMITH_RUSTDOC" "$@"; fi
out=${args[out_at]}

if grep -q '^publish = false' "$CARGO_MANIFEST_DIR/Cargo.toml"; then
    args[out_at]=$out-unpublished
    "$KERNELSMITH_RUSTDOC" "${args[@]}"
    # Cargo takes the crate for undocumented until this file is there.
    mkdir -p "$out/$CARGO_CRATE_NAME"
    : >"$out/$CARGO_CRATE_NAME/index.html"
    exit
fi

# Rustdoc links to another crate only if its folder is there, and cargo documents them in any order.
for crate in "$CARGO_MANIFEST_DIR"/../*/; do
    mkdir -p "$out/$(basename "$crate" | tr - _)"
done
"$KERNELSMITH_RUSTDOC" "$@"

# Build scripts watch this variable, so setting it for all of cargo would rebuild every dependency.
RUSTC_BOOTSTRAP=1 "$KERNELSMITH_RUSTDOC" "$@" -Z unstable-options --output-format json
