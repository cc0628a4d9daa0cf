//! Bounds on input, far above real use. Past them, LLVM or a pass would overflow its stack or seem
//! to hang.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Loops};
use crate::{
    AddressSpace, Error, Function, Global, InstKind, Metadata, Module, Result, Type, TypeKind,
};

const MAX_FILE_GIB: u64 = 1;
/// Of brackets in text, and of types within types.
const MAX_NESTING: u32 = 1024;
/// A struct of two structs of two structs, and so on, has exponentially many.
const MAX_FIELDS: u64 = 1 << 20;
const MAX_LOOP_NESTING: u32 = 128;
const MAX_CONSTANT_MIB: u64 = 128;
const MAX_UNROLL_COUNT: u64 = 4096;

/// Reads source or IR from a file, which may be a pipe that never ends.
pub fn read_input(path: &Path) -> io::Result<Vec<u8>> {
    let (file, limit) = (File::open(path)?, MAX_FILE_GIB << 30);
    let (size, mut bytes) = (file.metadata()?.len(), Vec::new());
    if size <= limit {
        bytes.try_reserve_exact(size as usize)?;
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit {
        let message = format!("it is over the limit of {MAX_FILE_GIB} GiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    } else if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is UTF-16; save it as UTF-8"));
    }
    Ok(bytes)
}

/// LLVM's parser recurses once for each bracket of text IR.
pub(crate) fn check_brackets(name: &str, text: &[u8]) -> Result<()> {
    let (mut depth, mut line, mut skip_until) = (0u32, 1, None);
    for &byte in text {
        line += u64::from(byte == b'\n');
        match (skip_until, byte) {
            (Some(end), _) if byte == end || (end, byte) == (b'\n', b'\r') => skip_until = None,
            (Some(_), _) => {}
            (None, b';') => skip_until = Some(b'\n'),
            (None, b'"') => skip_until = Some(b'"'),
            (None, b'(' | b'[' | b'{' | b'<') => depth += 1,
            (None, b')' | b']' | b'}' | b'>') => depth = depth.saturating_sub(1),
            (None, _) => {}
        }
        if depth > MAX_NESTING {
            let message = format!("{name}:{line}: brackets nest more than {MAX_NESTING} deep");
            return Err(Error::Parse(message));
        }
    }
    Ok(())
}

/// Passes walk a type by recursion, and visit each field of each field.
pub(crate) fn check_types(module: &Module) -> Result<()> {
    let mut known = FxHashMap::default();
    let mut check = |ty| measure(ty, 0, &mut known).map(drop);
    let unplaced = |construct| Error::unsupported(construct, None);
    module.globals().iter().try_for_each(|global| check(global.value_type())).map_err(unplaced)?;
    for function in module.functions() {
        check(function.function_type()).map_err(unplaced)?;
        let mut by_value = (0..function.params().len())
            .filter_map(|index| function.attributes().of_param(index).ty("byval"));
        by_value.try_for_each(&mut check).map_err(unplaced)?;
        for inst in function.insts() {
            let ty = match inst.kind() {
                InstKind::Alloca { ty, .. } | InstKind::Gep { source: ty, .. } => ty,
                InstKind::Store { value, .. } | InstKind::ExtractValue { aggregate: value, .. } => {
                    value.ty()
                }
                _ => inst.ty(),
            };
            check(ty).map_err(|construct| Error::unsupported(construct, inst.source_loc()))?;
        }
    }
    Ok(())
}

/// The levels within `ty` and its number of fields, or the construct that is past a limit.
fn measure<'m>(
    ty: Type<'m>,
    around: u32,
    known: &mut FxHashMap<Type<'m>, (u32, u64)>,
) -> Result<(u32, u64), String> {
    let too_deep = || format!("a type that nests more than {MAX_NESTING} deep");
    if let Some(&found) = known.get(&ty) {
        return Ok(found);
    } else if around > MAX_NESTING {
        return Err(too_deep());
    }
    let parts = match ty.kind() {
        TypeKind::Array { element, .. } => vec![element],
        TypeKind::Struct { fields, .. } => fields,
        TypeKind::Function { result, params, .. } => [vec![result], params].concat(),
        _ => Vec::new(),
    };
    let (mut levels, mut fields) = (0, 0);
    for part in parts {
        let (inner_levels, inner_fields) = measure(part, around + 1, known)?;
        (levels, fields) = (levels.max(inner_levels + 1), fields + inner_fields + 1);
    }
    if levels > MAX_NESTING {
        return Err(too_deep());
    } else if fields > MAX_FIELDS {
        return Err(format!("a type of more than {MAX_FIELDS} fields at all its levels"));
    }
    known.insert(ty, (levels, fields));
    Ok((levels, fields))
}

/// Holds a module with one kernel, and only what that uses, to the limits.
pub(crate) fn bound_kernel(module: &Module) -> Result<()> {
    let constants = module.globals().into_iter().filter(|&global| goes_into_the_code(global));
    let bytes = constants.map(|global| global.value_type().size()).fold(0, u64::saturating_add);
    if bytes > MAX_CONSTANT_MIB << 20 {
        let construct = format!("more than {MAX_CONSTANT_MIB} MiB of constant data");
        return Err(Error::unsupported(construct, module.kernel()?.source_loc()));
    }
    module.functions().into_iter().try_for_each(|function| {
        drop_huge_unroll_counts(function);
        check_loop_nesting(function)
    })
}

/// Program-scope variables, and local ones with no initial value, have limits of their own.
fn goes_into_the_code(global: Global<'_>) -> bool {
    global.is_read_only()
        || match global.ty().address_space().and_then(AddressSpace::from_number) {
            Some(AddressSpace::Global) => false,
            Some(AddressSpace::Local) => global.initializer().is_some_and(|it| !it.is_undefined()),
            _ => true,
        }
}

/// A count is only a hint, but LLVM would make that many copies.
fn drop_huge_unroll_counts(function: Function<'_>) {
    let is_huge = |property: &Metadata<'_>| {
        let Metadata::Tuple(items) = property else { return false };
        let [name, count] = &items[..] else { return false };
        name.as_str() == Some("llvm.loop.unroll.count")
            && count.as_constant().and_then(|count| count.const_u64()) > Some(MAX_UNROLL_COUNT)
    };
    for end in function.blocks().into_iter().filter_map(|block| block.terminator()) {
        if end.metadata("llvm.loop").is_some_and(|properties| properties.iter().any(is_huge)) {
            end.remove_metadata("llvm.loop");
        }
    }
}

/// Compile time grows with the cube of the depth.
fn check_loop_nesting(function: Function<'_>) -> Result<()> {
    if function.blocks().len() <= MAX_LOOP_NESTING as usize {
        return Ok(());
    }
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let Some(deep) = loops.ids().find(|&id| loops[id].depth >= MAX_LOOP_NESTING) else {
        return Ok(());
    };
    let loc = cfg.blocks()[loops[deep].header].terminator().and_then(|end| end.source_loc());
    Err(Error::unsupported(format!("a nest of more than {MAX_LOOP_NESTING} loops"), loc))
}
