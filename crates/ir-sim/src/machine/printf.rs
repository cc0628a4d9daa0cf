//! `printf`, which runs out of room just when a compiled kernel's buffer would.

use ir_core::AddressSpace;
use kernel_abi::Printer;
use kernel_abi::internal::printf::{ArgKind, Argument, Output, Table};

use super::{Call, Machine};
use crate::FindingKind;
use crate::arithmetic::float;
use crate::code::Cell;
use crate::object::owner;

/// The calls of a launch so far.
#[derive(Default)]
pub(super) struct Printed {
    texts: Vec<([u64; 3], Vec<u8>)>,
    bytes_wanted: u64,
    lost_calls: u64,
}

impl Printed {
    pub(super) fn print(self, printer: &Printer) {
        Output::new(self.texts, self.lost_calls).print(printer);
    }
}

pub(super) fn serve(call: &mut Call<'_, '_>) {
    let (mut args, mut words) = (Vec::new(), Table::RECORD_HEAD);
    for (index, ty) in call.operation.printf_types.iter().enumerate().skip(1) {
        let (cells, width) = (call.lanes(index).to_vec(), call.operation.args[index].width);
        if let Some(&cell) = cells.iter().find(|cell| cell.undefined != 0) {
            let kind = FindingKind::UninitializedOutput;
            call.machine.report_undefined(call.thread, kind, cell, |_| "is printed".into());
        }
        let (lanes, first) = (cells.iter().map(|cell| cell.bits), call.arg(index));
        args.push(match ty.kind {
            ArgKind::Int(bits) => Argument::Ints { bits, lanes: lanes.collect() },
            ArgKind::Float | ArgKind::Double => {
                Argument::Floats(lanes.map(|bits| float::value(bits, width)).collect())
            }
            ArgKind::Pointer => Argument::Pointer(first.bits),
            ArgKind::Constant => {
                Argument::Constant { address: first.bits, text: call.machine.literal_at(first) }
            }
        });
        words += ty.words();
    }
    call.machine.printed.bytes_wanted += 4 * words as u64;
    let fits = call.machine.printed.bytes_wanted <= call.machine.kernel.printf_bytes.into();
    if fits {
        let text = Output::render(call.machine.literal_at(call.arg(0)).as_deref(), &args);
        call.machine.printed.texts.push((call.thread.id.global, text));
    } else {
        call.machine.printed.lost_calls += 1;
    }
    call.give(0, Cell::new(if fits { 0 } else { u64::MAX }));
}

impl Machine<'_> {
    /// The string at `pointer`, if that is in one of the module's own constants.
    fn literal_at(&self, pointer: Cell) -> Option<Vec<u8>> {
        let (id, bytes) = self.code.variables.iter().find(|(id, _)| *id == owner(pointer))?;
        let object =
            Some(&self.objects[*id as usize]).filter(|it| it.space == AddressSpace::Constant)?;
        let rest = bytes.get(pointer.bits.wrapping_sub(object.address) as usize..)?;
        Some(rest.iter().copied().take_while(|&byte| byte != 0).collect())
    }
}
