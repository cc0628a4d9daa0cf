use kernel_abi::{LaunchDescription, Signature};

fn json() -> String {
    LaunchDescription::new("cpu", "AVX2", Signature::new("a \"name\"", vec![])).to_json()
}

#[test]
fn a_description_survives_a_windows_editor() {
    let edited = format!("\u{feff}{}", json().replace('\n', "\r\n"));
    assert_eq!(LaunchDescription::from_json(&edited).unwrap().to_json(), json());
}

#[test]
fn later_versions_and_damage_are_refused() {
    let error = LaunchDescription::from_json(r#"{"version": 2, "all": "new"}"#).unwrap_err();
    assert!(error.to_string().contains("it has version 2, and the latest known is 1"));
    assert!(LaunchDescription::from_json(&json()[..40]).is_err());
}

/// The launcher indexed with these, and panicked.
#[test]
fn parts_that_disagree_are_refused() {
    let variable = r#"{"name": "v", "offset": 0, "size": 8, "align": 8, "read_only": false}"#;
    let variables = |data: &str, pointers: &str| {
        let block =
            format!(r#"{{"variables": [{variable}], "data": [{data}], "pointers": [{pointers}]}}"#);
        LaunchDescription::from_json(&json().replacen(
            '{',
            &format!(r#"{{"variables": {block},"#),
            1,
        ))
    };
    let pointer =
        |offset, target| format!(r#"{{"offset": {offset}, "target": {target}, "addend": 0}}"#);
    assert!(variables("[7, [1]]", &pointer(0, 0)).is_ok());
    for (data, pointers) in [("[8, [1]]", pointer(0, 0)), ("", pointer(1, 0)), ("", pointer(0, 1))]
    {
        assert!(variables(data, &pointers).unwrap_err().to_string().contains("do not fit"));
    }
    let missing = json().replace(r#""slots": []"#, r#""slots": [{"buffer_bytes": 0}]"#);
    assert!(LaunchDescription::from_json(&missing).unwrap_err().to_string().contains("not there"));
}
