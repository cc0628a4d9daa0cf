//! Random ranges and arguments.

use super::memory::{LOCAL_BYTES, MAX_GROUP_ITEMS, MAX_ITEMS};
use super::{Editor, Plan};
use crate::case::{Argument, Launch};
use crate::dice::Dice;

pub(super) fn choose(dice: &Dice, editor: &Editor<'_>) -> Launch {
    let kept = |part| editor.keeps(&dice.part(part));
    let dims = dice.weighted(&[(5, 1), (3, 2), (2, 3)]);
    let (is_ragged, is_offset) = (dice.one_in(3), dice.one_in(3));
    let mut launch = Launch::default();
    let (mut group_room, mut room) = (MAX_GROUP_ITEMS, MAX_ITEMS);
    for axis in 0..dims {
        let wanted = match axis {
            0 if dims == 1 => {
                dice.pick(&[1, 3, 7, 8, 12, 16, 16, 24, 31, 32, 32, 33, 48, 64, 64, 70, 128])
            }
            0 => dice.pick(&[1, 2, 3, 4, 4, 5, 8, 8, 12, 16, 16, 19, 32]),
            _ => dice.pick(&[1, 2, 2, 3, 4, 4, 5, 8]),
        };
        let local = wanted.min(group_room).min(room);
        let groups = (1 + dice.below(3)).min(room / local);
        let missing = dice.below(local);
        let global =
            if kept(axis) { local * groups - missing * usize::from(is_ragged) } else { local };
        // Ids that cross the limits of 32-bit integers.
        let near = dice.pick(&[0, 0, 128, 1 << 31, 1 << 32, 1 << 40]);
        let offset = near + 64 - dice.below(128).min(near + 64);
        launch.offset.push(if is_offset && kept(3 + axis) { offset } else { 0 });
        launch.local.push(local);
        launch.global.push(global);
        (group_room, room) = (group_room / local, room / global.max(local));
    }
    launch.sub_group_size = dice.pick(&[1, 2, 4, 4, 8, 8, 8, 16, 16, 32]);
    // Left to itself, a CPU would run many of these kernels one work-item at a time.
    let lanes =
        dice.weighted(&[(16, 0), (1, 1), (3, 2), (12, 4), (14, 8), (8, 16), (2, 32), (1, 64)]);
    launch.lanes = (lanes != 0 && kept(6)).then_some(lanes);
    launch
}

/// One for each of [`Param`](super::function::Param).
pub(super) fn arguments(dice: &Dice, plan: &Plan<'_>) -> Vec<Argument> {
    let near =
        |limits: &[i64]| dice.pick(limits).wrapping_add(8).wrapping_sub(dice.below(64) as i64);
    let numbers = [
        dice.below(40) as i64,
        (near(&[0, 0, 128, 256, 1 << 15, 1 << 16, 1 << 31]) as i32).into(),
        near(&[0, 1 << 31, 1 << 32, -(1 << 31), i64::MIN]),
        (dice.bits() as i8).into(),
    ];
    let mut args = vec![Argument::Noise; 4];
    args.extend(numbers.map(Argument::Int));
    args.extend(plan.sees_groups.then_some(Argument::Local(LOCAL_BYTES)));
    args
}
