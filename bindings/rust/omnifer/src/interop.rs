//! Tensors to and from other libraries and languages, with no copy: DLPack, and the C API's handles.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use crate::ffi::{api, c_string, check, load, Handle};
use crate::sys::{self, omf_value};
use crate::{Error, Result, Tensor};

/// Which of DLPack's two structs a pointer points to.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum DlPackForm {
    /// `DLManagedTensor`, from before DLPack 1.0.
    Legacy = 0,
    /// `DLManagedTensorVersioned`.
    Versioned = 1,
}

/// Owns a DLPack tensor, and calls its deleter unless a consumer takes it over.
#[derive(Debug)]
pub struct DlPack {
    managed: *mut c_void,
    form: DlPackForm,
}

// SAFETY: DLPack lets any thread call a deleter.
unsafe impl Send for DlPack {}

impl DlPack {
    /// Takes over a producer's tensor. Name [`intake_stream`] to a producer on a GPU.
    ///
    /// # Safety
    /// `managed` points to a struct of this form that the caller gives up, and its memory is used as
    /// [`Tensor::from_address`] demands.
    pub unsafe fn from_raw(managed: *mut c_void, form: DlPackForm) -> Self {
        Self { managed, form }
    }

    /// The struct, whose deleter the consumer must call.
    pub fn into_raw(self) -> *mut c_void {
        ManuallyDrop::new(self).managed
    }
}

impl Drop for DlPack {
    fn drop(&mut self) {
        if let Ok(api) = load() {
            // SAFETY: this is the struct's one owner.
            unsafe { api.omf_dlpack_release(self.managed, self.form as c_int) }
        }
    }
}

/// The CUDA stream on which every run on `device` waits: the one to name to a DLPack producer.
pub fn intake_stream(device: &str) -> Result<u64> {
    let mut stream = 0;
    // SAFETY: the arguments outlive the call.
    unsafe { check(load()?.omf_intake_stream(c_string(device)?.as_ptr(), &mut stream)) }?;
    Ok(stream)
}

/// Makes later runs on `device` wait for the work that is now in `stream`, for a producer that does not do so itself.
///
/// # Safety
/// `stream` is a CUDA stream of that device, or 0 for the default one.
pub unsafe fn intake_wait(device: &str, stream: u64) -> Result<()> {
    // SAFETY: the name outlives the call, and the caller vouches for the stream.
    unsafe { check(load()?.omf_intake_wait(c_string(device)?.as_ptr(), stream)) }
}

impl Tensor<'static> {
    /// Takes over a DLPack tensor.
    pub fn from_dlpack(source: DlPack) -> Result<Self> {
        // SAFETY: `source` owns the struct, and gives it up only on success.
        let handle =
            unsafe { Handle::new(|api, out| api.omf_tensor_from_dlpack(source.managed, source.form as c_int, out)) }?;
        source.into_raw();
        Ok(Self::new(handle, true))
    }

    /// Exports the elements, which are copied only if they are shared, since a consumer may write them. `stream` is
    /// the CUDA stream on which it will use them, or 0.
    pub fn into_dlpack(mut self, form: DlPackForm, stream: u64) -> Result<DlPack> {
        self.make_exclusive()?;
        let mut managed = ptr::null_mut();
        // SAFETY: the export keeps the elements alive.
        unsafe { check(api().omf_tensor_to_dlpack(self.as_raw(), form as c_int, stream, &mut managed)) }?;
        Ok(DlPack { managed, form })
    }

    /// Shares the elements of a C caller's tensor. The handle stays the caller's.
    ///
    /// # Safety
    /// `value` is null or live, and its memory is used as [`Tensor::from_address`] demands.
    pub unsafe fn from_raw(value: *const omf_value) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            if load()?.omf_value_kind(value) != sys::OMF_TENSOR {
                return Err(Error::invalid("expected a tensor"));
            }
            Ok(Self::new(Handle::new(|api, out| api.omf_value_share(value, out))?, true))
        }
    }

    /// A handle for a C caller to release. The elements are copied only if they are shared.
    pub fn into_raw(mut self) -> Result<*mut omf_value> {
        self.make_exclusive()?;
        // SAFETY: the handle is live.
        unsafe { Handle::new(|api, out| api.omf_value_share(self.as_raw(), out)) }.map(Handle::into_raw)
    }
}
