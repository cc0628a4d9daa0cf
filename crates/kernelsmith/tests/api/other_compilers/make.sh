#!/bin/sh
# Makes the bitcode here. clang 9.0.1 is conda-forge's, 13.0.1 and 16.0.6 are Debian 12's, and rustc
# is 1.95. The first two write typed pointers, and all three write images as pointers.
set -eu
cd "$(dirname "$0")"
for version in 9 13 16; do
    for level in 0 2; do
        "clang-$version" -target spir64 -cl-std=CL1.2 -Xclang -finclude-default-header \
            "-O$level" -c -emit-llvm blend.cl -o "blend-clang$version-O$level.bc"
    done
    "clang-$version" -target x86_64-linux-gnu -O2 -c -emit-llvm energy.c -o "energy-clang$version.bc"
done
rustc --edition 2024 --crate-type lib --crate-name energy -O --emit llvm-bc energy.rs.in -o energy-rustc.bc
