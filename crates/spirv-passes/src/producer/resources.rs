//! Variables, descriptors, builtins and specialisation constants, each declared on first use.

use ir_core::abi::vulkan::{Content, Descriptor, SpecConstant, SpecValue};
use ir_core::abi::{Axis, ImageDim, ImageType, ScalarType, Signature};
use ir_core::{Function, InstKind, Op as KernelOp, Type, TypeKind, Value};
use rspirv::dr::Operand;
use rspirv::spirv::{
    self, BuiltIn, Capability, Decoration, Dim, ExecutionMode, Op, StorageClass, Word,
};
use rustc_hash::FxHashMap;

use super::Producer;
use super::writer::{ids, literal};
use crate::target::{Array, Vk};

/// The ids of the group's size come first, and those of `local` parameters after this one.
pub(super) const WORK_DIM_ID: u32 = 3;

pub(super) struct Resources<'m> {
    arrays: FxHashMap<Value<'m>, (Word, StorageClass)>,
    views: Vec<View>,
    /// The parameters whose buffers no other parameter reaches.
    restricted: Vec<u32>,
    builtins: Vec<(BuiltIn, Word)>,
    bindings: FxHashMap<u32, Word>,
    spec_constants: FxHashMap<u32, Word>,
    push_constants: Option<Word>,
    required_group_size: Option<[u32; 3]>,
    groups_in_one_row: bool,
    /// Whether work-items may read what others of the launch wrote to buffers or images.
    communicates: bool,
}

/// A storage buffer, seen as an array of one type.
#[derive(Clone, Copy)]
struct View {
    binding: u32,
    element: Word,
    variable: Word,
    block: Word,
}

/// A loaded image or sampler.
pub(super) struct Handle {
    pub(super) id: Word,
    pub(super) ty: Word,
    /// The type of an image's channels.
    pub(super) lane: Word,
    pub(super) descriptor: Descriptor,
}

impl Resources<'_> {
    pub(super) fn new(kernel: Function<'_>, signature: &Signature) -> Self {
        let insts = kernel.insts();
        let is_restricted = |&at: &u32| kernel.attributes().of_param(at as usize).has("noalias");
        let communicates = insts.iter().any(|inst| match inst.kind() {
            InstKind::Load { access, .. } | InstKind::Store { access, .. } => access.volatile,
            InstKind::Call { args, .. } if matches!(inst.op(), Some(KernelOp::Barrier(_))) => {
                args[0].const_u64().is_none_or(|fences| fences > 1)
            }
            kind => matches!(kind, InstKind::Fence(_)),
        });
        Self {
            arrays: FxHashMap::default(),
            views: Vec::new(),
            restricted: (0..kernel.params().len() as u32).filter(is_restricted).collect(),
            builtins: Vec::new(),
            bindings: FxHashMap::default(),
            spec_constants: FxHashMap::default(),
            push_constants: None,
            required_group_size: signature.required_group_size,
            groups_in_one_row: insts.iter().any(|&inst| Vk::of(inst) == Some(Vk::LocalIndex)),
            communicates,
        }
    }

    /// The variables that the entry point must list.
    pub(super) fn interface(&self) -> impl Iterator<Item = Word> {
        self.builtins.iter().map(|builtin| builtin.1)
    }
}

