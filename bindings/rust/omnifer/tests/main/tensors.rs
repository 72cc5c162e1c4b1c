//! Tensors borrow, own and share their elements as they say.

use std::fmt::Debug;
use std::sync::Arc;

use omnifer::ErrorKind::InvalidArgument;
use omnifer::{DType, DlPack, DlPackForm, Element, Result, Tensor, Value};

use crate::{assert_fails, floats, open};

#[test]
fn each_rust_type_passes_through_its_model() -> Result<()> {
    fn transposes<T: Element + PartialEq + Debug>(a: T, b: T) -> Result<()> {
        assert_eq!(T::DTYPE.bits()?, 8 * std::mem::size_of_val(&a));
        let outputs = open(&format!("{}.onnx", T::DTYPE)).run([("x", Tensor::from_slice(&[a, a, b, b], &[2, 2])?)])?;
        assert_eq!(outputs.tensor("y")?.as_slice::<T>()?, [a, b, a, b]);
        Ok(())
    }
    macro_rules! each {
        ($($type:ty),*) => { $(transposes(<$type>::MIN, <$type>::MAX)?;)* };
    }
    each!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64);
    transposes(false, true)
}

#[test]
fn slices_and_vectors_are_not_copied() -> Result<()> {
    let data = vec![1.0f32, 2.0];
    let address = data.as_ptr();
    assert_eq!(Tensor::from_slice(&data, &[2])?.as_slice()?.as_ptr(), address);
    assert_eq!(Tensor::from_vec(data, &[2])?.as_mut_slice()?.as_ptr(), address);
    Ok(())
}

#[test]
fn shared_elements_are_copied_before_a_write() -> Result<()> {
    let data = [1.0f32];
    Tensor::from_slice(&data, &[1])?.as_mut_slice::<f32>()?[0] = 2.0;
    assert_eq!(std::hint::black_box(&data), &[1.0]);

    let mut x = floats(&[1.0]);
    let mut run = open("relu.onnx").prepare([("x", &x)])?;
    x.as_mut_slice::<f32>()?[0] = 2.0;
    assert_eq!(run.execute()?.tensor("y")?.as_slice::<f32>()?, [1.0]);
    Ok(())
}

/// An output is 'static, so one that pointed into a borrowed input would dangle.
#[test]
fn an_input_that_a_model_passes_on_is_copied() -> Result<()> {
    let data = [1.0f32, 2.0];
    let x = Tensor::from_slice(&data, &[2])?;
    for model in ["special_floats.onnx", "optional_present.onnx"] {
        assert_ne!(open(model).run([("x", &x)])?.tensor("y")?.address(), x.address(), "{model}");
    }
    let outputs = open("sequence.onnx").run([("s", Value::from(vec![&x])), ("x", Value::from(&x))])?;
    let Value::Sequence(items) = &outputs["t"] else { panic!("{outputs:?}") };
    assert!(items.len() == 2 && items.iter().all(|item| item.as_tensor().unwrap().address() != x.address()));
    Ok(())
}

#[test]
fn an_owner_lasts_until_the_last_use() -> Result<()> {
    let data = Arc::new([1.0f32, -2.0, 3.0]);
    // SAFETY: the clone keeps the elements, and nothing writes them.
    let wrap = |device| unsafe {
        Tensor::from_address(data.as_ptr().cast_mut().cast(), DType::Float32, &[2], Some(&[2]), device, data.clone())
    };
    assert_fails(wrap("moon"), InvalidArgument, "moon");
    let x = wrap("cpu")?;
    assert_fails(x.as_slice::<f32>(), InvalidArgument, "row-major");
    assert_eq!((x.strides(), x.to_vec::<f32>()?), (vec![2], vec![1.0, 3.0]));
    let run = open("relu.onnx").prepare([("x", x)])?;
    assert_eq!(Arc::strong_count(&data), 2);
    drop(run);
    assert_eq!(Arc::strong_count(&data), 1);
    Ok(())
}

#[test]
fn dlpack_passes_the_elements_on_and_frees_them_once() -> Result<()> {
    for form in [DlPackForm::Legacy, DlPackForm::Versioned] {
        let data = Arc::new([1.0f32]);
        // SAFETY: the clone keeps the elements, and nothing writes them.
        let x = unsafe {
            Tensor::from_address(data.as_ptr().cast_mut().cast(), DType::Float32, &[1], None, "cpu", data.clone())
        }?;
        // SAFETY: the struct was just exported in this form.
        let imported = Tensor::from_dlpack(unsafe { DlPack::from_raw(x.into_dlpack(form, 0)?.into_raw(), form) })?;
        assert_eq!(imported.as_slice()?.as_ptr(), data.as_ptr());
        let unclaimed = imported.into_dlpack(form, 0)?;
        assert_eq!(Arc::strong_count(&data), 2);
        drop(unclaimed);
        assert_eq!(Arc::strong_count(&data), 1);
    }
    Ok(())
}

#[test]
fn a_wrong_use_is_an_error() -> Result<()> {
    assert_fails(Tensor::from_slice(&[1u8; 3], &[2, 2]), InvalidArgument, "[2, 2]");
    assert_fails(Tensor::from_slice(&[0u8; 0], &[1 << 32, 1 << 32]), InvalidArgument, "shape");
    assert_fails(Tensor::from_bytes(DType::Int4, &[0; 3], &[3]), InvalidArgument, "2 bytes");
    assert_fails(Tensor::zeros(DType::Uint8, &[usize::MAX], "cpu"), InvalidArgument, "too large");
    assert_fails(floats(&[1.0]).as_slice::<i32>(), InvalidArgument, "expected int32, got float32[1]");
    assert_fails(floats(&[1.0]).to_strings(), InvalidArgument, "strings");
    assert_fails(Tensor::from_bytes(DType::Bool, &[2], &[1])?.as_slice::<bool>(), InvalidArgument, "0 nor 1");

    let words = Tensor::zeros(DType::Uint32, &[2], "cpu")?;
    let odd = Tensor::from_bytes(DType::Uint32, &words.as_bytes()?[1..5], &[1])?;
    assert_fails(odd.as_slice::<u32>(), InvalidArgument, "aligned");
    assert_eq!(odd.to_vec::<u32>()?, [0]);

    let binary = Tensor::from_strings(&[b"\xff"], &[1])?;
    assert_fails(binary.to_strings(), InvalidArgument, "utf-8");
    assert_eq!(binary.as_byte_strings()?, [b"\xff"]);
    Ok(())
}
