//! Reads the `kernel_arg_*` metadata of SPIR into the kernel form's signatures.

use ir_core::abi::{DataType, ParamKind, ScalarType};
use ir_core::kernel::{describe_kernel, signature_of};
use ir_core::{Function, Module};

pub(crate) const LISTS: [&str; 6] = [
    "kernel_arg_addr_space",
    "kernel_arg_access_qual",
    "kernel_arg_type",
    "kernel_arg_base_type",
    "kernel_arg_type_qual",
    "kernel_arg_name",
];

pub(crate) fn adopt(module: &Module) {
    module.kernels().into_iter().for_each(describe);
    // The lists would go stale when a pass adds a parameter.
    for function in module.functions() {
        LISTS.iter().for_each(|list| function.remove_metadata(list));
    }
}

/// What one of the [`LISTS`] says of parameter `index`.
pub(crate) fn listed(kernel: Function<'_>, list: &str, index: usize) -> Option<String> {
    let text = kernel.metadata(list)?.get(index)?.as_str()?.to_owned();
    Some(text).filter(|text| !text.is_empty())
}

fn describe(kernel: Function<'_>) {
    let entry = |list, index| listed(kernel, list, index);
    for index in 0..kernel.params().len() {
        if let Some(name) = entry("kernel_arg_name", index) {
            kernel.attributes().of_param(index).set_string("ks.name", &name);
        }
    }
    // A parameter that no device takes is reported if and when this kernel is asked for.
    let Ok(mut signature) = signature_of(kernel) else { return };
    for (index, param) in signature.params.iter_mut().enumerate() {
        let spelled = entry("kernel_arg_base_type", index).or(entry("kernel_arg_type", index));
        let Some(spelled) = spelled else { continue };
        let named = data_type(kernel.module(), spelled.strip_suffix('*').unwrap_or(&spelled));
        match &mut param.kind {
            ParamKind::Buffer { element, read_only, .. } => {
                *element = named;
                let qualifiers = entry("kernel_arg_type_qual", index).unwrap_or_default();
                *read_only |= qualifiers.split(' ').any(|qualifier| qualifier == "const");
            }
            ParamKind::Local(element) => *element = named,
            ParamKind::Value(DataType::Opaque { name, .. }) => *name = spelled,
            ParamKind::Value(ty) if named.scalar().is_some() => *ty = named,
            _ => {}
        }
    }
    describe_kernel(kernel, &signature);
}

/// The type that clang spells `text`.
fn data_type(module: &Module, text: &str) -> DataType {
    let text = text.trim();
    let opaque = |size| DataType::Opaque { name: text.to_owned(), size };
    let between = |open, close| text.strip_suffix(close)?.split_once(open);
    if let Some(("", plain)) = between("_Atomic(", ")") {
        data_type(module, plain)
    } else if let Some((scalar, lanes)) = between(" __attribute__((ext_vector_type(", ")))") {
        let vector = data_type(module, scalar).scalar().zip(lanes.parse().ok());
        vector.map_or_else(|| opaque(None), |(scalar, lanes)| DataType::Vector(scalar, lanes))
    } else if let Some((element, len)) = text.strip_suffix(']').and_then(|it| it.rsplit_once('[')) {
        let sizes = data_type(module, element).size().zip(len.parse().ok());
        opaque(sizes.and_then(|(size, len)| size.checked_mul(len)))
    } else if text.ends_with('*') {
        opaque(Some(8))
    } else if text.starts_with("enum ") {
        DataType::Scalar(ScalarType::I32)
    } else if text == "bool" {
        opaque(Some(1))
    } else {
        let short = text.replace("unsigned ", "u").replace("signed ", "").replace("atomic_", "");
        DataType::from_name(&short).unwrap_or_else(|| opaque(record_size(module, text)))
    }
}

/// The size of a struct or a union. A module has no type for one that its code never looks into.
fn record_size(module: &Module, text: &str) -> Option<u64> {
    let names = match text.split_once(' ') {
        Some((keyword, tag)) => vec![format!("{keyword}.{tag}")],
        None => vec![format!("struct.{text}"), format!("union.{text}")],
    };
    let ty = names.iter().find_map(|name| module.find_struct_type(name))?;
    Some(ty).filter(|ty| ty.is_sized()).map(|ty| ty.size()).filter(|&size| size > 0)
}
