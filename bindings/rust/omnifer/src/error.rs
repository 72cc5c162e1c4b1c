//! The error type.

use std::fmt;

use crate::{ffi, sys};

/// The result of whatever can fail here.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The numbers are those of the C API's `omf_code`.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
#[non_exhaustive]
#[repr(u32)]
pub enum ErrorKind {
    /// A wrong option, input name, type, shape or value.
    InvalidArgument = sys::OMF_INVALID_ARGUMENT,
    /// A file is missing or cannot be read.
    NotFound = sys::OMF_NOT_FOUND,
    /// The file is not a well-formed ONNX model.
    InvalidModel = sys::OMF_INVALID_MODEL,
    /// The model needs an operator or a type that this build lacks, or libomnifer cannot be loaded.
    Unsupported = sys::OMF_UNSUPPORTED,
    /// A GPU cannot be used, or failed.
    Device = sys::OMF_DEVICE_ERROR,
    /// An allocation failed or would pass the memory limit.
    OutOfMemory = sys::OMF_OUT_OF_MEMORY,
    /// The run was cancelled.
    Cancelled = sys::OMF_CANCELLED,
    /// The run outlasted its timeout.
    TimedOut = sys::OMF_TIMED_OUT,
    /// A fault in Omnifer, or a panic in a custom operator.
    Internal = sys::OMF_INTERNAL,
}

impl ErrorKind {
    /// A newer library may have codes that this crate does not know.
    pub(crate) fn from_code(code: sys::omf_code) -> Self {
        use ErrorKind::*;
        let known = [InvalidArgument, NotFound, InvalidModel, Unsupported, Device, OutOfMemory, Cancelled, TimedOut];
        known.into_iter().find(|&kind| kind as u32 == code).unwrap_or(Internal)
    }
}

/// A kind, and a message that names the cause.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// Makes an error, such as for a custom operator to return.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error for a C caller to release.
    ///
    /// # Panics
    /// If libomnifer cannot be loaded.
    pub fn into_raw(self) -> *mut sys::omf_error {
        let message = ffi::c_string(&self.message.replace('\0', "")).unwrap_or_default();
        // SAFETY: the message is copied.
        unsafe { ffi::api().omf_error_create(self.kind as u32, message.as_ptr()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
