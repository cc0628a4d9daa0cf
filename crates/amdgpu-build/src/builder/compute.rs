//! A work-item's place in its dispatch, and barriers.

use ir_core::{Atomic, Axis, InstKind, Metadata, Ordering, Scope, Value};

use super::AmdBuilder;

/// The address space of constant memory, which holds a kernel's arguments.
const CONSTANT: u32 = 4;
/// Where the group's size lies among the runtime's hidden arguments, in code object version 5.
const GROUP_SIZE_OFFSET: u32 = 12;

/// The memory whose accesses a barrier orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fenced {
    /// LDS alone, which spares the wait for global stores and a cache invalidation.
    Local,
    /// All memory.
    All,
}

impl<'m> AmdBuilder<'m> {
    /// In a kernel, the work-item's id in its group, as an `i32`. A shader has inputs for this.
    #[track_caller]
    pub fn local_id(&self, axis: Axis) -> Value<'m> {
        self.along("workitem.id", axis)
    }

    /// In a kernel, the group's id in its dispatch, as an `i32`.
    #[track_caller]
    pub fn group_id(&self, axis: Axis) -> Value<'m> {
        self.along("workgroup.id", axis)
    }

    /// In a kernel, the group's size as an `i32`, from the hidden arguments.
    #[track_caller]
    pub fn group_size(&self, axis: Axis) -> Value<'m> {
        self.require_kernel();
        let module = self.module();
        let hidden = self.amdgcn("implicitarg.ptr", &[], module.ptr_in(CONSTANT), &[]);
        let field = self.offset_ptr(hidden, GROUP_SIZE_OFFSET + 2 * axis as u32);
        let size = self.load(module.int(16), field);
        if let Some(load) = size.as_inst() {
            let bound = |bound: i32| Metadata::Constant(size.ty().const_int(bound));
            load.set_metadata("range", &[bound(1), bound(1025)]);
            load.set_metadata("invariant.load", &[]);
            load.set_metadata("noundef", &[]);
        }
        self.zext(size, module.i32())
    }

    /// Waits for the whole group, and orders its accesses.
    #[track_caller]
    pub fn barrier(&self, fenced: Fenced) {
        self.fenced_barrier("s.barrier", Scope::WorkGroup, fenced);
    }

    /// The barrier instructions order no memory themselves.
    #[track_caller]
    pub(crate) fn fenced_barrier(&self, name: &str, scope: Scope, fenced: Fenced) {
        let fence = |ordering| {
            let fence = self.emit(&InstKind::Fence(Atomic { ordering, scope })).as_inst();
            if let (Some(fence), Fenced::Local) = (fence, fenced) {
                let tag = ["amdgpu-synchronize-as", "local"].map(|it| Metadata::String(it.into()));
                fence.set_metadata("mmra", &tag);
            }
        };
        fence(Ordering::Release);
        self.amdgcn(name, &[], self.module().void(), &[]);
        fence(Ordering::Acquire);
    }

    #[track_caller]
    fn along(&self, name: &str, axis: Axis) -> Value<'m> {
        self.require_kernel();
        let name = format!("{name}.{}", ["x", "y", "z"][axis as usize]);
        self.amdgcn(&name, &[], self.module().i32(), &[])
    }

    #[track_caller]
    fn require_kernel(&self) {
        let conv = self.function().call_conv();
        let is_shader = super::Stage::ALL.iter().any(|stage| stage.call_conv() == conv);
        self.require(!is_shader, "a shader gets its ids and sizes as inputs");
    }
}
