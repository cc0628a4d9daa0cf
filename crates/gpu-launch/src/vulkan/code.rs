//! A look at a module's instructions, without parsing their operands.

const HEADER_WORDS: usize = 5;
const OP_EXTENSION: u32 = 10;
const OP_EXT_INST_IMPORT: u32 = 11;
const OP_EXT_INST: u32 = 12;
const OP_CAPABILITY: u32 = 17;
const OP_LOOP_MERGE: u32 = 246;
const GROUP_NON_UNIFORM: u32 = 61;

pub(super) fn capabilities(words: &[u32]) -> impl Iterator<Item = u32> {
    instructions(words)
        .filter(|inst| opcode(inst) == OP_CAPABILITY)
        .filter_map(|it| it.get(1).copied())
}

pub(super) fn has_loops(words: &[u32]) -> bool {
    instructions(words).any(|inst| opcode(inst) == OP_LOOP_MERGE)
}

pub(super) fn uses_sub_groups(words: &[u32]) -> bool {
    capabilities(words).any(|capability| capability == GROUP_NON_UNIFORM)
}

/// The module without embedded reflection, which would need an extension that not all devices have.
pub(super) fn without_reflection(words: &[u32]) -> Vec<u32> {
    let starts_with = |name: &[u32], text: &[u8]| bytemuck::cast_slice(name).starts_with(text);
    let mut sets = Vec::new();
    let kept = instructions(words).filter(|inst| match (opcode(inst), &inst[1..]) {
        (OP_EXTENSION, name) => !starts_with(name, b"SPV_KHR_non_semantic_info"),
        (OP_EXT_INST_IMPORT, [set, name @ ..]) if starts_with(name, b"NonSemantic.") => {
            sets.push(*set);
            false
        }
        (OP_EXT_INST, [_, _, set, ..]) => !sets.contains(set),
        _ => true,
    });
    words.iter().take(HEADER_WORDS).chain(kept.flatten()).copied().collect()
}

/// Each has at least one word.
fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let length = (*rest.first()? as usize >> 16).max(1);
        rest.split_off(..length)
    })
}

fn opcode(inst: &[u32]) -> u32 {
    inst[0] & 0xffff
}
