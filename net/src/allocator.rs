//! The global allocator: mimalloc, and a count of the bytes that it has handed out.
//!
//! Each thread keeps its own balance, and moves it to the shared total once that is worth a write
//! to a shared cache line. So the total is one load, and is off by under `SLACK_BYTES` a thread.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicIsize, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use mimalloc::MiMalloc;

const SLACK_BYTES: usize = 64 * 1024;
const PURGE_INTERVAL: Duration = Duration::from_secs(1);

/// Has its cache lines to itself.
#[repr(align(128))]
struct Totals {
    bytes: AtomicIsize,
    peak_bytes: AtomicIsize,
}

static TOTALS: Totals = Totals {
    bytes: AtomicIsize::new(0),
    peak_bytes: AtomicIsize::new(0),
};

static STARTUP_BYTES: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// Negative on a thread that frees what others have allocated.
    static BALANCE: Cell<isize> = const { Cell::new(0) };
}

pub fn allocated_bytes() -> u64 {
    TOTALS.bytes.load(Ordering::Relaxed).max(0) as u64
}

pub fn peak_allocated_bytes() -> u64 {
    TOTALS.peak_bytes.load(Ordering::Relaxed) as u64
}

/// Takes all that is allocated now, but for `data_bytes`, as what the server itself needs.
pub fn end_startup(data_bytes: u64) {
    STARTUP_BYTES.store(
        allocated_bytes().saturating_sub(data_bytes),
        Ordering::Relaxed,
    );
}

pub fn startup_bytes() -> u64 {
    STARTUP_BYTES.load(Ordering::Relaxed)
}

/// mimalloc gives pages back to the kernel once they have been free for a while, but it looks only
/// when it is called. This thread calls it, so that an idle server shrinks too.
pub fn start_purging() -> anyhow::Result<()> {
    let purge = || {
        loop {
            thread::sleep(PURGE_INTERVAL);
            // mimalloc ignores a thread that has never allocated.
            drop(std::hint::black_box(Box::new(0u8)));
            mimalloc::collect(false);
        }
    };
    let builder = thread::Builder::new().name("purge".to_owned());
    builder.spawn(purge).context("cannot start a thread")?;
    Ok(())
}

#[inline]
fn count(change: isize) {
    let balance = BALANCE.get() + change;
    BALANCE.set(balance);
    if balance.unsigned_abs() >= SLACK_BYTES {
        settle();
    }
}

#[cold]
fn settle() {
    let balance = BALANCE.take();
    let total = TOTALS.bytes.fetch_add(balance, Ordering::Relaxed) + balance;
    if total > TOTALS.peak_bytes.load(Ordering::Relaxed) {
        TOTALS.peak_bytes.fetch_max(total, Ordering::Relaxed);
    }
}

#[inline]
fn counted(block: *mut u8, change: isize) -> *mut u8 {
    if !block.is_null() {
        count(change);
    }
    block
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to mimalloc unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that mimalloc asks for.
        let block = unsafe { MiMalloc.alloc(layout) };
        counted(block, layout.size() as isize)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        let block = unsafe { MiMalloc.alloc_zeroed(layout) };
        counted(block, layout.size() as isize)
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        // SAFETY: the block came from mimalloc, with this layout.
        let block = unsafe { MiMalloc.realloc(block, layout, new_size) };
        counted(block, new_size as isize - layout.size() as isize)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the block came from mimalloc, with this layout.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
