//! Calls in the forward sweep: allocators, copies, derived functions and the user's rules.

use ir_core::analysis::MemoryEffects;
use ir_core::{Builder, Function, Inst, Value};

use super::copies::{Transfer, memmove};
use super::sweep::Sweep;
use crate::analysis::layout::{holds_float, holds_pointer};
use crate::analysis::{Kind, Shadowing};
use crate::known::Callee;
use crate::prepare::RESIZED;
use crate::runtime::{abort_if, call_c, repeat_call, repeat_call_if, types_of};
use crate::{Diagnostic, ErrorKind, Result};

impl<'m> Sweep<'_, 'm> {
    pub(super) fn call(
        &mut self,
        b: &Builder<'m>,
        call: Inst<'m>,
        callee: Callee<'m>,
    ) -> Result<()> {
        let (cx, args, lanes) = (self.cx, call.args(), 0..self.cx.width);
        let ruled = cx.facts.activities.ruled.contains(&call);
        let with_shadows = |lane| -> Vec<_> {
            args.iter()
                .map(|&arg| if arg.ty().is_pointer() { self.shadow(b, arg, lane) } else { arg })
                .collect()
        };
        let shadows = match callee {
            Callee::Defined(function) => {
                self.call_derived(call, function);
                return Ok(());
            }
            Callee::Library(library) => return self.library_call(b, call, library),
            Callee::Forward(rule) if ruled => return self.call_forward_rule(call, rule),
            Callee::Reverse(augmented, reverse) if ruled => {
                return self.call_augmented_rule(call, augmented, reverse);
            }
            Callee::Free { block } => {
                self.free(b, call, block);
                return Ok(());
            }
            Callee::Copy | Callee::Fill => {
                self.copy(b, call, callee == Callee::Copy);
                return Ok(());
            }
            Callee::Text(strings) => {
                // The characters may have moved to memory without a shadow.
                for &string in
                    args[..strings].iter().filter(|&&arg| cx.facts.has_shadow_address(arg))
                {
                    let characters = b.load(string.ty(), string);
                    lanes.clone().for_each(|lane| {
                        b.store(self.shadow_place(b, string, string.ty(), lane), characters)
                    });
                }
                return Ok(());
            }
            Callee::Links(_) => {
                let Some(&first) = args.iter().find(|&&arg| cx.facts.has_shadow_address(arg))
                else {
                    return Ok(());
                };
                lanes
                    .map(|lane| {
                        repeat_call_if(b, b.not(self.is_bare(b, first)), call, &with_shadows(lane))
                    })
                    .collect()
            }
            Callee::SameObject if cx.needs_shadow(*call) && args.len() == 1 => {
                self.all_shadows(b, args[0])
            }
            Callee::SameObject if cx.needs_shadow(*call) => {
                lanes.map(|lane| repeat_call(b, call, &with_shadows(lane))).collect()
            }
            Callee::Allocate { size } if cx.needs_shadow(*call) => {
                let zeroed = |_| {
                    let shadow = *b.clone_inst(call);
                    size.inspect(|&size| b.memset(shadow, 0, args[size], 1));
                    shadow
                };
                lanes.map(zeroed).collect()
            }
            // The table may still have the tangents of a block that was here before.
            Callee::Allocate { size: None } if !cx.reverse && cx.facts.is_mapped(*call) => {
                let is_calloc = call.callee().is_some_and(|callee| callee.name() == "calloc");
                let len = if is_calloc { b.mul(args[0], args[1]) } else { args[0] };
                let len = b.select(b.eq(*call, call.ty().zero()), 0, len);
                for lane in lanes {
                    self.with_bytes(b, (*call, len), lane, true, |at| b.memset(at, 0, len, 1));
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.shadows.insert(*call, shadows);
        Ok(())
    }

    fn free(&mut self, b: &Builder<'m>, call: Inst<'m>, block: usize) {
        let (cx, mut args) = (self.cx, call.args());
        let pointer = args[block];
        if cx.reverse {
            cx.tape.defer(b, self.state, call, &args, cx.module.const_bool(true));
            self.replaced.push((*call, (!call.ty().is_void()).then(|| call.ty().zero())));
        }
        for lane in (0..cx.width).filter(|_| cx.facts.has_shadow_address(pointer)) {
            args[block] = self.shadow(b, pointer, lane);
            let separate = b.ne(args[block], pointer);
            if cx.reverse {
                cx.tape.defer(b, self.state, call, &args, separate);
            } else {
                repeat_call_if(b, separate, call, &args);
            }
        }
    }

    /// Whether a copy's source has derivatives to give, rather than being constant.
    pub(super) fn copies_shadow(&self, call: Inst<'m>) -> bool {
        let facts = self.cx.facts;
        facts.program.callee(call) == Some(Callee::Copy)
            && facts.has_derivatives(call.args()[1])
            && !facts.cut.contains(&call)
    }

    fn copy(&mut self, b: &Builder<'m>, call: Inst<'m>, is_copy: bool) {
        let (cx, args) = (self.cx, call.args());
        let (dest, source) = (args[0], args[usize::from(is_copy)]);
        if !cx.facts.has_derivatives(dest) {
            return;
        }
        if let Some(reason) = cx.facts.guarded.get(&call) {
            abort_if(b, b.and(self.is_bare(b, dest), b.ne(args[2], 0)), reason);
        }
        let span = cx.facts.span(&[dest, source], args[2]);
        let mirrors = span.layout.has(Kind::Pointer)
            || self.holds_data(dest) && cx.request.mode != crate::Mode::SplitForward;
        let is_kept = |kind| kind == Kind::Pointer || kind == Kind::Integer && mirrors;
        let (kept, cleared) =
            (cx.bytes_of(&span, is_kept), cx.bytes_of(&span, |kind| !is_kept(kind)));
        let only_integers = span.layout.bytes().iter().all(|&kind| kind == Kind::Integer);
        let mut lengths = Vec::new();
        for lane in 0..cx.width {
            let mut len = b.select(self.is_constant_memory(b, dest), args[2].ty().zero(), args[2]);
            if call.attributes().has(RESIZED) {
                let old = self.shadow(b, source, lane);
                let usable = call_c(&Builder::before(call), "malloc_usable_size", len.ty(), &[old]);
                len = b.elementwise("llvm.umin", &[len, usable]);
            }
            lengths.push(len);
            let overlap = call.intrinsic() == Some("llvm.memmove");
            if only_integers && !mirrors || cx.reverse && kept.is_empty() {
                continue;
            }
            let copy = |to, from| {
                if !cx.reverse && self.copies_shadow(call) {
                    memmove(b, [to, from, len]);
                    let constant = self.is_constant_memory(b, source);
                    if !constant.is_zero() {
                        let len = b.select(constant, len, 0);
                        cx.transfer(b, Transfer::Clear, &cleared, [to, to, len], false);
                    }
                    return;
                }
                let is_clearing = !is_copy && args[1].is_zero();
                let how = if is_clearing { Transfer::Clear } else { Transfer::Copy };
                cx.transfer(b, how, &kept, [to, from, len], overlap);
                if !cx.reverse {
                    cx.transfer(b, Transfer::Clear, &cleared, [to, to, len], false);
                }
            };
            self.with_bytes(b, (dest, len), lane, true, |to| {
                // What a `memset` wrote is copied from where it wrote it.
                if !is_copy {
                    return copy(to, dest);
                }
                self.with_bytes(b, (source, len), lane, false, |from| copy(to, from));
                if cx.facts.is_mapped(source) {
                    cx.transfer(b, Transfer::Complete, &kept, [to, dest, len], false);
                }
            });
        }
        self.saved.insert(call, lengths);
    }

    fn call_derived(&mut self, call: Inst<'m>, function: Function<'m>) {
        let (cx, b, interface) = (self.cx, Builder::before(call), &self.cx.interfaces[&function]);
        let mut args = Vec::new();
        for ((arg, param), &shadowed) in
            call.args().into_iter().zip(function.params()).zip(&interface.shadowed)
        {
            args.push(arg);
            args.extend(
                (0..cx.width)
                    .filter(|_| shadowed)
                    .map(|lane| self.shadow_into(&b, arg, param, lane)),
            );
        }
        args.extend(self.frame);
        args.extend(interface.takes_state.then_some(self.state));
        let mut results = b.decompose(b.call(interface.forward, &args)).into_iter();
        if cx.reverse {
            self.saved.insert(call, Vec::from_iter(results.next()));
        }
        self.replaced.push((*call, if call.ty().is_void() { None } else { results.next() }));
        if interface.result_shadowed {
            self.shadows.insert(*call, results.collect());
        }
    }

    /// The arguments that a user's rule takes first: each of those that `shadowed` picks is
    /// followed by its shadow.
    pub(super) fn rule_args(&self, b: &Builder<'m>, call: Inst<'m>, lane: usize) -> Vec<Value<'m>> {
        let shadowed =
            |arg: Value<'m>| holds_pointer(arg.ty()) || !self.cx.reverse && holds_float(arg.ty());
        let both = |arg| [arg].into_iter().chain(shadowed(arg).then(|| self.shadow(b, arg, lane)));
        call.args().into_iter().flat_map(both).collect()
    }

    /// A rule would take the memory of a constant pointer for its shadow, unless it ignores that.
    fn check_rule(&self, call: Inst<'m>, rules: &[Function<'m>]) -> Result<()> {
        let (facts, args) = (self.cx.facts, call.args());
        let refuse = |problem: &str, remedy: &str| {
            Err(Diagnostic::new(ErrorKind::NoShadow, call, problem, remedy).into())
        };
        if holds_pointer(call.ty()) {
            return refuse(
                "a function with a rule cannot return a pointer",
                "register it as an allocator",
            );
        }
        if self.cx.width > 1
            && args.iter().any(|arg| holds_pointer(arg.ty()))
            && MemoryEffects::of_call(call).writes
        {
            return refuse(
                "a rule that writes memory cannot run once for each of several shadows",
                "use a width of 1",
            );
        }
        let mut at = 0;
        for arg in args {
            at += 1 + usize::from(
                holds_pointer(arg.ty()) || !self.cx.reverse && holds_float(arg.ty()),
            );
            let reads_shadow = |rule: &Function<'m>| {
                let skipped = usize::from(rule.attributes().of_param(0).has("sret"));
                !rule.is_defined()
                    || rule.params().get(at - 1 + skipped).is_some_and(|param| is_read(*param))
            };
            let bare =
                facts.shadowing(arg) != Shadowing::Always && !facts.memory.targets(arg).is_empty();
            if arg.ty().is_pointer() && bare && rules.iter().any(reads_shadow) {
                return refuse(
                    "a rule needs the shadow of a pointer to constant memory",
                    "pass that memory as a duplicated argument",
                );
            }
        }
        Ok(())
    }

    fn call_forward_rule(&mut self, call: Inst<'m>, rule: Function<'m>) -> Result<()> {
        self.check_rule(call, &[rule])?;
        let b = Builder::before(call);
        let (mut value, mut tangents) = (None, Vec::new());
        for lane in 0..self.cx.width {
            let result = call_rule(&b, call, rule, &self.rule_args(&b, call, lane))?;
            match result.ty() {
                _ if call.ty().is_void() => {}
                ty if ty == call.ty() => tangents.push(result),
                ty if ty.member_count() == 2
                    && ty.member(0) == Some(call.ty())
                    && ty.member(1) == Some(call.ty()) =>
                {
                    value = Some(b.extract(result, 0));
                    tangents.push(b.extract(result, 1));
                }
                _ => return Err(misfit(call, rule)),
            }
        }
        let writes = call.args().iter().any(|arg| holds_pointer(arg.ty()))
            && MemoryEffects::of_call(call).writes;
        if value.is_some() || !call.is_used() {
            self.replaced.push((*call, value));
        } else if writes {
            let problem = "the rule gives only the tangent, and calling the function too may repeat its writes";
            return Err(Diagnostic::new(
                ErrorKind::BadCall,
                call,
                problem,
                "return the value and the tangent",
            )
            .into());
        }
        if !tangents.is_empty() {
            self.shadows.insert(*call, tangents);
        }
        Ok(())
    }

    fn call_augmented_rule(
        &mut self,
        call: Inst<'m>,
        augmented: Function<'m>,
        reverse: Function<'m>,
    ) -> Result<()> {
        self.check_rule(call, &[augmented, reverse])?;
        let b = Builder::before(call);
        let (mut value, mut tapes) = (None, Vec::new());
        for lane in 0..self.cx.width {
            let args = self.rule_args(&b, call, lane);
            let skipped = usize::from(reverse.attributes().of_param(0).has("sret"));
            let taped =
                reverse.params().len() > skipped + args.len() + usize::from(holds_float(call.ty()));
            let result = call_rule(&b, call, augmented, &args)?;
            let ty = result.ty();
            if ty == call.ty() && !taped {
                value = Some(result);
            } else if ty.member(1) == Some(call.ty()) && ty.member_count() == 2 {
                tapes.extend(taped.then(|| b.extract(result, 0)));
                value = Some(b.extract(result, 1));
            } else if taped && !ty.is_void() {
                tapes.push(result);
            }
        }
        if value.is_some() || !call.is_used() {
            self.replaced.push((*call, value.filter(|value| !value.ty().is_void())));
        }
        self.saved.insert(call, tapes);
        Ok(())
    }
}

