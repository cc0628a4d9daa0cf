//! The functions keep their limits when a Vulkan driver compiles them.

use kernelsmith::Device;
use math_accuracy::{Format, device_subjects, inputs, measure_on};

use crate::full;

/// Between them, these use each operation that Vulkan leaves loose.
const FEW: [&str; 6] = ["x / y", "sqrt", "rsqrt", "fmod", "hypot", "log"];

#[test]
fn functions_are_within_their_limits_on_vulkan() {
    let (device, mut failures) = (Device::open("vulkan").unwrap(), Vec::new());
    for format in [Format::Float, Format::Double] {
        let takes_all = full() && format == Format::Float;
        let mut subjects = device_subjects(format);
        subjects.retain(|subject| takes_all || FEW.contains(&subject.name()));
        for subject in subjects {
            let worst = measure_on(&device, subject, format, &inputs(subject, format, 0, 1500));
            let worst = worst.unwrap();
            if !subject.limit(format).allows(worst.ulps) {
                failures.push(format!("{} {}: {worst:?}", format.name(), subject.name()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
