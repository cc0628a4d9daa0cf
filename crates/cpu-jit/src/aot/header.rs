//! Writes a kernel's C header: the launcher that all kernels share, and a table and a typed
//! function for this one.

use ir_core::abi::internal::{Count, CountInput, CountOp};
use ir_core::abi::{DataType, LaunchDescription, Limits, Param, ParamKind, ScalarType, Slot};
use ir_core::{Error, Result};

use super::properties::{Properties, Variant};
use crate::Isa;

const LAUNCHER: &str = include_str!("launcher.h");

/// A kernel's header, for C99 and C++.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The file's contents.
    pub text: String,
    /// What the kernel uses that C has no launcher for, such as "printf". The header then declares
    /// only the entries.
    pub no_launcher: Option<&'static str>,
}

/// The header for the object that [`compile`](super::compile) made along with `description`.
pub fn header(description: &LaunchDescription) -> Result<Header> {
    let code = Properties::read(description).filter(|_| names_own_params(description));
    let code = &code.ok_or_else(|| {
        Error::unsupported("a C header for anything but an object for the CPU", None)
    })?;
    let stem = &identifier(&description.signature.name);
    let signature = comment(&description.signature.to_string());
    let entries: String =
        code.variants.iter().map(|v| format!("ks_entry {};\n", v.entry)).collect();
    let obstacle = obstacle(description);
    let launcher = match obstacle {
        None => launcher(description, code, stem),
        Some(what) => format!("/* There is no {stem}_launch, because the kernel uses {what}. */\n"),
    };
    let text = format!(
        "/* Made by kernelsmith for the kernel {signature}. */\n\n{LAUNCHER}\n\
         #ifndef KERNELSMITH_KERNEL_{stem}\n#define KERNELSMITH_KERNEL_{stem}\n\n\
         #ifdef __cplusplus\nextern \"C\" {{\n#endif\n{entries}#ifdef __cplusplus\n}}\n#endif\n\n\
         {launcher}\n#endif\n"
    );
    Ok(Header { text, no_launcher: obstacle })
}

/// Whether the hidden arguments refer only to parameters that exist, as in any undamaged file.
fn names_own_params(description: &LaunchDescription) -> bool {
    let exists = |param: u32| (param as usize) < description.signature.params.len();
    let of_slot = |slot: &Slot| match *slot {
        Slot::BufferBytes(param) | Slot::WritableBytes(param) => exists(param),
        _ => true,
    };
    let of_input = |input| !matches!(input, CountInput::Param(param) if !exists(param));
    let of_count = |count: &Count| count.fold(of_input, |_, left, right| left && right);
    let hidden = &description.hidden;
    hidden.slots.iter().all(of_slot) && hidden.scratch_counts.iter().all(of_count)
}

fn obstacle(description: &LaunchDescription) -> Option<&'static str> {
    let of_slot = |slot: &Slot| match slot {
        Slot::PrintfBuffer => Some("printf"),
        Slot::Variables => Some("program-scope variables"),
        _ => None,
    };
    let of_param = |param: &Param| match &param.kind {
        ParamKind::Value(ty) if ty.size().is_none() => Some("a value of unknown size"),
        ParamKind::Value(_) | ParamKind::Buffer { .. } | ParamKind::Local(_) => None,
        _ => Some("images"),
    };
    let (slots, params) = (&description.hidden.slots, &description.signature.params);
    slots.iter().find_map(of_slot).or_else(|| params.iter().find_map(of_param))
}

