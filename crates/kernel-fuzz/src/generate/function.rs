//! The kernel and the functions that it calls: their variables, and how results come out.

use ir_core::abi::{self, DataType, ParamKind, ScalarType, Signature};
use ir_core::kernel::describe_kernel;
use ir_core::{Access, AddressSpace, Builder, Linkage, Module, Type, Value};

use super::Plan;
use super::expr::Want;
use super::memory::{ARRAY_BYTES, HASHES};
use super::scope::{Company, Flavor, Scope, Target, Variable};
use crate::dice::Dice;

/// The kernel's parameters.
#[derive(Clone, Copy)]
pub(super) enum Param {
    A,
    B,
    Input,
    Table,
    /// An `int` below 40.
    Small,
    /// An `int` next to the limit of some type.
    Edge,
    Long,
    Byte,
    /// Only a kernel that sees its group has it.
    Local,
}

fn params<'m>(module: &'m Module, plan: &Plan<'_>) -> Vec<(Type<'m>, abi::Param)> {
    let element = || DataType::Scalar(ScalarType::U32);
    let buffer = |name, space, read_only| {
        let kind = ParamKind::Buffer { element: element(), space, read_only };
        (module.ptr_in(space), abi::Param::new(name, kind))
    };
    let number = |name, scalar: ScalarType| {
        let kind = ParamKind::Value(DataType::Scalar(scalar));
        (module.int(8 * scalar.size() as u32), abi::Param::new(name, kind))
    };
    let mut params = vec![
        buffer("a", AddressSpace::Global, false),
        buffer("b", AddressSpace::Global, false),
        buffer("input", AddressSpace::Global, true),
        buffer("table", AddressSpace::Constant, true),
        number("small", ScalarType::I32),
        number("edge", ScalarType::I32),
        number("long", ScalarType::I64),
        number("byte", ScalarType::I8),
    ];
    let local = abi::Param::new("shared", ParamKind::Local(element()));
    params.extend(plan.sees_groups.then(|| (module.ptr_in(AddressSpace::Local), local)));
    params
}

pub(super) fn kernel(module: &Module, plan: &Plan<'_>, dice: &Dice) {
    let (types, params): (Vec<_>, Vec<_>) = params(module, plan).into_iter().unzip();
    let function = module.add_function("fuzz", module.void().function(&types));
    function.params().iter().zip(&params).for_each(|(value, param)| value.set_name(&param.name));
    describe_kernel(function, &Signature::new("fuzz", params));
    function.attributes().add("convergent");
    if dice.one_in(3) {
        (0..Param::Small as usize).for_each(|it| function.attributes().of_param(it).add("noalias"));
    }
    let b = Builder::at_end(function.append_block("entry"));
    let mut scope = Scope {
        plan,
        b: &b,
        params: function.params(),
        variables: Vec::new(),
        counters: Vec::new(),
        arrays: Vec::new(),
        pointers: Vec::new(),
        hash: b.alloca(module.i32()),
        company: Company::Group,
        targets: Vec::new(),
        shared_plane: None,
        tally: None,
        is_in_graph: false,
        depth: dice.weighted(&[(1, 1), (4, 2), (3, 3)]),
    };
    b.store(scope.hash, module.i32().zero());
    scope.initialise_local_memory(&dice.part(0));
    scope.declare(&dice.part(1), 3 + dice.below(3));

    // Work-items may return on their own only after the last barrier.
    let (summary, end) = (function.append_block("summary"), function.append_block("end"));
    let exit = if dice.one_in(2) { summary } else { end };
    let is_left_early = dice.one_in(3);
    for (part, company) in [(2, Company::Group), (3, Company::Any)] {
        let targets =
            Vec::from_iter(is_left_early.then_some(Target { block: exit, skips: company }));
        let statements = if company == Company::Group { 1 + dice.below(3) } else { dice.below(2) };
        let inner = Scope { company, targets, ..scope.clone() };
        (0..statements).for_each(|index| inner.statement(&dice.part(part).part(index)));
    }
    b.jump(summary);
    scope.go_on_in(summary);
    scope.summarise(&dice.part(4));
    let hashes = b.offset_ptr(scope.param(Param::A), HASHES);
    let own = b.element_ptr(module.i32(), hashes, scope.global_index(module.i64()));
    b.store(own, b.load(module.i32(), scope.hash));
    b.jump(end);
    scope.go_on_in(end);
    b.ret_void();
}

