//! Builds a listpack, in the form that [`crate::rdb_value::packed`] reads.

const HEADER_BYTES: usize = 6;

/// How the size after an item is spelled if it just fills two, three or four bytes. No release
/// reads both forms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sizes {
    /// From Redis 8.8 and Valkey 9.1 on.
    Shortest,
    /// With a zero byte before it.
    Padded,
}

pub struct Listpack {
    sizes: Sizes,
    bytes: Vec<u8>,
    /// It stops at the highest count, which stands for an unknown one.
    count: u16,
}

impl Listpack {
    pub fn new(sizes: Sizes) -> Self {
        Self {
            sizes,
            bytes: vec![0; HEADER_BYTES],
            count: 0,
        }
    }

    pub fn integer(&mut self, integer: i64) {
        let bytes = integer.to_le_bytes();
        match integer {
            0..0x80 => self.item(&bytes[..1], &[]),
            -0x1000..0x1000 => self.item(&[0xC0 | bytes[1] & 0x1F], &bytes[..1]),
            -0x8000..0x8000 => self.item(&[0xF1], &bytes[..2]),
            -0x80_0000..0x80_0000 => self.item(&[0xF2], &bytes[..3]),
            -0x8000_0000..0x8000_0000 => self.item(&[0xF3], &bytes[..4]),
            _ => self.item(&[0xF4], &bytes),
        }
    }

    pub fn string(&mut self, text: &[u8]) {
        let [a, b, c, d] = (text.len() as u32).to_le_bytes();
        match text.len() {
            ..0x40 => self.item(&[0x80 | a], text),
            0x40..0x1000 => self.item(&[0xE0 | b, a], text),
            _ => self.item(&[0xF0, a, b, c, d], text),
        }
    }

    fn item(&mut self, head: &[u8], body: &[u8]) {
        self.bytes.extend_from_slice(head);
        self.bytes.extend_from_slice(body);
        let size = head.len() + body.len();
        let padding = usize::from(self.sizes == Sizes::Padded && size >= 0x80);
        let highest = (size + padding).ilog2() / 7;
        for place in (0..=highest).rev() {
            let mark = if place == highest { 0 } else { 0x80 };
            self.bytes.push((size >> (7 * place)) as u8 & 0x7F | mark);
        }
        self.count = self.count.saturating_add(1);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.bytes.push(0xFF);
        let size = self.bytes.len() as u32;
        self.bytes[..4].copy_from_slice(&size.to_le_bytes());
        self.bytes[4..HEADER_BYTES].copy_from_slice(&self.count.to_le_bytes());
        self.bytes
    }
}
