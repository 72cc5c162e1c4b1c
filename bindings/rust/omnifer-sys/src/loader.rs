//! Chooses and loads the one libomnifer of the process.

use std::ffi::{c_char, c_int, CStr};
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fmt};

use crate::embedded::EMBEDDED;
use crate::{Library, OMF_ABI_VERSION};

pub(crate) const FILE_NAME: &str = env!("OMNIFER_FILE_NAME");

/// Why the library cannot be used.
#[derive(Debug)]
pub struct LoadError(pub(crate) String);

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for LoadError {}

/// The library: the copy that the process has loaded, else the one that `OMNIFER_LIBRARY` names, else the embedded
/// one, which is extracted once into the user's cache. It is never unloaded.
#[inline]
pub fn load() -> Result<&'static Library, &'static LoadError> {
    static LIBRARY: OnceLock<Result<Library, LoadError>> = OnceLock::new();
    LIBRARY.get_or_init(|| bind(choose()?)).as_ref()
}

fn choose() -> Result<libloading::Library, LoadError> {
    if let Some(library) = already_loaded() {
        return Ok(library);
    }
    if let Some(path) = env::var_os("OMNIFER_LIBRARY").filter(|path| !path.is_empty()) {
        let path = env::current_dir().unwrap_or_default().join(path);
        return open(&path).map_err(|error| LoadError(format!("{error} (OMNIFER_LIBRARY names it)")));
    }
    match &EMBEDDED {
        Some(embedded) => embedded.open(),
        None => Err(LoadError(format!(
            "this program has no {FILE_NAME} for {}: build one, and name it in OMNIFER_LIBRARY",
            env!("OMNIFER_TARGET")
        ))),
    }
}

#[cfg(unix)]
fn already_loaded() -> Option<libloading::Library> {
    use libloading::os::unix::{Library, RTLD_LAZY};
    const RTLD_NOLOAD: c_int = if cfg!(target_os = "macos") { 0x10 } else { 0x4 };
    // macOS knows a loaded library by its install name.
    const KNOWN: &str =
        if cfg!(target_os = "macos") { concat!("@rpath/", env!("OMNIFER_FILE_NAME")) } else { FILE_NAME };
    // SAFETY: nothing is loaded, so no code runs.
    unsafe { Library::open(Some(KNOWN), RTLD_LAZY | RTLD_NOLOAD) }.ok().map(Into::into)
}

#[cfg(windows)]
fn already_loaded() -> Option<libloading::Library> {
    libloading::os::windows::Library::open_already_loaded(FILE_NAME).ok().map(Into::into)
}

pub(crate) fn open(path: &Path) -> Result<libloading::Library, LoadError> {
    // SAFETY: libomnifer's initialisers have no preconditions.
    unsafe { libloading::Library::new(path) }
        .map_err(|error| LoadError(format!("cannot load Omnifer's library from {}: {error}", path.display())))
}

fn bind(library: libloading::Library) -> Result<Library, LoadError> {
    let foreign = |error| LoadError(format!("the library is not Omnifer's: {error}"));
    // SAFETY: every release has these three functions with these types, and the rest once its version is high enough.
    unsafe {
        let found = library.get::<unsafe extern "C" fn() -> c_int>(b"omf_abi_version\0").map_err(foreign)?();
        if found < OMF_ABI_VERSION as c_int {
            let text = |name: &[u8]| {
                let function = library.get::<unsafe extern "C" fn() -> *const c_char>(name).map_err(foreign)?;
                Ok(CStr::from_ptr(function()).to_string_lossy())
            };
            return Err(LoadError(format!(
                "this process has loaded Omnifer {} (ABI version {found}) from {}, but the crate omnifer-sys {} needs \
                 ABI version {OMF_ABI_VERSION}. Upgrade the older one.",
                text(b"omf_version\0")?,
                text(b"omf_library_path\0")?,
                env!("CARGO_PKG_VERSION")
            )));
        }
        Library::from_library(library).map_err(foreign)
    }
}
