//! Omnifer's C API, as bindgen generates it from `omnifer.h`. Most programs want the safe crate `omnifer` instead.
//!
//! Nothing is linked: [`load`] opens the library at run time, and the functions are methods of [`Library`].

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, non_camel_case_types, unsafe_op_in_unsafe_fn, rustdoc::all)]
#[rustfmt::skip]
mod bindings;
mod embedded;
mod loader;

pub use bindings::*;
pub use loader::{load, LoadError};
