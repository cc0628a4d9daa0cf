//! Chooses the SIMD width, and refuses what the GPU cannot hold.

use ir_core::abi::{CompileOptions, Limits, Signature};
use ir_core::{AddressSpace, Error, Function, Kernel, Module, Result, Type, TypeKind};

use crate::{Arch, Simd};

/// The sub-groups that the kernel sees, and the threads that run it.
pub(super) struct Width {
    pub(super) sub_group_size: u32,
    /// `None` leaves the choice to the driver, as long as the kernel cannot tell.
    pub(super) simd: Option<Simd>,
}

/// The width that the kernel or the options fix, or else the one that fills the platform best.
pub(super) fn choose_width(
    kernel: &Kernel,
    arch: &Arch,
    options: &CompileOptions,
) -> Result<Width> {
    let module = kernel.to_module()?;
    let function = module.kernel()?;
    let refuse = |construct: String| Error::unsupported(construct, function.source_loc());
    let demand = function.required_sub_group_size().filter(|_| arch.sub_groups);
    let fixed = function.choose_sub_group_size(options.sub_group_size)?.or(demand);

    let items = group_items(kernel.signature(), options);
    let best = arch.platform.map(|platform| {
        let best = platform.best_simd(items.unwrap_or(USUAL_GROUP_ITEMS), local_bytes(&module));
        let fits = items.is_none_or(|items| items <= platform.max_group_items);
        let most = platform.max_group_items;
        best.filter(|_| fits).ok_or_else(|| {
            refuse(format!("a work-group of more than {most} work-items on {platform}"))
        })
    });
    let best = best.transpose()?;
    let lanes = match fixed {
        None if arch.sub_groups => {
            return Ok(Width { sub_group_size: best.unwrap_or(Simd::X16).lanes(), simd: best });
        }
        None | Some(1) => return Ok(Width { sub_group_size: 1, simd: best }),
        Some(lanes) => lanes,
    };
    let widths = arch.platform.map_or(Simd::ALL, |platform| platform.simd_widths());
    let simd = Simd::from_lanes(lanes).filter(|simd| arch.sub_groups && widths.contains(simd));
    let simd = simd.ok_or_else(|| refuse(format!("a sub-group size of {lanes} on {arch}")))?;
    match arch.platform.zip(items) {
        Some((platform, items)) if !platform.fits(simd, items) => {
            Err(refuse(format!("a work-group of {items} in sub-groups of {lanes} on {platform}")))
        }
        _ => Ok(Width { sub_group_size: lanes, simd: Some(simd) }),
    }
}

/// What a device chooses when a launch gives no size.
pub(crate) const USUAL_GROUP_ITEMS: u32 = 256;

/// The work-items in a group, if the kernel or the range hint tells.
pub(crate) fn group_items(signature: &Signature, options: &CompileOptions) -> Option<u32> {
    let hinted = || Some(options.range_hint?.resolve(signature, &Limits::default()).ok()?.local);
    Some(signature.required_group_size.or_else(hinted)?.into_iter().fold(1, u32::saturating_mul))
}

/// The size of the module's local variables.
pub(crate) fn local_bytes(module: &Module) -> u64 {
    let local = module.ptr_in(AddressSpace::Local);
    let variables = module.globals().into_iter().filter(|it| it.ty() == local && it.is_used());
    variables.fold(0, |end: u64, variable| {
        let start = end.checked_next_multiple_of(variable.align().max(1).into());
        start.unwrap_or(end).saturating_add(variable.value_type().size())
    })
}

/// Refuses doubles that the device lacks, and more local memory than it has.
pub(super) fn check(kernel: Function<'_>, arch: &Arch) -> Result<()> {
    let bytes = local_bytes(kernel.module());
    if let Some(platform) = arch.platform.filter(|it| bytes > it.max_local_bytes.into()) {
        let most = platform.max_local_bytes;
        let construct =
            format!("declaring {bytes} bytes of local memory, over {platform}'s {most},");
        return Err(Error::unsupported(construct, kernel.source_loc()));
    }
    if arch.f64 {
        return Ok(());
    }
    let in_code = kernel.insts().into_iter().find_map(|inst| {
        let uses = inst.operands().iter().chain([&*inst]).any(|value| has_double(value.ty()));
        uses.then(|| inst.source_loc().or_else(|| kernel.source_loc()))
    });
    let in_params = kernel.params().iter().any(|param| has_double(param.ty()));
    match in_code.or_else(|| in_params.then(|| kernel.source_loc())) {
        Some(loc) => {
            let device = arch.platform.map_or("this device", |platform| platform.name);
            Err(Error::unsupported(format!("`double`, which {device} lacks,"), loc))
        }
        None => Ok(()),
    }
}

fn has_double(ty: Type<'_>) -> bool {
    match ty.kind() {
        TypeKind::Vector { element, .. } | TypeKind::Array { element, .. } => has_double(element),
        TypeKind::Struct { fields, .. } => fields.into_iter().any(has_double),
        kind => kind == TypeKind::Float(64),
    }
}
