//! Runs ONNX models on CPUs and NVIDIA GPUs.
//!
//! ```no_run
//! use omnifer::{Session, Tensor};
//!
//! let session = Session::open("digits.onnx")?;
//! let pixels = [0.0f32; 64];
//! let outputs = session.run([("pixels", Tensor::from_slice(&pixels, &[1, 64])?)])?;
//! let probabilities: &[f32] = outputs.tensor("probabilities")?.as_slice()?;
//! # Ok::<(), omnifer::Error>(())
//! ```
//!
//! The engine is inside the crate, so a program needs no linker flags and no files beside it.
//!
//! | feature | |
//! | --- | --- |
//! | `embed` (default) | carries libomnifer and its text library; without it the process must have loaded one, or `OMNIFER_LIBRARY` must name one |
//! | `ndarray` | converts tensors to and from `ndarray`'s arrays with no copy |
#![warn(missing_docs)]

#[cfg(feature = "ndarray")]
mod arrays;
mod cancellation;
mod chain;
mod dtype;
mod error;
mod ffi;
mod future;
mod generation;
mod generator;
mod interop;
mod operator;
mod options;
mod port;
mod process;
mod request;
mod run;
mod session;
mod tensor;
mod value;

pub use cancellation::Cancellation;
pub use chain::Chain;
pub use dtype::{DType, Element};
pub use error::{Error, ErrorKind, Result};
pub use future::RunFuture;
pub use generation::{FinishReason, Generation, Piece};
pub use generator::Generator;
pub use interop::{intake_stream, intake_wait, DlPack, DlPackForm};
pub use omnifer_sys as sys;
pub use operator::{register_operator, Node, Operator, TensorType};
pub use options::{Options, Precision};
pub use port::{Dim, Kind, Port};
pub use process::{
    add_cuda_path, devices, doctor, inspect, library_path, reset_logger, set_log_level, set_logger, version, LogLevel,
    Report,
};
pub use request::Request;
pub use run::{Outputs, Run};
pub use session::Session;
pub use tensor::Tensor;
pub use value::Value;
