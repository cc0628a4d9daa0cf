//! The process's one Vulkan instance, and its validation layer.

use std::cell::RefCell;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use ash::{Entry, Instance, vk};
use kernel_abi::DeviceError;

use super::unavailable;

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
/// The latest version whose features are used.
pub(super) const API_VERSION: u32 = vk::API_VERSION_1_2;

thread_local! {
    /// The layer reports on the thread that made the call.
    static COMPLAINTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The instance lives as long as the process, since some drivers do not survive being unloaded.
pub(super) fn instance() -> Result<&'static Instance, DeviceError> {
    static INSTANCE: OnceLock<Result<(Entry, Instance), String>> = OnceLock::new();
    match INSTANCE.get_or_init(create) {
        Ok((_, instance)) => Ok(instance),
        Err(reason) => Err(unavailable(reason.clone())),
    }
}

/// Fails if the validation layer has found fault with this thread's calls since the last check.
pub(super) fn check_validation() -> Result<(), DeviceError> {
    let complaints = COMPLAINTS.try_with(RefCell::take).unwrap_or_default();
    if complaints.is_empty() {
        return Ok(());
    }
    Err(DeviceError::Driver { call: "Vulkan's validation", reason: complaints.join("\n") })
}

fn create() -> Result<(Entry, Instance), String> {
    // SAFETY: the system's loader is trusted as any system library is.
    let entry = unsafe { Entry::load() }
        .map_err(|error| format!("{error}; on Debian, install libvulkan1"))?;
    let validates = std::env::var_os("KERNELSMITH_VULKAN_VALIDATION").is_some_and(|on| on == "1");
    let (layers, extensions) = ([VALIDATION_LAYER.as_ptr()], [vk::EXT_DEBUG_UTILS_NAME.as_ptr()]);
    let application =
        vk::ApplicationInfo::default().engine_name(c"kernelsmith").api_version(API_VERSION);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    if validates {
        info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
    }
    // SAFETY: all that `info` points to outlives the call.
    let instance =
        unsafe { entry.create_instance(&info, None) }.map_err(|status| match status {
            vk::Result::ERROR_LAYER_NOT_PRESENT => {
                "the validation layer is missing; on Debian, install vulkan-validationlayers"
                    .to_owned()
            }
            _ => format!(
                "no driver works ({status:?}); on Debian, install mesa-vulkan-drivers, or set \
             VK_LOADER_DEBUG=error to see why"
            ),
        })?;
    if validates {
        type Severity = vk::DebugUtilsMessageSeverityFlagsEXT;
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
            .pfn_user_callback(Some(on_complaint));
        let debug = ash::ext::debug_utils::Instance::new(&entry, &instance);
        // SAFETY: the extension is enabled, and the callback is a plain function.
        unsafe { debug.create_debug_utils_messenger(&info, None) }.map_err(|s| s.to_string())?;
    }
    Ok((entry, instance))
}

unsafe extern "system" fn on_complaint(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, whose message is a C string.
    if let Some(message) = unsafe { (*data).message_as_c_str() } {
        let message = message.to_string_lossy().into_owned();
        let _ = COMPLAINTS.try_with(|complaints| complaints.borrow_mut().push(message));
    }
    // The faulty call is skipped, and fails.
    vk::TRUE
}
