//! Bodies for the functions of Flang's runtime that move or compute floats.
//!
//! Flang leaves array assignment and most array intrinsics to its runtime, which takes descriptors.
//! Each such call becomes plain loops, and those are differentiated like any other code. A
//! descriptor's rank comes from the type of its variable. Its element type is tested at run time,
//! with the runtime's own function for the other types, and LLVM folds that test away.

use ir_core::{BinaryOp, Builder, Inst, InstKind, Type, Value};

use crate::runtime::outline;

/// Marks the call that is left for the cases that the loops do not cover.
const LEFT: &str = "ad.left";

/// Offsets in a descriptor, which is C's `CFI_cdesc_t`.
const ELEMENT_BYTES: u64 = 8;
const TYPE_CODE: u64 = 21;
const ATTRIBUTE: u64 = 22;
const DIMENSIONS: u64 = 24;
const ALLOCATABLE: i32 = 2;
/// The codes below this one are those of numbers.
const CHARACTER: i32 = 40;

#[derive(Clone, Copy)]
enum Bound {
    Lower,
    Extent,
    Stride,
}

#[derive(Clone, Copy)]
struct Descriptor<'m> {
    pointer: Value<'m>,
    rank: usize,
}

/// Replaces a call of the function `name` by loops, if it is one of the runtime's that has them.
pub(super) fn lower<'m>(call: Inst<'m>, name: &str) -> Option<()> {
    let name = name.strip_prefix("_FortranA").filter(|_| !call.attributes().has(LEFT))?;
    let (b, args, module) = (Builder::before(call), call.args(), call.module());
    let stem = name.split(['_', '4', '8']).next()?.trim_end_matches("Real");
    let float = [("4", module.f32()), ("8", module.f64())].into_iter().find(|(kind, _)| {
        let rest = &name[stem.len()..];
        [format!("_{kind}"), format!("Real{kind}"), format!("Real{kind}Real{kind}")]
            .iter()
            .any(|own| own == rest)
    });
    let float = float.map(|(_, ty)| ty).filter(|&ty| call.ty() == ty || call.ty().is_void());
    let array = |at: usize| Descriptor::of(*args.get(at)?);
    let is_absent = |at: usize| args.get(at).is_some_and(|arg| arg.is_zero());
    // The other array has the same rank, unless it is a scalar.
    let pair = || {
        let rank = array(0).or(array(1).filter(|from| from.rank > 0))?.rank;
        let from = array(1).filter(|from| from.rank == 0 || from.rank == rank)?;
        Some((Descriptor { pointer: args[0], rank }, from)).filter(|_| args[0].ty().is_pointer())
    };
    match (stem, float) {
        ("Mod" | "Modulo", Some(ty))
            if args.len() > 1 && args[0].ty() == ty && args[1].ty() == ty =>
        {
            let rest = b.binary(BinaryOp::FRem, args[0], args[1]);
            let wraps = b.and(b.ne(rest, 0.0), b.xor(b.lt(rest, 0.0), b.lt(args[1], 0.0)));
            call.replace_with(if stem == "Mod" {
                rest
            } else {
                b.select(wraps, b.add(rest, args[1]), rest)
            });
        }
        ("Sum" | "Product" | "Maxval" | "Minval" | "Norm2", Some(ty))
            if stem == "Norm2" || is_absent(4) =>
        {
            let x = array(0)?;
            replace(call, &[x], float, |b| Some(reduce(b, stem, ty, x, x)));
        }
        // This moves no floats, but a descriptor that it was shown could not be followed any more.
        ("IsContiguous", _) if call.ty().is_bool() => {
            call.replace_with(array(0)?.is_contiguous(&b))
        }
        ("DotProduct", Some(ty)) => {
            let (x, y) = (array(0)?, array(1).filter(|y| y.rank == 1)?);
            replace(call, &[x, y], float, |b| Some(reduce(b, stem, ty, x, y)));
        }
        ("Matmul" | "MatmulTranspose", Some(ty)) => {
            let (result, x, y) = (array(0)?, array(1)?, array(2)?);
            let fits = [x, y].iter().all(|own| (1..=2).contains(&own.rank))
                && result.rank + 2 == x.rank + y.rank;
            fits.then(|| {
                replace(call, &[x, y], float, |b| multiply(b, ty, result, [x, y], stem != "Matmul"))
            })?;
        }
        ("Assign" | "AssignTemporary" | "ShallowCopyDirect", _) if stem == name => {
            let (to, from) = pair()?;
            replace(call, &[from], None, |b| assign(b, to, from, stem != "ShallowCopyDirect"));
        }
        ("CopyInAssign", _) => {
            let (temporary, from) = pair()?;
            replace(call, &[from], None, |b| {
                b.memcpy(temporary.pointer, from.pointer, from.bytes(), 8);
                b.store(
                    b.offset_ptr(temporary.pointer, ATTRIBUTE),
                    module.i8().const_int(ALLOCATABLE),
                );
                temporary.allocate(b, &from.extents(b), from.element_bytes(b));
                copy_in_order(b, from, temporary.base(b), false)
            });
        }
        ("CopyOutAssign", _) => {
            let (to, temporary) = pair()?;
            replace(call, &[temporary], None, |b| {
                b.when(b.ne(to.pointer, module.ptr().zero()), || {
                    copy_elements(b, to, temporary, |index| index)
                });
                free(b, temporary.base(b));
                b.store(temporary.pointer, module.ptr().zero());
                None
            });
        }
        ("Transpose", _) => {
            let (result, from) = pair().filter(|(_, from)| from.rank == 2)?;
            replace(call, &[from], None, |b| {
                result.allocate(b, &reversed(from.extents(b)), from.element_bytes(b));
                copy_elements(b, result, from, reversed);
                None
            });
        }
        ("Reshape", _) if is_absent(3) && is_absent(4) => {
            let (result, from, shape) =
                (array(0)?, array(1)?, array(2).filter(|shape| shape.rank == 1)?);
            replace(call, &[from], None, |b| {
                // A shape's integers are not negative, so their low halves are enough.
                let extent = |at| {
                    b.load(module.i32(), shape.element(b, &[module.i64().const_int(at as u64)]))
                };
                let extents: Vec<_> =
                    (0..result.rank).map(|at| b.sext(extent(at), module.i64())).collect();
                // The source may have more elements than the result takes.
                let count = from.count(b);
                result.lay_out(
                    b,
                    allocate(b, b.mul(count, from.element_bytes(b))),
                    &extents,
                    from.element_bytes(b),
                );
                copy_in_order(b, from, result.base(b), false)
            });
        }
        _ => return None,
    }
    Some(())
}

