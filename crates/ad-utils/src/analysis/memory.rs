//! Type analysis: what each byte holds, and what each pointer points to.
//!
//! The two depend on each other, since an `i64` may turn out to be a pointer, so one fixed point
//! finds both. It is Andersen's inclusion-based analysis over the cells of [`super::objects`],
//! with kinds flowing both ways along every copy. Calls are not told apart, which costs little
//! because nearly all were inlined. [`super::flows`] does the solving; this file holds the answer.

use std::borrow::Cow;

use ir_core::analysis::Address;
use ir_core::{Inst, InstKind, Type, Value};
use rustc_hash::FxHashMap;

use super::objects::{Object, Origin, Target, gcd};
use super::{Kind, Layout};

/// The object that stands for all memory of [`Origin::Unknown`].
pub(crate) const UNKNOWN: usize = 0;
/// A longer copy, or one of unknown length, is taken to move an array.
const LONGEST_EXACT_COPY: u64 = 4096;
/// The pointer and the length that come before the buffer in a `std::string`.
const STRING_HEADER: i64 = 16;

/// What is known of one value.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) layout: Layout,
    pub(crate) targets: Vec<Target>,
}

/// The bytes that a `memcpy`, `memmove` or `memset` covers.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    /// All the bytes, or else one element.
    pub(crate) layout: Layout,
    /// The size of an element, or 0 if the layout is of all the bytes.
    pub(crate) stride: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Memory<'m> {
    pub(crate) objects: Vec<Object<'m>>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) numbers: FxHashMap<Value<'m>, usize>,
    /// The float types by size, for those that cannot be had from a size alone.
    pub(crate) float_types: FxHashMap<usize, Type<'m>>,
}

impl<'m> Memory<'m> {
    pub(crate) fn layout(&self, value: Value<'m>) -> Cow<'_, Layout> {
        match self.numbers.get(&value) {
            Some(&node) => Cow::Borrowed(&self.nodes[node].layout),
            None => Cow::Owned(Layout::of_type(value.ty())),
        }
    }

    pub(crate) fn targets(&self, value: Value<'m>) -> &[Target] {
        self.numbers.get(&value).map_or(&[], |&node| &self.nodes[node].targets)
    }

    pub(crate) fn objects_of(&self, value: Value<'m>) -> impl Iterator<Item = usize> {
        self.targets(value).iter().map(|target| target.object)
    }

    /// Where a pointer points while its indices are zero and its loops are in their first round.
    pub(crate) fn starts(&self, pointer: Value<'m>) -> Vec<Target> {
        let (mut base, mut offset) = (pointer, 0i64);
        for _ in 0..8 {
            let address = Address::of(base);
            (base, offset) = (address.base, offset.wrapping_add(address.constant));
            let Some(InstKind::Phi { mut incoming, .. }) = base.operation() else { break };
            incoming.retain(|&(value, _)| Address::of(value).base != base);
            let [(first, _)] = incoming[..] else { break };
            base = first;
        }
        self.targets(base).iter().map(|at| at.moved(offset, 0)).collect()
    }

    /// The objects that `roots` lead to through any number of pointers, `roots` among them.
    pub(crate) fn reachable(&self, roots: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut seen = vec![false; self.objects.len()];
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(roots));
        while let Some(object) = pending.pop() {
            if !std::mem::replace(&mut seen[object], true) {
                found.push(object);
                let cells = self.objects[object].cells.iter();
                pending.extend(cells.flat_map(|cell| &cell.targets).map(|target| target.object));
            }
        }
        found
    }

    /// The objects that a call can reach through its arguments.
    pub(crate) fn reachable_from_args(&self, call: Inst<'m>) -> Vec<usize> {
        self.reachable(call.args().into_iter().flat_map(|arg| self.objects_of(arg)))
    }

    /// What `size` bytes hold, at `pointer` plus any multiple of `stride`.
    pub(crate) fn layout_at(
        &self,
        pointer: Value<'m>,
        stride: u64,
        size: usize,
        slot: u64,
    ) -> Layout {
        let mut layout = Layout::filled(Kind::Unknown, size);
        for target in self.targets(pointer) {
            let found = self.objects[target.object].layout_at(target.moved(0, stride), size, slot);
            layout.absorb(0, &found.0);
        }
        layout
    }

