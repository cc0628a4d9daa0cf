//! Builds the function that runs work-groups: a loop over groups, in which each region is a loop
//! over chunks, and the barrier that the chunks reach picks the next region.

use std::cell::RefCell;
use std::mem::offset_of;

use ir_core::internal::Shape;
use ir_core::kernel::WorkItem;
use ir_core::{
    Access, AddressSpace, Axis, BinaryOp, Block, Builder, Flags, Function, Linkage, Module, Op,
    Result, Type, Value,
};
use rustc_hash::FxHashMap;

use crate::emit::{self, Mask, Query, Wide};
use crate::ids::Context;
use crate::layout::Layout;
use crate::regions::Split;
use crate::slots::{self, Analysed};
use crate::{ENTRY, Grid, Options, Remark};

/// Replaces the module's regions by the [`ENTRY`] function.
pub(crate) fn build(
    module: &Module,
    split: &Split,
    options: &Options,
    layout: &mut Layout,
    remarks: &mut Vec<Remark>,
) -> Result<()> {
    let analysed = slots::analyse(module, split, layout.width, options)?;
    let first = analysed.regions[0].function;
    let (ptr, long) = (module.ptr(), module.i64());
    let params = [ptr, ptr, module.ptr_in(AddressSpace::Local), ptr, long, long];
    let groups = module.add_function("ks_groups", module.void().function(&params));
    let b = Builder::at_end(groups.append_block("entry"));
    let storage = Storage::new(&b, &analysed, split, layout);
    let driver = Driver {
        b: &b,
        options,
        layout,
        split,
        analysed: &analysed,
        storage,
        remarks: RefCell::new(remarks),
    };
    driver.run_groups(groups);

    let scope = first.debug_scope();
    let denormals = ["denormal-fp-math", "denormal-fp-math-f32"]
        .map(|key| (key, first.attributes().string(key)));
    analysed.regions.iter().for_each(|region| region.function.erase());
    groups.set_debug_scope(scope);
    denormals.iter().for_each(|(key, mode)| {
        mode.iter().for_each(|mode| groups.attributes().set_string(key, mode))
    });
    wrap(groups, layout);
    Ok(())
}

/// The entry passes the parts of the thread's memory separately, so that LLVM can tell them apart.
fn wrap(groups: Function<'_>, layout: &Layout) {
    let module = groups.module();
    groups.set_linkage(Linkage::Internal);
    ["noinline", "nounwind"].iter().for_each(|name| groups.attributes().add(name));
    (0..4).for_each(|index| groups.attributes().of_param(index).add("noalias"));
    (2..4).for_each(|index| groups.attributes().of_param(index).add_int("align", 128));

    let (ptr, long) = (module.ptr(), module.i64());
    module.function(ENTRY).inspect(|taken| taken.set_name(""));
    module.global(ENTRY).inspect(|taken| taken.set_name(""));
    let entry = module.add_function(ENTRY, module.void().function(&[ptr, ptr, ptr, long, long]));
    entry.attributes().add("nounwind");
    let b = Builder::at_end(entry.append_block("entry"));
    let mut args = entry.params();
    let memory = args[2];
    args.splice(
        2..3,
        [
            b.convert_unsigned(memory, groups.param(2).ty()),
            b.offset_ptr(memory, layout.frames_start),
        ],
    );
    b.call(groups, &args);
    b.ret_void();
}

/// Where the values that cross barriers are kept.
struct Storage<'m> {
    homes: Vec<Home<'m>>,
    /// The region that runs next, or 0 once the group is done.
    next: Value<'m>,
    /// The offset in a frame of the region that its chunk waits for, if chunks can part.
    waits_for: Option<u64>,
    /// The offset in a frame of the lanes that wait, if lanes can part.
    waiting_lanes: Option<u64>,
}

