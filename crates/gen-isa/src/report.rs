//! What each kernel of a dump takes of the GPU: its resources, its messages and its threads.
//!
//! An access names its resource in its address space, or else its pointer is traced. IGC's metadata
//! then tells which parameter has that surface or sampler.

use std::collections::{BTreeMap, BTreeSet};

use ir_core::abi::CompileOptions;
use ir_core::{Function, Inst, InstKind, Kernel, Module, Result, Value, ValueKind};
use serde::Serialize;

use crate::compile::{USUAL_GROUP_ITEMS, group_items};
use crate::opcode::PREFIX;
use crate::shader::Node;
use crate::{
    BufferType, Class, Intrinsic, Options, Platform, ResourceSpace, Shader, Simd, ZeInfo, ZeKernel,
    buffer_operand, trace_sources,
};

/// What one kernel takes of the GPU.
///
/// ```
/// let source = "kernel void count(global int *n) { atomic_inc(n); }";
/// let module = gen_isa::Ocloc::find()?.dump(source.as_bytes(), "pvc".parse()?, "")?.module()?;
/// let report = &gen_isa::Report::of_dump(&module, None, None)[0];
/// assert_eq!((&*report.resources[0].name, report.resources[0].uses["atomic"]), ("n", 1));
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The kernel's name.
    pub name: String,
    /// Its buffers, images and samplers in order, then whatever else it accesses.
    pub resources: Vec<Resource>,
    /// How many of its instructions are of each [`Class`], or are plain loads and stores.
    pub messages: BTreeMap<String, u32>,
    /// The GenISA intrinsics that the table lacks.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown_intrinsics: BTreeSet<String>,
    /// The bytes of its local variables, without those of `local` arguments.
    pub local_bytes: u32,
    /// The work-items in a thread.
    pub simd_width: Option<u32>,
    /// Who says so: the `binary`, the `kernel`, or the occupancy `model`.
    pub simd_width_from: Option<&'static str>,
    /// The work-items in a group that the occupancy is for.
    pub group_items: u32,
    /// The fraction of a sub-slice's threads that such groups fill.
    pub occupancy: Option<f64>,
    /// The registers of a thread, if there is a binary.
    pub registers: Option<u32>,
    /// The bytes of a thread's private arrays and spills, if there is a binary.
    pub thread_memory_bytes: Option<u64>,
}

/// Something that a kernel accesses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resource {
    /// The name of its parameter or variable, or else a description.
    pub name: String,
    /// `buffer`, `image`, `sampler`, `local`, `variable`, `private` or `unknown`.
    pub kind: &'static str,
    /// Its parameter's position.
    pub param: Option<u32>,
    /// Its place in the binding table, or a sampler's number.
    pub binding: Option<u32>,
    /// The ways that instructions reach it.
    pub reached_as: BTreeSet<BufferType>,
    /// How many instructions may `read`, `write`, `sample`, `query` or make an `atomic` update.
    pub uses: BTreeMap<&'static str, u32>,
}

impl Report {
    /// One for each kernel of a dump. Occupancy needs a `platform`, and is for groups of the size
    /// that a kernel requires, or else of `group_items`, or else of 256.
    pub fn of_dump(
        module: &Module,
        platform: Option<Platform>,
        group_items: Option<u32>,
    ) -> Vec<Self> {
        let shader = Shader::new(module);
        let report = |kernel| Self::new(&shader, kernel, group_items).with_occupancy(platform);
        shader.entries().into_iter().map(report).collect()
    }

    /// Has IGC compile `kernel` for the architecture's platform, and reports on its IR and binary.
    pub fn of_kernel(kernel: &Kernel, options: &Options, shared: &CompileOptions) -> Result<Self> {
        let dump = crate::dump(kernel, options, shared)?;
        let reports = Self::of_dump(&dump.module()?, None, group_items(kernel.signature(), shared));
        let report = reports.into_iter().next().unwrap_or_default();
        let binary =
            ZeInfo::parse(&dump.binary)?.kernels.into_iter().find(|it| it.name == report.name);
        Ok(binary.iter().fold(report, Self::with_binary).with_occupancy(options.arch.platform))
    }

