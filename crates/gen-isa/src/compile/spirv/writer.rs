//! The words of a SPIR-V module in the making, with each type and constant declared once.

use std::collections::BTreeSet;

use rspirv::spirv::{self, Capability, Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

/// The most operands that an instruction can have beside its type and its result.
pub(super) const MAX_OPERANDS: usize = 0xffff - 3;

/// A run of instructions.
#[derive(Default)]
pub(super) struct Section(Vec<Word>);

impl Section {
    pub(super) fn push(&mut self, op: Op, operands: &[Word]) {
        self.0.push((operands.len() as Word + 1) << 16 | op as Word);
        self.0.extend(operands);
    }
}

/// A literal string.
pub(super) fn text(text: &str) -> Vec<Word> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().map(|&word| Word::from_le_bytes(word)).collect()
}

#[derive(Default)]
pub(super) struct Writer {
    /// The entry point and its modes.
    pub(super) entry: Section,
    /// The function's header, up to its first label, and then its variables.
    pub(super) prologue: Section,
    pub(super) code: Section,
    capabilities: BTreeSet<Word>,
    extensions: BTreeSet<&'static str>,
    names: Section,
    annotations: Section,
    declarations: Section,
    declared: FxHashMap<(Op, Vec<Word>), Word>,
    ids: Word,
}

impl Writer {
    /// The id of the OpenCL instruction set.
    pub(super) const LIBRARY: Word = 1;

    /// The module, as version 1.2 unless it needs the sub-group operations of 1.3.
    pub(super) fn finish(mut self) -> Vec<u8> {
        use Capability::{Addresses, GroupNonUniform, Kernel, Linkage};
        [Addresses, Kernel, Linkage].into_iter().for_each(|it| self.require(it));
        let minor = if self.capabilities.contains(&(GroupNonUniform as Word)) { 3 } else { 2 };
        let mut head =
            Section(vec![spirv::MAGIC_NUMBER, 1 << 16 | minor << 8, 0, self.new_id(), 0]);
        self.capabilities.iter().for_each(|&it| head.push(Op::Capability, &[it]));
        self.extensions.iter().for_each(|name| head.push(Op::Extension, &text(name)));
        head.push(Op::ExtInstImport, &[vec![Self::LIBRARY], text("OpenCL.std")].concat());
        let model =
            [spirv::AddressingModel::Physical64 as Word, spirv::MemoryModel::OpenCL as Word];
        head.push(Op::MemoryModel, &model);
        // Drivers allow generic pointers and the newer atomics only to OpenCL C 2.0.
        self.entry.push(Op::Source, &[spirv::SourceLanguage::OpenCL_C as Word, 200_000]);
        let sections = [
            head,
            self.entry,
            self.names,
            self.annotations,
            self.declarations,
            self.prologue,
            self.code,
        ];
        sections.into_iter().flat_map(|it| it.0).flat_map(Word::to_le_bytes).collect()
    }

    pub(super) fn new_id(&mut self) -> Word {
        self.ids += 1;
        Self::LIBRARY + self.ids
    }

    pub(super) fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as Word);
    }

    pub(super) fn extension(&mut self, name: &'static str) {
        self.extensions.insert(name);
    }

    /// Names a value for people, who meet the name again in IGC's dumps.
    pub(super) fn name(&mut self, id: Word, name: &str) {
        if (1..256).contains(&name.len()) && !name.contains('\0') {
            self.names.push(Op::Name, &[vec![id], text(name)].concat());
        }
    }

    pub(super) fn decorate(&mut self, id: Word, decoration: Decoration, values: &[Word]) {
        self.annotations.push(Op::Decorate, &[&[id, decoration as Word], values].concat());
    }

    /// Declares a type, a constant or a variable that is like no other.
    pub(super) fn declare_new(&mut self, op: Op, ty: Option<Word>, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.declarations.push(op, &[ty.as_slice(), &[id], operands].concat());
        id
    }

    pub(super) fn declare(&mut self, op: Op, ty: Option<Word>, operands: &[Word]) -> Word {
        let key = (op, [ty.as_slice(), operands].concat());
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.declare_new(op, ty, operands);
            self.declared.insert(key, id);
            id
        })
    }

    pub(super) fn int(&mut self, bits: u32) -> Word {
        match bits {
            1 => return self.declare(Op::TypeBool, None, &[]),
            8 => self.require(Capability::Int8),
            16 => self.require(Capability::Int16),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.declare(Op::TypeInt, None, &[bits, 0])
    }

    pub(super) fn float(&mut self, bits: u32) -> Word {
        match bits {
            16 => self.require(Capability::Float16),
            64 => self.require(Capability::Float64),
            _ => {}
        }
        self.declare(Op::TypeFloat, None, &[bits])
    }

    pub(super) fn vector(&mut self, lane: Word, lanes: u32) -> Word {
        if lanes > 4 {
            self.require(Capability::Vector16);
        }
        self.declare(Op::TypeVector, None, &[lane, lanes])
    }

    pub(super) fn array(&mut self, element: Word, len: u64) -> Word {
        let len = self.integer(64, len);
        self.declare(Op::TypeArray, None, &[element, len])
    }

    pub(super) fn pointer(&mut self, class: StorageClass, to: Word) -> Word {
        if class == StorageClass::Generic {
            self.require(Capability::GenericPointer);
        }
        self.declare(Op::TypePointer, None, &[class as Word, to])
    }

    /// The number of type `ty`, which is `width` bits wide, that has these `bits`.
    pub(super) fn constant(&mut self, ty: Word, width: u32, bits: u64) -> Word {
        match (width, bits) {
            (1, 0) => self.declare(Op::ConstantFalse, Some(ty), &[]),
            (1, _) => self.declare(Op::ConstantTrue, Some(ty), &[]),
            (64, _) => self.declare(Op::Constant, Some(ty), &[bits as Word, (bits >> 32) as Word]),
            _ => self.declare(Op::Constant, Some(ty), &[bits as Word & Word::MAX >> (32 - width)]),
        }
    }

    pub(super) fn integer(&mut self, width: u32, value: u64) -> Word {
        let ty = self.int(width);
        self.constant(ty, width, value)
    }

    pub(super) fn null(&mut self, ty: Word) -> Word {
        self.declare(Op::ConstantNull, Some(ty), &[])
    }

    /// Appends an instruction that gives a `ty`.
    pub(super) fn compute(&mut self, op: Op, ty: Word, operands: &[Word]) -> Word {
        let id = self.new_id();
        self.code.push(op, &[&[ty, id], operands].concat());
        id
    }
}
