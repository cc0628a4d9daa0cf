//! Keeps track of which source function and line the front end is emitting.

use rustc_hash::FxHashMap;

use super::{Emitter, Variable};
use crate::{DebugLoc, DebugScope, DebugUnit};

/// The source functions that are open, outermost first.
#[derive(Debug, Default)]
pub(super) struct SourceStack<'m> {
    unit: Option<DebugUnit<'m>>,
    frames: Vec<Frame<'m>>,
    /// All inlined copies of a function share one description.
    inlined: FxHashMap<(String, String, u32), DebugScope<'m>>,
}

#[derive(Clone, Copy, Debug)]
struct Frame<'m> {
    scope: DebugScope<'m>,
    /// The call, for an inlined function.
    call: Option<DebugLoc<'m>>,
}

impl<'m> Emitter<'m> {
    /// Turns on debug information: the function being emitted is the source function `name`.
    ///
    /// Without this, the other methods about source code do nothing, so a front end can call them
    /// regardless.
    #[doc(alias = "debug_push_function")]
    #[track_caller]
    pub fn push_source_function(&mut self, unit: DebugUnit<'m>, name: &str, file: &str, line: u32) {
        self.module().require(self.source.unit.is_none(), "the function has a source already");
        let scope = unit.function(name, file, line);
        self.function().set_debug_scope(Some(scope));
        self.source.unit = Some(unit);
        self.source.frames.push(Frame { scope, call: None });
        self.set_location(file, line, 0);
    }

    /// What follows is the source function `name`, inlined at the current location.
    #[doc(alias = "debug_push_inlined_function")]
    pub fn push_inlined_source(&mut self, name: &str, file: &str, line: u32) {
        let Some(unit) = self.source.unit.filter(|_| self.has_debug_info()) else { return };
        let key = (name.to_owned(), file.to_owned(), line);
        let scope =
            *self.source.inlined.entry(key).or_insert_with(|| unit.function(name, file, line));
        self.source.frames.push(Frame { scope, call: self.builder.debug_loc() });
        self.set_location(file, line, 0);
    }

    /// Ends the innermost source function. After an inlined one, the location is its call again.
    #[doc(alias("debug_pop_function", "debug_pop_inlined_function"))]
    pub fn pop_source(&mut self) {
        if let Some(frame) = self.source.frames.pop() {
            self.set_debug_loc(frame.call);
        }
    }

    /// Whether a source function is open.
    #[doc(alias = "debug_is_enabled")]
    pub fn has_debug_info(&self) -> bool {
        !self.source.frames.is_empty()
    }

    /// Says where the next instructions come from. A `column` of 0 means that it is not known.
    #[doc(alias = "debug_set_location")]
    pub fn set_location(&self, file: &str, line: u32, column: u32) {
        if let Some(frame) = self.source.frames.last() {
            let loc = frame.scope.in_file(file).at(line, column);
            self.set_debug_loc(Some(frame.call.map_or(loc, |call| loc.inlined_into(call))));
        }
    }

    /// Lets a debugger show `variable` by `name`, as declared at the current location.
    #[track_caller]
    pub fn name_variable(&self, variable: Variable<'m>, name: &str) {
        if let (Some(unit), Some(loc)) = (self.source.unit, self.debug_loc()) {
            unit.variable(name, variable.address(), loc);
        }
    }
}
