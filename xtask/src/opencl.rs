//! Provides OpenCL runtimes for the CPU. The repository holds no copy: Intel's is proprietary.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::fetch;

/// The library of Intel's runtime, which takes 0.8 GB.
pub(crate) fn intel_runtime() -> Result<PathBuf> {
    // The first needs the second, but does not say so.
    let packages = ["intel-opencl-rt==2026.2.1", "intel-cmplr-lib-rt==2026.2.1"];
    fetch::python_environment(&packages, "peers/intel", "lib/libintelocl.so")
}

/// The `.icd` file of PoCL 7, which takes 0.5 GB.
pub(crate) fn pocl() -> Result<PathBuf> {
    fetch::conda_package("pocl-cpu=7.1", "peers/pocl", "etc/OpenCL/vendors/pocl.icd")
}

/// What `OCL_ICD_VENDORS` names, or else a folder that registers Intel's CPU runtime beside the
/// system's driver for Intel GPUs.
pub(crate) fn provide_vendors() -> Result<PathBuf> {
    if let Some(vendors) = fetch::named_by("OCL_ICD_VENDORS") {
        return Ok(vendors);
    }
    let (library, vendors) = (intel_runtime()?, fetch::folder("opencl-vendors"));
    fs::create_dir_all(&vendors)?;
    fs::write(vendors.join("cpu.icd"), library.as_os_str().as_encoded_bytes())?;
    if let Ok(driver) = fs::read("/etc/OpenCL/vendors/intel.icd") {
        fs::write(vendors.join("gpu.icd"), driver)?;
    }
    Ok(vendors)
}