enum Home<'m> {
    /// A variable of the whole work-group.
    Shared(Type<'m>, Value<'m>),
    /// The type and the offset in a frame of each of the value's parts.
    Frame(Vec<(Type<'m>, u64)>),
}

impl<'m> Storage<'m> {
    fn new(b: &Builder<'m>, analysed: &Analysed<'m>, split: &Split, layout: &mut Layout) -> Self {
        let mut types = vec![b.module().i8(); split.value_count];
        for (region, live) in analysed.regions.iter().zip(&split.live) {
            let params = region.function.params().split_off(split.kernel_params);
            live.iter().zip(params).for_each(|(&value, param)| types[value] = param.ty());
        }
        let lanes = layout.width.lanes;
        let mut reserve =
            |ty: Type<'m>| (ty, layout.reserve(ty.size(), frame_access(ty).align.into()));
        let homes = types.into_iter().enumerate().map(|(value, ty)| match analysed.shared[value] {
            true => Home::Shared(ty, b.alloca(ty)),
            false => Home::Frame(
                Wide::part_types(ty, analysed.shapes[value], lanes)
                    .into_iter()
                    .map(&mut reserve)
                    .collect(),
            ),
        });
        let homes = homes.collect();
        let waits_for = analysed.chunks_part.then(|| reserve(b.module().i32()).1);
        let waiting_lanes = analysed.lanes_part.then(|| reserve(b.module().i64()).1);
        Self { homes, next: b.alloca(b.module().i32()), waits_for, waiting_lanes }
    }
}

fn frame_access(ty: Type<'_>) -> Access {
    Access::aligned(ty.align().min(64))
}

struct Driver<'a, 'm> {
    b: &'a Builder<'m>,
    options: &'a Options,
    layout: &'a Layout,
    split: &'a Split,
    analysed: &'a Analysed<'m>,
    storage: Storage<'m>,
    remarks: RefCell<&'a mut Vec<Remark>>,
}

/// What is known within one work-group.
#[derive(Clone)]
struct Group<'m> {
    args: Vec<Value<'m>>,
    answers: FxHashMap<Query, Value<'m>>,
    /// The global id of the first work-item.
    origin: [Value<'m>; 3],
    size: [Value<'m>; 3],
    frames: Value<'m>,
}

impl<'m> Driver<'_, 'm> {
    fn run_groups(&self, function: Function<'m>) {
        let (b, module) = (self.b, function.module());
        let [args, grid, memory, frames, first, end] = function.params()[..] else { return };
        let field = |offset: usize| b.load(module.i64(), b.offset_ptr(grid, offset));
        let is_used = |axis: usize| axis < self.options.assume.axes.max(1) as usize;
        let or_unused = |values: [Value<'m>; 3], unused: u64| {
            [0, 1, 2].map(
                |axis| if is_used(axis) { values[axis] } else { module.i64().const_int(unused) },
            )
        };
        let triple =
            |offset: usize, unused| or_unused([0, 8, 16].map(|axis| field(offset + axis)), unused);
        let offset = triple(offset_of!(Grid, global_offset), 0);
        let global = triple(offset_of!(Grid, global_size), 1);
        let count = triple(offset_of!(Grid, group_count), 1);
        let known =
            self.options.assume.local_size.map(|size| size.map(|n| module.i64().const_int(n)));
        let full = known.unwrap_or_else(|| triple(offset_of!(Grid, local_size), 1));

        let mut group = Group {
            args: self.load_args(args, memory),
            answers: FxHashMap::default(),
            origin: offset,
            size: full,
            frames,
        };
        group.answer(WorkItem::GlobalOffset, offset);
        group.answer(WorkItem::GlobalSize, global);
        group.answer(WorkItem::GroupCount, count);
        group.answer(WorkItem::EnqueuedLocalSize, full);
        let frame_count = if self.layout.frame_per_chunk {
            self.row_chunks(full)
        } else {
            module.i64().const_int(1)
        };
        let frames_end =
            b.add(b.mul(frame_count, self.layout.frame_bytes()), self.layout.frames_start);
        group.answers.extend([
            (Query::Op(Op::WorkDim), b.trunc(field(offset_of!(Grid, work_dim)), module.i32())),
            (Query::Context(Context::Memory), memory),
            (Query::Context(Context::MemoryBytes), field(offset_of!(Grid, memory_bytes))),
            (Query::Context(Context::FramesEnd), frames_end),
            (Query::Context(Context::Lane), module.i64().zero()),
        ]);

        b.when(b.ult(first, end), || {
            let row = b.udiv(first, count[0]);
            let start = match is_used(1) {
                true => {
                    [first, b.urem(first, count[0]), b.urem(row, count[1]), b.udiv(row, count[1])]
                }
                false => [first; 4],
            };
            b.do_while(&start, |state| {
                let id = or_unused([state[if is_used(1) { 1 } else { 0 }], state[2], state[3]], 0);
                let before = [0, 1, 2].map(|axis| b.mul(id[axis], full[axis]));
                group.origin = [0, 1, 2].map(|axis| b.add(offset[axis], before[axis]));
                group.size = known.unwrap_or_else(|| {
                    or_unused(
                        [0, 1, 2].map(|axis| b.umin(full[axis], b.sub(global[axis], before[axis]))),
                        1,
                    )
                });
                group.answer(WorkItem::GroupId, id);
                group.answer(WorkItem::LocalSize, group.size);
                self.run_regions(&group);

                let x = b.add(id[0], 1);
                let y = b.add(id[1], b.zext(b.eq(x, count[0]), module.i64()));
                let z = b.add(id[2], b.zext(b.eq(y, count[1]), module.i64()));
                let wrapped = |id, count| b.select(b.eq(id, count), 0, id);
                let next = b.add(state[0], 1);
                (b.ult(next, end), vec![next, wrapped(x, count[0]), wrapped(y, count[1]), z])
            });
        });
        b.ret_void();
    }

    /// The number of chunks when each row starts a new one, which no other cut exceeds.
    fn row_chunks(&self, [x, y, z]: [Value<'m>; 3]) -> Value<'m> {
        let (b, lanes) = (self.b, self.layout.width.lanes);
        b.mul(b.udiv(b.add(x, lanes - 1), lanes), b.mul(y, z))
    }

    fn load_args(&self, block: Value<'m>, memory: Value<'m>) -> Vec<Value<'m>> {
        let (b, module) = (self.b, self.b.module());
        let params =
            self.analysed.regions[0].function.params().into_iter().take(self.split.kernel_params);
        let load = |(index, param): (usize, Value<'m>)| {
            let (slot, ty) = (b.element_ptr(module.i64(), block, index), param.ty());
            match ty.address_space() {
                Some(space) if space == AddressSpace::Local as u32 => {
                    b.offset_ptr(memory, b.load(module.i64(), slot))
                }
                Some(_) => b.load(ty, slot),
                None => b.load_with(ty, b.load(module.ptr(), slot), Access::aligned(1)),
            }
        };
        params.enumerate().map(load).collect()
    }

    fn run_regions(&self, group: &Group<'m>) {
        let b = self.b;
        let done = b.new_block("group.done");
        let starts: Vec<Block<'m>> =
            self.analysed.regions.iter().map(|_| b.function().append_block("region")).collect();
        b.jump(starts[0]);
        for (number, region) in self.analysed.regions.iter().enumerate() {
            b.move_to_end(starts[number]);
            // Read before the first chunk's yield overwrites them.
            let shared = |&value: &usize| match self.storage.homes[value] {
                Home::Shared(ty, variable) => Some(b.load(ty, variable)),
                Home::Frame(_) => None,
            };
            let shared: Vec<_> = self.split.live[number].iter().map(shared).collect();
            b.store(self.storage.next, b.module().i32().zero());
            self.for_each_chunk(group, |chunk, mask| self.run_chunk(number, chunk, mask, &shared));
            let cases: Vec<_> = slots::yields(region.function)
                .into_iter()
                .map(|(_, next)| (next as i64, starts[next]))
                .collect();
            b.switch(b.load(b.module().i32(), self.storage.next), done, &cases);
        }
        b.move_to_end(done);
    }

    fn for_each_chunk(&self, group: &Group<'m>, body: impl FnOnce(&Group<'m>, Mask<'m>)) {
        let (b, width) = (self.b, self.layout.width);
        let zero = b.module().i64().zero();
        let count_to = |end: Value<'m>, step: u32, body: Box<dyn FnOnce(Value<'m>) + '_>| {
            if end.const_u64().is_some_and(|end| end <= step.into()) {
                return body(zero);
            }
            b.do_while(&[zero], |index| {
                body(index[0]);
                let next = b.binary_flagged(BinaryOp::Add, index[0], step, Flags::NUW | Flags::NSW);
                (b.ult(next, end), vec![next])
            });
        };
        let [x, y, z] = group.size;
        let one = b.module().i64().const_int(1);
        let [row, rows, planes] =
            if width.spans_rows { [b.mul(x, b.mul(y, z)), one, one] } else { group.size };
        let chunks_in_row = b.udiv(b.add(row, width.lanes - 1), width.lanes);
        let run = |id: [Value<'m>; 3]| {
            let mut chunk = group.clone();
            let number = b.add(
                b.mul(b.add(b.mul(id[2], rows), id[1]), chunks_in_row),
                b.udiv(id[0], width.lanes),
            );
            let frame = b.mul(
                number,
                if self.layout.frame_per_chunk { self.layout.frame_bytes() } else { 0 },
            );
            chunk.answer(WorkItem::LocalId, id);
            chunk.answer(
                WorkItem::GlobalId,
                [0, 1, 2].map(|axis| b.add(group.origin[axis], id[axis])),
            );
            chunk.answers.insert(Query::Context(Context::Chunk), number);
            chunk.answers.insert(Query::Context(Context::Frame), b.offset_ptr(group.frames, frame));
            body(
                &chunk,
                if width.always_full {
                    Mask::full(b, width.lanes)
                } else {
                    Mask::first(b, width.lanes, b.sub(row, id[0]))
                },
            );
        };
        count_to(
            planes,
            1,
            Box::new(|z| {
                count_to(
                    rows,
                    1,
                    Box::new(|y| count_to(row, width.lanes, Box::new(|x| run([x, y, z])))),
                )
            }),
        );
    }

    fn run_chunk(
        &self,
        number: usize,
        chunk: &Group<'m>,
        mask: Mask<'m>,
        shared: &[Option<Value<'m>>],
    ) {
        let (b, int) = (self.b, self.b.module().i32());
        let frame = chunk.answers[&Query::Context(Context::Frame)];
        let Some(waits_for) = self.storage.waits_for.map(|offset| b.offset_ptr(frame, offset))
        else {
            return self.run_region(number, chunk, mask, shared);
        };
        let due = if number == 0 {
            b.module().const_bool(true)
        } else {
            b.eq(b.load(int, waits_for), number)
        };
        b.when(due, || {
            b.store(waits_for, int.zero());
            let stored = self.storage.waiting_lanes.filter(|_| number != 0);
            let stored = stored.map(|offset| {
                Mask::from_bits(
                    b,
                    self.layout.width.lanes,
                    b.load(b.module().i64(), b.offset_ptr(frame, offset)),
                )
            });
            self.run_region(number, chunk, stored.unwrap_or(mask), shared);
        });
    }

    fn run_region(
        &self,
        number: usize,
        chunk: &Group<'m>,
        mask: Mask<'m>,
        shared: &[Option<Value<'m>>],
    ) {
        let (b, storage, shapes) = (self.b, &self.storage, &self.analysed.shapes);
        let (region, live) = (&self.analysed.regions[number], &self.split.live[number]);
        let frame = chunk.answers[&Query::Context(Context::Frame)];
        let restore = |(&value, shared): (&usize, &Option<Value<'m>>)| {
            let parts = match &storage.homes[value] {
                Home::Shared(..) => shared.iter().copied().collect(),
                Home::Frame(parts) => parts
                    .iter()
                    .map(|&(ty, at)| b.load_with(ty, b.offset_ptr(frame, at), frame_access(ty)))
                    .collect(),
            };
            Wide::from_parts(shapes[value], parts)
        };
        let args: Vec<_> = chunk
            .args
            .iter()
            .map(|&arg| Wide::Uniform(arg))
            .chain(live.iter().zip(shared).map(restore))
            .collect();

        // If lanes can reach different barriers, one yield may overwrite what another left alone.
        let keeps_unchanged =
            !self.analysed.lanes_part || slots::yields(region.function).len() == 1;
        let params = region.function.params().split_off(self.split.kernel_params);
        let save = |next: usize, values: Vec<(Value<'m>, Wide<'m>)>, mask: Mask<'m>| {
            for (&value, (source, wide)) in self.split.live[next].iter().zip(values) {
                let unchanged =
                    live.iter().zip(&params).any(|(&own, &param)| own == value && param == source);
                let parts = || wide.parts(b, shapes[value], self.layout.width.lanes);
                match &storage.homes[value] {
                    Home::Shared(_, variable) => {
                        b.store(*variable, wide.parts(b, Shape::Uniform, 1)[0])
                    }
                    Home::Frame(_) if unchanged && keeps_unchanged => {}
                    Home::Frame(places) => {
                        for (&(ty, at), part) in places.iter().zip(parts()) {
                            b.store_with(b.offset_ptr(frame, at), part, frame_access(ty));
                        }
                    }
                }
            }
            let next = b.module().i32().const_int(next as u64);
            b.store(storage.next, next);
            storage.waits_for.inspect(|&at| b.store(b.offset_ptr(frame, at), next));
            storage.waiting_lanes.inspect(|&at| {
                b.store(b.offset_ptr(frame, at), b.zext(b.mask_bits(mask.lanes), b.module().i64()))
            });
        };
        let surroundings =
            emit::Surroundings { options: self.options, answers: &chunk.answers, on_yield: &save };
        self.remarks.borrow_mut().extend(emit::region(b, region, args, mask, surroundings));
        b.set_debug_loc(None);
    }
}

impl<'m> Group<'m> {
    fn answer(&mut self, query: WorkItem, values: [Value<'m>; 3]) {
        self.answers.extend(
            Axis::ALL.map(|axis| (Query::Op(Op::WorkItem(query, axis)), values[axis as usize])),
        );
    }
}
