//! Runs a kernel from wgpu, knowing nothing of it but its launch description.
//!
//! ```text
//! kernelsmith build saxpy.cl --target vulkan --arch webgpu --group-size 4 -o saxpy.spv
//! cargo run -- saxpy.spv 4 2 1,2,3,4 10,20,30,40
//! ```
//!
//! After the file come the number of work-items, and then each parameter's numbers. It prints the
//! buffers that the kernel can write.

mod numbers;

use anyhow::{Context, Result, bail, ensure};
use kernel_abi::vulkan::{Binding, Content, Descriptor, Input, SpecValue};
use kernel_abi::{Binary, Limits, NdRange, ParamKind};
use wgpu::util::DeviceExt;

fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    let [file, items, values @ ..] = &words[..] else { bail!("expected FILE ITEMS VALUE...") };
    let binary = Binary::read(file)?;
    let params = &binary.description.signature.params;
    ensure!(values.len() == params.len(), "expected values for {}", binary.description.signature);
    let args = params.iter().zip(values).map(|(param, text)| numbers::parse(param, text));
    let mut args = args.collect::<Result<Vec<_>>>()?;

    launch(&binary, NdRange::from(items.parse::<usize>()?), &mut args)?;
    for (param, bytes) in params.iter().zip(&args) {
        if matches!(param.kind, ParamKind::Buffer { read_only: false, .. }) {
            println!("{} = {}", param.name, numbers::show(param, bytes)?);
        }
    }
    Ok(())
}

/// `args` has the bytes of each value and each buffer. Those of buffers are updated.
fn launch(binary: &Binary, range: NdRange, args: &mut [Vec<u8>]) -> Result<()> {
    let description = &binary.description;
    let reflection = description.vulkan.as_ref().context("the code is not for Vulkan")?;
    let is_plain =
        reflection.push_constants.fields.is_empty() && reflection.requirements.is_empty();
    ensure!(is_plain, "build the kernel with `--arch webgpu`");
    let geometry = range.resolve(&description.signature, &Limits::default())?;

    let instance = wgpu::Instance::default();
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let pipeline = pipeline(&device, binary, &reflection.bindings, geometry.dims);
    let upload = |bytes: &[u8]| {
        type Usage = wgpu::BufferUsages;
        let mut contents = bytes.to_vec();
        contents.resize(bytes.len().max(1).next_multiple_of(8), 0);
        let usage = Usage::STORAGE | Usage::UNIFORM | Usage::COPY_SRC;
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: &contents,
            usage,
        })
    };
    let buffers: Vec<_> = args.iter().map(|bytes| upload(bytes)).collect();

    let mut encoder = device.create_command_encoder(&Default::default());
    for piece in geometry.pieces([device.limits().max_compute_workgroups_per_dimension; 3]) {
        let size = description.signature.required_group_size;
        ensure!(Some(piece.local) == size, "the range must be made of whole groups of {size:?}");
        // Zero suits the other inputs: each buffer is bound from its start, and none is null.
        let values = reflection.arguments.fill(&piece, |input| match input {
            Input::Argument(param) => args.get(param as usize).cloned().unwrap_or_default(),
            _ => Vec::new(),
        });
        let buffer_for = |binding: &Binding| match &binding.content {
            &Content::Param(param) if (param as usize) < args.len() => {
                Ok(buffers[param as usize].clone())
            }
            Content::Arguments => Ok(upload(&values)),
            Content::Constants(bytes) => Ok(upload(bytes)),
            _ => bail!("this example binds no hidden buffers, as checks and `printf` need"),
        };
        let bound = reflection.bindings.iter().map(buffer_for).collect::<Result<Vec<_>>>()?;
        let entries = reflection.bindings.iter().zip(&bound).map(|(binding, buffer)| {
            wgpu::BindGroupEntry { binding: binding.binding, resource: buffer.as_entire_binding() }
        });
        let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(piece.groups[0], piece.groups[1], piece.groups[2]);
    }

    let copy = |buffer: &wgpu::Buffer| {
        let copy = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: buffer.size(),
            usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        encoder.copy_buffer_to_buffer(buffer, 0, &copy, 0, buffer.size());
        encoder.map_buffer_on_submit(&copy, wgpu::MapMode::Read, .., drop);
        copy
    };
    let copies: Vec<_> = buffers.iter().map(copy).collect();
    queue.submit([encoder.finish()]);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    for (bytes, copy) in args.iter_mut().zip(copies) {
        *bytes = copy.get_mapped_range(..)?[..bytes.len()].to_vec();
    }
    Ok(())
}

fn pipeline(
    device: &wgpu::Device,
    binary: &Binary,
    bindings: &[Binding],
    dims: u32,
) -> wgpu::ComputePipeline {
    let entry = |binding: &Binding| {
        let ty = match binding.descriptor {
            Descriptor::StorageBuffer { read_only } => {
                wgpu::BufferBindingType::Storage { read_only }
            }
            _ => wgpu::BufferBindingType::Uniform,
        };
        wgpu::BindGroupLayoutEntry {
            binding: binding.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        }
    };
    let entries: Vec<_> = bindings.iter().map(entry).collect();
    let group = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&group)],
        ..Default::default()
    });
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::util::make_spirv(&binary.code),
    });
    let mut constants = binary.description.vulkan.iter().flat_map(|it| &it.spec_constants);
    let work_dim = constants.find(|it| it.value == SpecValue::WorkDim).map(|it| it.id.to_string());
    let constants = Vec::from_iter(work_dim.as_deref().map(|id| (id, dims.into())));
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&layout),
        module: &module,
        entry_point: Some(&binary.description.entry),
        compilation_options: wgpu::PipelineCompilationOptions {
            constants: &constants,
            ..Default::default()
        },
        cache: None,
    })
}
