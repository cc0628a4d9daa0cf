//! Which values and branches the lanes of a vector, a warp or a work-group agree on.
//!
//! After Rosemann, Moll and Hack, "An Abstract Interpretation for SPMD Divergence on Reducible
//! Control Flow Graphs" (POPL 2021). Everything starts as uniform and only gets weaker. Data passes
//! shapes on by the rules in `shape.rs`, and control by the [`Schedule`]: a phi varies where lanes
//! meet again, and so does a value that is used after a loop which lanes leave at different times.

use rustc_hash::FxHashMap;

use super::shape::{is_threshold, stride_of};
use super::{Cfg, Dominators, Loops};
use crate::internal::{Schedule, Shape};
use crate::kernel::{Effects, Group, Variance, WorkItem};
use crate::{Axis, Function, Inst, InstKind, Op, Value};

/// The [`Shape`] of each value of a function.
///
/// ```
/// use ir_core::internal::{Shape, Uniformity};
///
/// let text = "define void @k(ptr %out) {
///     %id = call i64 @ks.global_id.x()
///     %at = getelementptr float, ptr %out, i64 %id
///     ret void
/// }
/// declare i64 @ks.global_id.x()";
/// let module = ir_core::Module::parse("k.ll", text)?;
/// let k = module.function("k").unwrap();
/// let shapes = Uniformity::new(k, Uniformity::along_x);
/// assert_eq!(shapes.shape(k.param(0)), Shape::Uniform);
/// assert_eq!(shapes.shape(*k.insts()[1]).stride().unwrap().step, 4);
/// # Ok::<(), ir_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Uniformity<'m> {
    cfg: Cfg<'m>,
    loops: Loops,
    schedule: Option<Schedule>,
    shapes: FxHashMap<Value<'m>, Shape>,
}

