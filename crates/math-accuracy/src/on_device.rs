//! Measures a subject as a kernel on a device, through that device's whole compiler.

use anyhow::{Context, Result};
use ir_core::kernel::{DATA_LAYOUT, TRIPLE, WorkItem};
use ir_core::{Axis, BinaryOp, Builder, Kernel, Module, Op};
use kernelsmith::{Arg, Device};

use crate::format::two_to;
use crate::libm::{Quad, Real};
use crate::measure::Judge;
use crate::{Arguments, Format, Subject, Worst};

/// The library's subjects, and division and square roots, which not every device has exactly.
pub fn device_subjects(format: Format) -> Vec<Subject> {
    let mut all = Subject::all(format);
    if format != Format::Half {
        all.extend([Subject::Intrinsic("sqrt"), Subject::Arithmetic(BinaryOp::FDiv)]);
    }
    all
}

/// The worst error on these inputs. If the device may flush subnormal numbers, such arguments are
/// left out, and such a result may be any number that is as small.
pub fn measure_on(
    device: &Device,
    subject: Subject,
    format: Format,
    inputs: &[Arguments],
) -> Result<Worst> {
    let compiled = device.compile(&kernel(subject, format)?)?;
    let flushes = compiled.description().flush_denormals && format != Format::Half;
    let least = if flushes { two_to(1 - format.max_exponent()) } else { 0.0 };
    let is_kept = |args: &&Arguments| !args.iter().any(|&x| x != 0.0 && x.abs() < least);
    let inputs: Vec<_> = inputs.iter().filter(is_kept).copied().collect();

    // Each value has eight bytes, and the result takes the place of the first argument.
    let params = subject.params(format);
    let row =
        |args: &Arguments| [0, 1, 2].map(|k| params.get(k).map_or(0, |it| it.encode(args[k])));
    let rows = device.buffer(&inputs.iter().flat_map(row).collect::<Vec<u64>>())?;
    let arg = Arg::Buffer { buffer: rows.as_raw(), data_type: None };
    compiled.launch(inputs.len(), &mut [arg])?.wait()?;
    let result = subject.result(format);
    let results: Vec<_> = rows.to_vec()?.chunks(3).map(|row| result.decode(row[0])).collect();
    Ok(match format {
        Format::Double => worst(&Judge::<Quad>::new(subject, format), &inputs, &results, least),
        _ => worst(&Judge::<f64>::new(subject, format), &inputs, &results, least),
    })
}

fn worst<R: Real + 'static>(
    judge: &Judge<R>,
    inputs: &[Arguments],
    results: &[f64],
    least: f64,
) -> Worst {
    let mut worst = Worst::default();
    for (&at, &got) in inputs.iter().zip(results) {
        let truth = (judge.reference)(at);
        let is_tiny = truth.exponent() != i32::MIN && truth.to_f64().abs() <= least;
        if !(is_tiny && got.abs() <= least && least > 0.0) {
            worst.include(judge.error(at, got, truth));
        }
    }
    worst
}

fn kernel(subject: Subject, format: Format) -> Result<Kernel> {
    let text = format!(
        "target datalayout = \"{DATA_LAYOUT}\"\ntarget triple = \"{TRIPLE}\"
        define spir_kernel void @apply(ptr addrspace(1) %rows) {{ ret void }}"
    );
    let module = Module::parse("accuracy.ll", text)?;
    let function = module.kernel()?;
    let b = Builder::at_start(function.entry().context("the kernel has no body")?);
    let id = b.op(Op::WorkItem(WorkItem::GlobalId, Axis::X), &[]);
    let row = b.element_ptr(module.i64().array(3), function.param(0), id);
    let load = |(k, format): (usize, Format)| {
        b.load(format.ty(&module), b.element_ptr(module.i64(), row, k))
    };
    let args: Vec<_> = subject.params(format).into_iter().enumerate().map(load).collect();
    b.store(row, subject.emit(&b, &args, subject.result(format).ty(&module)));
    Ok(Kernel::new(module)?)
}
