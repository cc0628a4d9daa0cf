//! From an address to its function, file and line, through the object's symbols and DWARF.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gimli::{EndianArcSlice, LittleEndian};
use ir_core::SourceLoc;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SymbolKind};

use crate::loader::Elf;

type Tables = addr2line::Context<EndianArcSlice<LittleEndian>>;

/// The function that the instruction at `address` belongs to, and then each that it was inlined
/// into, whichever engine loaded it. There are none if no compiled function is there.
///
/// ```
/// let module = ir_core::Module::parse("f.ll", "define void @f() { ret void }")?;
/// let code = cpu_jit::Engine::new().compile(module)?;
/// assert_eq!(cpu_jit::locate(code.address("f")?.addr())[0].function, "f");
/// # Ok::<(), cpu_jit::Error>(())
/// ```
pub fn locate(address: usize) -> Vec<Frame> {
    crate::engine::code_at(address).map(|code| code.frames(address)).unwrap_or_default()
}

/// A place in a function. It prints as `name at file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function's name in the source, or else its symbol's.
    pub function: String,
    /// The place, if the code has line tables and they know it.
    pub loc: Option<SourceLoc>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.loc.as_ref().map_or(Ok(()), |loc| write!(f, " at {loc}"))
    }
}

/// A function of machine code.
pub(super) struct Routine<'a> {
    pub(super) name: &'a str,
    pub(super) range: Range<usize>,
}

/// Reads nothing until it is first asked.
pub(crate) struct Symbolizer {
    object: Arc<[u8]>,
    tables: OnceLock<Option<Mutex<Tables>>>,
}

impl Symbolizer {
    pub(crate) fn new(object: Arc<[u8]>) -> Self {
        Self { object, tables: OnceLock::new() }
    }

    pub(crate) fn frames(&self, address: usize) -> Vec<Frame> {
        let routines = self.routines();
        let Some(routine) = routines.iter().find(|routine| routine.range.contains(&address)) else {
            return Vec::new();
        };
        let mut frames = Vec::new();
        self.with_tables(|tables| {
            let mut found = tables.find_frames(address as u64).skip_all_loads().ok()?;
            while let Some(frame) = found.next().ok()? {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                let function = name.as_deref().unwrap_or(routine.name).to_owned();
                frames.push(Frame { function, loc: frame.location.and_then(source_loc) });
            }
            Some(())
        });
        if frames.is_empty() {
            frames.push(Frame { function: routine.name.to_owned(), loc: None });
        }
        frames
    }

    /// The functions, internal ones too.
    pub(super) fn routines(&self) -> Vec<Routine<'_>> {
        let Ok(elf) = Elf::parse(&*self.object) else { return Vec::new() };
        let functions = elf.symbols().filter(|s| s.kind() == SymbolKind::Text && s.size() > 0);
        let routines = functions.filter_map(|symbol| {
            let start = loaded_address(&elf, &symbol)? as usize;
            let range = start..start.checked_add(symbol.size() as usize)?;
            Some(Routine { name: symbol.name().ok()?, range })
        });
        routines.collect()
    }

    /// Each address in `range` at which a new source line starts.
    pub(super) fn lines(&self, range: &Range<usize>) -> Vec<(usize, SourceLoc)> {
        let lines = self.with_tables(|tables| {
            let rows = tables.find_location_range(range.start as u64, range.end as u64).ok()?;
            Some(rows.filter_map(|(at, _, loc)| Some((at as usize, source_loc(loc)?))).collect())
        });
        lines.unwrap_or_default()
    }

    fn with_tables<T>(&self, read: impl FnOnce(&Tables) -> Option<T>) -> Option<T> {
        let tables = self.tables.get_or_init(|| read_tables(&self.object).map(Mutex::new));
        read(&tables.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn read_tables(object: &[u8]) -> Option<Tables> {
    let elf = Elf::parse(object).ok()?;
    let section = |id: gimli::SectionId| {
        let bytes = relocated(&elf, id.name()).unwrap_or_default();
        Ok::<_, gimli::Error>(EndianArcSlice::new(bytes.into(), LittleEndian))
    };
    Tables::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()
}

/// A debug section, with the addresses and offsets that a linker would have filled in.
fn relocated(elf: &Elf<'_>, name: &str) -> Option<Vec<u8>> {
    let section = elf.section_by_name(name)?;
    let mut bytes = section.data().ok()?.to_vec();
    for (offset, relocation) in section.relocations() {
        let (RelocationKind::Absolute, RelocationTarget::Symbol(symbol)) =
            (relocation.kind(), relocation.target())
        else {
            continue;
        };
        let address = loaded_address(elf, &elf.symbol_by_index(symbol).ok()?).unwrap_or(0);
        let value = address.wrapping_add_signed(relocation.addend()).to_le_bytes();
        let value = value.get(..usize::from(relocation.size() / 8))?;
        bytes.get_mut(offset as usize..)?.get_mut(..value.len())?.copy_from_slice(value);
    }
    Some(bytes)
}

/// A section that was not loaded is at 0, so a symbol in it gives its offset.
fn loaded_address<'a>(elf: &Elf<'a>, symbol: &impl ObjectSymbol<'a>) -> Option<u64> {
    elf.section_by_index(symbol.section_index()?).ok()?.address().checked_add(symbol.address())
}

fn source_loc(location: addr2line::Location<'_>) -> Option<SourceLoc> {
    let (file, line) = (location.file?.to_owned(), location.line?);
    Some(SourceLoc { file, line, column: location.column.unwrap_or(0) })
}
