//! What a module records about its hidden arguments: its fault sites and its scratch memory.
//!
//! Each tuple of `!ks.fault_sites` is `(kind, message, file, line, column)`, followed for an access
//! by `(name, element bytes, "bytes" or "param", number)`. Each tuple of `!ks.scratch` is
//! `(fixed, per group, per work-item)`, and the launch gets their sum.

use kernel_abi::{Extent, FaultKind, FaultObject, FaultSite, ScratchSize, Slot};

use super::WorkItem;
use crate::{Axis, Builder, Error, Metadata, Module, Op, Result, SourceLoc, Value};

const SITES: &str = "ks.fault_sites";
const SCRATCH: &str = "ks.scratch";
const KINDS: [(&str, FaultKind); 7] = [
    ("read", FaultKind::ReadOutOfBounds),
    ("write", FaultKind::WriteOutOfBounds),
    ("read_only", FaultKind::WriteToReadOnly),
    ("misaligned", FaultKind::Misaligned),
    ("invalid_pointer", FaultKind::InvalidPointer),
    ("unreachable", FaultKind::Unreachable),
    ("divergent_barrier", FaultKind::DivergentBarrier),
];

impl Module {
    /// Lists further places where the kernel can fault, and returns the number that [`Op::Fault`]
    /// takes for the first of them.
    pub fn add_fault_sites(&self, sites: &[FaultSite]) -> u32 {
        let first = self.named_metadata(SITES).len() as u32;
        sites.iter().for_each(|site| self.add_named_metadata(SITES, &self.encode_site(site)));
        first
    }

    /// The places where the kernel can fault, by number.
    pub fn fault_sites(&self) -> Result<Vec<FaultSite>> {
        let sites = self.named_metadata(SITES);
        sites.iter().map(|items| decode_site(items).ok_or_else(|| malformed(SITES))).collect()
    }

    /// The scratch memory that [`Builder::reserve_scratch`] has asked for.
    pub fn scratch_size(&self) -> Result<ScratchSize> {
        let add = |sum: ScratchSize, items: &Vec<Metadata<'_>>| {
            let [fixed, per_group, per_work_item] = &items[..] else { return None };
            Some(ScratchSize {
                fixed: sum.fixed.checked_add(number(fixed)?)?,
                per_group: sum.per_group.checked_add(number(per_group)?)?,
                per_work_item: sum.per_work_item.checked_add(number(per_work_item)?)?,
            })
        };
        let parts = self.named_metadata(SCRATCH);
        parts.iter().try_fold(ScratchSize::default(), add).ok_or_else(|| malformed(SCRATCH))
    }

    fn encode_site(&self, site: &FaultSite) -> Vec<Metadata<'_>> {
        let text = |text: &str| Metadata::String(text.to_owned());
        let int = |int: u64| Metadata::Constant(self.i64().const_int(int));
        let mut items = match KINDS.iter().find(|(_, kind)| *kind == site.kind) {
            Some((name, _)) => vec![text(name), text("")],
            None => vec![text("failed"), text(&site.kind.to_string())],
        };
        items.extend(match &site.loc {
            Some(loc) => [text(&loc.file), int(loc.line.into()), int(loc.column.into())],
            None => [text(""), int(0), int(0)],
        });
        if let Some(object) = &site.object {
            items.extend([text(&object.name), int(object.element_bytes)]);
            items.extend(match object.extent {
                Extent::Bytes(bytes) => [text("bytes"), int(bytes)],
                Extent::Param(param) => [text("param"), int(param.into())],
            });
        }
        items
    }
}

impl<'m> Builder<'m> {
    /// Asks for more scratch memory, and gives its address, a multiple of [`Slot::ALIGN`]. All
    /// work-items get the same address, and the memory starts each launch as zeros.
    #[track_caller]
    pub fn reserve_scratch(&self, size: ScratchSize) -> Value<'m> {
        let (module, align) = (self.module(), u64::from(Slot::ALIGN));
        // A malformed list is reported when the hidden arguments are lowered.
        let earlier = self.scratch_bytes(module.scratch_size().unwrap_or_default());
        let parts = [size.fixed.saturating_add(align), size.per_group, size.per_work_item];
        module.add_named_metadata(
            SCRATCH,
            &parts.map(|part| Metadata::Constant(module.i64().const_int(part))),
        );
        let start = self.and(self.add(earlier, align - 1), !(align - 1));
        self.offset_ptr(self.op(Op::Scratch, &[]), start)
    }

    /// What `size` comes to in this launch, as an `i64`.
    pub(crate) fn scratch_bytes(&self, size: ScratchSize) -> Value<'m> {
        let i64 = self.module().i64();
        [(size.per_group, WorkItem::GroupCount), (size.per_work_item, WorkItem::GlobalSize)]
            .into_iter()
            .filter(|&(each, _)| each != 0)
            .fold(i64.const_int(size.fixed), |sum, (each, query)| {
                let times =
                    |product, axis| self.mul(product, self.op(Op::WorkItem(query, axis), &[]));
                self.add(sum, Axis::ALL.into_iter().fold(i64.const_int(each), times))
            })
    }
}

fn decode_site(items: &[Metadata<'_>]) -> Option<FaultSite> {
    let [kind, message, file, line, column, object @ ..] = items else { return None };
    let small = |item| u32::try_from(number(item)?).ok();
    let kind = match kind.as_str()? {
        "failed" => FaultKind::Failed(message.as_str()?.to_owned()),
        name => KINDS.into_iter().find(|kind| kind.0 == name)?.1,
    };
    let loc =
        SourceLoc { file: file.as_str()?.to_owned(), line: small(line)?, column: small(column)? };
    let mut site = FaultSite::new(kind, Some(loc).filter(|loc| loc.line != 0));
    if let [name, element_bytes, how, size] = object {
        let extent = match how.as_str()? {
            "param" => Extent::Param(small(size)?),
            _ => Extent::Bytes(number(size)?),
        };
        let (name, element_bytes) = (name.as_str()?.to_owned(), number(element_bytes)?);
        site.object = Some(FaultObject { name, element_bytes, extent });
    }
    Some(site)
}

fn number(item: &Metadata<'_>) -> Option<u64> {
    item.as_constant()?.const_u64()
}

fn malformed(name: &str) -> Error {
    Error::Invalid(format!("`!{name}` is malformed"))
}
