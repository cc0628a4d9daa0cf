//! The few functions that LLVM's code generator calls of its own accord.
//!
//! They always resolve. The C math library is left out on purpose: a stray `sinf` in vector code
//! should be an error, not a slow loop.
#![allow(unsafe_code)]

macro_rules! runtime_symbols {
    (libc: $($libc:ident)*; compiler_rt: $($helper:ident)*) => {
        /// The address of the helper of this name.
        pub(crate) fn runtime_symbol(name: &str) -> Option<usize> {
            // Only the addresses are taken, so the types do not matter.
            unsafe extern "C" {
                $(fn $helper();)*
            }
            let address = match name {
                $(stringify!($libc) => libc::$libc as *const (),)*
                $(stringify!($helper) => $helper as *const (),)*
                // `bcmp` promises less than `memcmp` does.
                "bcmp" => libc::memcmp as *const (),
                _ => return None,
            };
            Some(address.expose_provenance())
        }
    };
}

runtime_symbols! {
    libc: memcpy memmove memset memcmp;
    compiler_rt:
        __divti3 __modti3 __udivti3 __umodti3 __multi3 __muloti4 __ashlti3 __ashrti3 __lshrti3
        __fixsfti __fixdfti __fixunssfti __fixunsdfti
        __floattisf __floattidf __floatuntisf __floatuntidf
        __extendhfsf2 __truncsfhf2 __truncdfhf2 __powisf2 __powidf2
}
