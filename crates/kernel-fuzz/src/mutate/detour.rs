//! Sends a value through one of the templates of `detours.txt`, which explains their notation.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::patch::{Patch, Val};
use super::ty::Ty;
use crate::dice::Dice;

pub(super) struct Detour {
    pub(super) name: &'static str,
    conditions: Vec<&'static str>,
    lines: Vec<&'static str>,
}

pub(super) static DETOURS: LazyLock<Vec<Detour>> = LazyLock::new(|| {
    let read = |text: &'static str| {
        let mut lines = text.lines().filter(|line| !line.is_empty());
        let mut words = lines.next()?.split(' ');
        Some(Detour { name: words.next()?, conditions: words.collect(), lines: lines.collect() })
    };
    include_str!("detours.txt").split("\n= ").skip(1).filter_map(read).collect()
});

impl Detour {
    /// Any detour that suits `ty`.
    pub(super) fn random(dice: &Dice, ty: &Ty, is_kernel: bool) -> &'static Self {
        let weigh = |detour: &'static Self| {
            let weights = detour.conditions.iter().map(|&condition| match condition {
                "rare" => 1,
                _ if !holds(condition, ty, is_kernel) => 0,
                // The narrower a detour's conditions, the fewer chances it gets.
                _ => 16,
            });
            (weights.min().unwrap_or(8), detour)
        };
        dice.weighted(&Vec::from_iter(DETOURS.iter().map(weigh)))
    }

    pub(super) fn apply(&self, dice: &Dice, patch: &mut Patch, value: &Val) -> Val {
        let (stem, block) = (patch.new_name(), patch.block.clone());
        let other = Ty::random(dice, &value.ty, patch.is_kernel, 0);
        let texts = [('_', format!("{stem}.")), ('r', format!("%{stem}")), ('L', block)];
        let mut filler = Filler { dice, patch, value, other, texts: texts.into_iter().collect() };
        // The placeholders' own instructions go before the first line, where they reach every use.
        let mut body = Vec::new();
        for line in &self.lines {
            let line = choose(line, dice);
            if let Some(top) = line.strip_prefix("top ") {
                filler.note_symbol(top);
                let top = filler.fill(top);
                filler.patch.top.push(top);
            } else if let Some(entry) = line.strip_prefix("entry ") {
                let entry = filler.fill(entry);
                filler.patch.entry.push(entry);
            } else {
                body.push(filler.fill(&line));
            }
        }
        if let Some(label) = body.iter().rev().find_map(|line| line.strip_suffix(':')) {
            patch.block = label.to_owned();
        }
        patch.body.extend(body);
        Val { text: format!("%{stem}"), ty: value.ty.clone() }
    }
}

fn holds(condition: &str, ty: &Ty, is_kernel: bool) -> bool {
    match condition {
        "int" => matches!(ty.lane(), Ty::Int(_)),
        "float" => matches!(ty.lane(), Ty::Float(..)),
        "pointer" => matches!(ty.lane(), Ty::Pointer(_)),
        "number" => ty.bits().is_some(),
        "vector" => ty.lanes().is_some(),
        "scalar" => ty.lanes().is_none() && ty.members().is_none(),
        "kernel" => is_kernel,
        "host" => !is_kernel,
        _ => panic!("detours.txt has the unknown condition `{condition}`"),
    }
}

/// Replaces each `$(a|b)` by one of its choices, which may hold brackets and further choices.
pub(super) fn choose(template: &str, dice: &Dice) -> String {
    let Some((before, rest)) = template.split_once("$(") else { return template.to_owned() };
    let (mut depth, mut start, mut choices) = (0, 0, Vec::new());
    for (at, character) in rest.char_indices() {
        match (character, depth) {
            ('|' | ')', 0) => choices.push(&rest[std::mem::replace(&mut start, at + 1)..at]),
            ('(', _) => depth += 1,
            (')', _) => depth -= 1,
            _ => {}
        }
        if character == ')' && start == at + 1 {
            break;
        }
    }
    format!("{before}{}{}", choose(dice.pick(&choices), dice), choose(&rest[start..], dice))
}

/// Fills in the placeholders of one detour, each with the same text wherever it stands.
struct Filler<'a> {
    dice: &'a Dice,
    patch: &'a mut Patch,
    value: &'a Val,
    other: Ty,
    texts: FxHashMap<char, String>,
}

impl Filler<'_> {
    fn fill(&mut self, template: &str) -> String {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let letter = piece.chars().next().unwrap_or_default();
            if !self.texts.contains_key(&letter) {
                let new = self.make(letter);
                self.texts.insert(letter, new);
            }
            text = text + &self.texts[&letter] + &piece[1..];
        }
        text
    }

    fn note_symbol(&mut self, line: &str) {
        let name = line.split('@').nth(1).and_then(|rest| rest.split(['(', ' ']).next());
        let name = self.fill(name.unwrap_or_default());
        self.texts.insert('D', format!("@{name}"));
        let space =
            line.split("addrspace(").nth(1).and_then(|it| it.split(')').next()?.parse().ok());
        self.texts.insert('G', Ty::Pointer(space.unwrap_or(0)).to_string());
    }

    fn make(&mut self, letter: char) -> String {
        let (dice, value, ty) = (self.dice, self.value, &self.value.ty);
        let [bools, words] = [1, 32].map(|bits| ty.with_lane(Ty::Int(bits)));
        match letter {
            'x' => value.text.clone(),
            'T' => ty.to_string(),
            'S' => ty.lane().to_string(),
            'N' => ty.lanes().unwrap_or(1).to_string(),
            'Z' => ty.mangled(),
            'B' => bools.to_string(),
            'W' => words.to_string(),
            'U' => self.other.to_string(),
            'k' => ty.constant(dice),
            'y' => self.patch.value(dice, ty, value).text,
            'm' => self.patch.value(dice, &bools, value).text,
            'w' => self.patch.value(dice, &words, value).text,
            'u' => self.patch.value(dice, &self.other, value).text,
            'i' => self.patch.index(dice, value).text,
            'c' => {
                let index = self.patch.index(dice, value);
                self.patch.convert(dice, index, &Ty::Int(1)).text
            }
            'p' | 'P' => {
                let place = self.patch.place(dice, ty, value);
                self.texts.extend([('p', place.text), ('P', place.ty.to_string())]);
                self.texts[&letter].clone()
            }
            'F' => choose("$(|||fast|nnan ninf|reassoc nsz|arcp contract afn)", dice),
            'O' => {
                choose(r#"$(||syncscope("$(workgroup|subgroup|device|singlethread|odd)"))"#, dice)
            }
            _ => panic!("detours.txt has the unknown placeholder `${letter}`"),
        }
    }
}
