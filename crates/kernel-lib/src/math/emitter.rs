//! Builds the library's functions, each once.

use std::cell::RefCell;

use ir_core::{Builder, Function, Linkage, Type, Value};
use rustc_hash::FxHashMap;

use super::lanes::{Float, Int, Mask};
use crate::Capabilities;

/// Whether a function is merged into its callers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    Inline,
    /// It is too long to repeat at every call.
    Shared,
    /// It is seldom called.
    Cold,
}

/// The functions built so far, by name and type.
pub(super) type Library<'m> = RefCell<FxHashMap<(String, Type<'m>), Function<'m>>>;

/// The attributes that decide how a function passes vectors.
const ABI_ATTRIBUTES: [&str; 4] =
    ["target-cpu", "target-features", "min-legal-vector-width", "prefer-vector-width"];

/// What every value carries, so that its operators can emit code.
pub(super) struct Emitter<'a> {
    pub(super) b: Builder<'a>,
    pub(super) capabilities: &'a Capabilities,
    pub(super) library: &'a Library<'a>,
    /// A function that calls the library.
    pub(super) client: Function<'a>,
}

impl<'a> Emitter<'a> {
    pub(super) fn float(&'a self, value: Value<'a>) -> Float<'a> {
        Float { emitter: self, value }
    }

    pub(super) fn int(&'a self, value: Value<'a>) -> Int<'a> {
        Int { emitter: self, value }
    }

    pub(super) fn mask(&'a self, value: Value<'a>) -> Mask<'a> {
        Mask { emitter: self, value }
    }

    /// The pure function of this name and type, which `body` emits the first time.
    pub(super) fn function(
        &self,
        name: &str,
        placement: Placement,
        (result, args): (Type<'a>, &[Value<'a>]),
        body: impl FnOnce(&[Value<'a>]) -> Value<'a>,
    ) -> Function<'a> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty()).collect();
        let key = (name.to_owned(), result.function(&types));
        if let Some(&known) = self.library.borrow().get(&key) {
            return known;
        }
        let symbol = format!("math.{name}.{}", types[0].mangled());
        let function = self.b.module().add_function(&symbol, key.1);
        function.set_linkage(Linkage::Internal);
        let attributes = function.attributes();
        let own: &[&str] = match placement {
            Placement::Inline => &["alwaysinline"],
            Placement::Shared => &["noinline"],
            Placement::Cold => &["noinline", "cold"],
        };
        own.iter().chain(&["nounwind", "willreturn", "nosync"]).for_each(|a| attributes.add(a));
        // No effect on memory: reading a constant table does not count as one.
        attributes.add_int("memory", 0);
        for key in ABI_ATTRIBUTES {
            if let Some(value) = self.client.attributes().string(key) {
                attributes.set_string(key, &value);
            }
        }
        let resume = self.b.block();
        self.b.move_to_end(function.append_block("entry"));
        self.b.ret(body(&function.params()));
        self.b.move_to_end(resume);
        self.library.borrow_mut().insert(key, function);
        function
    }
}

impl<'a> Mask<'a> {
    /// `usual`, unless some lane is set. Then it is what `general` emits, which must equal `usual`
    /// in the other lanes.
    pub(super) fn if_any<const N: usize>(
        self,
        usual: [Float<'a>; N],
        general: impl FnOnce() -> [Float<'a>; N],
    ) -> [Float<'a>; N] {
        let b = &self.emitter.b;
        let values = |floats: [Float<'a>; N]| floats.map(|float| float.value).to_vec();
        let none = b.not(b.any(self.value));
        let merged = b.if_likely(none, || values(usual), || values(general()));
        std::array::from_fn(|index| self.emitter.float(merged[index]))
    }

    /// `usual`, with each set lane replaced by `scalar` of that lane's `args`. The code is out of
    /// line, and is no longer for a wide vector than for a narrow one.
    pub(super) fn redo_lanes<const N: usize>(
        self,
        name: &str,
        usual: Float<'a>,
        args: [Float<'a>; N],
        scalar: impl FnOnce([Float<'a>; N]) -> Float<'a>,
    ) -> Float<'a> {
        let (emitter, b, ty) = (self.emitter, &self.emitter.b, usual.value.ty());
        let on_lane = |lane: &[Value<'a>]| scalar(std::array::from_fn(|k| emitter.float(lane[k])));
        let [result] = self.if_any([usual], || {
            let mut values = args.map(|arg| arg.value).to_vec();
            if ty.is_vector() {
                values.extend([b.sext(self.value, ty.as_int()), usual.value]);
            }
            let function = emitter.function(name, Placement::Cold, (ty, &values), |params| {
                if ty.is_vector() {
                    each_set_lane(b, params, |lane| on_lane(lane).value)
                } else {
                    on_lane(params).value
                }
            });
            [emitter.float(b.call(function, &values))]
        });
        result
    }
}

/// Loops over the lanes of `vectors`: arguments, then flags, then the results to amend.
fn each_set_lane<'a>(
    b: &Builder<'a>,
    vectors: &[Value<'a>],
    scalar: impl FnOnce(&[Value<'a>]) -> Value<'a>,
) -> Value<'a> {
    let spill = |&vector: &Value<'a>| {
        let slot = b.alloca(vector.ty());
        b.store(slot, vector);
        slot
    };
    let slots: Vec<_> = vectors.iter().map(spill).collect();
    let (flags, results) = (vectors.len() - 2, vectors.len() - 1);
    let ty = vectors[results].ty();
    b.for_range(0, ty.lanes(), |lane| {
        let address = |k: usize| b.element_ptr(vectors[k].ty().scalar(), slots[k], lane);
        let load = |k: usize| b.load(vectors[k].ty().scalar(), address(k));
        b.when(b.ne(load(flags), 0), || {
            let args: Vec<_> = (0..flags).map(load).collect();
            b.store(address(results), scalar(&args));
        });
    });
    b.load(ty, slots[results])
}
