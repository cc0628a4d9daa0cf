//! Every back end and every device is driven by the same code.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use kernelsmith::abi::{DeviceError, LaunchDescription};
use kernelsmith::{
    Axis, Binary, Buffer, CompileOptions, CompiledKernel, Device, Error, Kernel, KernelBuilder,
    Target, args, ir,
};

fn count() -> Kernel {
    let k = KernelBuilder::new("count");
    let (out, i) = (k.buffer_mut::<u32>("out"), k.global_id(Axis::X));
    out.store(i, out.load(i) + 1);
    k.finish().unwrap()
}

fn is_plain_data<T: Clone + Debug + Default + Eq + Hash + Send + Sync>() {}

fn spelling(arch: &impl Display) -> String {
    arch.to_string()
}

macro_rules! same_shape {
    ($($test:ident: $name:literal, $($module:ident)::+, $other_arch:literal;)*) => {$(
        mod $test {
            use kernelsmith::$($module)::+::{
                Arch, Binary, CompileOptions, Error, Observer, Options, Result, assembly, compile,
                compile_observed,
            };

            use super::{Kernel, LaunchDescription, Target, count, is_plain_data, spelling};

            #[test]
            fn architectures_print_as_they_are_spelled() {
                is_plain_data::<Arch>();
                is_plain_data::<Options>();
                assert_eq!(Options::default(), Options::new(Arch::default()));
                assert!(Arch::all().count() > 2);
                for arch in Arch::all().chain([Arch::default()]) {
                    assert_eq!(spelling(&arch).parse().as_ref(), Ok(&arch));
                    assert_eq!(spelling(&arch).to_uppercase().parse().as_ref(), Ok(&arch));
                }
                let error = "z80".parse::<Arch>().unwrap_err();
                let Error::UnknownArch { target: $name, name, hint } = &error else {
                    panic!("{error:?}");
                };
                assert!(name == "z80" && hint.contains($other_arch), "{error}");
                let by_name = Target::new($name, Some("z80"));
                assert!(matches!(by_name, Err(kernelsmith::Error::Ir(same)) if same == error));
            }

            #[test]
            fn each_way_to_compile_gives_the_same_binary() {
                let (kernel, shared) = (count(), CompileOptions::default());
                let options = Options::new($other_arch.parse().unwrap());
                let compile: fn(&Kernel, &Options, &CompileOptions) -> Result<Binary> = compile;
                let binary = compile(&kernel, &options, &shared).unwrap();
                let description = &binary.description;
                assert_eq!((&*description.target, &*description.arch), ($name, $other_arch));
                assert!(description.checked && description.signature == *kernel.signature());
                let stored = LaunchDescription::from_json(&description.to_json());
                assert_eq!(&stored.unwrap(), description);

                let mut stages = Vec::new();
                let observe: Observer<'_> = &mut |stage, _| stages.push(stage);
                assert_eq!(compile_observed(&kernel, &options, &shared, observe).unwrap(), binary);
                assert!(stages.starts_with(&["kernel", "checked", "lowered"]), "{stages:?}");
                assert!(assembly(&kernel, &options, &shared).unwrap().contains(&description.entry));

                let target = Target::from(options);
                assert_eq!((target.name(), &*target.arch()), ($name, $other_arch));
                assert_eq!(target.compile(&kernel, &shared).unwrap(), binary);
                assert_eq!(target.report(&kernel, &shared).unwrap()["arch"], $other_arch);
            }

            #[test]
            fn what_cannot_be_compiled_is_unsupported() {
                let text = "define spir_kernel void @k(ptr addrspace(1) %p) {
                    %old = atomicrmw add ptr addrspace(1) %p, i256 1 monotonic, align 32
                    ret void
                }";
                let wide = Kernel::new(super::ir::Module::parse("k.ll", text).unwrap()).unwrap();
                let mut odd_size = CompileOptions::default();
                odd_size.sub_group_size = Some(3);
                for (kernel, shared) in [(wide, CompileOptions::default()), (count(), odd_size)] {
                    let error = compile(&kernel, &Options::default(), &shared).unwrap_err();
                    assert!(matches!(error, Error::Unsupported { .. }), "{error:?}");
                }
            }
        }
    )*
        #[test]
        fn no_target_is_left_out() {
            assert_eq!(Target::names(), [$($name),*]);
        }
    };
}

same_shape! {
    cpu: "cpu", cpu::aot, "AVX2";
    ptx: "ptx", ptx, "sm_90";
    amdgpu: "amdgpu", amdgpu, "gfx942";
    vulkan: "vulkan", vulkan, "minimal";
    intel: "intel", intel, "dg2";
}

#[test]
fn every_device_opens_by_its_name_and_launches_alike() {
    fn is_shared<T: Clone + Debug + Send + Sync>() {}
    is_shared::<(Device, CompiledKernel, Target, Binary, Buffer<f32>)>();

    let kernel = count();
    let devices = kernelsmith::devices();
    for listed in devices.iter().filter(|device| !device.info().name.starts_with("cpu:")) {
        let name = &listed.info().name;
        let device = Device::open(name).unwrap();
        assert_eq!(device.info(), listed.info());
        let (count, out) = (device.compile(&kernel).unwrap(), device.buffer(&[1u32, 5]).unwrap());
        count.launch(2, args![&out]).unwrap().wait().unwrap();
        assert_eq!(out.to_vec().unwrap(), [2, 6], "{name}");

        let refusal = |range: usize, args: &mut [_]| match count.launch(range, args) {
            Err(Error::Device(error)) => error,
            other => panic!("{name}: {other:?}"),
        };
        assert!(matches!(refusal(0, args![&out]), DeviceError::Range(_)));
        assert!(matches!(refusal(2, args![]), DeviceError::ArgumentCount { .. }));
        assert!(matches!(refusal(2, args![1u32]), DeviceError::ArgumentType { .. }));

        let mut odd_size = CompileOptions::default();
        odd_size.sub_group_size = Some(3);
        let error = device.compile_with(&kernel, &odd_size).unwrap_err();
        assert!(matches!(error, Error::Ir(ir::Error::Unsupported { .. })), "{name}: {error:?}");
    }
}

#[test]
fn a_device_that_is_not_there_says_why() {
    for name in ["tpu", "cuda:first", "sim:z80", "vulkan:"] {
        let error = Device::open(name).unwrap_err();
        let is_unknown = matches!(error, Error::Device(DeviceError::UnknownDevice { .. }));
        assert!(is_unknown && error.to_string().contains("sim:ptx"), "{error}");
    }
    for name in ["cpu:z80", "sim:ptx:z80", "sim:amdgpu:z80"] {
        assert!(matches!(Device::open(name), Err(Error::Ir(ir::Error::UnknownArch { .. }))));
    }
    for driver in ["cuda", "hip", "opencl", "vulkan"] {
        let error = Device::open(&format!("{driver}:999")).unwrap_err();
        let Error::Device(DeviceError::Unavailable { reason, .. }) = &error else {
            panic!("{error:?}");
        };
        assert!(reason.contains("install") || reason.contains("no device 999"), "{error}");
    }
}
