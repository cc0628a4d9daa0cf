//! Attributes of functions, calls, parameters and results, by their names in LLVM's text form.

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMAttributeReturnIndex};

use super::copy_text;
use crate::{Function, Inst, Type, Value};

const TAKING_A_TYPE: [&str; 6] =
    ["byval", "byref", "sret", "elementtype", "inalloca", "preallocated"];
const TAKING_RANGES: [&str; 2] = ["range", "initializes"];

/// The attributes of a function or a call, or of its result or one of its parameters.
///
/// On an instruction that is not a call they are always empty.
#[derive(Clone, Copy, Debug)]
pub struct Attributes<'m> {
    owner: Value<'m>,
    index: u32,
}

impl<'m> Function<'m> {
    /// The function's own attributes.
    pub fn attributes(self) -> Attributes<'m> {
        Attributes { owner: self.0, index: LLVMAttributeFunctionIndex }
    }
}

impl<'m> Inst<'m> {
    /// A call's own attributes.
    pub fn attributes(self) -> Attributes<'m> {
        Attributes { owner: self.0, index: LLVMAttributeFunctionIndex }
    }
}

impl<'m> Attributes<'m> {
    /// The attributes of the same function's or call's parameter at `index`.
    pub fn of_param(self, index: usize) -> Self {
        Self { index: index.min(usize::from(u16::MAX)) as u32 + 1, ..self }
    }

    /// The attributes of the same function's or call's result.
    pub fn of_result(self) -> Self {
        Self { index: LLVMAttributeReturnIndex, ..self }
    }

    /// Whether there is an attribute, LLVM's own or a string, of this name.
    pub fn has(self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The number in an attribute such as `align`.
    pub fn int(self, name: &str) -> Option<u64> {
        // SAFETY: the attribute is live, and is read as a number only if it holds one.
        self.find(name).and_then(|raw| unsafe {
            (LLVMIsEnumAttribute(raw) != 0).then(|| LLVMGetEnumAttributeValue(raw))
        })
    }

    /// The type in an attribute such as `byval`.
    pub fn ty(self, name: &str) -> Option<Type<'m>> {
        // SAFETY: the attribute is live, and is read as a type only if it holds one.
        let raw = self.find(name).and_then(|raw| unsafe {
            (LLVMIsTypeAttribute(raw) != 0).then(|| LLVMGetTypeAttributeValue(raw))
        })?;
        (!raw.is_null()).then(|| self.owner.module.wrap_type(raw))
    }

    /// The value of the string attribute `key`.
    pub fn string(self, key: &str) -> Option<String> {
        let mut len = 0;
        // SAFETY: the attribute is live, and is read as a string only if it holds one.
        self.find(key).and_then(|raw| unsafe {
            (LLVMIsStringAttribute(raw) != 0)
                .then(|| copy_text(LLVMGetStringAttributeValue(raw, &mut len), len as usize))
        })
    }

    /// The keys and values of the string attributes.
    pub fn strings(self) -> Vec<(String, String)> {
        let (mut key_len, mut value_len) = (0, 0);
        // SAFETY: each attribute is live, and is read as a string only if it holds one.
        let read = |raw| unsafe {
            (LLVMIsStringAttribute(raw) != 0).then(|| {
                let key = LLVMGetStringAttributeKind(raw, &mut key_len);
                let value = LLVMGetStringAttributeValue(raw, &mut value_len);
                (copy_text(key, key_len as usize), copy_text(value, value_len as usize))
            })
        };
        self.all().into_iter().filter_map(read).collect()
    }

    /// Adds one of LLVM's attributes that takes no argument, such as `noalias`.
    #[track_caller]
    pub fn add(self, name: &str) {
        self.add_int(name, 0);
    }

    /// Adds one of LLVM's attributes that takes a number, such as `align`.
    #[track_caller]
    pub fn add_int(self, name: &str, value: u64) {
        let (module, kind) = (self.owner.module, kind_named(name));
        let known = kind != 0 && !TAKING_A_TYPE.contains(&name) && !TAKING_RANGES.contains(&name);
        if module.require(known, &format!("`{name}` is not a plain or numeric attribute")) {
            // SAFETY: the kind takes a number or nothing.
            self.attach(unsafe { LLVMCreateEnumAttribute(module.context, kind, value) });
        }
    }

