//! The buffers that the kernel receives into, shared by all of a core's connections.
//!
//! A buffer is either offered to the kernel, or held through exactly one [`Buffer`]. The kernel
//! uses offered buffers in rotation, so all that circulate become resident. Few do at first.

use std::sync::atomic::{AtomicU16, Ordering};
use std::{io, ptr, slice};

use io_uring::IoUring;
use io_uring::types::BufRingEntry;

pub const GROUP: u16 = 0;
/// A turn runs one buffer of each client, so a larger one makes the others wait longer.
const BUFFER_BYTES: usize = 16 * 1024;
/// The extra cache line keeps the starts of the buffers out of each other's cache sets.
const STRIDE_BYTES: usize = BUFFER_BYTES + 64;
const FIRST_COUNT: u16 = 32;
/// A power of two, whose table of entries fills one page.
const MAX_COUNT: u16 = 256;
const TABLE_BYTES: usize = MAX_COUNT as usize * size_of::<BufRingEntry>();
const MAPPING_BYTES: usize = TABLE_BYTES + MAX_COUNT as usize * STRIDE_BYTES;

/// Received bytes, to be read and then given back through the pool that they came from.
#[derive(Debug)]
#[must_use]
pub struct Buffer {
    id: u16,
    len: u32,
}

pub struct Buffers {
    /// The table of entries that the kernel reads, followed by the buffers.
    mapping: *mut u8,
    tail: u16,
    circulating: u16,
    held: u16,
}

impl Buffers {
    /// # Safety
    ///
    /// No receive may be in progress on `ring` when the pool is dropped, or start afterwards.
    pub(super) unsafe fn register(ring: &IoUring) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let mapping = unsafe { libc::mmap(ptr::null_mut(), MAPPING_BYTES, access, kind, -1, 0) };
        if mapping == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mut buffers = Self {
            mapping: mapping.cast(),
            tail: 0,
            circulating: 0,
            held: 0,
        };
        // SAFETY: the table is page-aligned, and the caller keeps it for as long as it is used.
        unsafe {
            ring.submitter()
                .register_buf_ring_with_flags(mapping as u64, MAX_COUNT, GROUP, 0)?;
        }
        (0..FIRST_COUNT).for_each(|_| buffers.grow());
        Ok(buffers)
    }

    /// Puts one more buffer into circulation, unless all are.
    pub fn grow(&mut self) {
        if self.circulating < MAX_COUNT {
            self.offer(self.circulating);
            self.circulating += 1;
        }
    }

    /// How many buffers the kernel has, as far as its completions have been read.
    pub fn offered(&self) -> usize {
        usize::from(self.circulating - self.held)
    }

    /// # Safety
    ///
    /// A completion must have reported `len` bytes in this buffer, and be passed here only once.
    pub(super) unsafe fn take(&mut self, id: u16, len: u32) -> Buffer {
        self.held += 1;
        Buffer { id, len }
    }

    pub fn bytes(&self, buffer: &Buffer) -> &[u8] {
        // SAFETY: the range is inside the mapping, and the kernel leaves it alone until `buffer` is
        // given back, which needs `&mut self`.
        unsafe { slice::from_raw_parts(self.start_of(buffer.id), buffer.len as usize) }
    }

    pub fn give_back(&mut self, buffer: Buffer) {
        self.held -= 1;
        self.offer(buffer.id);
    }

    fn start_of(&self, id: u16) -> *mut u8 {
        self.mapping
            .wrapping_add(TABLE_BYTES + usize::from(id) * STRIDE_BYTES)
    }

    fn offer(&mut self, id: u16) {
        let table = self.mapping.cast::<BufRingEntry>();
        // SAFETY: the index is inside the table. The table has room for every buffer, so the kernel
        // has finished with the entry at the tail.
        let entry = unsafe { &mut *table.add(usize::from(self.tail % MAX_COUNT)) };
        entry.set_addr(self.start_of(id) as u64);
        entry.set_len(BUFFER_BYTES as u32);
        entry.set_bid(id);
        self.tail = self.tail.wrapping_add(1);
        // SAFETY: the tail is an aligned field of the table, which only this thread writes.
        let tail = unsafe { AtomicU16::from_ptr(BufRingEntry::tail(table).cast_mut()) };
        tail.store(self.tail, Ordering::Release);
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and `register` requires that the kernel is done with it.
        unsafe { libc::munmap(self.mapping.cast(), MAPPING_BYTES) };
    }
}
