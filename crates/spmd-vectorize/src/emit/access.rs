//! Loads and stores: one wide access where the lanes' addresses lie close together, and gathers
//! and scatters where they do not.

use ir_core::{Access, AddressSpace, Builder, CastOp, Inst, InstKind, Type, Value};

use super::wide::Affine;
use super::{Emitter, Mask, Wide};
use crate::cost::MOST_SPREAD;
use crate::{Remark, RemarkKind, leaves};

/// The elements in memory that a strided access covers.
struct Window<'m> {
    /// The vector of all of them.
    ty: Type<'m>,
    /// Its distance in bytes from lane 0's address.
    start: i64,
    align: u32,
    /// For each element, the scalar of the value and the lane that it belongs to, if any.
    owners: Vec<Option<(u32, u32)>>,
}

impl<'m> Window<'m> {
    /// The window of an access to a `ty`, if it is dense enough and no lanes overlap.
    fn new(ty: Type<'m>, step: i64, align: u32, lanes: u32) -> Option<Self> {
        let scalars = leaves::of(ty);
        let element = scalars.first()?.1;
        let size = element.size() as i64;
        let alike = scalars.iter().all(|&(at, leaf)| leaf == element && at as i64 % size == 0);
        let dense = step.abs() <= size * (MOST_SPREAD * scalars.len() as i64).min(16);
        let reach = scalars.last()?.0 as i64 + size;
        if !alike || !dense || step % size != 0 || step.abs() < reach {
            return None;
        }
        let start = (step * i64::from(lanes - 1)).min(0);
        let mut owners = vec![None; ((step.abs() * i64::from(lanes - 1) + reach) / size) as usize];
        for (leaf, &(at, _)) in (0..).zip(&scalars) {
            (0..lanes).for_each(|lane| {
                owners[((i64::from(lane) * step + at as i64 - start) / size) as usize] =
                    Some((leaf, lane))
            });
        }
        let align = leaves::align_at(align, step.unsigned_abs());
        Some(Self { ty: element.vector(owners.len() as u32), start, align, owners })
    }

    fn has_gaps(&self) -> bool {
        self.owners.contains(&None)
    }

    /// The elements that the active lanes own.
    fn mask(&self, b: &Builder<'m>, active: Value<'m>) -> Value<'m> {
        let nobody = active.ty().lanes();
        b.shuffle(
            active,
            active.ty().zero(),
            self.owners.iter().map(|owner| owner.map_or(nobody, |(_, lane)| lane)),
        )
    }
}

/// An address as a uniform base plus one varying index times a scale.
#[derive(Clone, Copy)]
pub(super) struct Indexed<'m> {
    pub(super) base: Value<'m>,
    /// A value of the scalar kernel, before any extension.
    pub(super) index: Value<'m>,
    pub(super) signed: bool,
    pub(super) scale: u64,
}

impl<'m> Indexed<'m> {
    /// The address for one lane's index, or the addresses for a vector of them.
    pub(super) fn at(self, b: &Builder<'m>, index: Value<'m>) -> Value<'m> {
        let resize = |value: Value<'m>, bits, signed| {
            let to = value.ty().with_scalar(b.module().int(bits));
            if signed { b.convert_signed(value, to) } else { b.convert_unsigned(value, to) }
        };
        b.gep(b.module().i8().array(self.scale), self.base, &[resize(index, 64, self.signed)])
    }
}

