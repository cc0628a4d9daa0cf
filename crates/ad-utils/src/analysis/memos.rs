//! Finds caches whose hits would lose a derivative.
//!
//! What memory holds when a derivative starts is constant. That is right for state, but a result
//! that an earlier call remembered is a function of the input, and the program shows it by
//! comparing the input with a remembered key. A cache that the same call filled is fine, so the
//! derived code notes which keys it has written, and stops if an older one matches.

use ir_core::{BinaryOp, FloatPredicate, Inst, InstKind, IntPredicate, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::activity::{Activities, Inputs};
use super::objects::Origin;
use super::outside::Touch;
use crate::known::direct_callee;
use crate::{Diagnostic, ErrorKind};

/// A comparison of an active value, or of active bytes, with a key that may be from before.
pub(crate) struct Lookup<'m> {
    /// The active value, unless the comparison is a `memcmp`.
    pub(crate) probe: Option<Value<'m>>,
    /// The loads that the key may come from, or the pointer that `memcmp` gets.
    pub(crate) keys: Vec<Value<'m>>,
    /// The comparison is for order, where a tie at zero is common and means nothing.
    pub(crate) ordered: bool,
    pub(crate) reason: String,
}

#[derive(Default)]
pub(crate) struct Memos<'m> {
    pub(crate) lookups: FxHashMap<Inst<'m>, Lookup<'m>>,
    /// The loads among the keys.
    pub(crate) loads: Vec<Inst<'m>>,
    /// The stores and copies that may write a key.
    pub(crate) writes: FxHashSet<Inst<'m>>,
}

pub(super) fn find<'m>(
    inputs: Inputs<'_, 'm>,
    activities: &Activities<'m>,
    touches: &[Touch<'m>],
) -> Memos<'m> {
    let (memory, mut memos) = (inputs.memory, Memos::default());
    let varied = |object: usize| activities.varied[inputs.object_node(object)];
    let lasts = |object: usize| {
        !matches!(memory.objects[object].origin, Origin::Own(_))
            && !inputs.has_given_shadow(object)
            && varied(object)
    };
    let is_read_back = |object| lasts(object) && activities.useful[inputs.object_node(object)];
    if !(0..memory.objects.len()).any(is_read_back) {
        return memos;
    }
    let among = |marks: &[bool], value| memory.numbers.get(&value).is_some_and(|&n| marks[n]);
    let meeting = |pointer: Value<'m>, size| {
        let meets = move |t: &&Touch<'m>| memory.overlap((pointer, size), (t.pointer, t.size));
        touches.iter().filter(meets)
    };
    let is_key = |pointer: Value<'m>, size| {
        memory.objects_of(pointer).any(lasts) && meeting(pointer, size).any(|touch| touch.writes)
    };
    let place = |load: Inst<'m>| (load.operands()[0], Some(load.ty().store_size()));
    for inst in inputs.program.insts() {
        let Some((sides, ordered)) = compared(inst) else { continue };
        let lookup = |(probe, key): (Value<'m>, Value<'m>)| {
            if inst.is_call() {
                let is_float = |pointer| {
                    memory.targets(pointer).iter().any(|&at| {
                        at.stride.is_multiple_of(4)
                            && memory.objects[at.object].layout_at(at, 1, 0).has_float()
                    })
                };
                let fits =
                    memory.objects_of(probe).any(varied) && is_float(key) && is_key(key, None);
                return fits.then(|| (None, vec![key], vec![(key, None)]));
            }
            let peers: Vec<_> = loads_behind(probe).into_iter().map(place).collect();
            // State is computed with, or compared with its like. Only a tree orders its keys.
            let is_state = |&load: &Inst<'m>| {
                let (pointer, size) = place(load);
                let mut others = meeting(pointer, size);
                let is_named =
                    |object: usize| matches!(memory.objects[object].origin, Origin::Global(_));
                let keeps_probe = |t: &Touch<'m>| t.writes && t.inst.operands()[0] == probe;
                peers.iter().any(|&peer| memory.overlap(peer, (pointer, size)))
                    || if ordered {
                        memory.objects_of(pointer).all(is_named)
                            || others.any(|t| among(&activities.useful, *t.inst))
                    } else {
                        among(&activities.useful, *load) && !others.any(keeps_probe)
                    }
            };
            let mut loads = loads_behind(key);
            loads.retain(|load| is_key(place(*load).0, place(*load).1) && !is_state(load));
            (among(&activities.varied, probe) && !loads.is_empty()).then(|| {
                let places = loads.iter().map(|&load| place(load)).collect();
                (Some(probe), loads.iter().map(|load| **load).collect(), places)
            })
        };
        let found = [(sides[0], sides[1]), (sides[1], sides[0])].into_iter().find_map(lookup);
        let Some((probe, keys, places)) = found else { continue };
        let writes = places.into_iter().flat_map(|(pointer, size)| meeting(pointer, size));
        memos.writes.extend(writes.filter(|touch| touch.writes).map(|touch| touch.inst));
        memos.loads.extend(keys.iter().filter(|_| probe.is_some()).filter_map(|key| key.as_inst()));
        let problem = "an active value matches one that an earlier call left behind, and what was \
            remembered with it has no derivative";
        let remedy = "clear the cache before the derivative is taken, or at the start of the \
            differentiated function";
        let reason = Diagnostic::new(ErrorKind::NoShadow, inst, problem, remedy).to_string();
        memos.lookups.insert(inst, Lookup { probe, keys, ordered, reason });
    }
    memos
}

/// The two values, or pointers to bytes, that `inst` compares, and whether for their order.
fn compared(inst: Inst<'_>) -> Option<([Value<'_>; 2], bool)> {
    use FloatPredicate::{Oeq, One, Ueq, Une};
    Some(match inst.kind() {
        InstKind::FCmp { pred, lhs, rhs } => match distance(lhs).or(distance(rhs)) {
            Some(sides) => (sides, false),
            None => ([lhs, rhs], !matches!(pred, Oeq | One | Ueq | Une)),
        },
        InstKind::ICmp { pred: IntPredicate::Eq | IntPredicate::Ne, lhs, rhs }
            if lhs.ty().is_int() =>
        {
            ([lhs, rhs], false)
        }
        InstKind::Call { args, .. } if args.len() == 3 && inst.ty().is_int() => {
            let name = direct_callee(inst)?.name();
            (name == "memcmp" || name == "bcmp").then_some(([args[0], args[1]], false))?
        }
        _ => return None,
    })
}

/// The operands of `fabs(a - b)`.
fn distance(value: Value<'_>) -> Option<[Value<'_>; 2]> {
    let absolute = value.as_inst().filter(|inst| inst.intrinsic() == Some("llvm.fabs"))?;
    match absolute.args()[0].operation()? {
        InstKind::Binary { op: BinaryOp::FSub, lhs, rhs } => Some([lhs, rhs]),
        _ => None,
    }
}

/// The loads whose result `value` may be.
fn loads_behind(value: Value<'_>) -> Vec<Inst<'_>> {
    let (mut loads, mut seen, mut pending) = (Vec::new(), FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        match value.operation().filter(|_| seen.insert(value)) {
            Some(InstKind::Load { .. }) => loads.extend(value.as_inst()),
            Some(InstKind::Phi { incoming, .. }) => pending.extend(incoming.iter().map(|i| i.0)),
            Some(InstKind::Select { then, otherwise, .. }) => pending.extend([then, otherwise]),
            _ => {}
        }
    }
    loads
}
