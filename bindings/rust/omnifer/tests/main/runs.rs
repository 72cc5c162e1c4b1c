//! Sessions and runs: their settings, threads, cancellation and lifetimes.

use std::future::Future;
use std::pin::pin;
use std::sync::{mpsc, Arc};
use std::task::{Context, Poll, Wake};
use std::thread::{self, Thread};
use std::time::Duration;

use omnifer::{Chain, ErrorKind, Kind, Options, Result, Run, Session, Tensor};

use crate::{assert_fails, floats, open, path, steps};

fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (mut future, waker) = (pin!(future), Arc::new(Unpark(thread::current())).into());
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

/// A run that does not end by itself, and a channel that gets messages while it executes and closes when it is gone.
pub fn endless(session: &Session) -> Result<(Run<'static>, mpsc::Receiver<()>)> {
    let (sender, receiver) = mpsc::channel();
    let mut run = session.prepare(steps(1 << 62))?;
    run.poll(move || sender.send(()).is_err());
    Ok((run, receiver))
}

#[test]
fn every_type_may_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(Session, Options, Tensor, Run, Chain, omnifer::Outputs, omnifer::RunFuture, omnifer::Cancellation)>();
}

#[test]
fn a_session_describes_its_model() -> Result<()> {
    let session = Options::new().device("cpu").profile(true).max_concurrent_runs(1).open(path("relu.onnx"))?;
    assert_eq!(format!("{session:?}"), "Session (x: float32[n]) -> (y: float32[n]) on cpu");
    assert_eq!(open("sequence.onnx").inputs()[0].kind, Some(Kind::Sequence));
    session.run([("x", floats(&[1.0]))])?;
    session.trim()?;
    assert!(session.statistics()?.contains("\"runs\":1"));
    assert!(session.profile()?.contains("\"dur\""));
    assert!(omnifer::inspect(path("roll.onnx"))?.contains("Roll"));
    assert_fails(Session::open("relu.onnx\0.txt"), ErrorKind::InvalidArgument, "null");
    Ok(())
}

#[test]
fn an_output_is_written_into_the_callers_slice() -> Result<()> {
    let a = Tensor::from_slice(&[1.0f32, 2.0, 3.0], &[1, 3])?;
    let mut sum = [0.0f32; 3];
    let mut target = Tensor::from_mut_slice(&mut sum, &[1, 3])?;
    let outputs = open("arithmetic.onnx").prepare([("a", &a), ("b", &a)])?.write_into("sum", &mut target)?.execute()?;
    assert_eq!(sum, [2.0, 4.0, 6.0]);
    assert_eq!(outputs.tensor("product")?.as_slice::<f32>()?, [1.0, 4.0, 9.0]);
    assert_fails(outputs.tensor("sum"), ErrorKind::InvalidArgument, "product");
    Ok(())
}

#[test]
fn outputs_outlive_later_executions_and_the_session() -> Result<()> {
    let mut run = open("relu.onnx").prepare([("x", floats(&[1.0]))])?;
    let first = run.execute()?;
    let second = run.input("x", floats(&[2.0]))?.execute()?;
    drop(run);
    assert_eq!([first.tensor("y")?.as_slice::<f32>()?, second.tensor("y")?.as_slice()?], [[1.0], [2.0]]);
    Ok(())
}

#[test]
fn a_chain_carries_a_state_until_it_is_restarted() -> Result<()> {
    let mut chain = open("running_sum.onnx").chain(&[("present", "past")])?;
    let mut x = floats(&[1.0, 2.0]);
    chain.start([("x", x.clone()), ("past", floats(&[0.0, 0.0]))])?;
    x.as_mut_slice::<f32>()?.fill(100.0);
    chain.start_again()?;
    let mut sum = chain.wait()?.remove("present").unwrap().into_tensor().unwrap();
    assert_eq!(sum.as_slice::<f32>()?, [2.0, 4.0]);
    sum.as_mut_slice::<f32>()?.fill(-1.0);
    assert_eq!(chain.wait()?.tensor("present")?.as_slice::<f32>()?, [2.0, 4.0]);

    assert_fails(chain.start([("z", &x)]), ErrorKind::InvalidArgument, "\"z\"");
    let outputs = chain.want("y")?.run([("x", &x)])?;
    assert_eq!((outputs.iter().len(), outputs.tensor("y")?.as_slice::<f32>()?), (1, &[-102.0, -104.0][..]));
    assert_eq!(chain.run([("past", &x)])?.tensor("y")?.as_slice::<f32>()?, [-200.0, -200.0]);
    chain.start_again()
}

