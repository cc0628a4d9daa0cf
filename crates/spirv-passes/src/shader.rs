//! A finished module, in each of its output forms.

use ir_core::abi::{Binary, LaunchDescription};
use rspirv::binary::{Assemble, Disassemble};

/// A kernel as SPIR-V 1.3.
#[derive(Clone, Debug)]
pub struct Shader {
    module: rspirv::dr::Module,
    description: LaunchDescription,
}

impl Shader {
    pub(crate) fn new(module: rspirv::dr::Module, description: LaunchDescription) -> Self {
        Self { module, description }
    }

    /// How to launch it. [`LaunchDescription::vulkan`] is the reflection.
    pub fn description(&self) -> &LaunchDescription {
        &self.description
    }

    /// What `vkCreateShaderModule` takes.
    pub fn to_words(&self) -> Vec<u32> {
        self.module.assemble()
    }

    /// The contents of a `.spv` file, with the description.
    pub fn to_binary(&self) -> Binary {
        let code = self.to_words().into_iter().flat_map(u32::to_le_bytes).collect();
        Binary { code, description: self.description.clone() }
    }

    /// SPIR-V assembly.
    pub fn to_text(&self) -> String {
        self.module.disassemble() + "\n"
    }

    /// The words in braces, to be `#include`d as the initialiser of a `uint32_t` array.
    pub fn to_c_initializer(&self) -> String {
        let words: Vec<_> = self.to_words().iter().map(|word| format!("{word:#010x}")).collect();
        let lines: Vec<_> = words.chunks(8).map(|line| line.join(", ")).collect();
        format!("{{{}}}\n", lines.join(",\n "))
    }
}
