//! A run as a `Future`, which needs no particular executor.

use std::future::Future;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;

use crate::{Cancellation, Error, ErrorKind, Outputs, Result, Run};

/// A run that is under way on a thread of its own. Dropping it cancels the run.
#[derive(Debug)]
#[must_use = "dropping it cancels the run"]
pub struct RunFuture {
    state: Arc<Mutex<State>>,
    cancellation: Option<Cancellation>,
}

#[derive(Debug, Default)]
struct State {
    outcome: Option<Result<Outputs>>,
    waker: Option<Waker>,
}

fn finish(state: &Mutex<State>, outcome: Result<Outputs>) {
    let waker = {
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        state.outcome = Some(outcome);
        state.waker.take()
    };
    if let Some(waker) = waker {
        waker.wake();
    }
}

impl RunFuture {
    pub(crate) fn spawn(run: Result<Run<'static>>) -> Self {
        // What a main thread has on Linux: compiling a deeply nested model recurses.
        const STACK_SIZE: usize = 8 << 20;
        let future = Self { state: Arc::default(), cancellation: run.as_ref().ok().map(Run::cancellation) };
        let state = future.state.clone();
        let started = run.and_then(|mut run| {
            let thread = thread::Builder::new().name("omnifer-run".into()).stack_size(STACK_SIZE).spawn(move || {
                let outcome = run.execute();
                drop(run);
                finish(&state, outcome);
            });
            thread.map_err(|error| Error::new(ErrorKind::OutOfMemory, format!("cannot start a thread: {error}")))
        });
        if let Err(error) = started {
            finish(&future.state, Err(error));
        }
        future
    }
}

impl Future for RunFuture {
    type Output = Result<Outputs>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.waker = Some(context.waker().clone());
        state.outcome.take().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for RunFuture {
    fn drop(&mut self) {
        if let Some(cancellation) = &self.cancellation {
            cancellation.cancel();
        }
    }
}