impl<'m> Emitter<'_, 'm> {
    pub(super) fn load(
        &mut self,
        inst: Inst<'m>,
        ptr: Value<'m>,
        access: Access,
    ) -> Vec<Value<'m>> {
        if let Some(reason) = irregularity(inst.ty(), access) {
            return self.per_lane_because(inst, reason);
        }
        let (b, this) = (self.b, &*self);
        if let Some(affine) = self.stride_of(ptr) {
            if affine.step == 0 {
                let once = || {
                    Wide::Uniform(b.load_with(inst.ty(), affine.base, access))
                        .vectors(b, this.lanes)
                };
                return self.if_strided(inst, affine, once);
            }
            if let Some(window) = Window::new(inst.ty(), affine.step, access.align, self.lanes) {
                let load =
                    |mask| this.load_window(affine, &window, leaves::of(inst.ty()).len(), mask);
                return self
                    .if_strided(inst, affine, || this.under_mask(inst, affine, &window, load));
            }
        }
        self.remark_scattered(inst, ptr, RemarkKind::Gather);
        self.scattered(inst, false)
    }

    pub(super) fn store(
        &mut self,
        inst: Inst<'m>,
        ptr: Value<'m>,
        value: Value<'m>,
        access: Access,
    ) {
        let b = self.b;
        if let Some(reason) = irregularity(value.ty(), access) {
            self.per_lane_because(inst, reason);
        } else if let Some(ptr) = self.uniform(ptr) {
            let last = self.mask.last(b);
            let mut scalars = self.vectors(value).into_iter().map(|vector| b.extract(vector, last));
            b.store_with(ptr, leaves::join(b, value.ty(), &mut scalars), access);
        } else if let Some(affine) = self.stride_of(ptr)
            && let Some(window) = Window::new(value.ty(), affine.step, access.align, self.lanes)
            && (self.masks_accesses(window.ty) || !window.has_gaps())
        {
            let store = |mask| {
                self.store_window(affine, &window, self.vectors(value), mask);
                Vec::new()
            };
            self.if_strided(inst, affine, || self.under_mask(inst, affine, &window, store));
        } else {
            self.remark_scattered(inst, ptr, RemarkKind::Scatter);
            self.scattered(inst, false);
        }
    }

    pub(super) fn stride_of(&self, ptr: Value<'m>) -> Option<Affine<'m>> {
        match self.wide(ptr) {
            Wide::Strided(affine) => Some(affine),
            Wide::Uniform(base) => Some(Affine { step: 0, base, extended: [None; 2], doubt: None }),
            Wide::Varying(_) => None,
        }
    }

    fn remark_scattered(&mut self, inst: Inst<'m>, ptr: Value<'m>, kind: RemarkKind) {
        let reason = match self.stride_of(ptr) {
            Some(affine) => format!(
                "neighbouring work-items are {} bytes apart; consecutive elements would be one access",
                affine.step
            ),
            None => {
                "the address does not follow from the x id; that id times a constant, plus what \
                     all work-items share, would be one access"
                    .to_owned()
            }
        };
        self.remarks.push(Remark::at(inst, kind, reason));
    }

    /// Emits `strided`, behind a test and beside a fallback if the stride is only likely.
    fn if_strided(
        &self,
        inst: Inst<'m>,
        affine: Affine<'m>,
        strided: impl FnOnce() -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        match affine.doubt.filter(|(holds, _)| !holds.is_all_ones()) {
            Some((holds, _)) => self.b.if_likely(holds, strided, || self.scattered(inst, true)),
            None => strided(),
        }
    }

    /// Whether a plain vector at this address stays within the thread's own padded memory.
    fn is_padded(&self, affine: Affine<'m>, window: &Window<'m>) -> bool {
        let is_local = affine.base.ty().address_space() == Some(AddressSpace::Local.into());
        is_local && window.owners.len() == self.lanes as usize
    }

    /// Whether the machine has masked loads and stores of this element, however slow.
    fn masks_accesses(&self, element: Type<'m>) -> bool {
        let options = self.around.options;
        options.mask_registers || options.vector_bits >= 256 && element.scalar_bits() >= 32
    }

    /// Emits `access` for the active lanes. Where the machine cannot mask it, LLVM would make a branch
    /// for each element and take very long over them, so a partial vector goes lane by lane.
    fn under_mask(
        &self,
        inst: Inst<'m>,
        affine: Affine<'m>,
        window: &Window<'m>,
        access: impl FnOnce(Mask<'m>) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        if self.mask.is_full() || self.masks_accesses(window.ty) || self.is_padded(affine, window) {
            return access(self.mask);
        }
        let b = self.b;
        b.if_else(
            b.all(self.mask.lanes),
            || access(Mask::full(b, self.lanes)),
            || self.per_lane(inst),
        )
    }

    fn load_window(
        &self,
        affine: Affine<'m>,
        window: &Window<'m>,
        scalars: usize,
        mask: Mask<'m>,
    ) -> Vec<Value<'m>> {
        let b = self.b;
        let start = b.offset_ptr(affine.base, window.start);
        let elements = if mask.is_full() || self.is_padded(affine, window) {
            b.load_with(window.ty, start, Access::aligned(window.align))
        } else {
            b.masked_load(start, window.mask(b, mask.lanes), window.ty.poison(), window.align)
        };
        let places = |leaf| {
            let place =
                move |lane| window.owners.iter().position(|&owner| owner == Some((leaf, lane)));
            (0..self.lanes).filter_map(place).map(|place| place as u32)
        };
        (0..scalars as u32).map(|leaf| b.swizzle(elements, places(leaf))).collect()
    }

    fn store_window(
        &self,
        affine: Affine<'m>,
        window: &Window<'m>,
        mut vectors: Vec<Value<'m>>,
        active: Mask<'m>,
    ) {
        let b = self.b;
        while vectors.len() > 1 {
            let concatenate = |pair: &[Value<'m>]| {
                b.shuffle(
                    pair[0],
                    pair.get(1).copied().unwrap_or(pair[0].ty().poison()),
                    0..2 * pair[0].ty().lanes(),
                )
            };
            vectors = vectors.chunks(2).map(concatenate).collect();
        }
        let elements = b.swizzle(
            vectors[0],
            window
                .owners
                .iter()
                .map(|owner| owner.map_or(0, |(leaf, lane)| leaf * self.lanes + lane)),
        );
        let (start, access) =
            (b.offset_ptr(affine.base, window.start), Access::aligned(window.align));
        let mask = window.mask(b, active.lanes);
        let whole = || {
            b.store_with(start, elements, access);
            Vec::new()
        };
        let masked = || {
            b.masked_store(start, elements, mask, window.align);
            Vec::new()
        };
        if active.is_full() && !window.has_gaps() {
            whole();
        } else if self.around.options.mask_registers || window.has_gaps() {
            masked();
        } else if self.is_padded(affine, window) {
            b.store_with(
                start,
                b.select(mask, elements, b.load_with(window.ty, start, access)),
                access,
            );
        } else {
            // Some processors take several times as long over a masked store.
            b.if_else(b.all(active.lanes), whole, masked);
        }
    }

    /// An access with an address for each lane. If it is `rare`, short code matters most.
    fn scattered(&self, inst: Inst<'m>, rare: bool) -> Vec<Value<'m>> {
        let (b, options) = (self.b, self.around.options);
        let (ptr, ty, access, stored) = match inst.kind() {
            InstKind::Load { ptr, ty, access } => (ptr, ty, access, None),
            InstKind::Store { ptr, value, access } => (ptr, value.ty(), access, Some(value)),
            _ => return self.per_lane(inst),
        };
        let scalars = leaves::of(ty);
        // Addresses at fixed distances cost nothing, so scalar loads beat a gather.
        if let Some(affine) = self.stride_of(ptr).filter(|_| !rare && self.mask.is_full())
            && stored.is_none()
            && scalars.len() == 1
            && affine.doubt.is_none_or(|(holds, _)| holds.is_all_ones())
        {
            let (at, leaf) = scalars[0];
            let load = |vector, lane: u32| {
                let address = b.offset_ptr(affine.base, affine.step * i64::from(lane) + at as i64);
                b.insert(vector, lane, b.load_with(leaf, address, access))
            };
            return vec![(0..self.lanes).fold(leaf.vector(self.lanes).poison(), load)];
        }
        if stored.is_none()
            && !rare
            && let Some(loaded) = self.load_by_lanes(inst, ptr, access)
        {
            return loaded;
        }
        let has_instruction =
            if stored.is_some() { options.mask_registers } else { options.gathers };
        let in_hardware =
            has_instruction && scalars.iter().all(|(_, leaf)| leaf.scalar_bits() >= 32);
        // LLVM would expand a masked one into a branch for each lane. And where lanes overlap, a
        // store of several scalars must not mix theirs.
        if !in_hardware && (rare || !self.mask.is_full()) || stored.is_some() && scalars.len() > 1 {
            return self.per_lane(inst);
        }
        let indexed = self.indexed(ptr);
        let addresses = |at: u64| match indexed {
            Some(indexed) => Indexed { base: b.offset_ptr(indexed.base, at), ..indexed }
                .at(b, self.vector(indexed.index)),
            None => b.offset_ptr(self.vector(ptr), at),
        };
        if let Some(value) = stored {
            for ((at, _), vector) in scalars.into_iter().zip(self.vectors(value)) {
                b.masked_store(addresses(at), vector, self.mask.lanes, access.align);
            }
            return Vec::new();
        }
        let gather = |(at, leaf): (u64, Type<'m>)| {
            b.masked_load(
                addresses(at),
                self.mask.lanes,
                leaf.vector(self.lanes).poison(),
                leaves::align_at(access.align, at),
            )
        };
        scalars.into_iter().map(gather).collect()
    }

    /// Takes an address apart, if just one index in its chain of `getelementptr` varies.
    pub(super) fn indexed(&self, mut ptr: Value<'m>) -> Option<Indexed<'m>> {
        let (mut shared, mut varying) = (Vec::new(), Vec::new());
        let root = loop {
            if let Some(root) = self.uniform(ptr) {
                break root;
            }
            let (base, terms) =
                ptr.as_inst().filter(|gep| !gep.ty().is_vector())?.address_terms()?;
            for (index, scale) in terms {
                match self.uniform(index) {
                    Some(index) => shared.push((index, scale)),
                    None => varying.push((index, scale)),
                }
            }
            ptr = base;
        };
        let [(index, scale)] = varying[..] else { return None };
        let (index, signed) = match index.operation() {
            Some(InstKind::Cast { op: CastOp::SExt, value, .. }) => (value, true),
            Some(InstKind::Cast { op: CastOp::ZExt, value, .. }) => (
                value,
                index
                    .as_inst()
                    .is_some_and(|cast| cast.flags().contains(ir_core::Flags::NON_NEGATIVE)),
            ),
            _ => (index, true),
        };
        let b = self.b;
        let base = shared.into_iter().fold(root, |base, (index, scale)| {
            b.gep(b.module().i8().array(scale as u64), base, &[index])
        });
        Some(Indexed { base, index, signed, scale: scale as u64 })
    }
}

/// Why an access cannot be a vector one, if it cannot.
fn irregularity(ty: Type<'_>, access: Access) -> Option<&'static str> {
    if !access.is_plain() {
        return Some("the access is atomic or volatile; a plain one would be a vector access");
    }
    (!leaves::of(ty).iter().all(|&(_, leaf)| leaves::is_regular(leaf)))
        .then_some("its scalars do not have 8, 16, 32 or 64 bits")
}
