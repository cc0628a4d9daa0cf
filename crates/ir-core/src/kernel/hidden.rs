//! What a module records about its hidden arguments: its fault sites and its scratch memory.
//!
//! Each tuple of `!ks.fault_sites` is `(kind, message, file, line, column)`, followed for an access
//! by `(name, element bytes, "bytes" or "param", number)`. Each tuple of `!ks.scratch` is
//! `(fixed, per group, per work-item)`, and the launch gets their sum. The kernel's attribute
//! `ks.scratch_counts` lists further bytes for each work-item, as [`Count`]s with commas between.

use kernel_abi::internal::{Count, CountInput, CountOp, Extent, FaultObject};
use kernel_abi::{FaultKind, FaultSite, ScratchSize, Slot};

use super::WorkItem;
use crate::{Axis, Builder, Error, Function, Metadata, Module, Op, Result, SourceLoc, Value};

const SITES: &str = "ks.fault_sites";
const SCRATCH: &str = "ks.scratch";
const COUNTS: &str = "ks.scratch_counts";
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
    #[doc(hidden)]
    pub fn add_fault_sites(&self, sites: &[FaultSite]) -> u32 {
        let first = self.named_metadata(SITES).len() as u32;
        sites.iter().for_each(|site| self.add_named_metadata(SITES, &self.encode_site(site)));
        first
    }

    /// The places where the kernel can fault, by number.
    #[doc(hidden)]
    pub fn fault_sites(&self) -> Result<Vec<FaultSite>> {
        let sites = self.named_metadata(SITES);
        sites.iter().map(|items| decode_site(items).ok_or_else(|| malformed(SITES))).collect()
    }

    /// The scratch memory that [`Builder::reserve_scratch`] has asked for.
    #[doc(hidden)]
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

impl Function<'_> {
    /// What [`Builder::reserve_counted_scratch`] has asked for in this kernel.
    #[doc(hidden)]
    pub fn scratch_counts(self) -> Result<Vec<Count>> {
        let params = self.params();
        let is_sound = |input| match input {
            CountInput::Param(position) => params.get(position as usize).is_some_and(|param| {
                matches!(param.ty().kind(), crate::TypeKind::Int(8 | 16 | 32 | 64))
            }),
            _ => true,
        };
        let read = |text: &str| {
            text.parse().ok().filter(|count: &Count| count.fold(is_sound, |_, a, b| a && b))
        };
        let text = self.attributes().string(COUNTS).unwrap_or_default();
        let counts: Option<_> = text.split_terminator(',').map(read).collect();
        counts.ok_or_else(|| Error::Invalid(format!("`{COUNTS}` is malformed")))
    }

    /// Like [`scratch_counts`](Self::scratch_counts), and leaves the kernel without any.
    #[doc(hidden)]
    pub fn take_scratch_counts(self) -> Result<Vec<Count>> {
        let counts = self.scratch_counts()?;
        if !counts.is_empty() {
            self.set_scratch_counts(&[]);
        }
        Ok(counts)
    }

    /// Replaces the kernel's [`scratch_counts`](Self::scratch_counts).
    #[doc(hidden)]
    pub fn set_scratch_counts(self, counts: &[Count]) {
        let texts: Vec<_> = counts.iter().map(Count::to_string).collect();
        self.attributes().set_string(COUNTS, &texts.join(","));
    }
}

impl<'m> Builder<'m> {
    /// In a kernel, makes the launch fail with `message` and the builder's
    /// [debug location](Self::set_debug_loc) unless `cond` holds. The work-item goes on. Unchecked
    /// launches make this check too.
    #[track_caller]
    pub fn assert(&self, cond: Value<'m>, message: &str) {
        let (module, loc) = (self.module(), self.debug_loc().map(|loc| loc.source_loc()));
        let site = FaultSite::new(FaultKind::Failed(message.into()), loc);
        let site = module.i32().const_int(module.add_fault_sites(&[site]));
        self.if_likely(cond, || (), || _ = self.op(Op::Fault, &[site, module.i64().zero()]));
    }

    /// Like [`reserve_scratch`](Self::reserve_scratch), for so many `bytes` for each work-item as
    /// the launch's arguments call for. The builder must be in the kernel itself.
    #[track_caller]
    #[doc(hidden)]
    pub fn reserve_counted_scratch(&self, bytes: Count) -> Value<'m> {
        let (start, kernel) = (self.reserve_scratch(ScratchSize::default()), self.function());
        let mut counts = kernel.scratch_counts().unwrap_or_default();
        counts.push(bytes);
        kernel.set_scratch_counts(&counts);
        start
    }

    /// What `count` comes to in this launch, as an `i64`. The builder must be in the kernel itself.
    #[track_caller]
    #[doc(hidden)]
    pub fn count(&self, count: &Count) -> Value<'m> {
        let (i64, params) = (self.module().i64(), self.function().params());
        let clamp = |value: Value<'m>| match value.const_u64() {
            Some(number) => i64.const_int(number.min(Count::MAX)),
            None => self.umin(value, Count::MAX),
        };
        let input = |input| {
            clamp(match input {
                CountInput::Number(number) => i64.const_int(number),
                CountInput::GlobalSize(axis) => {
                    self.op(Op::WorkItem(WorkItem::GlobalSize, axis), &[])
                }
                CountInput::Param(position) => match params.get(position as usize) {
                    Some(&short) if short.ty().size() < 4 => self.convert_unsigned(short, i64),
                    Some(&signed) => self.max(self.convert_signed(signed, i64), 0),
                    None => i64.zero(),
                },
            })
        };
        count.fold(input, |op, left, right| match op {
            CountOp::Add => clamp(self.add(left, right)),
            CountOp::Subtract => self.max(self.sub(left, right), 0),
            CountOp::Multiply => clamp(self.mul(left, right)),
            // GPUs take far longer over a division of 64 bits.
            CountOp::Divide => {
                let [left, right] = [left, right].map(|it| self.trunc(it, self.module().i32()));
                self.zext(self.udiv(left, self.umax(right, 1)), i64)
            }
            CountOp::Min => self.umin(left, right),
        })
    }

    /// Asks for more scratch memory, and gives its address, a multiple of [`Slot::ALIGN`]. All
    /// work-items get the same address, and the memory starts each launch as zeros.
    #[track_caller]
    #[doc(hidden)]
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

    /// What `size` and the kernel's counts come to in this launch, as an `i64`.
    pub(crate) fn scratch_bytes(&self, size: ScratchSize) -> Value<'m> {
        let i64 = self.module().i64();
        let counts = self.function().scratch_counts().unwrap_or_default();
        let add = |sum, count| self.add(sum, self.count(count));
        let per_work_item = counts.iter().fold(i64.const_int(size.per_work_item), add);
        [
            (i64.const_int(size.per_group), WorkItem::GroupCount),
            (per_work_item, WorkItem::GlobalSize),
        ]
        .into_iter()
        .filter(|(each, _)| !each.is_zero())
        .fold(i64.const_int(size.fixed), |sum, (each, query)| {
            let times = |product, axis| self.mul(product, self.op(Op::WorkItem(query, axis), &[]));
            self.add(sum, Axis::ALL.into_iter().fold(each, times))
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