fn reversed(mut values: Vec<Value<'_>>) -> Vec<Value<'_>> {
    values.reverse();
    values
}

/// Replaces `call` by `body` where the `inputs` hold this float, or else any numbers.
fn replace<'m>(
    call: Inst<'m>,
    inputs: &[Descriptor<'m>],
    float: Option<Type<'m>>,
    body: impl FnOnce(&Builder<'m>) -> Option<Value<'m>>,
) {
    let results = outline(&Builder::before(call), |b| {
        let fits = |input: &Descriptor<'m>| {
            let code = input.byte(b, TYPE_CODE);
            float.map_or_else(
                || b.ult(code, CHARACTER),
                |ty| b.eq(code, if ty.size() == 4 { 27 } else { 28 }),
            )
        };
        let all_fit =
            inputs.iter().map(fits).fold(b.module().const_bool(true), |all, one| b.and(all, one));
        let left = || {
            // It gets copies of the descriptors, so that they stay values that LLVM can follow.
            let stand_in =
                |own: Descriptor<'m>| (own, b.alloca(b.module().i64().array(own.bytes() / 8)));
            let local = call.args().into_iter().filter(|arg| !arg.is_constant());
            let stand_ins: Vec<_> = local.filter_map(Descriptor::of).map(stand_in).collect();
            stand_ins.iter().for_each(|&(own, other)| b.memcpy(other, own.pointer, own.bytes(), 8));
            let copy = b.clone_inst(call);
            for (own, other) in stand_ins {
                copy.replace_operand(own.pointer, other);
                b.memcpy(own.pointer, other, own.bytes(), 8);
            }
            copy.set_debug_loc(call.debug_loc());
            copy.attributes().set_string(LEFT, "");
            Vec::from_iter((!call.ty().is_void()).then_some(*copy))
        };
        b.if_else(all_fit, || Vec::from_iter(body(b)), left)
    });
    match results.first() {
        Some(&result) => call.replace_with(result),
        None => call.erase(),
    }
}

fn allocate<'m>(b: &Builder<'m>, bytes: Value<'m>) -> Value<'m> {
    crate::runtime::call_c(b, "malloc", b.module().ptr(), &[b.umax(bytes, 1)])
}

fn free<'m>(b: &Builder<'m>, block: Value<'m>) {
    crate::runtime::call_c(b, "free", b.module().void(), &[block]);
}

/// Emits `visit` for each index within `extents`, the first of which varies fastest.
fn each_index<'m>(b: &Builder<'m>, extents: &[Value<'m>], visit: &dyn Fn(Vec<Value<'m>>)) {
    match extents.split_last() {
        None => visit(Vec::new()),
        Some((&last, inner)) => b.for_range(0, b.max(last, 0), |outer| {
            each_index(b, inner, &|index| visit([index, vec![outer]].concat()));
        }),
    }
}

