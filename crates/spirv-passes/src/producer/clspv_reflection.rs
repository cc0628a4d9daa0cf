//! The reflection as `NonSemantic.ClspvReflection.1` instructions, for hosts that read clspv's.
//!
//! That format has no words for hidden blocks, buffer offsets, null flags, the upper halves of ids
//! or an image's descriptor. All but the first and the last are right when the host leaves them zero.

use ir_core::abi::vulkan::{Content, Descriptor, Input, Reflection, SpecValue};
use ir_core::abi::{Axis, ParamKind, Signature};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{NonsemanticClspvreflectionOp as Info, Op, Word};

use super::writer::{Writer, ids};

pub(super) fn embed(
    out: &mut Writer,
    function: Word,
    signature: &Signature,
    reflection: &Reflection,
) {
    out.extension("SPV_KHR_non_semantic_info");
    let mut embedder = Embedder {
        set: out.import("NonSemantic.ClspvReflection.1"),
        out,
        signature,
        kernel: 0,
        all: Vec::new(),
    };
    let name = embedder.string(&signature.name);
    embedder.kernel = embedder.add(Info::Kernel, &[function, name], &[], None);
    if let Some(size) = signature.required_group_size {
        embedder.add(Info::PropertyRequiredWorkgroupSize, &[embedder.kernel], &size, None);
    }
    embedder.bindings(reflection);
    embedder.push_constants(reflection);
    embedder.spec_constants(reflection);
    // They name the function, so they must follow it. rspirv writes a function's parameters even if
    // it has no definition, which puts them there.
    let after = rspirv::dr::Function { parameters: embedder.all, ..Default::default() };
    out.module.functions.push(after);
}

struct Embedder<'a> {
    out: &'a mut Writer,
    signature: &'a Signature,
    set: Word,
    kernel: Word,
    all: Vec<Instruction>,
}

impl Embedder<'_> {
    fn bindings(&mut self, reflection: &Reflection) {
        for entry in &reflection.bindings {
            let place = [0, entry.binding];
            match (&entry.content, entry.descriptor) {
                (&Content::Param(param), descriptor) => {
                    let info = match descriptor {
                        Descriptor::SampledImage(..) => Info::ArgumentSampledImage,
                        Descriptor::StorageImage(..) => Info::ArgumentStorageImage,
                        Descriptor::Sampler { .. } => Info::ArgumentSampler,
                        _ => Info::ArgumentStorageBuffer,
                    };
                    self.argument(info, param, &place);
                }
                (Content::Arguments, descriptor) => {
                    let is_uniform = descriptor == Descriptor::UniformBuffer;
                    let info = if is_uniform {
                        Info::ArgumentPodUniform
                    } else {
                        Info::ArgumentPodStorageBuffer
                    };
                    for field in &reflection.arguments.fields {
                        if let Some(param) = self.value_param(field.input) {
                            self.argument(
                                info,
                                param,
                                &[0, entry.binding, field.offset, field.bytes],
                            );
                        }
                    }
                }
                (Content::Constants(bytes), _) => {
                    let data = self.string(
                        &bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
                    );
                    self.add(Info::ConstantDataStorageBuffer, &[], &place, Some(data));
                }
                (Content::LiteralSampler(sampler), _) => {
                    self.add(Info::LiteralSampler, &[], &[0, entry.binding, sampler.bits()], None);
                }
                (Content::LoopFlag, _) => {}
            }
        }
    }

    fn push_constants(&mut self, reflection: &Reflection) {
        for field in &reflection.push_constants.fields {
            let place = [field.offset, field.bytes];
            let info = match field.input {
                Input::RegionOffset => Info::PushConstantRegionOffset,
                Input::RegionGroupOffset => Info::PushConstantRegionGroupOffset,
                Input::GlobalOffset => Info::PushConstantGlobalOffset,
                Input::GlobalSize => Info::PushConstantGlobalSize,
                Input::EnqueuedLocalSize => Info::PushConstantEnqueuedLocalSize,
                Input::GroupCount => Info::PushConstantNumWorkgroups,
                other => {
                    self.value_param(other)
                        .inspect(|&at| self.argument(Info::ArgumentPodPushConstant, at, &place));
                    continue;
                }
            };
            self.add(info, &[], &place, None);
        }
    }

    fn spec_constants(&mut self, reflection: &Reflection) {
        for constant in &reflection.spec_constants {
            match constant.value {
                SpecValue::LocalSize(Axis::X) => {
                    _ = self.add(Info::SpecConstantWorkgroupSize, &[], &[0, 1, 2], None)
                }
                SpecValue::LocalSize(_) => {}
                SpecValue::WorkDim => {
                    _ = self.add(Info::SpecConstantWorkDim, &[], &[constant.id], None)
                }
                SpecValue::LocalLength { param, element_bytes } => {
                    self.argument(Info::ArgumentWorkgroup, param, &[constant.id, element_bytes]);
                }
            }
        }
    }

    fn value_param(&self, input: Input) -> Option<u32> {
        let Input::Argument(param) = input else { return None };
        matches!(self.signature.params.get(param as usize)?.kind, ParamKind::Value(_))
            .then_some(param)
    }

    fn argument(&mut self, info: Info, param: u32, numbers: &[u32]) {
        let Some(described) = self.signature.params.get(param as usize) else { return };
        let name = self.string(&described.name);
        let named = self.add(Info::ArgumentInfo, &[name], &[], None);
        self.add(info, &[self.kernel], &[&[param], numbers].concat(), Some(named));
    }

    fn string(&mut self, text: &str) -> Word {
        let id = self.out.new_id();
        self.out.module.debug_string_source.push(Instruction::new(
            Op::String,
            None,
            Some(id),
            vec![text.into()],
        ));
        id
    }

    fn add(&mut self, info: Info, first: &[Word], numbers: &[u32], last: Option<Word>) -> Word {
        let mut operands =
            vec![Operand::IdRef(self.set), Operand::LiteralExtInstInteger(info as u32)];
        let numbers = numbers.iter().map(|&number| self.out.number(number));
        operands.extend(ids(first.iter().copied().chain(numbers).chain(last)));
        let (void, id) = (self.out.void(), self.out.new_id());
        self.all.push(Instruction::new(Op::ExtInst, Some(void), Some(id), operands));
        id
    }
}
