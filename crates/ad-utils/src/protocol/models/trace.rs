//! Calls of the functions with which the user stores traces.

use ir_core::{Access, Builder, Function, Linkage, Type, Value};

use super::Settings;
use crate::analysis::layout::{holds_float, holds_pointer};
use crate::known::INACTIVE;
use crate::library::PROBE;
use crate::runtime::{call_c, outlined_call, types_of};

/// Their names after `__enzyme_`, in the order of the table that `enzyme_interface` passes.
const INTERFACE: [&str; 13] = [
    "get_trace",
    "get_choice",
    "insert_call",
    "insert_choice",
    "insert_argument",
    "insert_return",
    "insert_function",
    "insert_gradient_choice",
    "insert_gradient_argument",
    "newtrace",
    "freetrace",
    "has_call",
    "has_choice",
];

/// The further parameters of an instrumented function.
pub(super) struct Trace<'a, 'm> {
    pub(super) likelihood: Value<'m>,
    trace: Value<'m>,
    observations: Value<'m>,
    table: Value<'m>,
    settings: &'a Settings<'m>,
}

/// Emits `body` in a function of its own, through which no derivative flows.
pub(super) fn inactive<'m>(
    b: &Builder<'m>,
    body: impl FnOnce(&Builder<'m>) -> Vec<Value<'m>>,
) -> Vec<Value<'m>> {
    let results = outlined_call(b, body);
    if let Some(call) = results.as_inst() {
        call.attributes().set_string(INACTIVE, "");
        call.callee().inspect(|helper| helper.attributes().remove("alwaysinline"));
    }
    b.decompose(results)
}

/// A value as a trace is given it, with its size: a pointer as itself with size 0, a number of up
/// to eight bytes as the bits of a pointer, and anything else by its address.
pub(crate) fn as_data<'m>(b: &Builder<'m>, value: Value<'m>) -> [Value<'m>; 2] {
    let (module, ty) = (b.module(), value.ty());
    if ty == module.ptr() {
        return [value, module.i64().zero()];
    }
    let place =
        b.alloca_aligned(module.i64().array(ty.size().div_ceil(8).max(1)), ty.align().max(8));
    b.store(place, module.i64().zero());
    b.store(place, value);
    let data = if ty.size() <= 8 { b.load(module.ptr(), place) } else { place };
    [data, module.i64().const_int(ty.size())]
}

fn string<'m>(b: &Builder<'m>, text: &str) -> Value<'m> {
    *b.module().add_constant(
        "ad.address",
        b.module().const_bytes(format!("{text}\0").as_bytes()),
        0u32,
    )
}

impl<'a, 'm> Trace<'a, 'm> {
    pub(super) fn new(params: &[Value<'m>], settings: &'a Settings<'m>) -> Self {
        Self {
            likelihood: params[0],
            trace: params[1],
            observations: params[2],
            table: params[3],
            settings,
        }
    }

    pub(super) fn passed(&self) -> [Value<'m>; 4] {
        [self.likelihood, self.trace, self.observations, self.table]
    }

    /// The address of one of the user's functions, which has this type.
    fn function(&self, b: &Builder<'m>, name: &str, ty: Type<'m>) -> Value<'m> {
        let module = b.module();
        if self.settings.interface.is_some() {
            let index = INTERFACE.iter().position(|own| *own == name).unwrap_or_default();
            return b.load(module.ptr(), b.element_ptr(module.ptr(), self.table, index));
        }
        let name = format!("__enzyme_{name}");
        let known = module.functions().into_iter().find(|function| function.name().contains(&name));
        *known.unwrap_or_else(|| module.add_function(&name, ty))
    }

