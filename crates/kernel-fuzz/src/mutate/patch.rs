//! Writes new instructions as text: values of any type, and conversions between any two.

use super::ty::Ty;
use crate::dice::Dice;

#[derive(Clone, Debug)]
pub(super) struct Val {
    pub(super) text: String,
    pub(super) ty: Ty,
}

/// What one mutation adds to a function.
#[derive(Default)]
pub(super) struct Patch {
    pub(super) is_kernel: bool,
    /// Starts each new name.
    pub(super) prefix: String,
    /// The function's parameters.
    pub(super) params: Vec<Val>,
    /// The label of the block that `body` ends in.
    pub(super) block: String,
    pub(super) body: Vec<String>,
    /// Lines for the function's start.
    pub(super) entry: Vec<String>,
    /// Lines for outside the function.
    pub(super) top: Vec<String>,
    pub(super) names: u32,
}

impl Patch {
    pub(super) fn new_name(&mut self) -> String {
        self.names += 1;
        format!("{}.{}", self.prefix, self.names)
    }

    fn emit(&mut self, ty: &Ty, operation: String) -> Val {
        let text = format!("%{}", self.new_name());
        self.body.push(format!("{text} = {operation}"));
        Val { text, ty: ty.clone() }
    }

    /// A constant, or something made of `near`, a parameter or a work-item's id.
    pub(super) fn value(&mut self, dice: &Dice, ty: &Ty, near: &Val) -> Val {
        if dice.one_in(3) {
            return Val { text: ty.constant(dice), ty: ty.clone() };
        }
        let source = self.source(dice, near);
        self.convert(dice, source, ty)
    }

    fn source(&mut self, dice: &Dice, near: &Val) -> Val {
        if self.is_kernel && dice.one_in(3) {
            let id = dice.pick(&["global_id.x", "local_id.x", "group_id.x", "local_size.y"]);
            self.top.push(format!("declare i64 @ks.{id}()"));
            return self.emit(&Ty::Int(64), format!("call i64 @ks.{id}()"));
        }
        let numbers = self.params.iter().filter(|param| param.ty.bits().is_some());
        dice.among(numbers.chain([near])).unwrap_or(near).clone()
    }

    /// An `i32` from 0 to 3, which is not known until run time.
    pub(super) fn index(&mut self, dice: &Dice, near: &Val) -> Val {
        let source = self.source(dice, near);
        let number = self.convert(dice, source, &Ty::Int(32));
        self.emit(&number.ty, format!("and i32 {}, 3", number.text))
    }

    /// A pointer to room for a `ty`, in any kind of memory.
    pub(super) fn place(&mut self, dice: &Dice, ty: &Ty, near: &Val) -> Val {
        let space = if self.is_kernel { dice.pick(&[0, 1, 3]) } else { 0 };
        let place = self.place_in(dice, space, ty, near);
        if self.is_kernel && dice.one_in(4) {
            let generic = Ty::Pointer(4);
            return self
                .emit(&generic, format!("addrspacecast {} {} to {generic}", place.ty, place.text));
        }
        place
    }

    fn place_in(&mut self, dice: &Dice, space: u32, ty: &Ty, near: &Val) -> Val {
        let (name, pointer) = (self.new_name(), Ty::Pointer(space));
        let param = dice.among(self.params.iter().filter(|param| param.ty == pointer));
        let base = match param.filter(|_| !dice.one_in(3)) {
            Some(param) => param.text.clone(),
            None if space == 0 && (self.is_kernel || !dice.one_in(4)) => {
                self.entry.push(format!("%{name} = alloca [4 x {ty}], align 16"));
                format!("%{name}")
            }
            None => {
                let kind = if space == 2 { "constant" } else { "global" };
                let start = if space == 3 { "undef" } else { "zeroinitializer" };
                let variable = format!("addrspace({space}) {kind} [4 x {ty}] {start}, align 16");
                self.top.push(format!("@{name} = internal {variable}"));
                format!("@{name}")
            }
        };
        if dice.one_in(3) {
            return Val { text: base, ty: pointer };
        }
        let index = self.index(dice, near).text;
        self.emit(&pointer, format!("getelementptr {ty}, {pointer} {base}, i32 {index}"))
    }