    /// What `len` bytes at each of `pointers` hold. `len` is a multiple of `multiple`.
    pub(crate) fn span(&self, pointers: &[Value<'m>], len: Value<'m>, multiple: u64) -> Span {
        if !len.is_constant() && multiple % 2 == 1 && self.are_characters(pointers) {
            return Span { layout: Layout::filled(Kind::Integer, 1), stride: 1 };
        }
        let (stride, size) = match len.const_u64().filter(|&len| len <= LONGEST_EXACT_COPY) {
            Some(len) => (0, len),
            None => {
                self.element_size(pointers, multiple).map(|size| (size, size)).unwrap_or((8, 8))
            }
        };
        let mut layout = Layout::filled(Kind::Unknown, size as usize);
        for &pointer in pointers {
            layout.absorb(0, &self.layout_at(pointer, stride, size as usize, 0).0);
        }
        Span { layout, stride }
    }

    /// Whether one of the pointers is to the buffer inside a `std::string`, which the pointer before
    /// it leads to, and none may be to floats. A copy there does not go on into other fields.
    fn are_characters(&self, pointers: &[Value<'m>]) -> bool {
        let is_inner = |at: Target| {
            let mut before = self.objects[at.object].cells_at(at.moved(-STRING_HEADER, 0), 1, 0);
            before.any(|cell| {
                cell.targets.iter().any(|to| to.object == UNKNOWN || to.overlaps(1, at, 1))
            })
        };
        let may_be_float = |at: Target| {
            let object = &self.objects[at.object];
            object.cells.is_empty() && object.origin == Origin::Given { shadowed: true }
                || at.stride.is_multiple_of(4) && object.layout_at(at, 1, 0).has_float()
        };
        let starts = || pointers.iter().flat_map(|&pointer| self.starts(pointer));
        starts().any(is_inner) && !starts().any(may_be_float)
    }

    /// The period with which the cells of the objects repeat.
    fn element_size(&self, pointers: &[Value<'m>], multiple: u64) -> Option<u64> {
        let objects = pointers.iter().flat_map(|&pointer| self.objects_of(pointer));
        let cells: Vec<_> = objects.flat_map(|object| &self.objects[object].cells).collect();
        let typed = || cells.iter().filter(|cell| cell.kind != Kind::Integer);
        let strides =
            typed().map(|cell| cell.at.stride).filter(|stride| (1..=512).contains(stride));
        let widest = typed().map(|cell| cell.size.next_power_of_two());
        let lcm = |a: u64, b: u64| Some(a / gcd(a, b) * b).filter(|&lcm| lcm <= 1024).unwrap_or(a);
        let from_length = Some(multiple).filter(|multiple| (4..=512).contains(multiple));
        let period = strides.reduce(lcm).or(from_length);
        period.into_iter().chain(widest).reduce(lcm)
    }

    /// Whether a span that was taken for an array starts with, or holds, fields of another kind.
    pub(crate) fn has_header(&self, span: &Span, pointer: Value<'m>, len: Value<'m>) -> bool {
        let len = len.const_i64().unwrap_or(1);
        let strays = |target: &Target| {
            self.objects[target.object].cells.iter().any(|cell| {
                let at = cell.at.offset.wrapping_sub(target.offset);
                let fixed = cell.direct && cell.at.stride == 0 && cell.kind != Kind::Integer;
                fixed
                    && (0..len).contains(&at)
                    && span.layout.0[(at as u64 % span.stride) as usize] != cell.kind
            })
        };
        span.stride > 1 && self.targets(pointer).iter().filter(|t| t.stride == 0).any(strays)
    }

    /// Whether two accesses can share a byte of one object. A size of `None` covers it all.
    pub(crate) fn overlap(&self, a: (Value<'m>, Option<u64>), b: (Value<'m>, Option<u64>)) -> bool {
        let (size, other_size) = (a.1.unwrap_or(u64::MAX), b.1.unwrap_or(u64::MAX));
        let meets =
            |at: &Target| self.targets(b.0).iter().any(|&b| at.overlaps(size, b, other_size));
        self.targets(a.0).iter().any(meets)
    }

    /// Whether each object can be reached from outside the program.
    pub(crate) fn visible(&self, returned: &[Value<'m>]) -> Vec<bool> {
        let open = |&object: &usize| {
            let object = &self.objects[object];
            object.exposed || !matches!(object.origin, Origin::Own(_))
        };
        let returned = returned.iter().flat_map(|&value| self.objects_of(value));
        let mut visible = vec![false; self.objects.len()];
        for object in self.reachable((0..self.objects.len()).filter(open).chain(returned)) {
            visible[object] = true;
        }
        visible
    }

    /// The float type of this size.
    #[doc(alias = "IntToFloatTy")]
    pub(crate) fn float_type(&self, module: &'m ir_core::Module, size: usize) -> Type<'m> {
        self.float_types.get(&size).copied().unwrap_or_else(|| module.float(8 * size as u32))
    }
}
