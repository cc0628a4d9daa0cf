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
