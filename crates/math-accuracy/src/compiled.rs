//! Compiles a subject into a loop over arrays, and runs it.

#![expect(unsafe_code, reason = "this module calls compiled code")]

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use cpu_jit::{Code, Engine, Isa};
use ir_core::{Access, Builder, Module};
use kernel_lib::Capabilities;

use crate::{Arguments, Format, Subject};

const ENTRY: &str = "apply";
type Entry = unsafe extern "C" fn(*const u8, *const u8, *const u8, *mut u8, usize);

/// A choice among the library's algorithms, and the ISA that runs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// What the CPU back end uses on this ISA.
    Isa(Isa),
    /// Without FMA, rounding instructions or `half` conversions, and unless the arguments are
    /// `double`, without `double` and 64-bit integers.
    Basic(Isa),
}

impl Variant {
    /// Between them, these take every path through the library.
    pub const DISTINCT: [Self; 5] = [
        Self::Isa(Isa::Avx512),
        Self::Isa(Isa::Avx2),
        Self::Isa(Isa::Avx512NoFma),
        Self::Basic(Isa::Host),
        Self::Isa(Isa::Sse42),
    ];

    /// The ISA that runs it.
    pub fn isa(self) -> Isa {
        let (Self::Isa(isa) | Self::Basic(isa)) = self;
        isa
    }

    /// Its column's heading.
    pub fn name(self) -> &'static str {
        if let Self::Isa(isa) = self { isa.name() } else { "basic" }
    }

    fn capabilities(self, format: Format) -> Capabilities {
        if let Self::Isa(isa) = self {
            return isa.math_capabilities();
        }
        let mut basic = Capabilities::default();
        basic.f64 = format == Format::Double;
        basic.i64 = basic.f64;
        basic
    }
}

/// A subject as machine code.
pub struct Compiled {
    code: Code,
    params: Vec<Format>,
    result: Format,
    lanes: usize,
    fingerprint: u64,
}

impl Compiled {
    /// Compiles the subject on vectors of so many lanes, or for 1 on scalars. It fails if the code
    /// needs the C library, or if this processor cannot run it.
    pub fn new(subject: Subject, format: Format, variant: Variant, lanes: u32) -> Result<Self> {
        let isa = variant.isa();
        isa.require_supported()?;
        let mut module = looping_module(subject, format, lanes);
        kernel_lib::expand_math(&mut module, &variant.capabilities(format))?;
        let mut hasher = DefaultHasher::new();
        module.to_string().hash(&mut hasher);
        isa.prepare(&mut module)?;
        module.run_passes_for(&isa.target_machine(), "default<O2>")?;
        let object = module.into_object(&isa.target_machine())?;
        // SAFETY: LLVM made the object.
        let code = unsafe { Engine::new().load(&object) }?;
        let (params, result) = (subject.params(format), subject.result(format));
        Ok(Self { code, params, result, lanes: lanes as usize, fingerprint: hasher.finish() })
    }

    /// A number that changes when the library's code for the subject does.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The result for each set of arguments.
    pub fn apply(&self, inputs: &[Arguments]) -> Vec<f64> {
        let (padded, size) = (inputs.len().next_multiple_of(self.lanes), self.result.bytes());
        let column = |(k, format): (usize, &Format)| {
            let mut bytes = vec![0; padded * format.bytes()];
            for (slot, args) in bytes.chunks_mut(format.bytes()).zip(inputs) {
                slot.copy_from_slice(&format.encode(args[k]).to_le_bytes()[..format.bytes()]);
            }
            bytes
        };
        let columns: Vec<_> = self.params.iter().enumerate().map(column).collect();
        let mut output = vec![0; padded * size];
        self.apply_to_bytes(&columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut output);
        output.chunks(size).take(inputs.len()).map(|bytes| self.decode(bytes)).collect()
    }

    pub(crate) fn decode(&self, bytes: &[u8]) -> f64 {
        self.result.decode(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Fills as many whole vectors as `output` holds.
    pub fn apply_to_bytes(&self, columns: &[&[u8]], output: &mut [u8]) {
        let vectors = output.len() / self.result.bytes() / self.lanes;
        for (k, format) in self.params.iter().enumerate() {
            assert!(columns[k].len() >= vectors * self.lanes * format.bytes(), "too few arguments");
        }
        let [x, y, z] = [0, 1, 2].map(|k| columns.get(k).map_or(std::ptr::null(), |c| c.as_ptr()));
        let address = self.code.address(ENTRY).expect("the module defines its entry point");
        // SAFETY: `looping_module` gave the function this type. It touches that many vectors of
        // each parameter's column and of the output, with no alignment, and the lengths suffice.
        unsafe {
            std::mem::transmute::<*const u8, Entry>(address)(x, y, z, output.as_mut_ptr(), vectors)
        }
    }
}

fn looping_module(subject: Subject, format: Format, lanes: u32) -> Module {
    let module = Module::new("accuracy");
    let pointer = module.ptr();
    let ty = module.void().function(&[pointer, pointer, pointer, pointer, module.i64()]);
    let function = module.add_function(ENTRY, ty);
    let b = Builder::at_end(function.append_block("entry"));
    let shaped = |format: Format| {
        if lanes == 1 { format.ty(&module) } else { format.ty(&module).vector(lanes) }
    };
    b.for_range(0, function.param(4), |index| {
        let address = |k, format: Format| {
            b.element_ptr(format.ty(&module), function.param(k), b.mul(index, lanes))
        };
        let load =
            |(k, format)| b.load_with(shaped(format), address(k, format), Access::aligned(1));
        let args: Vec<_> = subject.params(format).into_iter().enumerate().map(load).collect();
        let result = subject.result(format);
        b.store_with(
            address(3, result),
            subject.emit(&b, &args, shaped(result)),
            Access::aligned(1),
        );
    });
    b.ret_void();
    module
}
