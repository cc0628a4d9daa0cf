//! Carries program-scope variables from one launch to the next.
//!
//! A program's variables are the first objects of each of its kernels, in one order, so a pointer
//! to one means the same in all of them. The first kernel to use a variable gives it its value.

use super::Machine;
use crate::object::ObjectId;

/// The bytes of each of a program's variables that some launch has used.
pub(crate) type SavedVariables = Vec<Option<Vec<u8>>>;

impl Machine<'_> {
    pub(super) fn allocate_variables(&mut self, saved: &SavedVariables) {
        let saved = (1..).zip(saved).filter_map(|(id, bytes)| Some((id, bytes.as_ref()?)));
        let saved: Vec<(ObjectId, _)> = saved.collect();
        let fresh = self.code.variables.iter().map(|(id, bytes)| (*id, bytes));
        let fresh =
            fresh.filter(|(id, _)| saved.binary_search_by_key(id, |known| known.0).is_err());
        for (id, bytes) in fresh.chain(saved.iter().copied()) {
            self.give_storage(id, bytes.clone());
        }
    }

    pub(super) fn save_variables(&mut self, saved: &mut SavedVariables) {
        for (bytes, object) in saved.iter_mut().zip(&self.objects[1..]) {
            if object.size > 0 {
                *bytes = Some(std::mem::take(&mut self.storages[object.storage].bytes));
            }
        }
    }
}
