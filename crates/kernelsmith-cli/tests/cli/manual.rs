//! Follows the manual's terminal sessions as a reader would.
//!
//! A `c` block is a file, named by the comment on its first line. A `console` block has commands
//! after `$ `, each followed by its output, in which `…` stands for any text.

use std::fs;
use std::path::Path;

use crate::sandbox::Sandbox;

#[test]
fn the_tutorial_gives_what_it_shows() {
    let sandbox = follow("tutorial.md");
    for written in ["julia.png", "d_smooth.ptx", "d_smooth.hsaco", "d_smooth.spv"] {
        assert!(!sandbox.read(written).is_empty(), "{written}");
    }
}

#[test]
fn the_checking_device_reports_what_its_page_shows() {
    follow("sim.md");
}

fn follow(page: &str) -> Sandbox {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page);
    let (text, sandbox) = (fs::read_to_string(path).unwrap(), Sandbox::new(""));
    let mut commands = 0;
    for block in text.split("\n```").skip(1).step_by(2) {
        if let Some(source) = block.strip_prefix("c\n") {
            sandbox.write(source.lines().next().unwrap().strip_prefix("// ").unwrap(), source);
        } else if let Some(session) = block.strip_prefix("console") {
            for exchange in session.replace("\\\n", "").split("\n$ ").skip(1) {
                let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                let (status, stdout, stderr) =
                    sandbox.run(command.strip_prefix("kernelsmith ").unwrap());
                let output = stdout + &stderr;
                let expected = i32::from(shown.starts_with("error:"));
                assert_eq!(status, Some(expected), "{command}\n{output}");
                assert!(fits(shown, output.trim_end()), "{command}\n{output}\nis not\n{shown}");
                commands += 1;
            }
        }
    }
    assert!(commands > 0, "{page} has no commands");
    sandbox
}

fn fits(pattern: &str, text: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('…') else { return pattern == text };
    text.strip_prefix(start).is_some_and(|rest| {
        (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|rest| fits(pattern, rest))
    })
}
