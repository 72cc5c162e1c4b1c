//! A shared library that any of Omnifer's languages can load: the custom operator example.Roll, and C functions that
//! exchange tensors with the caller. It uses the libomnifer that its host has loaded.

use std::ffi::c_char;
use std::ptr;

use omnifer::sys::{omf_error, omf_options, omf_value};
use omnifer::{Error, ErrorKind, Node, Operator, Result, Tensor, TensorType};

/// Shifts the last axis of a float32 tensor round by the attribute `shift`.
struct Roll;

fn only<T>(inputs: &[Option<T>]) -> Result<&T> {
    match inputs {
        [Some(input)] => Ok(input),
        _ => Err(Error::new(ErrorKind::InvalidArgument, "Roll takes one input")),
    }
}

impl Operator for Roll {
    fn shape_rule(&self, _: &Node, inputs: &[Option<TensorType>]) -> Result<Vec<TensorType>> {
        Ok(vec![only(inputs)?.clone()])
    }

    fn compute(&self, node: &Node, inputs: &[Option<Tensor<'_>>]) -> Result<Vec<Tensor<'static>>> {
        let shift = match node.attribute("shift")? {
            Some(shift) => shift.as_slice::<i64>()?.iter().sum(),
            None => 1,
        };
        let mut y = only(inputs)?.to("cpu")?;
        let width = y.shape().last().map_or(1, |&width| width.max(1));
        for row in y.as_mut_slice::<f32>()?.chunks_mut(width) {
            row.rotate_right(shift.rem_euclid(width as i64) as usize);
        }
        Ok(vec![y])
    }
}

fn to_c(result: Result<()>) -> *mut omf_error {
    result.map_or_else(Error::into_raw, |()| ptr::null_mut())
}

/// What omf_options_load_operators calls.
///
/// # Safety
/// `options` is live.
#[no_mangle]
pub unsafe extern "C" fn omnifer_register_operators(options: *mut omf_options) -> *mut omf_error {
    // SAFETY: the caller's promise.
    to_c(unsafe { omnifer::register_operator(options, "example", "Roll", Roll) })
}

/// Negates a row-major float32 host tensor in place, and gives a new handle to the same elements.
///
/// # Safety
/// `value` is live and used by no other thread, and `out` can be written.
#[no_mangle]
pub unsafe extern "C" fn roll_negate(value: *const omf_value, out: *mut *mut omf_value) -> *mut omf_error {
    // SAFETY: the caller's promise.
    to_c(unsafe { Tensor::from_raw(value) }.and_then(|mut tensor| {
        tensor.as_mut_slice::<f32>()?.iter_mut().for_each(|element| *element = -*element);
        // SAFETY: the caller's promise.
        unsafe { out.write(tensor.into_raw()?) };
        Ok(())
    }))
}

/// Gives the float32 tensor 0, 1, ... `count` - 1, whose memory Rust owns.
///
/// # Safety
/// `out` can be written.
#[no_mangle]
pub unsafe extern "C" fn roll_range(count: usize, out: *mut *mut omf_value) -> *mut omf_error {
    let tensor = Tensor::from_vec((0..count).map(|index| index as f32).collect(), &[count]);
    // SAFETY: the caller's promise.
    to_c(tensor.and_then(Tensor::into_raw).map(|value| unsafe { out.write(value) }))
}

/// The file of the libomnifer that this library uses, or null if it has none.
#[no_mangle]
pub extern "C" fn roll_library_path() -> *const c_char {
    // SAFETY: the text is static.
    omnifer::sys::load().map_or(ptr::null(), |api| unsafe { api.omf_library_path() })
}