/// Gives each element of `to` the element of `from` at the index that `map` makes of its own.
fn copy_elements<'m>(
    b: &Builder<'m>,
    to: Descriptor<'m>,
    from: Descriptor<'m>,
    map: fn(Vec<Value<'m>>) -> Vec<Value<'m>>,
) {
    let bytes = from.element_bytes(b);
    each_index(b, &to.extents(b), &|index| {
        b.memcpy(to.element(b, &index), from.element(b, &map(index.clone())), bytes, 1)
    });
}

/// Copies an array's elements to consecutive places at `block`, or `back`.
fn copy_in_order<'m>(
    b: &Builder<'m>,
    array: Descriptor<'m>,
    block: Value<'m>,
    back: bool,
) -> Option<Value<'m>> {
    copy_sized(b, array, block, array.element_bytes(b), back);
    None
}

fn copy_sized<'m>(
    b: &Builder<'m>,
    array: Descriptor<'m>,
    block: Value<'m>,
    bytes: Value<'m>,
    back: bool,
) {
    let extents = array.extents(b);
    each_index(b, &extents, &|index| {
        let position = index
            .iter()
            .zip(&extents)
            .rfold(bytes.ty().zero(), |outer, (&at, &extent)| b.add(b.mul(outer, extent), at));
        let (own, packed) = (array.element(b, &index), b.offset_ptr(block, b.mul(position, bytes)));
        if back { b.memcpy(own, packed, bytes, 1) } else { b.memcpy(packed, own, bytes, 1) }
    });
}

/// `to = from`. The two may overlap, and with `reallocates` an allocatable array takes the shape of
/// what it is given.
fn assign<'m>(
    b: &Builder<'m>,
    to: Descriptor<'m>,
    from: Descriptor<'m>,
    reallocates: bool,
) -> Option<Value<'m>> {
    let (bytes, null) = (from.element_bytes(b), b.module().ptr().zero());
    let staging = allocate(b, b.mul(from.count(b), bytes));
    copy_in_order(b, from, staging, false);
    if from.rank != to.rank {
        each_index(b, &to.extents(b), &|index| b.memcpy(to.element(b, &index), staging, bytes, 1));
    } else {
        let extents = from.extents(b);
        let differs = to
            .extents(b)
            .into_iter()
            .zip(&extents)
            .fold(b.eq(to.base(b), null), |any, (own, &new)| b.or(any, b.ne(own, new)));
        let is_allocatable = b.and(b.eq(to.byte(b, ATTRIBUTE), ALLOCATABLE), reallocates);
        b.when(b.and(is_allocatable, differs), || {
            free(b, to.base(b));
            to.allocate(b, &extents, bytes);
            (0..to.rank).for_each(|at| {
                b.store(to.place(b, at, Bound::Lower), from.bound(b, at, Bound::Lower))
            });
        });
        copy_sized(b, to, staging, bytes, true);
    }
    free(b, staging);
    None
}

fn reduce<'m>(
    b: &Builder<'m>,
    how: &str,
    ty: Type<'m>,
    x: Descriptor<'m>,
    y: Descriptor<'m>,
) -> Value<'m> {
    let (total, largest) = (b.alloca(ty), if ty.size() == 4 { f32::MAX.into() } else { f64::MAX });
    let start = match how {
        "Product" => 1.0,
        "Maxval" => -largest,
        "Minval" => largest,
        _ => 0.0,
    };
    b.store(total, ty.const_float(start));
    each_index(b, &x.extents(b), &|index| {
        let (sum, own) = (b.load(ty, total), b.load(ty, x.element(b, &index)));
        let next = match how {
            "Sum" => b.add(sum, own),
            "Product" => b.mul(sum, own),
            "Maxval" => b.max(sum, own),
            "Minval" => b.min(sum, own),
            _ => b.add(sum, b.mul(own, b.load(ty, y.element(b, &index)))),
        };
        b.store(total, next);
    });
    if how == "Norm2" {
        b.elementwise("llvm.sqrt", &[b.load(ty, total)])
    } else {
        b.load(ty, total)
    }
}

