//! The bytes of one file, as they are read now and as a power cut may leave them.

use fastrand::Rng;

#[derive(Clone)]
pub enum Change {
    Write {
        offset: usize,
        bytes: Vec<u8>,
        is_synced: bool,
    },
    Grow(usize),
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match *self {
            Self::Write {
                offset, ref bytes, ..
            } => overwrite(file, offset, bytes),
            Self::Grow(len) => overwrite(file, len, &[]),
            Self::Resize(len) => {
                overwrite(file, len, &[]);
                file.truncate(len);
            }
        }
    }
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    file.extend_from_slice(&vec![0; end.saturating_sub(file.len())]);
    file[offset..end].copy_from_slice(bytes);
}

#[derive(Clone, Default)]
pub struct Inode {
    pub cached: Vec<u8>,
    pub durable: Vec<u8>,
    /// Each with the version of the disk that it made.
    pub unsynced: Vec<(u64, Change)>,
}

/// How much of what is not synced outlives a power cut.
pub fn survival_tenths(random: &mut Rng) -> u8 {
    [0, 3, 7, 9, 10][random.usize(..5)]
}

impl Inode {
    pub fn change(&mut self, version: u64, change: Change) {
        change.apply(&mut self.cached);
        self.unsynced.push((version, change));
    }

    /// Covers the changes up to the version `asked_at`.
    pub fn sync(&mut self, asked_at: u64) {
        let covered = self.unsynced.extract_if(.., |change| change.0 <= asked_at);
        covered.for_each(|(_, change)| change.apply(&mut self.durable));
    }

    pub fn flip(&mut self, offset: usize, bit: u8) {
        self.cached[offset] ^= 1 << bit;
        if let Some(byte) = self.durable.get_mut(offset) {
            *byte ^= 1 << bit;
        }
    }

    pub fn cut_power(&mut self, random: &mut Rng) {
        let tenths = survival_tenths(random);
        for (_, change) in self.unsynced.drain(..) {
            match change {
                Change::Write {
                    is_synced: true, ..
                } => change.apply(&mut self.durable),
                Change::Write { offset, bytes, .. } => {
                    let piece_len = random.usize(1..=2 * bytes.len() + 1).max(bytes.len() / 8);
                    for (index, piece) in bytes.chunks(piece_len).enumerate() {
                        if random.u8(..10) < tenths {
                            overwrite(&mut self.durable, offset + index * piece_len, piece);
                        }
                    }
                }
                _ if random.u8(..10) < tenths => change.apply(&mut self.durable),
                _ => {}
            }
        }
        self.cached = self.durable.clone();
    }
}
