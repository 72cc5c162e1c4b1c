//! Classifies a handwritten digit: classify digits.onnx seven.txt

use std::error::Error;
use std::{env, fs};

use omnifer::{Session, Tensor};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, model, image] = &env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: classify MODEL.onnx PIXELS.txt".into());
    };
    let pixels = fs::read_to_string(image)?.split_whitespace().map(str::parse).collect::<Result<Vec<f32>, _>>()?;

    let session = Session::open(model)?;
    let outputs = session.run([("pixels", Tensor::from_slice(&pixels, &[1, 64])?)])?;
    let probabilities = outputs.tensor("probabilities")?.as_slice::<f32>()?;
    let (digit, probability) = probabilities.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).ok_or("no digits")?;
    println!("digit {digit}, probability {probability:.3}, on {}", session.device());
    Ok(())
}
