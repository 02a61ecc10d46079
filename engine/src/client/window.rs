//! How many requests a client may have in flight on other cores.
//!
//! Its core cannot know how long their replies will be, and a shard cannot put off a request that
//! has its place in the order. So the window starts small, and follows the replies that it has seen.

/// In units of weight. Most requests weigh one.
const FIRST: usize = 64;
const LARGEST: usize = 2048;
/// What the replies of one window should come to at most.
const REPLY_BYTES: usize = 512 * 1024;

pub struct Window {
    size: usize,
    weight: usize,
    reply_bytes: usize,
}

impl Default for Window {
    fn default() -> Self {
        Self {
            size: FIRST,
            weight: 0,
            reply_bytes: 0,
        }
    }
}

impl Window {
    /// Returns whether the window is full.
    #[inline]
    pub fn add(&mut self, weight: usize) -> bool {
        self.weight += weight;
        self.weight >= self.size
    }

    #[inline]
    pub fn count_reply(&mut self, bytes: usize) {
        self.reply_bytes += bytes;
    }

    /// Every request has been answered.
    #[inline]
    pub fn end(&mut self) {
        if self.weight >= self.size || self.reply_bytes > REPLY_BYTES {
            let fitting = self.weight.saturating_mul(REPLY_BYTES) / self.reply_bytes.max(1);
            self.size = fitting.clamp(1, LARGEST.min(4 * self.size));
        }
        (self.weight, self.reply_bytes) = (0, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(window: &mut Window, reply_bytes: usize) -> usize {
        let count = (1..).find(|_| window.add(1)).unwrap();
        window.count_reply(count * reply_bytes);
        window.end();
        count
    }

    #[test]
    fn a_window_grows_with_short_replies_and_shrinks_with_long_ones() {
        let mut window = Window::default();
        assert_eq!(
            [20; 4].map(|it| fill(&mut window, it)),
            [64, 256, 1024, 2048]
        );
        fill(&mut window, 128 << 10);
        assert_eq!(fill(&mut window, 128 << 10), 4);
    }
}
