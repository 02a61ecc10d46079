//! What a client has sent that has not run yet.

use ringtide_resp::RequestParser;

/// An empty buffer keeps at most this much room.
const RETAINED_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub struct Input {
    buffer: Vec<u8>,
    start: usize,
    /// Kept apart from the buffer, so that it is known while the buffer is out being parsed.
    len: usize,
    pub parser: RequestParser,
    /// Whether there may be a whole command in the buffer.
    pub has_commands: bool,
    /// The length of the first of them, if that has been offered and not taken.
    pub offered_len: usize,
    pub is_paused: bool,
}

impl Input {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn capacity(&self) -> usize {
        self.buffer.capacity()
    }

    /// Whether more than `bytes` wait behind a command that has not run.
    pub fn has_piled_up(&self, bytes: usize) -> bool {
        self.has_commands && self.len > bytes
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        self.len += bytes.len();
    }

    /// The buffer, and where its unused part starts. It goes back through [`Self::put_back`].
    pub fn take(&mut self) -> (Vec<u8>, usize) {
        (std::mem::take(&mut self.buffer), self.start)
    }

    pub fn put_back(&mut self, mut buffer: Vec<u8>, mut start: usize) {
        self.len = buffer.len() - start;
        if start >= self.len {
            buffer.drain(..start);
            buffer.shrink_to(RETAINED_BYTES.max(4 * self.len));
            start = 0;
        }
        (self.buffer, self.start) = (buffer, start);
    }

    /// The command that was offered has run after all.
    pub fn drop_offered(&mut self) {
        let ((buffer, start), len) = (self.take(), std::mem::take(&mut self.offered_len));
        self.put_back(buffer, start + len);
    }

    pub fn discard(&mut self) {
        *self = Self {
            is_paused: self.is_paused,
            ..Self::default()
        };
    }

    pub fn release_spare_room(&mut self) {
        if self.len == 0 {
            self.buffer = Vec::new();
        }
    }
}
