//! The buffer that a compiled kernel prints to.
//!
//! It is an array of 32-bit words: a [`header`](mod@header), then one record for each call.
//!
//! | Words | Meaning |
//! | --- | --- |
//! | 1 | the call site's index in [`Table::sites`], plus one; zero ends the records |
//! | 3 | the work-item's global id less the launch's offset, x first |
//! | 1 | where the format starts in [`Table::strings`] |
//! | … | each argument's lanes, as [`ArgKind`] says |

use serde::{Deserialize, Serialize};

use super::formatter::{Argument, format};
use crate::Printer;

/// The words at the start of the buffer.
pub mod header {
    /// The index of the number of words that records may take.
    pub const CAPACITY: usize = 0;
    /// The index of the number of words that calls have asked for, which may be more.
    pub const USED: usize = 1;
    /// The index of the number of calls that found no room.
    pub const LOST: usize = 2;
    /// The header's length.
    pub const WORDS: usize = 4;
}

/// What is needed to read a kernel's records.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Table {
    /// The number of words that one launch's records may take.
    #[doc(hidden)]
    pub capacity: u32,
    /// The kernel's string literals, each followed by a zero byte.
    #[doc(hidden)]
    pub strings: Vec<u8>,
    /// The types of each call's arguments after the format.
    #[doc(hidden)]
    pub sites: Vec<Vec<ArgType>>,
}

impl Table {
    /// The words that a record has before its arguments.
    #[doc(hidden)]
    pub const RECORD_HEAD: usize = 5;
    /// Stands for an offset in [`strings`](Self::strings) when a pointer is to none of them.
    #[doc(hidden)]
    pub const NO_STRING: u32 = u32::MAX;

    /// The size of a launch's buffer, which is zeroed but for its [`header`](Self::header).
    pub fn buffer_bytes(&self) -> u64 {
        4 * (header::WORDS as u64 + u64::from(self.capacity))
    }

    /// The words that a launch's buffer starts with.
    pub fn header(&self) -> [u32; 4] {
        let mut words = [0; header::WORDS];
        words[header::CAPACITY] = self.capacity;
        words
    }

    /// The text of the records in `buffer`, whatever it holds.
    pub fn decode(&self, buffer: &[u32]) -> Output {
        let Some((head, mut rest)) = buffer.split_at_checked(header::WORDS) else {
            return Output::default();
        };
        let mut calls = Vec::new();
        while let Some((&[site, x, y, z, format], after)) = rest.split_first_chunk()
            && let Some(types) = self.sites.get((site as usize).wrapping_sub(1))
            && let Some((mut words, after)) =
                after.split_at_checked(types.iter().map(|ty| ty.words()).sum())
        {
            let read = |ty: &ArgType| {
                ty.read(words.split_off(..ty.words()).unwrap_or_default(), &self.strings)
            };
            let args: Vec<_> = types.iter().map(read).collect();
            let text = Output::render(string_at(&self.strings, format), &args);
            calls.push(([x, y, z].map(u64::from), text));
            rest = after;
        }
        Output::new(calls, head[header::LOST].into())
    }
}

fn string_at(strings: &[u8], offset: u32) -> Option<&[u8]> {
    strings.get(offset as usize..)?.split(|&byte| byte == 0).next()
}

/// The type of an argument in a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ArgType {
    /// What each lane is.
    pub kind: ArgKind,
    /// The number of lanes, which is 1 for a scalar or a pointer.
    pub lanes: u32,
}

/// What a lane of an argument is. One of 64 bits takes two words, the low one first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgKind {
    /// An integer of so many bits, filled up with zeros.
    Int(u32),
    /// A `float`, or a `half` that was widened to one.
    Float,
    /// A `double`.
    Double,
    /// An address of 64 bits.
    Pointer,
    /// An address of 64 bits in constant memory, then its offset in [`Table::strings`].
    Constant,
}

impl ArgType {
    /// The number of words that it takes in a record.
    pub fn words(self) -> usize {
        self.lane_words() * self.lanes as usize
    }

    fn lane_words(self) -> usize {
        match self.kind {
            ArgKind::Int(..=32) | ArgKind::Float => 1,
            ArgKind::Int(_) | ArgKind::Double | ArgKind::Pointer => 2,
            ArgKind::Constant => 3,
        }
    }

    pub(super) fn read(self, words: &[u32], strings: &[u8]) -> Argument {
        let join = |words: &[u32]| words.iter().take(2).rfold(0, |n, &w| n << 32 | u64::from(w));
        let lanes = words.chunks(self.lane_words()).map(join);
        match self.kind {
            ArgKind::Int(bits) => Argument::Ints { bits, lanes: lanes.collect() },
            ArgKind::Float => {
                Argument::Floats(lanes.map(|bits| f32::from_bits(bits as u32).into()).collect())
            }
            ArgKind::Double => Argument::Floats(lanes.map(f64::from_bits).collect()),
            ArgKind::Pointer => Argument::Pointer(join(words)),
            ArgKind::Constant => {
                let text = words.get(2).and_then(|&offset| string_at(strings, offset));
                Argument::Constant { address: join(words), text: text.map(Vec::from) }
            }
        }
    }
}

/// What a launch printed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// All of the first work-item's text, then all of the second's, and so on with x varying
    /// fastest. It is the same on every device, however work-items were scheduled.
    pub text: Vec<u8>,
    /// The number of calls whose text is missing because the buffer was full.
    pub lost_calls: u64,
}

impl Output {
    /// Joins the texts of `calls`, each with its work-item's id. One work-item's are in order.
    #[doc(hidden)]
    pub fn new(mut calls: Vec<([u64; 3], Vec<u8>)>, lost_calls: u64) -> Self {
        calls.sort_by_key(|&([x, y, z], _)| [z, y, x]);
        Self { text: calls.into_iter().flat_map(|call| call.1).collect(), lost_calls }
    }

    /// Hands the text to `printer`, with a last line that says so if calls were lost.
    pub fn print(mut self, printer: &Printer) {
        if self.lost_calls > 0 {
            let start = if self.text.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" };
            let lost = self.lost_calls;
            self.text.extend(
                format!("{start}[printf: the buffer was full; {lost} calls were lost]\n").bytes(),
            );
        }
        printer.print(&self.text);
    }

    /// One call's text. A format that was chosen at run time may be no literal, or may not suit
    /// the arguments, and then the text says so.
    #[doc(hidden)]
    pub fn render(literal: Option<&[u8]>, args: &[Argument]) -> Vec<u8> {
        match literal.map(|literal| format(literal, args)) {
            Some(Ok(text)) => text,
            Some(Err(error)) => format!("[printf: {error}]\n").into(),
            None => b"[printf: the format is not a string literal]\n".into(),
        }
    }
}
