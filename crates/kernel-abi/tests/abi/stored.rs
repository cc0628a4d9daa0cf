//! Descriptions that the first release wrote for `format_1/blend.cl`. They must always load and
//! mean the same, so they are never written again.

use kernel_abi::vulkan::{Content, Descriptor};
use kernel_abi::{DeviceError, LaunchDescription, Slot};
use serde_json::Value;

const STORED: [(&str, &str); 5] = [
    ("cpu", include_str!("format_1/cpu.json")),
    ("ptx", include_str!("format_1/ptx.json")),
    ("amdgpu", include_str!("format_1/amdgpu.json")),
    ("vulkan", include_str!("format_1/vulkan.json")),
    ("intel", include_str!("format_1/intel.json")),
];

fn load(target: &str) -> LaunchDescription {
    LaunchDescription::from_json(STORED.iter().find(|it| it.0 == target).unwrap().1).unwrap()
}

/// A later release may write more keys, but none fewer.
fn assert_kept(stored: &Value, written: &Value, path: &str) {
    match (stored, written) {
        (Value::Object(fields), _) => {
            for (key, field) in fields {
                let path = format!("{path}.{key}");
                assert_kept(field, written.get(key).expect(&path), &path);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, path));
        }
        _ => assert_eq!(stored, written, "{path}"),
    }
}

#[test]
fn nothing_in_them_is_lost() {
    for (target, json) in STORED {
        let written = serde_json::from_str(&load(target).to_json()).unwrap();
        assert_kept(&serde_json::from_str(json).unwrap(), &written, target);
    }
}

#[test]
fn each_still_describes_its_kernel() {
    for (target, _) in STORED {
        let description = load(target);
        assert_eq!((description.version, &*description.target), (1, target));
        assert_eq!(
            description.signature.to_string(),
            "blend(Tone tone, float2 at, global const int* keys, global float* out, \
             local float* tile, read_only image2d_t from, sampler_t how, write_only image2d_t to)"
        );

        let hidden = &description.hidden;
        assert_eq!(hidden.slots[4..], [Slot::FaultRecord, Slot::PrintfBuffer, Slot::Variables]);
        let mut record = vec![0; hidden.fault_record_words()];
        record[2] = 40 << 1 | 1;
        assert_eq!(
            hidden.fault(&record, |_| 16).unwrap().to_string(),
            "blend.cl:14:42: out-of-bounds read at index 10 of `keys`, which has 4 elements"
        );

        let table = description.printf.unwrap();
        let buffer = [&table.header()[..], &[1, 0, 0, 0, 0, 42]].concat();
        assert_eq!(table.decode(&buffer).text, b"42\n");

        let variables = description.variables.unwrap();
        let mut block = vec![0; variables.bytes() as usize];
        variables.initialize(&mut block, |index| 0x100 + variables.offset_of(index).unwrap());
        assert_eq!(block[..16], [7, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn each_target_keeps_its_own_part() {
    assert_eq!(load("cpu").properties["variants"][0]["entry"], "blend_AVX2");
    assert_eq!(load("intel").properties["flat_groups"], false);

    let amd = load("amdgpu");
    let params = amd.signature.params.len() + amd.hidden.slots.len() + amd.hidden.range.len();
    assert_eq!(amd.amdgpu.unwrap().params.len(), params);

    let bindings = load("vulkan").vulkan.unwrap().bindings;
    let out = bindings.iter().find(|binding| binding.content == Content::Param(3)).unwrap();
    assert_eq!((out.binding, out.descriptor), (6, Descriptor::StorageBuffer { read_only: false }));
}

#[test]
fn an_unknown_version_is_refused_with_a_remedy() {
    for version in [0, LaunchDescription::VERSION + 1] {
        let json = STORED[0].1.replace("\"version\": 1", &format!("\"version\": {version}"));
        let Err(DeviceError::Description(why)) = LaunchDescription::from_json(&json) else {
            panic!("version {version} was read");
        };
        assert!(why.contains(&format!("version {version}")) && why.contains("update"), "{why}");
    }
}