    fn new<'m>(shader: &Shader<'m>, kernel: Function<'m>, group_items: Option<u32>) -> Self {
        let (info, details) = (shader.info(kernel), shader.details(kernel));
        let simd_width = info.get("sub_group_size").number();
        let required = info.get("thread_group_size").numbers().reduce(u32::saturating_mul);
        let mut report = Self {
            name: kernel.name(),
            local_bytes: details.get("localSize").number().unwrap_or(0),
            simd_width,
            simd_width_from: simd_width.map(|_| "kernel"),
            group_items: required.or(group_items).unwrap_or(USUAL_GROUP_ITEMS),
            ..Self::default()
        };
        let mut resources = Resources::new(kernel, info, details);
        for inst in reachable_insts(kernel) {
            let classes = Class::of(inst).iter_names().map(|it| it.0.to_lowercase());
            let plain = match inst.kind() {
                InstKind::Load { .. } => Some("memory_load".to_owned()),
                InstKind::Store { .. } => Some("memory_store".to_owned()),
                _ => None,
            };
            classes.chain(plain).for_each(|name| *report.messages.entry(name).or_default() += 1);
            let callee = inst.callee().map(|callee| callee.name());
            let unknown =
                callee.filter(|name| name.starts_with(PREFIX) && Intrinsic::of(inst).is_none());
            report.unknown_intrinsics.extend(unknown);
            resources.count(inst);
        }
        Self { resources: resources.found, ..report }
    }

    fn with_binary(self, binary: &ZeKernel) -> Self {
        Self {
            simd_width: Some(binary.execution_env.simd_size),
            simd_width_from: Some("binary"),
            local_bytes: binary.execution_env.slm_size,
            registers: Some(binary.execution_env.grf_count),
            thread_memory_bytes: Some(
                binary.per_thread_memory_buffers.iter().map(|it| it.size).sum(),
            ),
            ..self
        }
    }

    fn with_occupancy(mut self, platform: Option<Platform>) -> Self {
        let Some(platform) = platform else { return self };
        let (items, bytes) = (self.group_items, self.local_bytes.into());
        if let (None, Some(best)) = (self.simd_width, platform.best_simd(items, bytes)) {
            (self.simd_width, self.simd_width_from) = (Some(best.lanes()), Some("model"));
        }
        let simd = self.simd_width.and_then(Simd::from_lanes);
        Self { occupancy: simd.map(|simd| platform.occupancy(simd, items, bytes)), ..self }
    }
}

/// The instructions of `kernel` and of all that it calls, once each.
fn reachable_insts(kernel: Function<'_>) -> Vec<Inst<'_>> {
    let (mut functions, mut insts, mut next) = (vec![kernel], kernel.insts(), 0);
    while let Some(inst) = insts.get(next) {
        if let Some(callee) = inst.callee().filter(|it| it.is_defined() && !functions.contains(it))
        {
            functions.push(callee);
            insts.extend(callee.insts());
        }
        next += 1;
    }
    insts
}

struct Resources<'m> {
    kernel: Function<'m>,
    found: Vec<Resource>,
    /// For each surface and sampler that a parameter has, the parameter's place in `found`.
    slots: BTreeMap<(BufferType, u32), usize>,
}

impl Resource {
    fn new(name: String, kind: &'static str, param: Option<u32>, binding: Option<u32>) -> Self {
        Self { name, kind, param, binding, reached_as: BTreeSet::new(), uses: BTreeMap::new() }
    }
}

impl<'m> Resources<'m> {
    /// Lists the parameters that the user passes. The implicit ones come after them.
    fn new(kernel: Function<'m>, info: Node<'_, 'm>, details: Node<'_, 'm>) -> Self {
        let (params, allocation) = (kernel.params(), details.get("resAllocMD"));
        let explicit = params.len().saturating_sub(info.get("implicit_arg_desc").len());
        // Textures come first in the binding table.
        let textures = allocation.get("srvsNumType").number().unwrap_or(0);
        let mut resources = Self { kernel, found: Vec::new(), slots: BTreeMap::new() };
        for (index, param) in params.into_iter().enumerate().take(explicit) {
            let own = allocation.get("argAllocMDList").at(index);
            let slot = own.get("type").number().zip(own.get("indexType").number());
            let slot = slot.and_then(|(ty, id)| match ty {
                1 => Some((BufferType::Uav, id, textures.saturating_add(id))),
                2 => Some((BufferType::Resource, id, id)),
                3 => Some((BufferType::Sampler, id, id)),
                _ => None,
            });
            let type_name =
                details.get("m_OpenCLArgBaseTypes").at(index).text().unwrap_or_default();
            let is_opaque = |start| type_name.starts_with(start) && type_name.ends_with("_t");
            let kind = match (slot.map(|it| it.0), param.ty().address_space()) {
                (Some(BufferType::Sampler), _) => "sampler",
                _ if is_opaque("sampler") => "sampler",
                _ if is_opaque("image") || own.get("extensionType").number().is_some() => "image",
                (_, Some(3)) => "local",
                (_, Some(1 | 2)) => "buffer",
                _ => continue,
            };
            resources.slots.extend(slot.map(|(ty, id, _)| ((ty, id), resources.found.len())));
            let name = Some(param.name())
                .filter(|it| !it.is_empty())
                .unwrap_or_else(|| format!("arg{index}"));
            resources.found.push(Resource::new(
                name,
                kind,
                Some(index as u32),
                slot.map(|it| it.2),
            ));
        }
        resources
    }

