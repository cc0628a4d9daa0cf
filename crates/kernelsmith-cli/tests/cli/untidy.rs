//! Files as other editors and systems save them give the clean file's result.

use crate::sandbox::Sandbox;

const HEADER: &str = "// COMMENT\n#define TWICE(x) \\\n    (2 * (x))\n";
const SOURCE: &str = "#include \"twice.h\"\n// COMMENT\nkernel void k(global int *x) { *x = TWICE(*x) + __LINE__; }\n";
const IR: &str = "; COMMENT\ndefine spir_kernel void @k(ptr addrspace(1) %x) {
    store i32 43, ptr addrspace(1) %x ; COMMENT\n    ret void\n}\n";

type Change = fn(&str) -> Vec<u8>;

const CHANGES: [(&str, Change); 5] = [
    ("a byte order mark", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("CR", |text| text.replace('\n', "\r").into()),
    ("Latin-1", |text| text.replace("COMMENT", "5 µm, déjà").chars().map(|c| c as u8).collect()),
    ("no last newline", |text| text.trim_end().into()),
];

#[test]
fn source_headers_and_ir() {
    let sandbox = Sandbox::new("");
    for (what, change) in CHANGES {
        for (name, text) in [("twice.h", HEADER), ("k.cl", SOURCE), ("k.ll", IR)] {
            sandbox.write(name, change(text));
        }
        for file in ["k.cl", "k.ll", "k.cl --device sim"] {
            let run = format!("run {file} --global 1 --arg x=list:20:int --print x");
            assert_eq!(sandbox.succeeds(&run), "x = [43]\n", "{file} with {what}");
        }
        sandbox.succeeds("diff k.ll -o out.ll");
    }
}

#[test]
fn utf_16_is_named() {
    let sandbox = Sandbox::new("");
    for (name, text) in [("k.cl", SOURCE), ("k.ll", IR)] {
        let units = Vec::from_iter(format!("\u{feff}{text}").encode_utf16());
        sandbox.write(name, bytemuck::cast_slice(&units));
        sandbox.refuses(&format!("inspect {name}"), &[name, "save it as UTF-8"]);
    }
}

#[test]
fn arrays_in_every_order_and_version() {
    let sandbox = Sandbox::new("kernel void k(global short *x) {}");
    for version in 1..=3 {
        for (order, swap) in [('<', u16::to_le as fn(u16) -> u16), ('>', u16::to_be)] {
            for (fortran, items) in [("False", [1, 2, 3, 4, 5, 6]), ("True", [1, 4, 2, 5, 3, 6])] {
                let header = format!(
                    "{{'descr': '{order}i2', 'fortran_order': {fortran}, 'shape': (2, 3), }}\n"
                );
                let length = &header.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
                let data: [u8; 12] = bytemuck::cast(items.map(swap));
                let parts = [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), &data];
                sandbox.write("x.npy", parts.concat());
                let printed = sandbox.succeeds("run k.cl --global 1 --arg x=x.npy --print x");
                assert_eq!(printed, "x = [1, 2, 3, 4, 5, 6]\n", "{version} {header}");
            }
        }
    }
}
