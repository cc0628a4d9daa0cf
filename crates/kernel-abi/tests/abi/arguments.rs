use kernel_abi::internal::{HostArg, HostArgs, HostMemory};
use kernel_abi::{
    AddressSpace, Arg, DataType, Element, Param, ParamKind, RawBuffer, Signature, args,
};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Pair(f32, i32);

impl Element for Pair {}

/// A name that ends in digits but is not a vector's is a struct of that many bytes.
fn data_type(name: &str) -> DataType {
    DataType::from_name(name).unwrap_or_else(|| DataType::Opaque {
        name: name.to_owned(),
        size: name.trim_start_matches(char::is_alphabetic).parse().ok(),
    })
}

fn value(name: &str) -> ParamKind {
    ParamKind::Value(data_type(name))
}

fn pointer(name: &str, read_only: bool) -> ParamKind {
    ParamKind::Buffer { element: data_type(name), space: AddressSpace::Global, read_only }
}

fn check<'a>(kind: ParamKind, arg: impl Into<Arg<'a>>) -> Result<(), String> {
    let signature = Signature::new("k", vec![Param::new("p", kind)]);
    signature.check_args(&[arg.into()]).map_err(|error| error.to_string())
}

#[test]
fn suitable_arguments_are_accepted() {
    let results = [
        check(value("float"), 1.0f32),
        check(value("float3"), [1.0f32; 3]),
        check(value("float3"), [1.0f32; 4]),
        check(value("S8"), Pair(1.0, 2)),
        check(value("int"), Arg::Value { bytes: vec![0; 4], data_type: None }),
        check(pointer("float4", false), &mut [0.0f32; 12]),
        check(pointer("float", true), &[[0.0f32; 3]; 2]),
        check(pointer("S8", true), &[Pair(1.0, 2)]),
        check(pointer("void", true), &[0u16]),
        check(pointer("int", false), Arg::Null),
        check(ParamKind::Local(data_type("int")), Arg::Local(64)),
    ];
    results.into_iter().for_each(Result::unwrap);
}

#[test]
fn a_wrong_argument_names_the_parameter_and_both_types() {
    for (result, expected, given) in [
        (check(value("float"), 1.0f64), "float", "a value of type `double`"),
        (check(value("uint"), 1i32), "uint", "a value of type `int`"),
        (check(value("float2"), 1.0f32), "float2", "a value of type `float`"),
        (check(value("S12"), 1u8), "S12 /* 12 bytes */", "a value of type `uchar`"),
        (check(value("long"), Arg::Null), "long", "a null pointer"),
        (check(pointer("int", false), 0), "global int*", "a value of type `int`"),
        (check(pointer("int", true), &mut [0i64]), "global const int*", "a slice of `long`"),
        (check(pointer("int", false), Arg::Local(4)), "global int*", "4 bytes of local memory"),
    ] {
        let message = format!("parameter `p` is `{expected}`, but the argument is {given}");
        assert_eq!(result, Err(message));
    }
    assert!(check(pointer("S12", true), &[Pair(1.0, 2)]).unwrap_err().contains("(8 bytes)"));
}

#[test]
fn a_near_miss_says_what_to_write_and_that_is_accepted() {
    use kernel_abi::{ImageAccess, ImageDim, ImageFormat, ImageLayout, ImageType};

    let local = || ParamKind::Local(data_type("int"));
    let image = || ParamKind::Image(ImageType { dim: ImageDim::D1, access: ImageAccess::ReadOnly });
    let layout = ImageLayout::new(ImageDim::D1, &[1], ImageFormat::R32F).unwrap();
    let (ints, triples) = (|| pointer("int", false), || pointer("int3", false));
    for (wrong, advice, right) in [
        (check(ints(), &[0]), "slice of `int`; lend it with `&mut`", check(ints(), &mut [0])),
        (check(triples(), &mut [[0; 3]]), "pass `[T; 4]`", check(triples(), &mut [[0; 4]])),
        (check(local(), 64), "`Arg::local::<T>(len)`", check(local(), Arg::local::<i32>(16))),
        (check(image(), &[0f32]), "`ImageLayout::view`", check(image(), layout.view(&[0f32]))),
    ] {
        assert!(wrong.as_ref().is_err_and(|message| message.contains(advice)), "{wrong:?}");
        assert_eq!(right, Ok(()));
    }
}

#[test]
fn local_memory_is_counted_in_a_kernels_elements() {
    assert!(matches!(Arg::local::<f64>(5), Arg::Local(40)));
    assert!(matches!(Arg::local::<[f32; 3]>(5), Arg::Local(80)));
    assert!(matches!(Arg::local::<Pair>(5), Arg::Local(40)));
    assert!(matches!(Arg::local::<f64>(usize::MAX), Arg::Local(u64::MAX)));
}

#[test]
fn a_wrong_count_shows_the_prototype() {
    let signature = Signature::new("k", vec![Param::new("n", value("int"))]);
    let error = signature.check_args(args![1, 2]).unwrap_err();
    assert_eq!(error.to_string(), "`k(int n)` takes 1 argument(s), but the launch has 2");
}

#[test]
fn parts_of_one_buffer_share_a_region() {
    let signature = Signature::new("k", vec![Param::new("p", pointer("void", true)); 4]);
    let [first, second] = [8, 16].map(|size| RawBuffer::new(HostMemory::zeroed(size).unwrap()));
    let (part, lent) = (first.slice(2, 4).unwrap(), [1u8; 3]);
    let args = args![&part, &second, &first, &lent];
    let mut bound = HostArgs::bind(&signature, args).unwrap();
    let places = bound.args.iter().map(|arg| match arg {
        HostArg::Memory { region, bytes } => (bound.regions[*region].bytes().len(), bytes.clone()),
        other => panic!("{other:?}"),
    });
    assert_eq!(places.collect::<Vec<_>>(), [(8, 2..6), (16, 0..16), (8, 0..8), (3, 0..3)]);
    let writable = bound.regions.iter_mut().map(|region| region.bytes_mut().is_some());
    assert_eq!(writable.collect::<Vec<_>>(), [true, true, false]);
}
