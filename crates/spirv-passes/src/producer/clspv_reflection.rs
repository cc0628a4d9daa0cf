//! The reflection as `NonSemantic.ClspvReflection.1` instructions, for hosts that read clspv's.
//!
//! That format lists every parameter, used or not. It has no words for hidden arguments, for an
//! image's format or for a sampler's bits, so a kernel that needs those is refused. The passes do
//! without buffer offsets, null flags and the upper halves of ids.

use ir_core::abi::vulkan::{Content, Descriptor, Input, Reflection, SpecConstant, SpecValue};
use ir_core::abi::{Axis, ImageAccess, LaunchDescription, ParamKind, ScalarType, Signature};
use ir_core::{Error, Result};
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{NonsemanticClspvreflectionOp as Info, Op, Word};

use super::resources::WORK_DIM_ID;
use super::writer::{Writer, ids};
use crate::passes::bind;
use crate::target::param_of;

/// An instruction has at most 65,535 words, of which `OpString` takes two and a zero byte.
const MAX_STRING_BYTES: usize = 4 * 65533 - 1;

pub(super) fn embed(
    out: &mut Writer,
    function: Word,
    description: &LaunchDescription,
    reflection: &mut Reflection,
) -> Result<()> {
    let signature = &description.signature;
    if let Some(what) = beyond_the_format(signature, reflection) {
        return Err(Error::unsupported(format!("clspv's reflection of {what}"), None));
    }
    list_unused_params(signature, reflection);
    out.extension("SPV_KHR_non_semantic_info");
    let mut embedder = Embedder {
        set: out.import("NonSemantic.ClspvReflection.1"),
        out,
        signature,
        kernel: 0,
        all: Vec::new(),
    };
    let name = embedder.string(&description.entry);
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
    Ok(())
}

/// Something that the kernel needs, and that a host could not be told of.
fn beyond_the_format(signature: &Signature, reflection: &Reflection) -> Option<String> {
    let hidden = || "a kernel with checks, `printf`, scratch memory or global variables".to_owned();
    for binding in &reflection.bindings {
        match binding.content {
            Content::Param(param) if param as usize >= signature.params.len() => {
                return Some(hidden());
            }
            Content::Constants(ref bytes) if 2 * bytes.len() > MAX_STRING_BYTES => {
                return Some(format!("more than {} bytes of constants", MAX_STRING_BYTES / 2));
            }
            Content::LoopFlag => {
                return Some("a kernel that watches for loops cut short".to_owned());
            }
            _ => {}
        }
    }
    let is_no_string = |name: &str| name.len() > MAX_STRING_BYTES || name.contains('\0');
    if let Some(at) = signature.params.iter().position(|param| is_no_string(&param.name)) {
        return Some(format!("parameter {at}, whose name is too long or holds a zero byte,"));
    }
    if reflection.arguments.fields.iter().any(|field| param_of(field.input).is_none()) {
        return Some("a range that does not fit in push constants".to_owned());
    }
    let fields = reflection.push_constants.fields.iter().chain(&reflection.arguments.fields);
    fields.filter_map(|field| param_of(field.input)).find_map(|at| {
        let Some(param) = signature.params.get(at as usize) else { return Some(hidden()) };
        let name = &param.name;
        match param.kind {
            ParamKind::Value(_) => None,
            ParamKind::Sampler => Some(format!("the sampler parameter `{name}`")),
            _ => Some(format!(
                "the image `{name}`, which is sampled in software or asked its format,"
            )),
        }
    })
}

/// Gives a binding or a specialisation constant, which the code ignores, to each that has none.
fn list_unused_params(signature: &Signature, reflection: &mut Reflection) {
    for (at, param) in (0..).zip(&signature.params) {
        let descriptor = match param.kind {
            ParamKind::Value(_) => continue,
            ParamKind::Sampler => Descriptor::Sampler { integer: false },
            ParamKind::Image(ty) => {
                let seen_as = param.texel_types.first().copied().unwrap_or(ScalarType::F32);
                match ty.access {
                    ImageAccess::ReadOnly => Descriptor::SampledImage(ty, seen_as),
                    _ => Descriptor::StorageImage(ty, seen_as),
                }
            }
            _ if crate::pipeline::is_local(param) => {
                let id = WORK_DIM_ID + 1 + at;
                if !reflection.spec_constants.iter().any(|constant| constant.id == id) {
                    let value = SpecValue::LocalLength { param: at, element_bytes: 4 };
                    reflection.spec_constants.push(SpecConstant::new(id, value));
                }
                continue;
            }
            _ => Descriptor::StorageBuffer { read_only: true },
        };
        if !reflection.bindings.iter().any(|binding| binding.content == Content::Param(at)) {
            bind(&mut reflection.bindings, descriptor, Content::Param(at));
        }
    }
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
                (other, _) => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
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
                other => unreachable!("{other:?} is new in kernel-abi, and has no case here"),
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
