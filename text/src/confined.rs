//! Work that is held to so much memory and time, whatever it calls.
//!
//! An allocation can neither fail nor unwind. So the work has a thread of its own, which falls asleep for good in the
//! allocation that passes a limit. What it holds by then is never freed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicIsize, Ordering::Relaxed};
use std::sync::mpsc::{channel, RecvTimeoutError};
use std::sync::Arc;
use std::time::Duration;
use std::{io, panic, ptr, thread};

const TICK: Duration = Duration::from_millis(20);
/// Dropping a nested value recurses without allocating, and takes more stack than the value took memory.
const STACK_PER_BYTE: usize = 8;
const LARGEST_STACK: usize = 1 << 30;

pub enum Outcome<T> {
    Done(T),
    TooLarge,
    TooSlow,
}

#[derive(Default)]
struct Account {
    bytes_left: AtomicIsize,
    is_overdrawn: AtomicBool,
    is_late: AtomicBool,
}

thread_local! {
    /// With the place where the thread's stack starts.
    static ACCOUNT: Cell<(*const Account, usize)> = const { Cell::new((ptr::null(), 0)) };
}

fn stack_place() -> usize {
    let local = 0u8;
    ptr::from_ref(std::hint::black_box(&local)) as usize
}

fn charge(bytes: isize) {
    let (account, stack_start) = ACCOUNT.get();
    // SAFETY: the thread owns a share of the account for as long as it is set.
    let Some(account) = (unsafe { account.as_ref() }) else { return };
    let left = account.bytes_left.fetch_sub(bytes, Relaxed).saturating_sub(bytes);
    if bytes > 0 && (left < stack_start.abs_diff(stack_place()) as isize || account.is_late.load(Relaxed)) {
        account.is_overdrawn.store(true, Relaxed);
        loop {
            thread::sleep(Duration::from_secs(1 << 20));
        }
    }
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it hands each call on to the system's allocator. No size is above isize::MAX.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        charge(layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        charge(size as isize - layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        charge(-(layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The work must take no lock that other threads need. Time in which the whole process stands still does not count.
pub fn run<T: Send + 'static>(
    bytes: usize,
    time: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Outcome<T>> {
    let account = Arc::new(Account { bytes_left: (bytes as isize).into(), ..Account::default() });
    let (own, (sender, receiver)) = (account.clone(), channel());
    thread::Builder::new().stack_size(bytes.saturating_mul(STACK_PER_BYTE).min(LARGEST_STACK)).spawn(move || {
        ACCOUNT.set((Arc::as_ptr(&own), stack_place()));
        let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
        ACCOUNT.set((ptr::null(), 0));
        sender.send(result).ok()
    })?;
    for _ in 0..time.as_millis() / TICK.as_millis() {
        match receiver.recv_timeout(TICK) {
            Ok(result) => return Ok(Outcome::Done(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))),
            Err(RecvTimeoutError::Timeout) if !account.is_overdrawn.load(Relaxed) => {}
            Err(_) => return Ok(Outcome::TooLarge),
        }
    }
    account.is_late.store(true, Relaxed);
    Ok(Outcome::TooSlow)
}