impl<'m> Producer<'_, 'm> {
    /// A pointer to the value of type `ty` at `ptr`, and its storage class.
    pub(super) fn address(&mut self, ptr: Value<'m>, ty: Type<'m>) -> Option<(Word, StorageClass)> {
        let (base, mut index) = match ptr.operation() {
            Some(InstKind::Gep { source, base, indices }) if indices.len() == 1 => {
                let index = match indices[0].const_u64() {
                    // Folding restates a constant index in bytes.
                    Some(index) => {
                        let word_bytes = ty.scalar().size();
                        self.out.number((index.wrapping_mul(source.size()) / word_bytes) as u32)
                    }
                    None => self.value(indices[0])?,
                };
                (base, index)
            }
            _ => (ptr, self.out.number(0)),
        };
        if ty.is_vector() {
            let (uint, by) = (self.out.uint(), self.out.number(ty.lanes().ilog2()));
            index = self.out.compute(Op::ShiftRightLogical, uint, ids([index, by]));
        }
        let element = self.ty(ty)?;
        self.element(base, (element, ty.size() as u32), index)
    }

    /// A pointer into an array, whose elements have this type and size. Only a buffer can be seen
    /// with several types.
    pub(super) fn element(
        &mut self,
        base: Value<'m>,
        (ty, bytes): (Word, u32),
        index: Word,
    ) -> Option<(Word, StorageClass)> {
        let (path, class) = match base.as_global().and_then(Array::of) {
            Some(Array::Bound(binding)) => {
                let path = vec![self.storage_buffer(binding, ty, bytes), self.out.number(0), index];
                (path, StorageClass::StorageBuffer)
            }
            _ => self.array(base).map(|(variable, class)| (vec![variable, index], class))?,
        };
        let pointer = self.out.pointer(class, ty);
        Some((self.out.compute(Op::AccessChain, pointer, ids(path)), class))
    }

    fn array(&mut self, base: Value<'m>) -> Option<(Word, StorageClass)> {
        if let Some(&known) = self.resources.arrays.get(&base) {
            return Some(known);
        }
        let global = base.as_global();
        let ty = match base.operation() {
            Some(InstKind::Alloca { ty, .. }) => ty,
            _ => global?.value_type(),
        };
        let TypeKind::Array { element, len } = ty.kind() else { return None };
        let word = self.ty(element)?;
        let (class, length) = match global.map(Array::of) {
            Some(Some(Array::Local(param))) => {
                (StorageClass::Workgroup, self.local_length(param, element.size() as u32))
            }
            Some(Some(Array::Constants)) => (StorageClass::Private, self.out.number(len as u32)),
            Some(Some(_)) => return None,
            Some(None) => (StorageClass::Workgroup, self.out.number(len as u32)),
            None => (StorageClass::Function, self.out.number(len as u32)),
        };
        let ty = self.out.declare(Op::TypeArray, None, ids([word, length]));
        let mut value = None;
        if class == StorageClass::Private {
            let words = (0..len).map(|at| global?.initializer()?.const_member(at));
            let words = self.operands(&words.collect::<Option<Vec<_>>>()?)?;
            value = Some(self.out.declare(Op::ConstantComposite, Some(ty), words));
        }
        let variable = (self.out.variable(class, ty, value), class);
        self.resources.arrays.insert(base, variable);
        Some(variable)
    }

    fn local_length(&mut self, param: u32, element_bytes: u32) -> Word {
        match self.options.local_bytes.iter().find(|fixed| fixed.0 == param) {
            Some(&(_, bytes)) => self.out.number(bytes.div_ceil(element_bytes).max(1)),
            None => self.spec_constant(
                WORK_DIM_ID + 1 + param,
                1,
                SpecValue::LocalLength { param, element_bytes },
            ),
        }
    }

    /// A variable whose type is a block with one array. Without a `length`, that is open-ended.
    fn block(
        &mut self,
        class: StorageClass,
        element: Word,
        stride: u32,
        length: Option<u32>,
    ) -> (Word, Word) {
        let length = length.map(|length| self.out.number(length));
        let op = if length.is_some() { Op::TypeArray } else { Op::TypeRuntimeArray };
        let array = self.out.declare_new(op, None, ids([element].into_iter().chain(length)));
        self.out.decorate(array, Decoration::ArrayStride, Some(literal(stride)));
        let block = self.out.declare_new(Op::TypeStruct, None, ids([array]));
        self.out.decorate(block, Decoration::Block, None);
        self.out.decorate_first_member(block, Decoration::Offset, Some(literal(0)));
        (self.out.variable(class, block, None), block)
    }

    fn bind(&mut self, variable: Word, binding: u32) {
        self.out.decorate(variable, Decoration::DescriptorSet, Some(literal(0)));
        self.out.decorate(variable, Decoration::Binding, Some(literal(binding)));
        self.resources.bindings.insert(binding, variable);
    }

    fn storage_buffer(&mut self, binding: u32, element: Word, stride: u32) -> Word {
        let mut views = self.resources.views.iter();
        if let Some(view) = views.find(|it| (it.binding, it.element) == (binding, element)) {
            return view.variable;
        }
        let (variable, block) = self.block(StorageClass::StorageBuffer, element, stride, None);
        self.bind(variable, binding);
        self.resources.views.push(View { binding, element, variable, block });
        variable
    }

    /// Says who else may touch each storage buffer, now that all its views are known.
    pub(super) fn decorate_buffers(&mut self) {
        let Resources { views, restricted, communicates, .. } = &self.resources;
        for view in views {
            let Some(entry) = self.reflection.bindings.get(view.binding as usize) else { continue };
            if entry.descriptor == (Descriptor::StorageBuffer { read_only: true }) {
                self.out.decorate_first_member(view.block, Decoration::NonWritable, None);
                // wgpu looks only here.
                self.out.decorate(view.variable, Decoration::NonWritable, None);
            }
            let Content::Param(param) = entry.content else { continue };
            // One buffer may be passed for several parameters, unless they are `restrict`.
            let is_alone = restricted.contains(&param)
                && views.iter().filter(|other| other.binding == view.binding).count() == 1;
            let aliasing = if is_alone { Decoration::Restrict } else { Decoration::Aliased };
            self.out.decorate(view.variable, aliasing, None);
            if *communicates {
                self.out.decorate_first_member(view.block, Decoration::Coherent, None);
            }
        }
    }

    fn word_of(&mut self, class: StorageClass, variable: Word, path: &[u32]) -> Word {
        let uint = self.out.uint();
        let ty = self.out.pointer(class, uint);
        let path: Vec<_> = [0].iter().chain(path).map(|&index| self.out.number(index)).collect();
        self.out.compute(Op::AccessChain, ty, ids([variable].into_iter().chain(path)))
    }

    pub(super) fn push_constant(&mut self, word: u32) -> Word {
        let variable = self.resources.push_constants.unwrap_or_else(|| {
            let (uint, words) = (self.out.uint(), self.reflection.push_constants.bytes / 4);
            self.block(StorageClass::PushConstant, uint, 4, Some(words)).0
        });
        self.resources.push_constants = Some(variable);
        self.word_of(StorageClass::PushConstant, variable, &[word])
    }

    pub(super) fn argument(&mut self, word: u32) -> Option<Word> {
        let entry = self.reflection.bindings.iter().find(|it| it.content == Content::Arguments)?;
        let (binding, is_uniform) = (entry.binding, entry.descriptor == Descriptor::UniformBuffer);
        let (uint, known) = (self.out.uint(), self.resources.bindings.get(&binding).copied());
        if !is_uniform {
            let variable = self.storage_buffer(binding, uint, 4);
            return Some(self.word_of(StorageClass::StorageBuffer, variable, &[word]));
        }
        let variable = known.unwrap_or_else(|| {
            let (row, rows) = (self.out.vector(uint, 4), self.reflection.arguments.bytes / 16);
            let variable = self.block(StorageClass::Uniform, row, 16, Some(rows)).0;
            self.bind(variable, binding);
            variable
        });
        Some(self.word_of(StorageClass::Uniform, variable, &[word / 4, word % 4]))
    }

    /// Loads the image or the sampler at a binding.
    pub(super) fn handle(&mut self, binding: u32) -> Option<Handle> {
        let descriptor = self.reflection.bindings.get(binding as usize)?.descriptor;
        let (ty, lane) = match descriptor {
            Descriptor::SampledImage(image, channel) => self.image_type(image, channel, true),
            Descriptor::StorageImage(image, channel) => self.image_type(image, channel, false),
            _ => (self.out.declare(Op::TypeSampler, None, Vec::new()), 0),
        };
        let variable = self.resources.bindings.get(&binding).copied().unwrap_or_else(|| {
            let variable = self.out.variable(StorageClass::UniformConstant, ty, None);
            self.bind(variable, binding);
            if let Descriptor::StorageImage(image, _) = descriptor {
                let only_written = image.access == ir_core::abi::ImageAccess::WriteOnly;
                self.out.decorate(
                    variable,
                    if only_written { Decoration::NonReadable } else { Decoration::Coherent },
                    None,
                );
            }
            variable
        });
        Some(Handle { id: self.out.compute(Op::Load, ty, ids([variable])), ty, lane, descriptor })
    }

    fn image_type(&mut self, image: ImageType, channel: ScalarType, sampled: bool) -> (Word, Word) {
        let lane = if channel.is_float() {
            self.out.float(32)
        } else {
            self.out.int(32, channel.is_signed())
        };
        let dim = match image.dim {
            ImageDim::D2 | ImageDim::D2Array => Dim::Dim2D,
            ImageDim::D3 => Dim::Dim3D,
            _ => {
                self.out.require(if sampled { Capability::Sampled1D } else { Capability::Image1D });
                Dim::Dim1D
            }
        };
        let mut operands = vec![Operand::IdRef(lane), dim.into()];
        operands
            .extend([0, image.dim.is_array().into(), 0, if sampled { 1 } else { 2 }].map(literal));
        operands.push(spirv::ImageFormat::Unknown.into());
        (self.out.declare(Op::TypeImage, None, operands), lane)
    }

    /// Loads a builtin of three words.
    pub(super) fn builtin(&mut self, builtin: BuiltIn) -> Word {
        let uint = self.out.uint();
        let ty = self.out.vector(uint, 3);
        let known =
            self.resources.builtins.iter().find(|known| known.0 == builtin).map(|known| known.1);
        let variable = known.unwrap_or_else(|| {
            let variable = self.out.variable(StorageClass::Input, ty, None);
            self.out.decorate(variable, Decoration::BuiltIn, Some(builtin.into()));
            self.resources.builtins.push((builtin, variable));
            variable
        });
        self.out.compute(Op::Load, ty, ids([variable]))
    }

    fn spec_constant(&mut self, id: u32, default: u32, value: SpecValue) -> Word {
        *self.resources.spec_constants.entry(id).or_insert_with(|| {
            let uint = self.out.uint();
            let constant =
                self.out.declare_new(Op::SpecConstant, Some(uint), vec![literal(default)]);
            self.out.decorate(constant, Decoration::SpecId, Some(literal(id)));
            self.reflection.spec_constants.push(SpecConstant::new(id, value));
            constant
        })
    }

    pub(super) fn work_dim(&mut self) -> Word {
        self.spec_constant(WORK_DIM_ID, 3, SpecValue::WorkDim)
    }

    pub(super) fn group_size(&mut self) -> [Word; 3] {
        let default = self.resources.required_group_size.unwrap_or([1; 3]);
        Axis::ALL.map(|axis| match self.options.group_size {
            Some(size) => self.out.number(size[axis as usize]),
            None => {
                self.spec_constant(axis as u32, default[axis as usize], SpecValue::LocalSize(axis))
            }
        })
    }

    pub(super) fn declare_group_size(&mut self, function: Word) {
        let in_one_row = self.resources.groups_in_one_row;
        if let Some([x, y, z]) = self.options.group_size {
            let size =
                if in_one_row { [x.saturating_mul(y).saturating_mul(z), 1, 1] } else { [x, y, z] };
            return self.out.execution_mode(function, ExecutionMode::LocalSize, &size);
        }
        let (uint, mut size) = (self.out.uint(), self.group_size());
        if in_one_row {
            let multiply = |x, y| {
                let operands =
                    [vec![Operand::LiteralSpecConstantOpInteger(Op::IMul)], ids([x, y])].concat();
                self.out.declare_new(Op::SpecConstantOp, Some(uint), operands)
            };
            let items = size[1..].iter().copied().fold(size[0], multiply);
            size = [items, self.out.number(1), self.out.number(1)];
        }
        let ty = self.out.vector(uint, 3);
        let size = self.out.declare_new(Op::SpecConstantComposite, Some(ty), ids(size));
        self.out.decorate(size, Decoration::BuiltIn, Some(BuiltIn::WorkgroupSize.into()));
    }
}
