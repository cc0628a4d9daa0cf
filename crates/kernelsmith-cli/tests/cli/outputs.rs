//! What `--out` writes, and what it leaves alone.

use std::fs::{self, Permissions};
use std::io::Cursor;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::sandbox::{SCALE, Sandbox, npy};

const RUN: &str =
    "run k.cl --kernel scale --global 4 --arg out=in.npy --arg in=in.npy --arg gain=2";

fn doubled() -> Vec<u8> {
    npy("<f4", "(2, 2)", &[2.0f32, 4.0, 6.0, 8.0])
}

#[test]
fn an_output_has_its_inputs_shape_and_may_replace_it() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.succeeds(&format!("{RUN} --out out=in.npy"));
    assert_eq!(sandbox.read("in.npy"), doubled());
    assert_eq!(sandbox.files(), ["in.npy", "k.cl"]);
}

#[test]
fn links_permissions_and_devices_survive() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.write("real.npy", "old");
    fs::set_permissions(sandbox.path("real.npy"), Permissions::from_mode(0o640)).unwrap();
    symlink("real.npy", sandbox.path("link.npy")).unwrap();
    sandbox.succeeds(&format!("{RUN} --out out=link.npy --out in=/dev/null"));
    assert_eq!(sandbox.read("real.npy"), doubled());
    assert_eq!(fs::metadata(sandbox.path("real.npy")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn one_output_that_fails_keeps_all_the_old_files() {
    let sandbox = Sandbox::new(SCALE);
    sandbox.write("old.npy", "old");
    for (second, why) in [("/dev/full", "No space"), ("absent/x.npy", "no folder"), (".", "folder")]
    {
        sandbox.refuses(&format!("{RUN} --out out=old.npy --out in={second}"), &[second, why]);
        assert_eq!(sandbox.read("old.npy"), b"old");
        assert_eq!(sandbox.files(), ["in.npy", "k.cl", "old.npy"]);
    }
}

#[test]
fn pictures_take_their_shape_from_the_array_or_the_range() {
    let sandbox = Sandbox::new(
        "kernel void k(global float3 *colour, global uchar *grey) {
            int x = get_global_id(0), at = 2 * get_global_id(1) + x;
            colour[at] = (float3)(x, -1.0f, 0.2f * at);
            grey[at] = at;
        }",
    );
    let run = "run k.cl --global 2,3 --arg colour=zeros:6";
    sandbox.succeeds(&format!("{run} --arg grey=zeros:1,6 --out colour=c.png --out grey=g.PNG"));
    let decode = |name| {
        let mut reader = png::Decoder::new(Cursor::new(sandbox.read(name))).read_info().unwrap();
        let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut pixels).unwrap();
        (frame.width, frame.height, pixels)
    };
    let colours = (0..6).flat_map(|at| [at % 2 * 255, 0, at * 51]).collect();
    assert_eq!(decode("c.png"), (2, 3, colours));
    assert_eq!(decode("g.PNG"), (6, 1, vec![0, 1, 2, 3, 4, 5]));
    sandbox.refuses(&format!("{run} --arg grey=zeros:7 --out grey=g.png"), &["not a picture"]);
}

#[test]
fn a_link_to_a_new_file_stays_a_link() {
    let sandbox = Sandbox::new(SCALE);
    symlink("new.npy", sandbox.path("link.npy")).unwrap();
    symlink("loop.npy", sandbox.path("loop.npy")).unwrap();
    sandbox.succeeds(&format!("{RUN} --out out=link.npy"));
    assert_eq!(sandbox.read("new.npy"), doubled());
    sandbox.refuses(&format!("{RUN} --out out=loop.npy"), &["loop.npy", "form a loop"]);
}

#[test]
fn a_stream_gets_no_files_beside_it() {
    let sandbox = Sandbox::new(SCALE);
    symlink("/dev/null", sandbox.path("null")).unwrap();
    sandbox.succeeds("build k.cl --kernel wipe --target cpu -o null");
    assert!(sandbox.succeeds("build k.cl --kernel wipe --target ptx -o -").contains(".entry wipe"));
    assert_eq!(sandbox.files(), ["in.npy", "k.cl", "null"]);
}