/// `result = matmul(x, y)`, or the same of the transpose of `x`.
fn multiply<'m>(
    b: &Builder<'m>,
    ty: Type<'m>,
    result: Descriptor<'m>,
    [x, y]: [Descriptor<'m>; 2],
    transposed: bool,
) -> Option<Value<'m>> {
    let orient = |values| if transposed { reversed(values) } else { values };
    let (left, right, rows) = (orient(x.extents(b)), y.extents(b), x.rank - 1);
    let extents = [&left[..rows], &right[1..]].concat();
    result.allocate(b, &extents, b.module().i64().const_int(ty.size()));
    let sum = b.alloca(ty);
    each_index(b, &extents, &|index| {
        b.store(sum, ty.zero());
        b.for_range(0, b.max(right[0], 0), |inner| {
            let first = b.load(ty, x.element(b, &orient([&index[..rows], &[inner]].concat())));
            let second = b.load(ty, y.element(b, &[&[inner], &index[rows..]].concat()));
            b.store(sum, b.add(b.load(ty, sum), b.mul(first, second)));
        });
        b.store(result.element(b, &index), b.load(ty, sum));
    });
    None
}

impl<'m> Descriptor<'m> {
    /// The descriptor in a variable, unless it is of a derived type, which has more fields.
    fn of(pointer: Value<'m>) -> Option<Self> {
        let ty = match pointer.operation() {
            Some(InstKind::Alloca { ty, .. }) => ty,
            _ => pointer.as_global()?.value_type(),
        };
        let rank = match ty.member_count() {
            _ if ty.member_offset(6) != Some(ATTRIBUTE + 1) => return None,
            7 => 0,
            8 => ty.member(7)?.member_count() as usize,
            _ => return None,
        };
        (rank <= 15).then_some(Self { pointer, rank })
    }

    fn bytes(self) -> u64 {
        DIMENSIONS + 24 * self.rank as u64
    }

    fn base(self, b: &Builder<'m>) -> Value<'m> {
        b.load(b.module().ptr(), self.pointer)
    }

    fn byte(self, b: &Builder<'m>, offset: u64) -> Value<'m> {
        b.load(b.module().i8(), b.offset_ptr(self.pointer, offset))
    }

    fn element_bytes(self, b: &Builder<'m>) -> Value<'m> {
        b.load(b.module().i64(), b.offset_ptr(self.pointer, ELEMENT_BYTES))
    }

    fn place(self, b: &Builder<'m>, dimension: usize, bound: Bound) -> Value<'m> {
        b.offset_ptr(self.pointer, DIMENSIONS + 8 * (3 * dimension as u64 + bound as u64))
    }

    fn bound(self, b: &Builder<'m>, dimension: usize, bound: Bound) -> Value<'m> {
        b.load(b.module().i64(), self.place(b, dimension, bound))
    }

    fn extents(self, b: &Builder<'m>) -> Vec<Value<'m>> {
        (0..self.rank).map(|dimension| self.bound(b, dimension, Bound::Extent)).collect()
    }

    fn count(self, b: &Builder<'m>) -> Value<'m> {
        let extents = self.extents(b).into_iter();
        extents.fold(b.module().i64().const_int(1), |count, extent| b.mul(count, b.max(extent, 0)))
    }

    fn is_contiguous(self, b: &Builder<'m>) -> Value<'m> {
        let (mut dense, mut bytes) = (b.module().const_bool(true), self.element_bytes(b));
        for (dimension, extent) in self.extents(b).into_iter().enumerate() {
            let follows = b.eq(self.bound(b, dimension, Bound::Stride), bytes);
            (dense, bytes) = (b.and(dense, b.or(follows, b.eq(extent, 1))), b.mul(bytes, extent));
        }
        b.or(dense, b.eq(bytes, 0))
    }

    /// The address of the element at an index that counts from 0.
    fn element(self, b: &Builder<'m>, index: &[Value<'m>]) -> Value<'m> {
        let steps =
            index.iter().enumerate().map(|(at, &own)| b.mul(own, self.bound(b, at, Bound::Stride)));
        steps.fold(self.base(b), |address, step| b.offset_ptr(address, step))
    }

    /// Makes it describe a new array without gaps.
    fn allocate(self, b: &Builder<'m>, extents: &[Value<'m>], element_bytes: Value<'m>) {
        let bytes =
            extents.iter().fold(element_bytes, |bytes, &extent| b.mul(bytes, b.max(extent, 0)));
        self.lay_out(b, allocate(b, bytes), extents, element_bytes);
    }

    fn lay_out(
        self,
        b: &Builder<'m>,
        block: Value<'m>,
        extents: &[Value<'m>],
        element_bytes: Value<'m>,
    ) {
        b.store(self.pointer, block);
        let mut stride = element_bytes;
        for (dimension, &extent) in extents.iter().enumerate() {
            for (bound, value) in [
                (Bound::Lower, extent.ty().const_int(1)),
                (Bound::Extent, extent),
                (Bound::Stride, stride),
            ] {
                b.store(self.place(b, dimension, bound), value);
            }
            stride = b.mul(stride, extent);
        }
    }
}