fn launcher(description: &LaunchDescription, code: &Properties, stem: &str) -> String {
    let (signature, hidden, assume) = (&description.signature, &description.hidden, code.assume);
    let (params, args) = parameters(description);
    let variants = code.variants.iter().map(|variant| {
        let Variant { isa, entry, lanes, fixed_bytes, chunk_bytes } = variant;
        format!("{{\"{isa}\", {}, {entry}, {lanes}, {fixed_bytes}, {chunk_bytes}}}", level(*isa))
    });
    let places = hidden.fault_sites.iter().map(|site| site.loc.as_ref().map(|loc| loc.to_string()));
    let places =
        places.chain([None]).map(|loc| literal(loc.as_deref().unwrap_or("an unknown line")));

    let limits = Limits::default();
    let [x, y, z] = assume.local_size.or(signature.required_group_size).unwrap_or_default();
    let flags = [
        (code.observes_groups || assume.local_size.is_some(), "KS_OBSERVES_GROUPS"),
        (signature.uniform_groups || assume.local_size.is_some(), "KS_UNIFORM_GROUPS"),
        (assume.small_ids, "KS_SMALL_IDS"),
        (description.flush_denormals, "KS_FLUSH_DENORMALS"),
    ];
    let flags: String =
        flags.iter().filter(|f| f.0).map(|(_, name)| format!(" | {name}")).collect();
    let scratch = hidden.scratch;
    let counted = hidden.scratch_counts.iter().map(|count| c_count(count, &signature.params));
    let per_item: Vec<_> =
        std::iter::once(scratch.per_work_item.to_string()).chain(counted).collect();
    format!(
        "/* Runs the kernel, and returns when it has finished. */\n\
         static inline ks_status {stem}_launch({params}) {{\n    \
             static const ks_variant variants[] = {variants};\n    \
             static const char *const faults[] = {places};\n    \
             {storage}const ks_kernel kernel = {{\n        \
                 variants, {variant_count}, faults, {fault_count}, 0{flags},\n        \
                 {{{x}, {y}, {z}}}, {row_multiple}, {max_group}, {max_local}, {{{fixed}, {per_group}, {per_item}}},\n    \
             }};\n    \
             const ks_arg args[] = {args};\n    \
             uint64_t slots[sizeof args / sizeof args[0]];\n    \
             return ks_run(&kernel, launch, args, slots);\n\
         }}\n",
        params = params.join(", "),
        variants = initializer(variants),
        places = initializer(places),
        args = initializer(args.into_iter()),
        variant_count = code.variants.len(),
        fault_count = hidden.fault_record_words(),
        row_multiple = assume.row_multiple,
        max_group = limits.max_group_items,
        max_local = limits.max_local_bytes,
        fixed = scratch.fixed,
        per_group = scratch.per_group,
        storage = if hidden.scratch_counts.is_empty() { "static " } else { "" },
        per_item = per_item.join(" + "),
    )
}

/// A count as an expression in the launch function.
fn c_count(count: &Count, params: &[Param]) -> String {
    let names = names(params);
    let input = |input| match input {
        CountInput::Number(number) => format!("(uint64_t){number}"),
        CountInput::GlobalSize(axis) => {
            format!("ks_min(ks_max(launch->global[{}], 1), INT32_MAX)", axis as u8)
        }
        CountInput::Param(at) => {
            let ty = match &params[at as usize].kind {
                ParamKind::Value(ty) if ty.size() == Some(1) => "uint8_t",
                ParamKind::Value(ty) if ty.size() == Some(2) => "uint16_t",
                ParamKind::Value(ty) if ty.size() == Some(4) => "int32_t",
                _ => "int64_t",
            };
            format!("ks_count(({ty}){})", names[at as usize])
        }
    };
    count.fold(input, |op, left, right| match op {
        CountOp::Add => format!("ks_count((int64_t)({left} + {right}))"),
        CountOp::Subtract => format!("ks_count((int64_t){left} - (int64_t){right})"),
        CountOp::Multiply => format!("ks_count((int64_t)({left} * {right}))"),
        CountOp::Divide => format!("({left} / ks_max({right}, 1))"),
        CountOp::Min => format!("ks_min({left}, {right})"),
    })
}