#[test]
fn threads_share_a_session() {
    let session = &open("relu.onnx");
    thread::scope(|scope| {
        for size in 1..5 {
            scope.spawn(move || {
                for value in 0..200 {
                    let x = vec![value as f32; size];
                    assert_eq!(session.run([("x", floats(&x))]).unwrap().tensor("y").unwrap().to_vec(), Ok(x));
                }
            });
        }
    });
}

#[test]
fn a_run_goes_on_without_its_session_until_it_is_cancelled() -> Result<()> {
    let session = open("counter.onnx");
    let (mut run, running) = endless(&session)?;
    let cancellation = run.cancellation();
    let thread = thread::spawn(move || run.execute());
    running.recv().unwrap();
    drop(session);
    running.try_iter().count();
    running.recv().unwrap();
    cancellation.cancel();
    assert_fails(thread.join().unwrap(), ErrorKind::Cancelled, "");
    cancellation.cancel();
    Ok(())
}

#[test]
fn a_poll_or_a_timeout_stops_a_run() -> Result<()> {
    let session = open("counter.onnx");
    assert_fails(session.prepare(steps(1 << 62))?.poll(|| true).execute(), ErrorKind::Cancelled, "");
    assert_fails(session.prepare(steps(1 << 62))?.timeout(Duration::ZERO)?.execute(), ErrorKind::TimedOut, "");
    Ok(())
}

#[test]
fn a_future_gives_outputs_or_an_error_and_cancels_when_dropped() -> Result<()> {
    let session = open("counter.onnx");
    assert_eq!(block_on(session.run_async(steps(1000)))?.tensor("total")?.as_slice::<f32>()?, [1000.0]);
    assert_fails(block_on(session.run_async([("x", floats(&[]))])), ErrorKind::InvalidArgument, "\"x\"");

    let (run, running) = endless(&session)?;
    let future = run.execute_async();
    running.recv().unwrap();
    drop(future);
    assert!(running.iter().take(500).count() < 500, "the run goes on");
    Ok(())
}

#[test]
fn options_amend_a_model() -> Result<()> {
    let mut bias = floats(&[0.0, 0.0]);
    bias.copy_from(&floats(&[10.0, 20.0]))?;
    let common = Options::new().device("cpu").seed(1).size("n", 2).weight("b", bias);
    let contents = std::fs::read(path("weights/w.bin")).unwrap();
    for options in [common.clone().external_folder(path("weights")), common.external_data("w.bin", contents)] {
        let session = options.open(path("amended.onnx"))?;
        assert_eq!(session.inputs()[0].to_string(), "x: float32[2]");
        assert_eq!(session.run([("x", floats(&[1.0, 1.0]))])?.tensor("y")?.as_slice::<f32>()?, [12.0, 23.0]);
    }
    Ok(())
}

#[test]
fn compiling_names_its_gpus_and_the_cpu_needs_no_file() -> Result<()> {
    let options = Options::new().device("cpu").compiled_file(path("absent")).compiled_bytes([1]);
    let report = options.compile(path("relu.onnx"), "sm_90,sm_1", None, &[&[("x", floats(&[1.0]).into())]]);
    assert_fails(report, ErrorKind::InvalidArgument, "unknown GPU \"sm_1\"");
    assert_eq!(options.open(path("relu.onnx"))?.device(), "cpu");
    Ok(())
}
