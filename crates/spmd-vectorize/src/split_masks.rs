//! Gives masks the form that the machine's own compares and blends use.
//!
//! LLVM keeps a `<16 x i1>` that crosses blocks in one register of bytes on AVX2, so each compare
//! is packed and each blend unpacks it again. With mask registers it joins and splits the halves.
//! Here a mask becomes one piece for each vector register that it governs: integers with the sign
//! bit set in active lanes, or short vectors of `i1` where the machine has mask registers.

use ir_core::analysis::Cfg;
use ir_core::{
    BinaryOp, Builder, CastOp, Function, Inst, InstKind, IntPredicate, Module, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::{Options, bit_tests};

/// Rewrites the masks of vectorized code for the machine. LLVM's passes would undo this, so only
/// dead-code removal may follow.
pub fn split_masks(module: &Module, options: &Options) {
    if options.vector_bits == 0 {
        return;
    }
    for function in module.functions().into_iter().filter(|function| function.is_defined()) {
        if !options.mask_registers {
            bit_tests::shift_to_signs(function);
        }
        for web in webs(function) {
            Splitter::new(&web, options).inspect(|splitter| splitter.rewrite(&web));
        }
    }
}

fn is_mask(value: Value<'_>) -> bool {
    value.ty().is_vector() && value.ty().is_bool() && value.ty().lanes().is_power_of_two()
}

/// Whether the instruction makes a mask from masks, lane by lane.
fn is_logic(inst: Inst<'_>) -> bool {
    is_mask(*inst)
        && matches!(
            inst.kind(),
            InstKind::Binary { op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, .. }
                | InstKind::Select { .. }
                | InstKind::Phi { .. }
                | InstKind::Freeze { .. }
        )
}

/// The mask instructions in groups that logic connects, each in reverse post-order.
fn webs(function: Function<'_>) -> Vec<Vec<Inst<'_>>> {
    let masks: Vec<_> = Cfg::new(function)
        .blocks()
        .iter()
        .flat_map(|block| block.insts())
        .filter(|inst| is_mask(**inst))
        .collect();
    let mut web_of: FxHashMap<Inst<'_>, Option<usize>> =
        masks.iter().map(|&mask| (mask, None)).collect();
    let mut webs: Vec<Vec<Inst<'_>>> = Vec::new();
    for &mask in &masks {
        let web = web_of[&mask].unwrap_or(webs.len());
        webs.resize(webs.len().max(web + 1), Vec::new());
        webs[web].push(mask);
        let mut pending = vec![mask];
        while let Some(inst) = pending.pop() {
            if let Some(unvisited @ None) = web_of.get_mut(&inst) {
                *unvisited = Some(web);
                pending.extend(inst.inst_users().into_iter().filter(|&user| is_logic(user)));
                pending.extend(
                    inst.operands()
                        .into_iter()
                        .filter(|_| is_logic(inst))
                        .filter_map(Value::as_inst),
                );
            }
        }
    }
    webs
}

struct Splitter<'m> {
    piece: Type<'m>,
    count: u32,
}

impl<'m> Splitter<'m> {
    /// Sizes the pieces for the data that most of the web compares or blends.
    fn new(web: &[Inst<'m>], options: &Options) -> Option<Self> {
        let (first, module) = (web[0], web[0].module());
        if web.len() == 1
            && first
                .inst_users()
                .iter()
                .all(|user| user.block() == first.block() && tested_for(*user).is_none())
        {
            return None;
        }
        let compared =
            web.iter().filter(|inst| is_compare(**inst)).map(|compare| compare.operands()[0].ty());
        let users = web.iter().flat_map(|inst| inst.inst_users());
        let blended = users
            .filter(|user| matches!(user.kind(), InstKind::Select { .. }))
            .map(|select| select.ty());
        let sizes: Vec<_> = compared.chain(blended).map(Type::scalar_bits).collect();
        let bits = [8, 16, 64, 32]
            .into_iter()
            .max_by_key(|bits| sizes.iter().filter(|&size| size == bits).count())?;
        let lanes = (options.vector_bits / bits).clamp(1, first.ty().lanes());
        let count = first.ty().lanes() / lanes;
        let piece = module.int(if options.mask_registers { 1 } else { bits }).vector(lanes);
        (lanes.is_power_of_two() && piece != first.ty()).then_some(Self { piece, count })
    }

    fn rewrite(&self, web: &[Inst<'m>]) {
        let mut pieces: FxHashMap<Value<'m>, Vec<Value<'m>>> = FxHashMap::default();
        let uses: Vec<_> = web.iter().map(|mask| mask.inst_users()).collect();
        for &mask in web {
            let made = self.make(mask, &pieces);
            pieces.insert(*mask, made);
        }
        for phi in web.iter().filter(|inst| inst.is_phi()) {
            for (value, from) in phi.incoming() {
                let incoming = self.pieces_of(&Builder::before(*phi), value, &pieces);
                pieces[phi]
                    .iter()
                    .filter_map(|piece| piece.as_inst())
                    .zip(incoming)
                    .for_each(|(piece, value)| piece.add_incoming(value, from));
            }
        }
        for (mask, users) in web.iter().zip(uses) {
            for user in users.into_iter().filter(|&user| !is_logic(user) && !user.is_erased()) {
                self.consume(*mask, user, &pieces[mask]);
            }
        }
    }

    fn pieces_of(
        &self,
        b: &Builder<'m>,
        mask: Value<'m>,
        known: &FxHashMap<Value<'m>, Vec<Value<'m>>>,
    ) -> Vec<Value<'m>> {
        match known.get(&mask) {
            Some(pieces) => pieces.clone(),
            // Its block is unreachable.
            None if mask.as_inst().is_some() => vec![self.piece.poison(); self.count as usize],
            None => self.cut(b, mask).into_iter().map(|part| b.sext(part, self.piece)).collect(),
        }
    }

    fn cut(&self, b: &Builder<'m>, whole: Value<'m>) -> Vec<Value<'m>> {
        let lanes = self.piece.lanes();
        (0..self.count).map(|index| b.swizzle(whole, index * lanes..(index + 1) * lanes)).collect()
    }

    fn make(&self, mask: Inst<'m>, known: &FxHashMap<Value<'m>, Vec<Value<'m>>>) -> Vec<Value<'m>> {
        let b = Builder::after(mask);
        if mask.is_phi() {
            return (0..self.count).map(|_| *b.phi(self.piece, &[])).collect();
        }
        if !is_logic(mask) && !is_compare(mask) {
            return self.cut(&b, *mask).into_iter().map(|part| b.sext(part, self.piece)).collect();
        }
        let split = |operand: Value<'m>| match operand.ty().is_vector() {
            true if is_logic(mask) => self.pieces_of(&b, operand, known),
            true => self.cut(&b, operand),
            false => vec![operand; self.count as usize],
        };
        let operands: Vec<_> = mask.operands().into_iter().map(split).collect();
        let piece = |index: usize| {
            let mut kind = mask.kind();
            kind.operands_mut()
                .into_iter()
                .zip(&operands)
                .for_each(|(operand, pieces)| *operand = pieces[index]);
            match kind {
                InstKind::Select { cond, then, otherwise } if cond.ty().is_vector() => {
                    let (then, otherwise) = (frozen(&b, then), frozen(&b, otherwise));
                    match (then.is_all_ones(), otherwise.is_zero()) {
                        (true, _) => b.or(cond, otherwise),
                        (_, true) => b.and(cond, then),
                        _ => b.or(b.and(cond, then), b.and(b.not(cond), otherwise)),
                    }
                }
                _ => b.sext(b.emit(&kind), self.piece),
            }
        };
        (0..self.count as usize).map(piece).collect()
    }

    fn consume(&self, mask: Inst<'m>, user: Inst<'m>, pieces: &[Value<'m>]) {
        let active = |b: &Builder<'m>, piece: Value<'m>| {
            if piece.ty().is_bool() { piece } else { b.lt(piece, 0) }
        };
        let Some(tests) = tested_for(user) else {
            let b = Builder::before(user);
            let mut level = pieces.to_vec();
            while level.len() > 1 {
                level = level
                    .chunks(2)
                    .map(|pair| b.shuffle(pair[0], pair[1], 0..2 * pair[0].ty().lanes()))
                    .collect();
            }
            return user.replace_operand(*mask, active(&b, level[0]));
        };
        for (test, pred, wants_all) in tests {
            let b = Builder::before(test);
            let merge = |all: Value<'m>, piece: &Value<'m>| {
                if wants_all { b.and(all, *piece) } else { b.or(all, *piece) }
            };
            let merged = active(&b, pieces[1..].iter().fold(pieces[0], merge));
            test.replace_with(b.icmp(pred, b.mask_bits(merged), -i32::from(wants_all)));
        }
    }
}

fn frozen<'m>(b: &Builder<'m>, value: Value<'m>) -> Value<'m> {
    if value.is_zero() || value.is_all_ones() { value } else { b.freeze(value) }
}

fn is_compare(inst: Inst<'_>) -> bool {
    matches!(inst.kind(), InstKind::ICmp { .. } | InstKind::FCmp { .. })
        && !inst.operands()[0].ty().is_bool()
}

/// If `cast` turns a mask into bits that are only compared with none or all: each comparison, its
/// predicate, and whether it is with all.
fn tested_for(cast: Inst<'_>) -> Option<Vec<(Inst<'_>, IntPredicate, bool)>> {
    let InstKind::Cast { op: CastOp::BitCast, .. } = cast.kind() else { return None };
    let test = |user: Inst<'_>| match user.kind() {
        InstKind::ICmp { pred: pred @ (IntPredicate::Eq | IntPredicate::Ne), rhs, .. }
            if !rhs.ty().is_vector() =>
        {
            (rhs.is_zero() || rhs.is_all_ones()).then_some((pred, !rhs.is_zero()))
        }
        _ => None,
    };
    cast.inst_users()
        .into_iter()
        .map(|user| test(user).map(|(pred, all)| (user, pred, all)))
        .collect()
}