    /// A value of type `to` that depends on `from`, unless one of them is empty.
    pub(super) fn convert(&mut self, dice: &Dice, from: Val, to: &Ty) -> Val {
        let typed = format!("{} {}", from.ty, from.text);
        let filler = || Val { text: to.constant(dice), ty: to.clone() };
        if from.ty == *to {
            return from;
        } else if let Some(members) = from.ty.members() {
            let Some((at, ty)) = dice.among(members.iter().enumerate()) else { return filler() };
            let member = self.emit(ty, format!("extractvalue {typed}, {at}"));
            return self.convert(dice, member, to);
        } else if let Some(members) = to.members() {
            return members.iter().enumerate().take(3).fold(filler(), |whole, (at, ty)| {
                let member = self.convert(dice, from.clone(), ty).text;
                self.emit(to, format!("insertvalue {to} {}, {ty} {member}, {at}", whole.text))
            });
        } else if from.ty.bits().is_some() && from.ty.bits() == to.bits() && dice.one_in(2) {
            return self.emit(to, format!("bitcast {typed} to {to}"));
        }
        let reshaped = to.with_lane(from.ty.lane().clone());
        let reshaped = match (from.ty.lanes(), to.lanes()) {
            (old, new) if old == new => return self.cast(dice, from, to),
            (Some(old), Some(new)) => {
                let pick = |_| match dice.below(old as usize + 1) {
                    _ if dice.one_in(12) => "i32 poison".to_owned(),
                    lane => format!("i32 {lane}"),
                };
                let mask = Vec::from_iter((0..new).map(pick)).join(", ");
                self.emit(
                    &reshaped,
                    format!("shufflevector {typed}, {typed}, <{new} x i32> <{mask}>"),
                )
            }
            (Some(old), None) => {
                let lane = dice.below(old as usize);
                self.emit(&reshaped, format!("extractelement {typed}, i32 {lane}"))
            }
            (None, new) => {
                let rest = reshaped.constant(dice);
                let one = self
                    .emit(&reshaped, format!("insertelement {reshaped} {rest}, {typed}, i32 0"));
                let mask = format!("<{} x i32> zeroinitializer", new.unwrap_or(1));
                let splat =
                    format!("shufflevector {reshaped} {}, {reshaped} poison, {mask}", one.text);
                if dice.one_in(3) { one } else { self.emit(&reshaped, splat) }
            }
        };
        self.convert(dice, reshaped, to)
    }

    /// Converts between types of one shape.
    fn cast(&mut self, dice: &Dice, from: Val, to: &Ty) -> Val {
        let operation = match (from.ty.lane(), to.lane()) {
            (Ty::Int(old), Ty::Int(new)) if old < new => dice.pick(&["zext", "sext"]),
            (Ty::Int(_), Ty::Int(_)) => "trunc",
            (Ty::Int(_), Ty::Float(..)) => dice.pick(&["sitofp", "uitofp"]),
            (Ty::Float(..), Ty::Int(_)) => dice.pick(&["fptosi", "fptoui"]),
            (Ty::Float(_, old), Ty::Float(_, new)) if old < new => "fpext",
            (Ty::Float(_, old), Ty::Float(_, new)) if old > new => "fptrunc",
            (Ty::Pointer(_), Ty::Int(_)) => "ptrtoint",
            (Ty::Pointer(_), Ty::Pointer(_)) => "addrspacecast",
            // Few targets take a pointer that is made of a number, so most are offsets instead.
            (Ty::Int(_), &Ty::Pointer(space @ 0..4)) if !dice.one_in(4) => {
                let base = self.place_in(dice, space, &Ty::Int(64), &from);
                let offset = format!("{} {}", from.ty, from.text);
                return self
                    .emit(to, format!("getelementptr i8, {} {}, {offset}", base.ty, base.text));
            }
            (Ty::Int(_), Ty::Pointer(_)) => "inttoptr",
            _ => {
                let between = self.cast(dice, from, &to.with_lane(Ty::Int(32)));
                return self.cast(dice, between, to);
            }
        };
        self.emit(to, format!("{operation} {} {} to {to}", from.ty, from.text))
    }
}
