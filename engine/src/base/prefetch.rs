//! Fetching memory that another core has used, ahead of using it here.
//!
//! A store to a cache line that another core has read waits until that core has given the line up,
//! and holds up all later stores. A prefetch does the same wait beside the work.

const LINE_BYTES: usize = 64;
/// Working through this much takes longer than it takes a line to cross between distant CPUs.
const AHEAD_BYTES: usize = 1024;
const USUAL_LINES: usize = 3;

/// Comes before items that another core has written are read.
#[inline]
pub fn before_reading<T>(items: &[T]) {
    first_lines(items, line_to_read);
}

/// Comes before room that another core has read is written.
#[inline]
pub fn before_writing<T>(room: &[T]) {
    first_lines(room, line_to_write);
}

/// Comes before the first `count` of the remaining items are read.
#[inline(always)]
pub fn while_reading<T>(rest: &[T], count: usize) {
    lines_ahead(rest, count, line_to_read);
}

/// Comes before the first `count` places of the remaining room are written.
#[inline(always)]
pub fn while_writing<T>(room: &[T], count: usize) {
    lines_ahead(room, count, line_to_write);
}

#[inline(always)]
fn first_lines<T>(items: &[T], prefetch: impl Fn(*const u8)) {
    for offset in (0..size_of_val(items).min(AHEAD_BYTES)).step_by(LINE_BYTES) {
        prefetch(items.as_ptr().cast::<u8>().wrapping_add(offset));
    }
}

/// It keeps within the items, since another core may be using what follows them.
#[inline(always)]
fn lines_ahead<T>(items: &[T], count: usize, prefetch: impl Fn(*const u8)) {
    let (bytes, room) = (count * size_of::<T>(), size_of_val(items));
    let line = |number| {
        prefetch(
            items
                .as_ptr()
                .cast::<u8>()
                .wrapping_add(AHEAD_BYTES + number * LINE_BYTES),
        )
    };
    if bytes <= LINE_BYTES {
        if room > AHEAD_BYTES {
            line(0);
        }
    } else if room >= 2 * AHEAD_BYTES {
        // Usual requests all take the same branches. The CPU finds the later lines of a long one by itself.
        (0..USUAL_LINES).for_each(line);
        if bytes > USUAL_LINES * LINE_BYTES {
            (USUAL_LINES..bytes.min(AHEAD_BYTES).div_ceil(LINE_BYTES)).for_each(line);
        }
    }
}

/// The standard library has no stable prefetch that is for writing, or for all kinds of CPU.
macro_rules! prefetch {
    ($name:ident, $x86_64:literal, $aarch64:literal) => {
        #[inline(always)]
        fn $name(address: *const u8) {
            // SAFETY: A prefetch is a hint. It changes no memory or register, and faults at no address.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                std::arch::asm!($x86_64, in(reg) address, options(nostack, readonly, preserves_flags));
                #[cfg(target_arch = "aarch64")]
                std::arch::asm!($aarch64, in(reg) address, options(nostack, readonly, preserves_flags));
            }
        }
    };
}

prefetch!(line_to_read, "prefetcht0 [{}]", "prfm pldl1keep, [{}]");
prefetch!(line_to_write, "prefetchw [{}]", "prfm pstl1keep, [{}]");
