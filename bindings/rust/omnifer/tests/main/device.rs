//! What must hold on the device that OMNIFER_TEST_DEVICE names, or else on the CPU.

use omnifer::{intake_stream, intake_wait, DType, DlPackForm, Options, Result, Session, Tensor};

use crate::{floats, path};

fn open(model: &str) -> Result<Session> {
    let device = std::env::var("OMNIFER_TEST_DEVICE").unwrap_or("cpu".into());
    let session = Options::new().device(&device).open(path(model))?;
    assert!(session.device().starts_with(&device));
    Ok(session)
}

#[test]
fn the_digit_model_sees_a_seven() -> Result<()> {
    let text = std::fs::read_to_string(path("seven.txt")).unwrap();
    let pixels =
        Tensor::from_vec(text.split_whitespace().map(|word| word.parse::<f32>().unwrap()).collect(), &[1, 64])?;
    let session = open("digits.onnx")?;
    session.warm_up([("pixels", &pixels)])?;
    let actual = session.run([("pixels", &pixels)])?.tensor("probabilities")?.to_vec::<f32>()?;
    let expected = crate::open("digits.onnx").run([("pixels", &pixels)])?.tensor("probabilities")?.to_vec::<f32>()?;
    // TF32 keeps three decimal digits.
    assert!(actual[7] > 0.9 && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-3), "{actual:?}");
    assert!(session.device() == "cpu" || session.placement()? == "[]");
    println!("Rust on {}: digit 7, probability {}", session.device(), actual[7]);
    Ok(())
}

#[test]
fn tensors_stay_on_the_device_until_they_are_copied() -> Result<()> {
    let session = open("relu.onnx")?;
    let device = session.device();
    let x = floats(&[-1.0, 2.0]).to(device)?;
    let y = session.run([("x", &x)])?.remove("y").unwrap().into_tensor().unwrap();
    assert_eq!((x.device(), y.device(), y.to_vec::<f32>()?), (device, device, vec![0.0, 2.0]));
    assert_eq!(y.as_slice::<f32>().is_ok(), device == "cpu");
    assert_eq!(
        session.prepare([("x", &y)])?.output_device("cpu")?.execute()?.tensor("y")?.as_slice::<f32>()?,
        [0.0, 2.0]
    );

    let mut target = Tensor::zeros(DType::Float32, &[2], device)?;
    let address = target.address();
    let stream = if device == "cpu" { 0 } else { intake_stream(device)? };
    // SAFETY: it is the default stream.
    assert_eq!(unsafe { intake_wait(device, 0) }.is_ok(), device != "cpu");
    // SAFETY: the intake stream lasts as long as the process.
    unsafe { session.prepare([("x", &x)])?.stream(stream) }?.write_into("y", &mut target)?.execute()?;
    let imported = Tensor::from_dlpack(target.into_dlpack(DlPackForm::Versioned, 0)?)?;
    assert_eq!((imported.address(), imported.device(), imported.to_vec::<f32>()?), (address, device, vec![0.0, 2.0]));
    Ok(())
}