    fn call(&self, b: &Builder<'m>, name: &str, result: Type<'m>, args: &[Value<'m>]) -> Value<'m> {
        let ty = result.function(&types_of(args));
        b.call_indirect(ty, self.function(b, name, ty), args)
    }

    /// Calls a function that inserts `value`, after the trace and `first`.
    fn insert(&self, b: &Builder<'m>, name: &str, first: &[Value<'m>], value: Value<'m>) {
        inactive(b, |b| {
            self.call(
                b,
                name,
                b.module().void(),
                &[&[self.trace], first, &as_data(b, value)].concat(),
            );
            Vec::new()
        });
    }

    pub(super) fn record_entry(
        &self,
        b: &Builder<'m>,
        function: Function<'m>,
        params: &[Value<'m>],
    ) {
        inactive(b, |b| {
            self.call(b, "insert_function", b.module().void(), &[self.trace, *function]);
            Vec::new()
        });
        for (index, (original, &param)) in function.params().into_iter().zip(params).enumerate() {
            let name = Some(original.name()).filter(|name| !name.is_empty());
            let (name, users) =
                (string(b, &name.unwrap_or_else(|| index.to_string())), param.inst_users());
            self.insert(b, "insert_argument", &[name], param);
            let watched = self.watch(b, "insert_gradient_argument", name, param, &[]);
            users.into_iter().for_each(|user| user.replace_operand(param, watched));
        }
    }

    pub(super) fn record_result(&self, b: &Builder<'m>, value: Value<'m>) {
        self.insert(b, "insert_return", &[], value);
    }

    pub(super) fn record_choice(
        &self,
        b: &Builder<'m>,
        address: Value<'m>,
        score: Value<'m>,
        value: Value<'m>,
    ) {
        self.insert(b, "insert_choice", &[address, score], value);
    }

    /// The choice, such that the reverse sweep gives its adjoint to the trace.
    pub(super) fn watch_choice(
        &self,
        b: &Builder<'m>,
        address: Value<'m>,
        value: Value<'m>,
    ) -> Value<'m> {
        self.watch(b, "insert_gradient_choice", address, value, &self.settings.reported)
    }

    /// Passes `value` through a probe, which reports if its address is among `wanted`, or if there
    /// are none of those.
    fn watch(
        &self,
        b: &Builder<'m>,
        receiver: &str,
        address: Value<'m>,
        value: Value<'m>,
        wanted: &[Value<'m>],
    ) -> Value<'m> {
        let (module, ty, pointer) = (b.module(), value.ty(), b.module().ptr());
        if !self.settings.reports || !holds_float(ty) || holds_pointer(ty) {
            return value;
        }
        let receiver = inactive(b, |b| {
            let ty = module.void().function(&[pointer, pointer, pointer, module.i64()]);
            let matches = wanted
                .iter()
                .map(|&own| b.eq(call_c(b, "strcmp", module.i32(), &[own, address]), 0));
            let is_wanted =
                matches.reduce(|any, one| b.or(any, one)).unwrap_or(module.const_bool(true));
            vec![b.select(is_wanted, self.function(b, receiver, ty), pointer.zero())]
        });
        let name = format!("{PROBE}{ty}");
        let probe = module.function(&name).unwrap_or_else(|| {
            let probe = module.add_function(&name, ty.function(&[ty, pointer, pointer, pointer]));
            probe.set_linkage(Linkage::Internal);
            Builder::at_end(probe.append_block("entry")).ret(probe.param(0));
            probe
        });
        b.call(probe, &[value, receiver[0], self.trace, address])
    }

    /// What `found` emits if there are observations that have something at `address`, by the
    /// function `test`, and else what `missing` emits.
    fn look_up(
        &self,
        b: &Builder<'m>,
        (test, address): (&str, Value<'m>),
        found: impl FnOnce() -> Value<'m>,
        missing: impl FnOnce() -> Value<'m>,
    ) -> Value<'m> {
        let module = b.module();
        if self.settings.observations.is_none() {
            return missing();
        }
        // The low byte suits both a `bool` and an `int` that is 0 or 1.
        let ask = || vec![b.ne(self.call(b, test, module.i8(), &[self.observations, address]), 0)];
        let has = b.if_else(b.ne(self.observations, module.ptr().zero()), ask, || {
            vec![module.const_bool(false)]
        });
        b.if_else(has[0], || vec![found()], || vec![missing()])[0]
    }

    /// The observed choice of type `ty` at `address`, or else what `draw` emits.
    pub(super) fn observed_or(
        &self,
        b: &Builder<'m>,
        address: Value<'m>,
        ty: Type<'m>,
        draw: impl FnOnce() -> Value<'m>,
    ) -> Value<'m> {
        let read = || {
            let (place, long) = (b.alloca(ty), b.module().i64());
            b.store(place, ty.zero());
            self.call(
                b,
                "get_choice",
                long,
                &[self.observations, address, place, long.const_int(ty.size())],
            );
            b.load_with(ty, place, Access::aligned(ty.align()))
        };
        self.look_up(b, ("has_choice", address), read, draw)
    }

    /// Emits `run` with a new trace and the observations at `address`, and inserts that trace there.
    pub(super) fn nested(
        &self,
        b: &Builder<'m>,
        address: &str,
        run: impl FnOnce([Value<'m>; 4]) -> Value<'m>,
    ) -> Value<'m> {
        let (address, pointer) = (string(b, address), b.module().ptr());
        let inner = inactive(b, |b| {
            let observed = || self.call(b, "get_trace", pointer, &[self.observations, address]);
            let observations = self.look_up(b, ("has_call", address), observed, || pointer.zero());
            vec![self.call(b, "newtrace", pointer, &[]), observations]
        });
        let result = run([self.likelihood, inner[0], inner[1], self.table]);
        inactive(b, |b| {
            self.call(b, "insert_call", b.module().void(), &[self.trace, address, inner[0]]);
            Vec::new()
        });
        result
    }
}
