//! Fetching memory that another core has used, ahead of using it here.
//!
//! A store to a cache line that another core has read waits until that core has given the line up,
//! and holds up all later stores. A prefetch does the same wait beside the work.

const LINE_BYTES: usize = 64;
/// Filling this much takes longer than it takes a line to cross between distant CPUs.
const AHEAD_BYTES: usize = 1024;

/// Comes before items that another core has written are read. The CPU finds the later ones by itself.
#[inline]
pub fn for_reading<T>(items: &[T]) {
    for offset in (0..size_of_val(items).min(AHEAD_BYTES)).step_by(LINE_BYTES) {
        line_to_read(items.as_ptr().cast::<u8>().wrapping_add(offset));
    }
}

/// Comes before the first items are added to an empty buffer.
#[inline]
pub fn start_of<T>(buffer: &Vec<T>) {
    let bytes = AHEAD_BYTES.min(buffer.capacity() * size_of::<T>());
    lines_to_write(buffer.as_ptr().cast(), bytes);
}

/// Comes with each `count` items that are added. It keeps within the buffer's memory, since another
/// core may be using what follows that.
#[inline(always)]
pub fn ahead_of<T>(buffer: &Vec<T>, count: usize) {
    let ahead = buffer.len() + AHEAD_BYTES / size_of::<T>();
    if ahead + count <= buffer.capacity() {
        let start = buffer.as_ptr().wrapping_add(ahead);
        lines_to_write(start.cast(), count * size_of::<T>());
    }
}

/// The same for a buffer that is filled up to `len`, by less than a line at a time.
#[inline(always)]
pub fn ahead_in(buffer: &[u8], len: usize) {
    if let Some(byte) = buffer.get(len + AHEAD_BYTES) {
        line_to_write(byte);
    }
}

#[inline(always)]
fn lines_to_write(start: *const u8, bytes: usize) {
    let mut offset = 0;
    while offset < bytes.min(AHEAD_BYTES) {
        line_to_write(start.wrapping_add(offset));
        offset += LINE_BYTES;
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
