use std::process::Command;

use crate::internal::printf::*;

fn text(spec: &str, args: &[Argument]) -> String {
    String::from_utf8(format(spec.as_bytes(), args).unwrap()).unwrap()
}

fn int(value: i64) -> Argument {
    Argument::Ints { bits: 64, lanes: vec![value as u64] }
}

/// Compares every mix of flags, widths and precisions with the system's `printf` program.
fn compare_with_c(letters: &str, flags: &[&str], values: &[(String, Argument)]) {
    let mut specs = Vec::new();
    for (letter, flags) in letters.chars().flat_map(|l| flags.iter().map(move |f| (l, f))) {
        for size in ["", "1", "14", ".0", ".1", "9.3", ".", ".20"] {
            specs.push(format!("%{flags}{size}l{letter}"));
        }
    }
    for (spelling, value) in values {
        let output = Command::new("printf")
            .env("LC_ALL", "C")
            .arg(specs.join("\n"))
            .args(specs.iter().map(|_| spelling))
            .output()
            .unwrap();
        let expected = String::from_utf8(output.stdout).unwrap();
        assert_eq!(expected.split('\n').count(), specs.len());
        for (spec, expected) in specs.iter().zip(expected.split('\n')) {
            assert_eq!(text(spec, std::slice::from_ref(value)), expected, "{spec} of {spelling}");
        }
    }
}

#[test]
fn integers_agree_with_c() {
    let values = [0, 1, -1, 8, 255, -4096, i64::MAX, i64::MIN].map(|n| (n.to_string(), int(n)));
    compare_with_c("di", &["", "-", "+", " ", "0", "+0", "-0", "+ "], &values);
    compare_with_c("oxX", &["", "-", "#", "0", "#0", "#-"], &values);
    compare_with_c("u", &["", "-", "0", "+"], &values);
}

#[test]
fn floats_agree_with_c() {
    let finite = [0.0, -0.0, 0.5, 1.5, 2.5, 0.1, -123.456, 1e-4, 9.9999e-5, 1e5, 1234567.0, 1e300];
    let values = finite.into_iter().chain([5e-324, f64::INFINITY, -f64::INFINITY, f64::NAN]);
    let exact =
        |value| (text("%a", &[Argument::Floats(vec![value])]), Argument::Floats(vec![value]));
    let values: Vec<_> = values.map(exact).collect();
    compare_with_c("fFeEgG", &["", "-", "+", " ", "0", "#", "+0#"], &values);
}

#[test]
fn hexadecimal_floats_round_to_even() {
    let a = |spec, value| text(spec, &[Argument::Floats(vec![value])]);
    assert_eq!(a("%a", 0.1), "0x1.999999999999ap-4");
    assert_eq!(a("%A", -1.0), "-0X1P+0");
    assert_eq!(a("%.1a", 1.15625), "0x1.2p+0");
    assert_eq!(a("%.1a", 1.21875), "0x1.4p+0");
    assert_eq!(a("%#.0a", 1.5), "0x2.p+0");
    assert_eq!(a("%012.2a", 0.0), "0x0000.00p+0");
    assert_eq!(a("%.15a", 1.0), "0x1.000000000000000p+0");
}

#[test]
fn vectors_lengths_and_strings() {
    let bytes = Argument::Ints { bits: 8, lanes: vec![0xfa, 0xfb, 1] };
    assert_eq!(text("%#v3hhx|%3v3hhd", &[bytes.clone(), bytes]), "0xfa,0xfb,0x1| -6, -5,  1");
    assert_eq!(text("%d %hhu %hd", &[int(1 << 32 | 7), int(-1), int(65535)]), "7 255 -1");
    let hello = Argument::Constant { address: 16, text: Some(b"hello".into()) };
    let args = [hello.clone(), int(-7), int(2), hello.clone(), int(65), hello];
    assert_eq!(text("%6s|%*.*s|%c%%%p", &args), " hello|he     |A%0x10");
}

#[test]
fn formats_that_do_not_suit_their_arguments_are_named() {
    let float4 = [ArgType { kind: ArgKind::Float, lanes: 4 }];
    let error = |spec: &str| check(spec.as_bytes(), &float4).unwrap_err().to_string();
    assert_eq!(error("%f"), "`%f` is given a vector of 4 floats");
    assert_eq!(error("%v4hld"), "`%v4hld` is given a vector of 4 floats");
    assert_eq!(error("%v4hlf %d"), "`%d` has no argument");
    assert_eq!(error("%v5hlf"), "`%v5hlf` is not a conversion");
    assert_eq!(error("%n"), "`%n` is not a conversion");
    assert_eq!(error("100%"), "`%` is not a conversion");
    assert!(error("%99999999999999999999999f").ends_with("above 4095"));
    assert_eq!(check(b"unused", &float4), Ok(()));
}

#[test]
fn records_are_sorted_by_work_item_and_may_be_cut_short() {
    let sites = vec![vec![ArgType { kind: ArgKind::Int(32), lanes: 1 }]];
    let table = Table { capacity: 23, strings: b"%d \0".into(), sites };
    let records = [[1, 0, 1, 0, 0, 30], [1, 5, 0, 0, 0, 10], [1, 5, 0, 0, 0, 20]];
    let buffer = [&[64, 18, 2, 0], records.as_flattened(), &[1, 0, 0, 0, 0]].concat();
    assert_eq!(table.decode(&buffer), Output { text: b"10 20 30 ".into(), lost_calls: 2 });
}
