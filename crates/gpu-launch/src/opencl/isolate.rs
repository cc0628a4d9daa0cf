//! Keeps a runtime's copy of LLVM apart from the one that the program links.
//!
//! clang's shared library has weak copies of LLVM's inline functions, without symbol versions. The
//! dynamic linker binds those to the program's LLVM, which is of another release, and the runtime
//! crashes in its first compilation. So such a runtime is loaded ahead of the OpenCL loader, with
//! its own dependencies first in its lookup order.

use std::ffi::CString;
use std::path::PathBuf;
use std::{env, fs};

const WITH_SHARED_CLANG: [&str; 2] = ["libpocl", "libRusticlOpenCL"];

pub(super) fn load_runtimes_with_own_llvm() {
    let is_affected = |name: &String| WITH_SHARED_CLANG.iter().any(|stem| name.contains(stem));
    for name in registered_libraries().into_iter().filter(is_affected).flat_map(CString::new) {
        // SAFETY: the name is a C string, of a library that the loader is about to load anyway. It
        // stays loaded, and a failure is left for the loader to meet.
        unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_DEEPBIND) };
    }
}

/// `OCL_ICD_VENDORS` names a folder of `.icd` files, one such file, or a library.
fn registered_libraries() -> Vec<String> {
    let named = env::var_os("OCL_ICD_VENDORS").filter(|path| !path.is_empty());
    let place = named.map_or(PathBuf::from("/etc/OpenCL/vendors"), PathBuf::from);
    let is_icd = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "icd");
    let files = match fs::read_dir(&place) {
        Ok(folder) => folder.flatten().map(|entry| entry.path()).filter(is_icd).collect(),
        Err(_) if is_icd(&place) => vec![place],
        Err(_) => return vec![place.to_string_lossy().into_owned()],
    };
    files.iter().flat_map(fs::read_to_string).map(|text| text.trim().to_owned()).collect()
}
