//! Finds accesses that nothing orders.
//!
//! Each byte of shared memory remembers a few of its accesses: who, when and where. Time ticks at
//! each barrier and release. An earlier access happens before the present one if
//!
//! - the same work-item made it, or
//! - a barrier of a group or sub-group that both are in has since fenced its address space, or
//! - it was followed by a release, and the present work-item has since acquired.
//!
//! The last rule stands in for vector clocks, which would grow with the launch. It does not check
//! that the acquire is connected to that very release, so it can miss a race but not invent one.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::code::Site;

type Time = u32;

/// The launch's order of events.
pub(super) struct Clock {
    now: Time,
    sub_group_size: u32,
    /// The first work-item of the group that is running.
    group_first: u32,
    group: Barriers,
    sub_groups: Vec<Barriers>,
    /// For each work-item, and for those that it has met, the time up to which their accesses
    /// are released.
    released: FxHashMap<u32, Time>,
    /// The latest release that an atomic write to each address carries.
    released_at: FxHashMap<u64, Time>,
}

/// When a set of work-items last met.
#[derive(Clone, Copy, Default)]
struct Barriers {
    /// At any barrier.
    any: Time,
    /// At one that fences local memory, and at one that fences global memory.
    fenced: [Time; 2],
    /// At one that was followed by a release.
    published: Time,
}

/// What one work-item knows of the order.
#[derive(Clone, Copy, Default)]
pub(super) struct Viewpoint {
    /// Its number in the launch.
    pub(super) item: u32,
    /// Its sub-group's number in the group, and that sub-group's first work-item.
    sub_group: (usize, u32),
    /// When it last released, which its next atomic write makes known.
    release: Time,
    acquired: Time,
}

impl Viewpoint {
    /// Every atomic read acquires, even a relaxed one, as OpenCL 1.2 code expects.
    pub(super) fn acquire(&mut self, release: Time) {
        self.acquired = self.acquired.max(release);
    }
}

impl Clock {
    pub(super) fn new(sub_group_size: u32) -> Self {
        Self {
            now: 1,
            sub_group_size,
            group_first: 0,
            group: Barriers::default(),
            sub_groups: Vec::new(),
            released: FxHashMap::default(),
            released_at: FxHashMap::default(),
        }
    }

    pub(super) fn start_group(&mut self, first: u32, len: u32) {
        (self.group_first, self.group) = (first, Barriers::default());
        self.sub_groups.clear();
        self.sub_groups.resize(len.div_ceil(self.sub_group_size) as usize, Barriers::default());
    }

    /// The viewpoint of the running group's work-item with this linear id, as it starts.
    pub(super) fn viewpoint(&self, index: u32) -> Viewpoint {
        let number = index / self.sub_group_size;
        let sub_group = (number as usize, self.group_first + number * self.sub_group_size);
        Viewpoint { item: self.group_first + index, sub_group, release: 0, acquired: 0 }
    }

    fn tick(&mut self) -> Time {
        self.now = self.now.saturating_add(1);
        self.now
    }

    /// `views` meet at a barrier of their whole group, or else of their sub-group. Bit 0 of
    /// `fences` is for local memory, and bit 1 for global.
    pub(super) fn barrier(&mut self, views: &mut [&mut Viewpoint], whole_group: bool, fences: u64) {
        let now = self.tick();
        let Some(first) = views.first() else { return };
        let barriers =
            if whole_group { &mut self.group } else { &mut self.sub_groups[first.sub_group.0] };
        barriers.any = now;
        (0..2).filter(|space| fences >> space & 1 == 1).for_each(|it| barriers.fenced[it] = now);
        let acquired = views.iter().map(|view| view.acquired).max().unwrap_or(0);
        let release = if views.iter().any(|view| view.release != 0) { now } else { 0 };
        views.iter_mut().for_each(|view| (view.acquired, view.release) = (acquired, release));
    }

    pub(super) fn release(&mut self, view: &mut Viewpoint) {
        view.release = self.tick();
    }

    /// An atomic write, which passes on the work-item's last release.
    pub(super) fn publish(&mut self, view: &Viewpoint, address: u64, group_len: u32) {
        if view.release == 0 {
            return;
        }
        let carried = self.released_at.entry(address).or_default();
        *carried = view.release.max(*carried);
        let mut mark = |items: Range<u32>, time: Time| {
            for item in items {
                let released = self.released.entry(item).or_default();
                *released = time.max(*released);
            }
        };
        mark(view.item..view.item + 1, view.release);
        let (group_end, (number, first)) = (self.group_first + group_len, view.sub_group);
        let sub_group = first..group_end.min(first + self.sub_group_size);
        let met = [
            (&mut self.group, self.group_first..group_end),
            (&mut self.sub_groups[number], sub_group),
        ];
        for (barriers, items) in met {
            if barriers.published < barriers.any {
                barriers.published = barriers.any;
                mark(items, barriers.any);
            }
        }
    }

    /// The release that an atomic read of `address` acquires.
    pub(super) fn carried_by(&self, address: u64) -> Time {
        self.released_at.get(&address).copied().unwrap_or(0)
    }