/// Whether a parameter is used, other than by the spill that unoptimised code starts with.
fn is_read(param: Value<'_>) -> bool {
    param.inst_users().into_iter().any(|user| match user.kind() {
        ir_core::InstKind::Store { ptr, value, .. }
            if value == param && ptr.as_inst().is_some() =>
        {
            ptr.users().len() > 1 || !ir_core::analysis::is_no_alias(ptr)
        }
        _ => true,
    })
}

/// Calls a user's rule for `call`, and gives its result even if that comes through memory.
pub(super) fn call_rule<'m>(
    b: &Builder<'m>,
    call: Inst<'m>,
    rule: Function<'m>,
    args: &[Value<'m>],
) -> Result<Value<'m>> {
    let returned =
        rule.attributes().of_param(0).ty("sret").filter(|_| rule.params().len() == args.len() + 1);
    let place = returned.map(|ty| b.alloca_aligned(ty, ty.align().max(16)));
    let args: Vec<_> = place.into_iter().chain(args.iter().copied()).collect();
    if types_of(&args) != types_of(&rule.params()) {
        return Err(misfit(call, rule));
    }
    let result = b.call(rule, &args);
    Ok(returned.zip(place).map_or(result, |(ty, place)| b.load(ty, place)))
}

pub(super) fn misfit(call: Inst<'_>, rule: Function<'_>) -> crate::Error {
    let problem = format!(
        "the rule `{}`, of type `{}`, does not fit this call",
        rule.name(),
        rule.function_type()
    );
    let remedy = "a rule takes each pointer, and in forward mode each float, followed by its shadow; \
        a reverse rule then takes the result's adjoint and the tape, and returns the floats' adjoints";
    Diagnostic::new(ErrorKind::BadCall, call, problem, remedy).into()
}
