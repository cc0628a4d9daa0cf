//! Copies between global and local memory that a whole work-group makes together.
//!
//! Each work-item copies its share at once, so waiting for any events is just a barrier.

use ir_core::kernel::{Group, WorkItem};
use ir_core::{AddressSpace, Axis, Op, Type, Value};

use super::Call;
use super::work_item::local_linear_id;
use crate::mangling::SourceType;

const LOCAL_AND_GLOBAL_FENCES: i32 = 0b11;

pub(super) fn lower<'m>(call: &Call<'_, 'm>) -> Option<Value<'m>> {
    let (b, module) = (&call.b, call.b.module());
    let (dest, source, count, stride, event) = match (call.name, call.args) {
        ("async_work_group_copy", &[dest, source, count, event]) => {
            (dest, source, count, module.i64().const_int(1), event)
        }
        ("async_work_group_strided_copy", &[dest, source, count, stride, event]) => {
            (dest, source, count, stride, event)
        }
        ("wait_group_events", [_, _]) => {
            let fences = module.i32().const_int(LOCAL_AND_GLOBAL_FENCES);
            return Some(b.op(Op::Barrier(Group::Work), &[fences]));
        }
        // It is only a hint.
        ("prefetch", [_, _]) => return call.done(),
        _ => return None,
    };
    let element = element_type(call)?;
    let [x, y, z] = Axis::ALL.map(|axis| b.op(Op::WorkItem(WorkItem::LocalSize, axis), &[]));
    let (first, step) = (local_linear_id(b), b.mul(b.mul(x, y), z));
    // The stride applies on the global side.
    let address = |base: Value<'m>, index| {
        let local = base.ty().address_space() == Some(AddressSpace::Local.into());
        b.element_ptr(element, base, if local { index } else { b.mul(index, stride) })
    };
    b.when(b.ult(first, count), || {
        b.do_while(&[first], |index| {
            b.store(address(dest, index[0]), b.load(element, address(source, index[0])));
            let next = b.add(index[0], step);
            (b.ult(next, count), vec![next])
        });
    });
    Some(event)
}

/// The type that is copied. Vectors of three lanes are copied as those of four.
fn element_type<'m>(call: &Call<'_, 'm>) -> Option<Type<'m>> {
    let SourceType::Pointer(_, target) = call.params.first()? else { return None };
    let SourceType::Number(scalar, lanes @ 1..=16) = **target else { return None };
    let (module, bits) = (call.b.module(), 8 * scalar.size() as u32);
    let ty = if scalar.is_float() { module.float(bits) } else { module.int(bits) };
    Some(if lanes == 1 { ty } else { ty.vector(lanes.next_power_of_two()) })
}