impl<'m> Uniformity<'m> {
    /// Analyses a function for the lanes of one sub-group, or fewer.
    ///
    /// `given` may dictate the shape of any parameter or instruction. Otherwise parameters are
    /// uniform, and ids, stack slots, atomics and unknown calls vary. If the function is
    /// irreducible, all phis and loads vary too.
    pub fn new(function: Function<'m>, given: impl Fn(Value<'m>) -> Option<Shape>) -> Self {
        let cfg = Cfg::new(function);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);
        let mut shapes: FxHashMap<_, _> = function
            .params()
            .into_iter()
            .map(|p| (p, given(p).unwrap_or(Shape::Uniform)))
            .collect();
        let mut open = Vec::new();
        for (number, block) in cfg.blocks().iter().enumerate() {
            for inst in block.insts() {
                match given(*inst).or_else(|| own_shape(inst, loops.is_reducible())) {
                    Some(shape) => drop(shapes.insert(*inst, shape)),
                    None => open.push((inst, number, inst.operands())),
                }
            }
        }

        let mut this = Self { cfg, loops, schedule: None, shapes };
        let mut divergent = vec![false; this.cfg.blocks().len()];
        loop {
            this.schedule = this
                .loops
                .is_reducible()
                .then(|| Schedule::new(&this.cfg, &dominators, &this.loops, &divergent));
            while this.propagate(&open) {}
            let now: Vec<_> = (0..divergent.len()).map(|block| this.is_divergent(block)).collect();
            if std::mem::replace(&mut divergent, now) == divergent {
                return this;
            }
        }
    }

    /// The shapes of ids when lanes are neighbours along x, to pass to [`new`](Self::new).
    pub fn along_x(value: Value<'m>) -> Option<Shape> {
        match value.as_inst()?.op()? {
            Op::WorkItem(WorkItem::GlobalId | WorkItem::LocalId, Axis::X) => {
                Some(Shape::CONSECUTIVE)
            }
            Op::WorkItem(..) => Some(Shape::Uniform),
            _ => None,
        }
    }

    /// A value's shape where it is defined. For an instruction without a result, it tells whether
    /// all lanes do the same thing.
    pub fn shape(&self, value: Value<'m>) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::Uniform)
    }

    /// Whether `cond` compares a strided integer with a shared one, as a test for a border does.
    /// The first and the last lane then tell whether all lanes agree on it.
    pub fn is_threshold(&self, cond: Value<'m>) -> bool {
        is_threshold(cond, &|value| self.shape(value))
    }

    /// Whether lanes can go different ways at the end of this block of the [`cfg`](Self::cfg).
    pub fn is_divergent(&self, block: usize) -> bool {
        let terminator = self.cfg.blocks()[block].terminator();
        self.cfg.successors(block).len() > 1
            && terminator.is_some_and(|end| self.shape(*end) != Shape::Uniform)
    }

    /// The graph that the analysis ran on.
    pub fn cfg(&self) -> &Cfg<'m> {
        &self.cfg
    }

    /// The function's loops.
    pub fn loops(&self) -> &Loops {
        &self.loops
    }

    /// How lanes in lock step would run the function, unless it is irreducible.
    pub fn schedule(&self) -> Option<&Schedule> {
        self.schedule.as_ref()
    }

    /// One sweep in reverse post-order. Says whether anything changed.
    fn propagate(&mut self, open: &[(Inst<'m>, usize, Vec<Value<'m>>)]) -> bool {
        let mut changed = false;
        for (inst, block, operands) in open {
            let old = self.shapes.get(inst).copied();
            if old != Some(Shape::Varying) {
                let new = self.derive(*inst, *block, operands);
                let new = old.map_or(new, |old| old.meet(new));
                changed |= self.shapes.insert(**inst, new) != Some(new);
            }
        }
        changed
    }

    fn derive(&self, inst: Inst<'m>, block: usize, operands: &[Value<'m>]) -> Shape {
        let seen = |value| self.shape_in(value, block);
        if inst.is_phi() {
            let lanes_meet = self.schedule.as_ref().is_some_and(|schedule| schedule.is_join(block));
            let is_header_join =
                self.loops.headed_by(block).is_some_and(|id| self.loops[id].latches.len() > 1);
            if (lanes_meet || is_header_join) && operands.iter().any(|&value| value != operands[0])
            {
                return Shape::Varying;
            }
            // A value from a back edge has no shape yet on the first sweep.
            let known =
                |value: &&Value<'m>| value.as_inst().is_none() || self.shapes.contains_key(value);
            let shape = operands.iter().filter(known).map(|&value| seen(value)).reduce(Shape::meet);
            return shape.unwrap_or(Shape::Varying);
        }
        if operands.iter().all(|&operand| seen(operand) == Shape::Uniform) {
            return Shape::Uniform;
        }
        stride_of(inst, &seen).map_or(Shape::Varying, Shape::Strided)
    }

    /// A value's shape as `block` sees it, which may be after lanes left a loop at different times.
    fn shape_in(&self, value: Value<'m>, block: usize) -> Shape {
        let home = value.as_inst().and_then(|inst| self.cfg.number(inst.block()?));
        let (Some(home), Some(schedule)) = (home, &self.schedule) else { return self.shape(value) };
        let mut left = self.loops.around(home).take_while(|&id| !self.loops[id].contains(block));
        if left.any(|id| schedule.level(Some(id)).divergent) {
            Shape::Varying
        } else {
            self.shape(value)
        }
    }
}

/// The shape of an instruction whose operands do not decide it.
fn own_shape(inst: Inst<'_>, reducible: bool) -> Option<Shape> {
    let varies = match inst.kind() {
        InstKind::Phi { .. } => !reducible,
        InstKind::Load { access, .. } => !access.is_plain() || !reducible,
        InstKind::Store { access, .. } => access.volatile,
        InstKind::Alloca { .. } | InstKind::AtomicRmw { .. } | InstKind::CmpXchg { .. } => true,
        InstKind::Invoke { .. } | InstKind::Other { .. } => true,
        InstKind::Call { .. } => match inst.op() {
            Some(op) => match op.variance() {
                Variance::UniformIn(Group::Sub | Group::Work) => return Some(Shape::Uniform),
                Variance::FollowsArguments => op.effects() == Effects::Reads && !reducible,
                _ => true,
            },
            None => inst.intrinsic().is_none(),
        },
        _ => false,
    };
    varies.then_some(Shape::Varying)
}
