//! Mutations that change a few words of a module's text.

use super::detour::choose;
use super::ty::Ty;
use crate::dice::Dice;

/// The start of a line, a text in it, and what may replace that, in the notation of `detours.txt`.
const EDITS: &[(&str, &str, &str)] = &[
    ("  ", " = add ", " = $(sub|mul|udiv|srem|shl|ashr|xor) "),
    ("  ", " = fmul ", " = $(fadd|fdiv|frem|fmul fast) "),
    ("  ", " = load ", " = load volatile "),
    ("  ", "store ", "store volatile "),
    ("  ", "store ", "; "),
    ("  ", ", align 4", ", align $(1|2|4096)"),
    ("  ", " = icmp ", " = icmp samesign "),
    ("  ", "ret ", "unreachable ; "),
    ("  ", " = getelementptr ", " = getelementptr $(inbounds|nuw) "),
    ("define", " %", " $(noundef|signext|zeroext|inreg|nest|returned|swiftself|nofpclass(nan)) %"),
    ("define", " %", " $(noalias|readonly|writeonly|readnone|nonnull|captures(none)) %"),
    ("define", " %", " $(align 4096|dereferenceable(9)|byval([3 x i7])|byref(i8)|sret({})) %"),
    ("define", "\"ks.type\"=\"", "\"ks.type\"=\"$(float255|char3|long|half|)\" \"was\"=\""),
    ("define", "\"ks.name\"=\"", "\"ks.name\"=\"$(out|d_out||\\00|\\FF*/\\22\\0A)\" \"was\"=\""),
    ("define", "define ", "define $(weak|internal|private|linkonce_odr|hidden|dllexport) "),
    ("define", ") ", ") $(noinline optnone|alwaysinline|minsize optsize|naked|noreturn|cold) "),
    ("define", ") ", ") $(memory(none)|speculatable|strictfp|sspreq|safestack|uwtable) "),
    ("define", ") ", ") $(sanitize_address|alignstack(256)|null_pointer_is_valid) "),
    (
        "define",
        ") ",
        ") \"$(target-cpu|target-features|probe-stack|denormal-fp-math)\"=\"$(+odd|)\" ",
    ),
    ("define", ") ", ") \"$(split-stack|use-soft-float|no-builtins|fentry-call)\"=\"true\" "),
    (
        "define",
        ") ",
        ") \"$(amdgpu-flat-work-group-size|nvvm.maxntid|ks.scratch_counts)\"=\"$(0|9,x)\" ",
    ),
    ("define", " !dbg", " $(section \"odd\"|align 4096|gc \"odd\"|prefix i8 1|prologue i8 1) !dbg"),
    ("define", " {", " !reqd_work_group_size !{i32 $(0|1|4|4|-1), i32 $(1|1|70000), i32 1} {"),
    ("define", " {", " !intel_reqd_sub_group_size !{i32 $(0|1|3|8|32|128)} {"),
];

/// The module with one edit, which need not leave it valid.
pub(super) fn edit(text: &str, dice: &Dice, is_kernel: bool) -> Option<String> {
    match dice.below(8) {
        0 => retype(text, dice),
        1 => redirect(text, dice),
        2 => {
            let ty = Ty::random(dice, &Ty::Int(32), is_kernel, 0);
            let param = choose(&format!(", $({ty}|{ty}|ptr byval({ty})) %added) "), dice);
            replace(text, dice, "define", ") #", &format!("{param}#"))
                .or_else(|| replace(text, dice, "define", ") {", &format!("{param}{{")))
        }
        _ => {
            let (start, old, new) = dice.pick(EDITS);
            replace(text, dice, start, old, &choose(new, dice))
        }
    }
}

fn replace(text: &str, dice: &Dice, start: &str, old: &str, new: &str) -> Option<String> {
    let line_at = |at: usize| &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..];
    let places = text.match_indices(old).filter(|&(at, _)| line_at(at).starts_with(start));
    let (at, _) = dice.among(places)?;
    Some([&text[..at], new, &text[at + old.len()..]].concat())
}

/// Puts another type in the place of one, throughout.
fn retype(text: &str, dice: &Dice) -> Option<String> {
    let (old, new) = dice.pick(&[
        ("float", "$(half|double|bfloat)"),
        ("double", "$(half|float|x86_fp80|fp128|<2 x double>)"),
        ("i8", "$(i1|i5|i16)"),
    ]);
    let new = choose(new, dice);
    let retyped = [" ", ","].iter().fold(text.to_owned(), |text, end| {
        [" ", "("].iter().fold(text, |text, start| {
            text.replace(&format!("{start}{old}{end}"), &format!("{start}{new}{end}"))
        })
    });
    Some(retyped.replace(&format!(" {old}>"), &format!(" {new}>"))).filter(|it| it != text)
}

/// Sends one branch to where another goes.
fn redirect(text: &str, dice: &Dice) -> Option<String> {
    let label = |rest: &str| Some(format!("label %{}", rest.split([',', '\n', ' ']).next()?));
    let labels: Vec<_> = text.split("label %").skip(1).filter_map(label).collect();
    replace(text, dice, "  ", dice.among(&labels)?, dice.among(&labels)?)
}
