//! Copies an object's sections into place and patches the addresses in them.
//!
//! The formulas are those of the System V AMD64 ABI, for position-independent code.

use object::{Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationTarget};
use object::{SymbolIndex, elf};

use super::layout::{Layout, SLOT, reads_table};
use super::{Elf, malformed};
use crate::Result;

/// `jmp *offset(%rip)`, whose 32-bit offset follows.
const INDIRECT_JUMP: [u8; 2] = [0xff, 0x25];
const JUMP_LEN: usize = 6;

/// Fills `memory`, which starts at the address `base`. `addresses` has each symbol's, by index.
pub(super) fn fill(
    elf: &Elf<'_>,
    layout: &Layout,
    addresses: &[usize],
    base: usize,
    memory: &mut [u8],
) -> Result<()> {
    for (symbol, slot) in &layout.slots {
        let (stub, entry) = (layout.stubs + slot * SLOT, layout.table + slot * SLOT);
        write(memory, entry, &addresses[symbol.0].to_le_bytes())?;
        write(memory, stub, &INDIRECT_JUMP)?;
        write(memory, stub + 2, &((entry - stub - JUMP_LEN) as u32).to_le_bytes())?;
    }
    let patcher = Patcher { elf, layout, addresses, base };
    for section in elf.sections() {
        let Some(start) = layout.section(section.index()) else { continue };
        let bytes = &mut memory[start..start + section.size() as usize];
        write(bytes, 0, section.data().map_err(malformed)?)?;
        for (offset, relocation) in section.relocations() {
            patcher.apply(&relocation, base + start, offset as usize, bytes)?;
        }
    }
    Ok(())
}

struct Patcher<'a> {
    elf: &'a Elf<'a>,
    layout: &'a Layout,
    addresses: &'a [usize],
    base: usize,
}

impl Patcher<'_> {
    /// Patches `bytes`, the section at the address `start`, at `offset`.
    fn apply(&self, rel: &Relocation, start: usize, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
            (rel.flags(), rel.target())
        else {
            return Err(malformed("a relocation names no symbol"));
        };
        let value = (self.target(symbol, r_type)? as i64).wrapping_add(rel.addend());
        let distance = value.wrapping_sub(start.wrapping_add(offset) as i64);
        let name = || self.elf.symbol_by_index(symbol).and_then(|s| s.name()).unwrap_or_default();
        match r_type {
            elf::R_X86_64_NONE => Ok(()),
            elf::R_X86_64_64 => write(bytes, offset, &value.to_le_bytes()),
            elf::R_X86_64_PC64 | elf::R_X86_64_GOTPC64 => {
                write(bytes, offset, &distance.to_le_bytes())
            }
            // Variables of the medium code model, as offsets from the address table.
            elf::R_X86_64_GOTOFF64 => {
                write(bytes, offset, &value.wrapping_sub(self.table() as i64).to_le_bytes())
            }
            _ if reads_table(r_type)
                || matches!(
                    r_type,
                    elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 | elf::R_X86_64_GOTPC32
                ) =>
            {
                let distance = i32::try_from(distance).map_err(|_| {
                    malformed(format!(
                        "`{}` is too far away for code that takes it to be `dso_local`; compile \
                         that code with -fPIC",
                        name()
                    ))
                })?;
                write(bytes, offset, &distance.to_le_bytes())
            }
            _ => Err(malformed(format!(
                "`{}` is reached by a relocation of type {r_type}; only position-independent code \
                 is supported",
                name()
            ))),
        }
    }

    fn table(&self) -> usize {
        self.base + self.layout.table
    }

    /// The address that a relocation refers to: the symbol's own, its stub's or its entry's.
    fn target(&self, symbol: SymbolIndex, r_type: u32) -> Result<usize> {
        Ok(match self.layout.slots.get(&symbol) {
            Some(slot) if reads_table(r_type) => self.table() + slot * SLOT,
            Some(slot)
                if r_type == elf::R_X86_64_PLT32
                    && self.elf.symbol_by_index(symbol).map_err(malformed)?.is_undefined() =>
            {
                self.base + self.layout.stubs + slot * SLOT
            }
            _ => self.addresses[symbol.0],
        })
    }
}

fn write(memory: &mut [u8], offset: usize, bytes: &[u8]) -> Result<()> {
    let place = memory.get_mut(offset..).and_then(|rest| rest.get_mut(..bytes.len()));
    place.ok_or_else(|| malformed("a relocation lies outside its section"))?.copy_from_slice(bytes);
    Ok(())
}
