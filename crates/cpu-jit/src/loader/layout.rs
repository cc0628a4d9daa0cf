//! Decides where in the mapping each part of an object file goes.

use object::elf;
use object::read::elf::SectionHeader;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionIndex, SymbolIndex};
use object::{RelocationFlags, RelocationTarget};
use rustc_hash::FxHashMap;

use super::memory::PAGE;
use super::{Elf, malformed};
use crate::Result;

/// The size of a stub, and of an entry of the address table.
pub(super) const SLOT: usize = 8;

/// Offsets from the start of the mapping.
#[derive(Default)]
pub(super) struct Layout {
    sections: FxHashMap<SectionIndex, usize>,
    /// Variables that belong to no section.
    pub(super) common: FxHashMap<SymbolIndex, usize>,
    /// The number of each symbol's stub and table entry, for those that need them.
    pub(super) slots: FxHashMap<SymbolIndex, usize>,
    pub(super) stubs: usize,
    pub(super) table: usize,
    pub(super) code_end: usize,
    pub(super) constants_end: usize,
    pub(super) len: usize,
    pub(super) align: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Code,
    Constants,
    Variables,
}

impl Layout {
    pub(super) fn plan(elf: &Elf<'_>) -> Result<Self> {
        let mut layout = Self::default();
        let mut sections = Vec::new();
        for section in elf.sections() {
            let name = section.name().map_err(malformed)?;
            let Some(segment) = segment_of(name, section.elf_section_header())? else {
                continue;
            };
            // The unwinder reads its table up to an entry of length zero.
            let terminator = if name == ".eh_frame" { 4 } else { 0 };
            let size = section.size().saturating_add(terminator);
            sections.push((segment, section.index(), size, section.align()));
            for (_, relocation) in section.relocations() {
                layout.claim_slot(elf, relocation.flags(), relocation.target())?;
            }
        }
        let slot_bytes = (layout.slots.len() * SLOT) as u64;

        layout.place(&sections, Segment::Code)?;
        layout.stubs = layout.reserve(slot_bytes, SLOT as u64)?;
        layout.code_end = layout.reserve(0, PAGE as u64)?;
        layout.table = layout.reserve(slot_bytes, SLOT as u64)?;
        layout.place(&sections, Segment::Constants)?;
        layout.constants_end = layout.reserve(0, PAGE as u64)?;
        layout.place(&sections, Segment::Variables)?;
        for symbol in elf.symbols().filter(ObjectSymbol::is_common) {
            let align = symbol.elf_symbol().st_value.get(LittleEndian);
            let offset = layout.reserve(symbol.size(), align)?;
            layout.common.insert(symbol.index(), offset);
        }
        layout.len = layout.reserve(0, PAGE as u64)?.max(PAGE);
        Ok(layout)
    }

    /// Where a section goes, if it is loaded at all.
    pub(super) fn section(&self, index: SectionIndex) -> Option<usize> {
        self.sections.get(&index).copied()
    }

    fn claim_slot(
        &mut self,
        elf: &Elf<'_>,
        flags: RelocationFlags,
        target: RelocationTarget,
    ) -> Result<()> {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) = (flags, target)
        else {
            return Ok(());
        };
        let external = elf.symbol_by_index(symbol).map_err(malformed)?.is_undefined();
        if reads_table(r_type) || r_type == elf::R_X86_64_PLT32 && external {
            let next = self.slots.len();
            self.slots.entry(symbol).or_insert(next);
        }
        Ok(())
    }

    fn place(&mut self, sections: &[(Segment, SectionIndex, u64, u64)], of: Segment) -> Result<()> {
        for &(_, index, size, align) in sections.iter().filter(|section| section.0 == of) {
            let offset = self.reserve(size, align)?;
            self.sections.insert(index, offset);
        }
        Ok(())
    }

    fn reserve(&mut self, size: u64, align: u64) -> Result<usize> {
        let (size, align) = (size as usize, align.max(1) as usize);
        let start = self.len.checked_next_multiple_of(align).filter(|_| align.is_power_of_two());
        let end = start.and_then(|start| start.checked_add(size));
        match (start, end.filter(|&end| end.max(align) <= i32::MAX as usize)) {
            (Some(start), Some(end)) => {
                (self.len, self.align) = (end, self.align.max(align));
                Ok(start)
            }
            _ => Err(malformed("its code and variables do not fit in 2 GiB")),
        }
    }
}

/// Whether a relocation refers to its symbol's entry in the address table.
pub(super) fn reads_table(r_type: u32) -> bool {
    matches!(r_type, elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX)
}

fn segment_of(name: &str, header: &elf::SectionHeader64<LittleEndian>) -> Result<Option<Segment>> {
    let has = |flag: u32| header.sh_flags(LittleEndian) & u64::from(flag) != 0;
    if [".ctors", ".dtors", ".init_array", ".fini_array"].iter().any(|list| name.starts_with(list))
    {
        return Err(malformed("global constructors and destructors are not supported"));
    }
    match (has(elf::SHF_ALLOC), has(elf::SHF_EXECINSTR), has(elf::SHF_WRITE)) {
        (false, ..) => Ok(None),
        (_, true, true) => Err(malformed("a section is both writable and executable")),
        (_, true, false) => Ok(Some(Segment::Code)),
        (_, false, false) => Ok(Some(Segment::Constants)),
        (_, false, true) => Ok(Some(Segment::Variables)),
    }
}