    #[inline]
    fn orders(&self, earlier: Record, access: &Access<'_>) -> bool {
        let (view, space) = (access.view, usize::from(!access.is_local));
        if earlier.time == 0 || earlier.item == view.item {
            return true;
        }
        let is_fenced = if earlier.item < self.group_first {
            // Each group has local memory of its own.
            access.is_local
        } else {
            let (number, first) = view.sub_group;
            earlier.time < self.group.fenced[space]
                || earlier.item.wrapping_sub(first) < self.sub_group_size
                    && earlier.time < self.sub_groups[number].fenced[space]
        };
        is_fenced
            || earlier.time < view.acquired
                && self.released.get(&earlier.item).is_some_and(|&time| earlier.time < time)
    }
}

/// An access to shared memory that is about to happen.
pub(super) struct Access<'a> {
    pub(super) view: &'a Viewpoint,
    pub(super) site: Site,
    pub(super) is_local: bool,
    pub(super) writes: bool,
    pub(super) is_atomic: bool,
}

/// The earlier access of a race.
pub(super) struct Conflict {
    /// The byte of the storage.
    pub(super) at: usize,
    pub(super) item: u32,
    pub(super) site: Site,
    pub(super) writes: bool,
    pub(super) is_atomic: bool,
}

#[derive(Clone, Copy, Default)]
struct Record {
    item: u32,
    /// Zero if there was no access.
    time: Time,
    /// With [`ATOMIC`] added for an atomic access.
    site: Site,
}

const ATOMIC: Site = 1 << 31;

/// The accesses to a word or a byte.
///
/// Of accesses that do not conflict with each other, two are kept: the oldest that is not ordered
/// before a later one, and the latest. They are of different work-items, so whoever comes next has
/// another's to be compared with.
#[derive(Clone, Copy, Default)]
struct Granule {
    write: Record,
    reads: [Record; 2],
    atomic_writes: [Record; 2],
}

const PAGE_BYTES: usize = 256;

/// The accesses to a storage. A page has no granules until it is touched, then one for each word,
/// and one for each byte once part of a word is touched.
#[derive(Default)]
pub(super) struct History {
    /// Whether anything can write the storage. If not, nothing can race.
    pub(super) is_kept: bool,
    pages: Vec<Vec<Granule>>,
}

impl History {
    /// Records an access to `range`, and gives the first that it races with. Two plain writes do
    /// not race over bytes that `rewrites` says keep their value.
    #[inline]
    pub(super) fn record(
        &mut self,
        clock: &Clock,
        access: &Access<'_>,
        range: Range<usize>,
        rewrites: impl Fn(Range<usize>) -> bool,
    ) -> Option<Conflict> {
        let site = access.site | if access.is_atomic { ATOMIC } else { 0 };
        let new = Record { item: access.view.item, time: clock.now, site };
        let is_whole_words = (range.start | range.end).is_multiple_of(4);
        let (mut at, mut conflict) = (range.start, None);
        while at < range.end {
            let (granule, size) = self.granule(at, is_whole_words);
            let is_unordered = |old: &Record| !clock.orders(*old, access);
            let mut check = |old: Option<&Record>, writes| {
                if let (None, Some(old)) = (&conflict, old) {
                    let (site, is_atomic) = (old.site & !ATOMIC, old.site & ATOMIC != 0);
                    conflict = Some(Conflict { at, item: old.item, site, writes, is_atomic });
                }
            };
            let is_plain_write = access.writes && !access.is_atomic;
            let follows_write = is_unordered(&granule.write);
            let is_uniform = follows_write && is_plain_write && rewrites(at..at + size);
            check((follows_write && !is_uniform).then_some(&granule.write), true);
            if !access.is_atomic {
                check(granule.atomic_writes.iter().find(|old| is_unordered(old)), true);
            }
            if access.writes {
                let mut reads = granule.reads.iter().filter(|old| old.site & site & ATOMIC == 0);
                check(reads.find(|old| is_unordered(old)), false);
            }
            if !is_plain_write {
                let kept =
                    if access.writes { &mut granule.atomic_writes } else { &mut granule.reads };
                kept[usize::from(is_unordered(&kept[0]))] = new;
            } else if !is_uniform {
                granule.write = new;
            }
            at += size;
        }
        conflict
    }

    /// The granule at a byte, and its size.
    #[inline]
    fn granule(&mut self, at: usize, is_whole_words: bool) -> (&mut Granule, usize) {
        if self.pages.len() <= at / PAGE_BYTES {
            self.pages.resize_with(at / PAGE_BYTES + 1, Vec::new);
        }
        let page = &mut self.pages[at / PAGE_BYTES];
        if page.is_empty() {
            page.resize(PAGE_BYTES / 4, Granule::default());
        }
        if page.len() < PAGE_BYTES {
            if is_whole_words {
                return (&mut page[at % PAGE_BYTES / 4], 4);
            }
            *page = page.iter().flat_map(|&word| [word; 4]).collect();
        }
        (&mut page[at % PAGE_BYTES], 1)
    }
}
