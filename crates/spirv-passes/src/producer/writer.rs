//! A SPIR-V module in the making, with each type and constant declared once.

use rspirv::dr::{self, Instruction, Operand};
use rspirv::spirv::{self, Capability, Decoration, ExecutionMode, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Writer {
    pub(super) module: dr::Module,
    last_id: Word,
    declared: FxHashMap<(Op, Option<Word>, Vec<Operand>), Word>,
    function: dr::Function,
    variables: Vec<Instruction>,
}

pub(super) fn ids(words: impl IntoIterator<Item = Word>) -> Vec<Operand> {
    words.into_iter().map(Operand::IdRef).collect()
}

pub(super) fn literal(value: u32) -> Operand {
    Operand::LiteralBit32(value)
}

impl Writer {
    pub(super) fn finish(mut self) -> dr::Module {
        self.require(Capability::Shader);
        let model =
            vec![spirv::AddressingModel::Logical.into(), spirv::MemoryModel::GLSL450.into()];
        self.module.memory_model = Some(Instruction::new(Op::MemoryModel, None, None, model));
        if let Some(entry) = self.function.blocks.first_mut() {
            entry.instructions.splice(..0, self.variables);
        }
        self.function.end = Some(Instruction::new(Op::FunctionEnd, None, None, Vec::new()));
        self.module.functions.insert(0, self.function);
        let mut header = dr::ModuleHeader::new(self.last_id + 1);
        header.set_version(1, 3);
        self.module.header = Some(header);
        self.module
    }

    pub(super) fn new_id(&mut self) -> Word {
        self.last_id += 1;
        self.last_id
    }

    pub(super) fn has(&self, capability: Capability) -> bool {
        self.module.capabilities.iter().any(|inst| inst.operands == [capability.into()])
    }

    pub(super) fn require(&mut self, capability: Capability) {
        if !self.has(capability) {
            self.module.capabilities.push(Instruction::new(
                Op::Capability,
                None,
                None,
                vec![capability.into()],
            ));
        }
    }

    pub(super) fn extension(&mut self, name: &str) {
        if !self.module.extensions.iter().any(|inst| inst.operands == [name.into()]) {
            let extension = Instruction::new(Op::Extension, None, None, vec![name.into()]);
            self.module.extensions.push(extension);
        }
    }

    /// The id of an extended instruction set.
    pub(super) fn import(&mut self, name: &str) -> Word {
        let known = self.module.ext_inst_imports.iter().find(|inst| inst.operands == [name.into()]);
        known.and_then(|inst| inst.result_id).unwrap_or_else(|| {
            let id = self.new_id();
            let import = Instruction::new(Op::ExtInstImport, None, Some(id), vec![name.into()]);
            self.module.ext_inst_imports.push(import);
            id
        })
    }

    pub(super) fn execution_mode(&mut self, function: Word, mode: ExecutionMode, values: &[u32]) {
        let mut operands = vec![Operand::IdRef(function), mode.into()];
        operands.extend(values.iter().copied().map(literal));
        self.module.execution_modes.push(Instruction::new(Op::ExecutionMode, None, None, operands));
    }

    pub(super) fn decorate(&mut self, id: Word, decoration: Decoration, value: Option<Operand>) {
        let operands = [Operand::IdRef(id), decoration.into()].into_iter().chain(value).collect();
        self.module.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
    }

    pub(super) fn decorate_first_member(
        &mut self,
        id: Word,
        decoration: Decoration,
        value: Option<Operand>,
    ) {
        let operands =
            [Operand::IdRef(id), literal(0), decoration.into()].into_iter().chain(value).collect();
        self.module.annotations.push(Instruction::new(Op::MemberDecorate, None, None, operands));
    }

    /// Declares a type, a constant or a variable that is like no other.
    pub(super) fn declare_new(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.new_id();
        self.module.types_global_values.push(Instruction::new(op, ty, Some(id), operands));
        id
    }

    pub(super) fn declare(&mut self, op: Op, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let key = (op, ty, operands);
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.declare_new(op, ty, key.2.clone());
            self.declared.insert(key, id);
            id
        })
    }

    pub(super) fn void(&mut self) -> Word {
        self.declare(Op::TypeVoid, None, Vec::new())
    }

    pub(super) fn bool(&mut self) -> Word {
        self.declare(Op::TypeBool, None, Vec::new())
    }

    pub(super) fn int(&mut self, bits: u32, signed: bool) -> Word {
        if bits == 64 {
            self.require(Capability::Int64);
        }
        self.declare(Op::TypeInt, None, vec![literal(bits), literal(signed.into())])
    }

    pub(super) fn uint(&mut self) -> Word {
        self.int(32, false)
    }

    pub(super) fn float(&mut self, bits: u32) -> Word {
        if bits == 64 {
            self.require(Capability::Float64);
        }
        self.declare(Op::TypeFloat, None, vec![literal(bits)])
    }

    /// `lane` itself, if there is only one.
    pub(super) fn vector(&mut self, lane: Word, lanes: u32) -> Word {
        if lanes == 1 {
            lane
        } else {
            self.declare(Op::TypeVector, None, vec![Operand::IdRef(lane), literal(lanes)])
        }
    }

    pub(super) fn pointer(&mut self, class: StorageClass, to: Word) -> Word {
        self.declare(Op::TypePointer, None, vec![class.into(), Operand::IdRef(to)])
    }

    pub(super) fn constant(&mut self, ty: Word, width: u32, bits: u64) -> Word {
        match (width, bits) {
            (1, 0) => self.declare(Op::ConstantFalse, Some(ty), Vec::new()),
            (1, _) => self.declare(Op::ConstantTrue, Some(ty), Vec::new()),
            (32, _) => self.declare(Op::Constant, Some(ty), vec![literal(bits as u32)]),
            _ => self.declare(Op::Constant, Some(ty), vec![Operand::LiteralBit64(bits)]),
        }
    }

    pub(super) fn number(&mut self, value: u32) -> Word {
        let uint = self.uint();
        self.constant(uint, 32, value.into())
    }

    pub(super) fn variable(&mut self, class: StorageClass, ty: Word, value: Option<Word>) -> Word {
        let pointer = Some(self.pointer(class, ty));
        let operands = [class.into()].into_iter().chain(ids(value)).collect();
        if class != StorageClass::Function {
            return self.declare_new(Op::Variable, pointer, operands);
        }
        let id = self.new_id();
        self.variables.push(Instruction::new(Op::Variable, pointer, Some(id), operands));
        id
    }

    pub(super) fn begin_function(&mut self) -> Word {
        let (void, id) = (self.void(), self.new_id());
        let ty = self.declare(Op::TypeFunction, None, ids([void]));
        let operands = vec![spirv::FunctionControl::NONE.into(), Operand::IdRef(ty)];
        self.function.def = Some(Instruction::new(Op::Function, Some(void), Some(id), operands));
        id
    }

    pub(super) fn begin_block(&mut self, id: Word) {
        let label = Some(Instruction::new(Op::Label, None, Some(id), Vec::new()));
        self.function.blocks.push(dr::Block { label, instructions: Vec::new() });
    }

    pub(super) fn push(&mut self, inst: Instruction) {
        if let Some(block) = self.function.blocks.last_mut() {
            block.instructions.push(inst);
        }
    }

    pub(super) fn statement(&mut self, op: Op, operands: Vec<Operand>) {
        self.push(Instruction::new(op, None, None, operands));
    }

    pub(super) fn compute(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.new_id();
        self.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }
}