    fn count(&mut self, inst: Inst<'m>) {
        let Some(call) = Intrinsic::of(inst) else {
            let how = match inst.kind() {
                InstKind::Load { .. } => "read",
                InstKind::Store { .. } => "write",
                _ => "atomic",
            };
            return buffer_operand(inst).into_iter().for_each(|it| self.access(it, how));
        };
        let (class, name) = (call.opcode().class(), call.name().to_lowercase());
        let how = match class {
            Class::SAMPLE | Class::GATHER => "sample",
            Class::STATELESS_ATOMIC => "atomic",
            _ if name.contains("info") => "query",
            _ if name.contains("write") || name.contains("store") => "write",
            _ => "read",
        };
        for pointer in [call.buffer(), call.texture(), call.sampler()].into_iter().flatten() {
            self.access(pointer, how);
        }
        // A media block names its image by a number, and by whether it can be written.
        if let Some((id, is_uav)) =
            call.immediate(0).zip(call.immediate(3)).filter(|_| name.contains("mediablock"))
        {
            let buffer_type = if is_uav != 0 { BufferType::Uav } else { BufferType::Resource };
            let place = self.bound(buffer_type, id);
            self.record(place, Some(buffer_type), how);
        }
    }

    fn access(&mut self, pointer: Value<'m>, how: &'static str) {
        let number = pointer.ty().address_space().unwrap_or(0);
        let space = ResourceSpace::decode(number);
        let is_named = |space: &ResourceSpace| {
            let by_handle =
                space.buffer_type.is_bindless() || space.buffer_type == BufferType::BindlessSampler;
            ResourceSpace::is_stateful(number) && space.direct && !by_handle
        };
        let places = match (space.filter(is_named), trace_sources(pointer)) {
            (Some(space), _) => vec![self.bound(space.buffer_type, space.id.into())],
            (None, Some(sources)) => sources.into_iter().map(|it| self.source(it)).collect(),
            // Late in the pipeline, these are offsets from nowhere.
            (None, None) if number == 3 => vec![self.other("local memory".into(), "local", None)],
            (None, None) if number == 0 => {
                vec![self.other("private memory".into(), "private", None)]
            }
            (None, None) => vec![self.other("untraced memory".into(), "unknown", None)],
        };
        for place in BTreeSet::from_iter(places) {
            self.record(place, space.map(|space| space.buffer_type), how);
        }
    }

    fn record(&mut self, place: usize, buffer_type: Option<BufferType>, how: &'static str) {
        self.found[place].reached_as.extend(buffer_type);
        *self.found[place].uses.entry(how).or_default() += 1;
    }

    fn bound(&mut self, buffer_type: BufferType, id: u32) -> usize {
        self.slots.get(&(buffer_type, id)).copied().unwrap_or_else(|| match buffer_type {
            BufferType::Sampler => self.other(format!("sampler {id}"), "sampler", Some(id)),
            BufferType::Resource => self.other(format!("texture {id}"), "image", Some(id)),
            _ => self.other(format!("{buffer_type:?} {id}"), "buffer", None),
        })
    }

    fn source(&mut self, source: Value<'m>) -> usize {
        match (source.value_kind(), crate::Binding::of(source)) {
            (_, Some(binding)) => self.bound(binding.buffer_type, binding.id),
            (ValueKind::Param(function, index), _) if function == self.kernel => {
                let listed = self.found.iter().position(|it| it.param == Some(index as u32));
                let is_private =
                    source.ty().address_space() == Some(0) || source.name() == "privateBase";
                listed.unwrap_or_else(|| {
                    self.other(source.name(), if is_private { "private" } else { "buffer" }, None)
                })
            }
            (ValueKind::Global(_), _) => {
                let is_local = source.ty().address_space() == Some(3);
                self.other(source.name(), if is_local { "local" } else { "variable" }, None)
            }
            (ValueKind::Inst(inst), _) if !inst.is_call() => {
                self.other("private memory".into(), "private", None)
            }
            _ => self.other("untraced memory".into(), "unknown", None),
        }
    }

    fn other(&mut self, name: String, kind: &'static str, binding: Option<u32>) -> usize {
        let known = self.found.iter().position(|it| it.param.is_none() && it.name == name);
        known.unwrap_or_else(|| {
            self.found.push(Resource::new(name, kind, None, binding));
            self.found.len() - 1
        })
    }
}