impl<'m> Scope<'_, 'm> {
    fn initialise_local_memory(&self, dice: &Dice) {
        for (number, &plane) in self.plan.planes.iter().enumerate().filter(|it| it.1.is_local()) {
            let dice = dice.part(number);
            if self.keeps(&dice) && !self.is_reckless(&dice) {
                let word = self.module().int(8 << plane.cell_bytes.trailing_zeros().min(3));
                let ty = word.vector((plane.cell_bytes / word.size()) as u32);
                let access = Access::aligned(word.size() as u32);
                self.b.store_with(self.own_cell(&dice, plane), ty.const_int(7), access);
            }
        }
    }

    /// Adds `count` variables, and perhaps an array and a pointer.
    fn declare(&mut self, dice: &Dice, count: usize) {
        use Flavor::*;
        let (b, module) = (self.b, self.module());
        let kinds = [
            (Varying, Varying),
            (Uniform, Uniform),
            (Affine, Affine),
            (Uniform, Varying),
            (Varying, Varying),
        ];
        for (index, (given, holds)) in kinds.into_iter().take(count).enumerate() {
            let ty = if given == Affine { self.int_type(dice) } else { self.any_type(dice) };
            let slot = b.alloca(ty);
            b.store(slot, self.value(&dice.part(index), Want::new(ty, given, 1)));
            self.variables.push(Variable { slot, ty, given, holds });
        }
        if dice.one_in(2) {
            let record =
                [module.i8(), module.i16().array(3), module.f32().vector(2), module.i64().array(2)];
            let ty = dice.pick(&[module.i32().array(ARRAY_BYTES / 4), module.struct_type(&record)]);
            let array = b.alloca_aligned(ty, 16);
            if self.keeps(&dice.part(5)) && !self.is_reckless(dice) {
                b.memcpy(array, *self.constant_table(), ARRAY_BYTES, 16);
            }
            self.arrays.push(array);
        }
        if dice.one_in(3) {
            let ty = module.ptr_in(dice.pick(&[AddressSpace::Global, AddressSpace::Generic]));
            let slot = b.alloca(ty);
            b.store(slot, self.pointer(&dice.part(6), ty));
            self.pointers.push((slot, ty));
        }
    }

    /// Adds what is in the variables, and a word of each array and local cell, to the hash.
    fn summarise(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let mut parts = (0..).map(|index| dice.part(index));
        let mut observe = |value: &dyn Fn(&Dice) -> Value<'m>| {
            if let Some(dice) = parts.next().filter(|dice| self.keeps(dice)) {
                self.observe(value(&dice));
            }
        };
        self.variables.iter().for_each(|it| observe(&|_| b.load(it.ty, it.slot)));
        for &array in &self.arrays {
            observe(&|_| b.load(module.i64().vector(2), b.offset_ptr(array, 16 * dice.below(2))));
        }
        let locals = self.plan.planes.iter().enumerate().filter(|it| it.1.is_local());
        for (_, &plane) in locals.filter(|it| Some(it.0) != self.shared_plane) {
            let ty = module.int(8 << plane.cell_bytes.trailing_zeros().min(2));
            observe(&|dice| b.load(ty, self.own_cell(dice, plane)));
        }
    }

    /// Defines a function, and calls it once or twice. It takes the kernel's arguments, a value,
    /// and the caller's arrays, by reference or as copies.
    pub(super) fn call(&self, dice: &Dice) {
        let (b, module) = (self.b, self.module());
        let (ty, is_by_value) = (self.any_type(dice), dice.one_in(2));
        let args = |value| [&self.params[..], &[value], &self.arrays].concat();
        let types: Vec<_> = args(ty.zero()).iter().map(|arg| arg.ty()).collect();
        let name = format!("helper.{}", module.functions().len());
        let function = module.add_function(&name, module.i32().function(&types));
        function.set_linkage(Linkage::Internal);
        function.attributes().add("convergent");
        let first_array = self.params.len() + 1;
        let mark_copies = |attributes: ir_core::Attributes<'m>| {
            for index in (first_array..types.len()).filter(|_| is_by_value) {
                attributes.of_param(index).add_type("byval", module.i8().array(ARRAY_BYTES));
                attributes.of_param(index).add_int("align", 16);
            }
        };
        mark_copies(function.attributes());

        let inside = Builder::at_end(function.append_block("entry"));
        let (mut params, exit) = (function.params(), function.append_block("return"));
        let (arrays, given) = (params.split_off(first_array), Flavor::Varying);
        let argument = Variable { slot: inside.alloca(ty), ty, given, holds: given };
        inside.store(argument.slot, params.remove(self.params.len()));
        let outer = self.nested(if dice.one_in(3) { Company::Any } else { self.company });
        let mut callee = Scope {
            b: &inside,
            params,
            variables: vec![argument],
            counters: Vec::new(),
            arrays,
            pointers: Vec::new(),
            hash: inside.alloca(module.i32()),
            targets: vec![Target { block: exit, skips: outer.company }],
            ..outer
        };
        inside.store(callee.hash, module.i32().zero());
        callee.declare(&dice.part(1), dice.below(3));
        callee.block(&dice.part(0));
        callee.summarise(&dice.part(2));
        inside.jump(exit);
        callee.go_on_in(exit);
        inside.ret(inside.load(module.i32(), callee.hash));

        for part in [3, 4].into_iter().take(1 + usize::from(dice.one_in(3))) {
            let call = b.call(function, &args(self.varying(&dice.part(part), ty)));
            call.as_inst().inspect(|call| mark_copies(call.attributes()));
            self.observe(call);
        }
    }
}