    /// Adds one of LLVM's attributes that takes a type, such as `byval`.
    #[track_caller]
    pub fn add_type(self, name: &str, ty: Type<'m>) {
        let module = self.owner.module;
        let known = TAKING_A_TYPE.contains(&name);
        if module.owns(ty.module) && module.require(known, &format!("`{name}` takes no type")) {
            // SAFETY: the kind takes a type, and this one is of the same context.
            self.attach(unsafe {
                LLVMCreateTypeAttribute(module.context, kind_named(name), ty.raw)
            });
        }
    }

    /// Sets the string attribute `key`.
    pub fn set_string(self, key: &str, value: &str) {
        let context = self.owner.module.context;
        let (key_len, value_len) = (key.len() as u32, value.len() as u32);
        let (key, value) = (key.as_ptr().cast(), value.as_ptr().cast());
        // SAFETY: the context is live, and LLVM copies both strings.
        self.attach(unsafe { LLVMCreateStringAttribute(context, key, key_len, value, value_len) });
    }

    /// Removes the attribute of this name, if it is there.
    pub fn remove(self, name: &str) {
        if let Some(raw) = self.find(name) {
            self.detach(raw);
        }
    }

    /// Removes them all.
    pub fn clear(self) {
        self.all().into_iter().for_each(|raw| self.detach(raw));
    }

    /// Adds all of `source`'s.
    #[track_caller]
    pub fn copy_from(self, source: Attributes<'m>) {
        if self.owner.module.owns(source.owner.module) {
            source.all().into_iter().for_each(|raw| self.attach(raw));
        }
    }

    fn on_call(self) -> bool {
        self.owner.as_inst().is_some_and(Inst::is_call)
    }

    fn all(self) -> Vec<LLVMAttributeRef> {
        let (owner, index) = (self.owner.raw, self.index);
        let mut all = Vec::new();
        // SAFETY: the owner is a live call or function, and the array has room for its count.
        unsafe {
            if self.on_call() {
                all.resize(
                    LLVMGetCallSiteAttributeCount(owner, index) as usize,
                    std::ptr::null_mut(),
                );
                LLVMGetCallSiteAttributes(owner, index, all.as_mut_ptr());
            } else if self.owner.as_function().is_some() {
                all.resize(
                    LLVMGetAttributeCountAtIndex(owner, index) as usize,
                    std::ptr::null_mut(),
                );
                LLVMGetAttributesAtIndex(owner, index, all.as_mut_ptr());
            }
        }
        all
    }

    fn find(self, name: &str) -> Option<LLVMAttributeRef> {
        let kind = kind_named(name);
        // SAFETY: each attribute is live, and is asked only what its sort can answer.
        self.all().into_iter().find(|&raw| unsafe {
            if LLVMIsStringAttribute(raw) == 0 {
                return LLVMGetEnumAttributeKind(raw) == kind;
            }
            let mut len = 0;
            copy_text(LLVMGetStringAttributeKind(raw, &mut len), len as usize) == name
        })
    }

    fn attach(self, raw: LLVMAttributeRef) {
        // SAFETY: the owner is a live call or function, and the attribute is of its context.
        unsafe {
            if self.on_call() {
                LLVMAddCallSiteAttribute(self.owner.raw, self.index, raw);
            } else if self.owner.as_function().is_some() {
                LLVMAddAttributeAtIndex(self.owner.raw, self.index, raw);
            }
        }
    }

    fn detach(self, raw: LLVMAttributeRef) {
        let (owner, index) = (self.owner.raw, self.index);
        // SAFETY: the owner has this attribute, so it is a live call or function.
        unsafe {
            if LLVMIsStringAttribute(raw) != 0 {
                let mut len = 0;
                let key = LLVMGetStringAttributeKind(raw, &mut len);
                if self.on_call() {
                    LLVMRemoveCallSiteStringAttribute(owner, index, key, len);
                } else {
                    LLVMRemoveStringAttributeAtIndex(owner, index, key, len);
                }
            } else if self.on_call() {
                LLVMRemoveCallSiteEnumAttribute(owner, index, LLVMGetEnumAttributeKind(raw));
            } else {
                LLVMRemoveEnumAttributeAtIndex(owner, index, LLVMGetEnumAttributeKind(raw));
            }
        }
    }
}

/// LLVM's number for one of its own attributes, or 0.
fn kind_named(name: &str) -> u32 {
    // SAFETY: LLVM reads exactly the name's bytes.
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}
