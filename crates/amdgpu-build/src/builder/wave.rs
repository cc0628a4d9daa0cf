//! Moves values between the lanes of a wave. A value is any number or vector of numbers.

use ir_core::{Metadata, Operand, Value};
use kernel_lib::internal::pipeline::gpu::{from_words, to_words};

use super::AmdBuilder;

/// A pattern of the data-parallel primitives, with which an instruction reads its operand from
/// another lane. A row is 16 lanes.
#[derive(Clone, Copy)]
pub(super) enum Dpp {
    /// Each lane of a quad reads the one that is named for it.
    Quad([u32; 4]),
    /// From so many lanes earlier in the row.
    RowShift(u32),
    /// From the other end of the row.
    RowMirror,
    /// From the other end of its half of the row.
    HalfRowMirror,
    /// The odd rows read the last lane of the row before. RDNA lacks it.
    PreviousRow,
    /// The upper half of the wave reads the last lane of the lower. RDNA lacks it.
    LowerHalf,
    /// From the lane before. RDNA lacks it.
    WaveShift,
}

impl<'m> AmdBuilder<'m> {
    /// The lane's number in its wave, as an `i32`.
    #[doc(alias = "ac_get_thread_id")]
    pub fn lane_id(&self) -> Value<'m> {
        let id = self.count_before(self.mask_type().const_int(-1));
        if let Some(call) = id.as_inst() {
            let range = [0, self.chip.wave_size()].map(|it| Metadata::Constant(self.word(it)));
            call.set_metadata("range", &range);
        }
        id
    }

    /// An integer with a bit for each lane of the wave, set if it is active and votes true.
    #[track_caller]
    pub fn ballot(&self, vote: Value<'m>) -> Value<'m> {
        let mask = self.mask_type();
        if !self.require_type(&[vote], self.module().i1(), "a vote") {
            return mask.poison();
        }
        self.amdgcn("ballot", &[mask], mask, &[vote])
    }

    /// The value of the first active lane, in scalar registers.
    #[track_caller]
    pub fn read_first_lane(&self, value: Value<'m>) -> Value<'m> {
        self.by_words(value, |_, word| {
            self.amdgcn("readfirstlane", &[word.ty()], word.ty(), &[word])
        })
    }

    /// The value of an active `lane` that all agree on, in scalar registers.
    #[track_caller]
    pub fn read_lane(&self, value: Value<'m>, lane: impl Into<Operand<'m>>) -> Value<'m> {
        let int = self.module().i32();
        let lane = self.coerce(lane, int);
        self.require_type(&[lane], int, "a lane's number");
        self.by_words(value, |_, word| self.amdgcn("readlane", &[int], int, &[word, lane]))
    }

    /// The value of an active `lane` that each chooses for itself.
    ///
    /// With waves of 64 lanes on RDNA 2 and 3, it splits the block, as [`Builder::when`] does.
    ///
    /// [`Builder::when`]: ir_core::Builder::when
    #[track_caller]
    pub fn permute(&self, value: Value<'m>, lane: Value<'m>) -> Value<'m> {
        let int = self.module().i32();
        if !self.require_type(&[lane], int, "a lane's number") {
            return value;
        }
        let (value, from) = (self.freeze(value), self.freeze(lane));
        let from = self.and(from, self.chip.wave_size() - 1);
        let address = self.shl(from, 2);
        let near =
            self.by_words(value, |_, word| self.amdgcn("ds.bpermute", &[], int, &[address, word]));
        if self.chip.permute_width() == self.chip.wave_size() {
            return near;
        }
        // The instruction stays within half a wave. Each source beyond that takes a round.
        let far = self.ballot(self.uge(self.xor(from, self.lane_id()), 32));
        let round = |state: &[Value<'m>]| {
            let source = self.read_lane(from, self.first_of(state[0]));
            let is_served = self.eq(from, source);
            let left = self.and(state[0], self.not(self.ballot(is_served)));
            let result = self.select(is_served, self.read_lane(value, source), state[1]);
            (self.ne(left, 0), vec![left, result])
        };
        let fetch = || vec![self.do_while(&[far, near], round)[1]];
        self.if_else(self.eq(far, 0), || vec![near], fetch)[0]
    }

    /// For each lane of a quad, the value of the one that `lanes` names for it, from 0 to 3.
    #[track_caller]
    pub fn quad_swizzle(&self, value: Value<'m>, lanes: [u32; 4]) -> Value<'m> {
        self.require(lanes.iter().all(|&lane| lane < 4), "a quad has four lanes");
        self.dpp(Dpp::Quad(lanes), value, None)
    }

    /// Reads `value` by a pattern. A lane that it gives no active source gets `otherwise`, or zero.
    #[track_caller]
    pub(super) fn dpp(
        &self,
        how: Dpp,
        value: Value<'m>,
        otherwise: Option<Value<'m>>,
    ) -> Value<'m> {
        let (control, rows) = match how {
            Dpp::Quad(lanes) => (lanes.iter().rfold(0, |bits, lane| bits << 2 | lane & 3), 0b1111),
            Dpp::RowShift(by) => (0x110 + by, 0b1111),
            Dpp::WaveShift => (0x138, 0b1111),
            Dpp::RowMirror => (0x140, 0b1111),
            Dpp::HalfRowMirror => (0x141, 0b1111),
            Dpp::PreviousRow => (0x142, 0b1010),
            Dpp::LowerHalf => (0x143, 0b1100),
        };
        let (int, zeroes) = (self.module().i32(), self.module().const_bool(otherwise.is_none()));
        let old = otherwise.map(|otherwise| to_words(self, otherwise));
        self.by_words(value, |index, word| {
            let old = old.as_ref().map_or(int.poison(), |old| old[index]);
            let args = [old, word, self.word(control), self.word(rows), self.word(0b1111), zeroes];
            self.amdgcn("update.dpp", &[int], int, &args)
        })
    }

    /// How many bits of `mask` belong to earlier lanes.
    pub(super) fn count_before(&self, mask: Value<'m>) -> Value<'m> {
        let int = self.module().i32();
        let halves = ["mbcnt.lo", "mbcnt.hi"].into_iter().zip(to_words(self, mask));
        halves.fold(int.zero(), |count, (name, half)| self.amdgcn(name, &[], int, &[half, count]))
    }

    /// The first lane of a mask that is not empty.
    pub(super) fn first_of(&self, mask: Value<'m>) -> Value<'m> {
        let zeros = self.elementwise("llvm.cttz", &[mask, self.module().const_bool(true)]);
        self.convert_unsigned(zeros, self.module().i32())
    }

    #[track_caller]
    pub(super) fn require_number(&self, value: Value<'m>) -> bool {
        let is_number = value.ty().is_int() || value.ty().is_float();
        self.require(is_number, "lanes can exchange only numbers and vectors of them")
    }

    fn mask_type(&self) -> ir_core::Type<'m> {
        self.module().int(self.chip.wave_size())
    }

    /// Moves a value 32 bits at a time. `exchange` gets each word with its position.
    #[track_caller]
    fn by_words(
        &self,
        value: Value<'m>,
        exchange: impl Fn(usize, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        if !self.require_number(value) {
            return value;
        }
        // One poison lane of a vector would spoil the words that hold the others.
        let whole = if value.ty().is_vector() { self.freeze(value) } else { value };
        let words = to_words(self, whole).into_iter().enumerate();
        let moved: Vec<_> = words.map(|(index, word)| exchange(index, word)).collect();
        from_words(self, value.ty(), &moved)
    }
}
