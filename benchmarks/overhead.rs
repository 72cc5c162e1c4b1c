//! Prints the microseconds of a Rust call on a one-node model: overhead relu.onnx

use std::env;
use std::time::Instant;

use omnifer::{Options, Result, Tensor};

const ROUNDS: usize = 20;
const BATCHES: usize = 200;
const CALLS: u32 = 50;

fn main() -> Result<()> {
    let session = Options::new().device("cpu").threads(1).open(env::args().nth(1).expect("a model's path"))?;
    let x = [-1.0f32, 2.0, -3.0, 4.0];
    let mut best = f64::INFINITY;
    for _ in 0..ROUNDS {
        let mut batches = Vec::new();
        for _ in 0..BATCHES {
            let start = Instant::now();
            for _ in 0..CALLS {
                let outputs = session.run([("x", Tensor::from_slice(&x, &[4])?)])?;
                assert_eq!(outputs.tensor("y")?.as_slice::<f32>()?, [0.0, 2.0, 0.0, 4.0]);
            }
            batches.push(start.elapsed() / CALLS);
        }
        batches.sort();
        best = best.min(batches[BATCHES / 2].as_secs_f64());
    }
    println!("Rust: {:.2} us a call", best * 1e6);
    Ok(())
}
