//! Run-time checks for the losses that only addresses and values can show.

use ir_core::{Builder, Inst, InstKind, Value};

use super::Context;
use super::sweep::Sweep;
use super::table::Bytes;
use crate::Activity;
use crate::analysis::{Extent, Lookup, Shadowing};
use crate::runtime::abort_if;

/// Checks the arguments, each duplicated one followed by its shadows, against each other and
/// against the globals.
pub(super) fn check_overlaps<'m>(cx: &Context<'_, 'm>, b: &Builder<'m>, mut inputs: &[Value<'m>]) {
    let mut given = cx.globals.clone();
    given.iter_mut().for_each(|(&global, shadows)| shadows.insert(0, global));
    for (&param, &activity) in cx.root_params.iter().zip(&cx.request.params) {
        let own;
        (own, inputs) =
            inputs.split_at(1 + usize::from(activity == Activity::Duplicated) * cx.width);
        given.insert(param, own.to_vec());
    }
    let number = |pointer| b.convert_unsigned(pointer, cx.module.i64());
    for overlap in &cx.facts.overlaps {
        let side = |Extent { base, start, end }: Extent<'m>| {
            let values = given.get(&base).map_or(&[][..], Vec::as_slice);
            let at = number(values.first().copied().unwrap_or(base));
            // Memory without a shadow is its own shadow.
            let to_shadow = values.get(1).map_or(at.ty().zero(), |&own| b.sub(number(own), at));
            (at, b.add(at, start), b.add(at, end), to_shadow)
        };
        let [(at, start, end, shift), (_, from, to, other_shift)] = overlap.extents.map(side);
        let meet = b.and(b.and(b.ult(start, to), b.ult(from, end)), b.ne(at, 0));
        abort_if(b, b.and(meet, b.ne(shift, other_shift)), &overlap.reason);
    }
}

impl<'m> Sweep<'_, 'm> {
    /// Adds the checks that come after `inst`, once its shadows are known.
    pub(super) fn guard(&mut self, inst: Inst<'m>) {
        let (cx, facts) = (self.cx, self.cx.facts);
        if let Some(reason) = facts.second_names.get(&inst) {
            let shadow = self.shadows.get(&inst).and_then(|shadows| shadows.last()?.as_inst());
            let b = Builder::after(shadow.unwrap_or(inst));
            let bare = b.and(self.is_bare(&b, *inst), b.ne(*inst, inst.ty().zero()));
            for &param in cx.root_params.iter().filter(|param| param.ty() == inst.ty()) {
                if facts.has_shadow_address(param) {
                    let same = b.and(b.eq(*inst, param), b.not(self.is_bare(&b, param)));
                    abort_if(&b, b.and(bare, same), reason);
                }
            }
        }
        if let Some(reason) =
            facts.inner_pointers.get(&inst).filter(|_| facts.shadowing(*inst) == Shadowing::Always)
            && let Some(shadow) = self.shadows.get(&inst).and_then(|shadows| shadows[0].as_inst())
        {
            let b = Builder::after(shadow);
            abort_if(&b, b.and(b.eq(*shadow, *inst), b.ne(*inst, inst.ty().zero())), reason);
        }
        if facts.memos.writes.contains(&inst) {
            let (pointer, len) = match inst.kind() {
                InstKind::Store { ptr, value, .. } | InstKind::AtomicRmw { ptr, value, .. } => {
                    (ptr, cx.module.i64().const_int(value.ty().store_size()))
                }
                _ => (inst.args()[0], inst.args()[2]),
            };
            let b = Builder::after(inst);
            self.with_marks(&b, pointer, len, |marks| b.memset(marks, 1, len, 1));
        }
        if facts.memos.loads.contains(&inst) {
            let (b, slot) = (Builder::after(inst), self.key_slot(*inst));
            let key = b.bitcast(*inst, inst.ty().as_int());
            b.store(slot, b.select(self.is_old(&b, inst.operands()[0]), key, -1));
        }
        if let Some(Lookup { probe, keys, ordered, reason }) = facts.memos.lookups.get(&inst) {
            let b = Builder::after(inst);
            for &key in keys {
                let hit = match *probe {
                    None => b.and(b.eq(*inst, 0), self.is_old(&b, key)),
                    Some(probe) => {
                        let bits = b.bitcast(probe, probe.ty().as_int());
                        let same = b.eq(bits, b.load(bits.ty(), self.key_slot(key)));
                        let same = b.and(same, b.ne(bits, -1));
                        if *ordered { b.and(same, b.ne(probe, probe.ty().zero())) } else { same }
                    }
                };
                abort_if(&b, b.any(hit), reason);
            }
        }
    }

    /// A stack slot with the bits that a load of a key last gave, or all ones unless they were old.
    fn key_slot(&mut self, key: Value<'m>) -> Value<'m> {
        *self.old_keys.entry(key).or_insert_with(|| {
            let (ty, b) = (key.ty().as_int(), Builder::at_start(self.body.cfg.blocks()[0]));
            let slot = b.alloca(ty);
            slot.as_inst().inspect(|&slot| Builder::after(slot).store(*slot, ty.const_int(-1)));
            slot
        })
    }

    /// Whether this derivative has not yet written the key at `pointer`.
    fn is_old(&self, b: &Builder<'m>, pointer: Value<'m>) -> Value<'m> {
        let (module, mut old) = (self.cx.module, self.cx.module.const_bool(false));
        self.with_marks(b, pointer, module.i64().const_int(1), |mark| {
            old = b.eq(b.load(module.i8(), mark), 0);
        });
        old
    }

    /// Which keys were written is kept in the table, in a lane after those of the derivatives.
    fn with_marks(
        &self,
        b: &Builder<'m>,
        pointer: Value<'m>,
        len: Value<'m>,
        body: impl FnOnce(Value<'m>),
    ) {
        let bytes = Bytes { table: self.table, pointer, shadow: pointer, lane: self.cx.width, len };
        self.cx.table.as_ref().inspect(|table| table.with(b, bytes, true, body));
    }
}