/// The C function's parameters, and the `ks_arg` for each of the entry's slots.
fn parameters(description: &LaunchDescription) -> (Vec<String>, Vec<String>) {
    let (signature, slots) = (&description.signature, &description.hidden.slots);
    let names = names(&signature.params);
    let measured = |slot: &Slot| match *slot {
        Slot::BufferBytes(param) | Slot::WritableBytes(param) => Some(param as usize),
        _ => None,
    };
    let (mut params, mut args) = (vec!["const ks_launch *launch".to_owned()], Vec::new());
    for (index, (param, name)) in signature.params.iter().zip(&names).enumerate() {
        match &param.kind {
            ParamKind::Value(DataType::Scalar(scalar)) => {
                params.push(format!("{} {name}", c_type(Some(*scalar))));
                args.push(format!("{{KS_VALUE, &{name}, sizeof {name}}}"));
            }
            ParamKind::Value(DataType::Vector(scalar, lanes)) => {
                params.push(format!("const {} {name}[{lanes}]", c_type(Some(*scalar))));
                args.push(format!("{{KS_VALUE, {name}, {lanes} * sizeof {name}[0]}}"));
            }
            ParamKind::Value(ty) => {
                params.push(format!("const void *{name}"));
                args.push(format!("{{KS_VALUE, {name}, {}}}", ty.size().unwrap_or(0)));
            }
            ParamKind::Buffer { element, read_only, .. } => {
                let qualifier = if *read_only { "const " } else { "" };
                params.push(format!("{qualifier}{} *{name}", c_type(element.scalar())));
                args.push(format!("{{KS_BUFFER, {name}, 0}}"));
                if slots.iter().any(|slot| measured(slot) == Some(index)) {
                    params.push(format!("uint64_t {name}bytes"));
                }
            }
            _ => {
                params.push(format!("uint64_t {name}bytes"));
                args.push(format!("{{KS_LOCAL, NULL, {name}bytes}}"));
            }
        }
    }
    args.extend(slots.iter().map(|slot| match (slot, measured(slot)) {
        (Slot::WritableBytes(_), Some(index)) if is_read_only(&signature.params[index]) => {
            "{KS_NUMBER, NULL, 0}".to_owned()
        }
        (_, Some(index)) => format!("{{KS_NUMBER, NULL, {}bytes}}", names[index]),
        (Slot::FaultRecord, _) => "{KS_FAULTS, NULL, 0}".to_owned(),
        _ => "{KS_SCRATCH, NULL, 0}".to_owned(),
    }));
    args.push("{KS_END, NULL, 0}".to_owned());
    (params, args)
}

fn is_read_only(param: &Param) -> bool {
    matches!(param.kind, ParamKind::Buffer { read_only: true, .. })
}

/// The closing underscore keeps each name clear of C++'s keywords and of the system's macros.
fn names(params: &[Param]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (index, param) in params.iter().enumerate() {
        let mut name = identifier(&param.name) + "_";
        while names.contains(&name) {
            name += &format!("{index}_");
        }
        names.push(name);
    }
    names
}

/// `name`, with what C does not allow in an identifier replaced.
pub(super) fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("k{plain}") }
}

fn c_type(scalar: Option<ScalarType>) -> String {
    match scalar {
        None => "void".to_owned(),
        Some(scalar @ (ScalarType::F32 | ScalarType::F64)) => scalar.name().to_owned(),
        Some(scalar) if scalar.is_signed() => format!("int{}_t", scalar.size() * 8),
        Some(scalar) => format!("uint{}_t", scalar.size() * 8),
    }
}

/// What the launcher's `ks_machine_level` must at least give.
fn level(isa: Isa) -> u8 {
    match isa.resolve() {
        Isa::None | Isa::X64 | Isa::Host => 0,
        Isa::Sse42 => 1,
        Isa::Avx => 2,
        Isa::Avx2NoFma => 3,
        Isa::Avx2 => 4,
        Isa::Avx512NoFma | Isa::Avx512 => 5,
    }
}

fn initializer(items: impl Iterator<Item = String>) -> String {
    format!("{{\n{}    }}", items.map(|item| format!("        {item},\n")).collect::<String>())
}

/// Text that can neither end a comment nor start one, even by way of a spliced line.
fn comment(text: &str) -> String {
    text.replace(char::is_control, " ").replace("*/", "* /").replace("/*", "/ *")
}

fn literal(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
