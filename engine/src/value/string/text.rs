//! The bytes of a string, kept in the way that costs least for their length.

use std::ops::Deref;
use std::sync::Arc;

use crate::base::SlimBytes;

const INLINE_BYTES: usize = 14;
/// A clone copies a string up to this length, and shares a longer one.
const COPIED_BYTES: usize = 1024;

#[derive(Clone)]
pub enum Text {
    Inline(u8, [u8; INLINE_BYTES]),
    Boxed(SlimBytes),
    /// Also a shorter string that has been edited, and may have room to grow.
    Shared(Arc<Vec<u8>>),
}

impl Text {
    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Inline(..) => 0,
            Self::Boxed(bytes) => bytes.len(),
            Self::Shared(bytes) => 2 * size_of::<usize>() + size_of::<Vec<u8>>() + bytes.capacity(),
        }
    }

    /// Writes `bytes` at `offset`, and fills any gap before that with zeros.
    pub(super) fn overwrite(&mut self, offset: usize, bytes: &[u8]) {
        let end = offset + bytes.len();
        match self {
            // The bytes beyond the length are zero.
            Self::Inline(len, text) if end <= INLINE_BYTES => {
                text[offset..end].copy_from_slice(bytes);
                *len = (*len).max(end as u8);
            }
            Self::Boxed(text) if end <= text.len() => text[offset..end].copy_from_slice(bytes),
            Self::Shared(text) => {
                let text = Arc::make_mut(text);
                text.resize(text.len().max(offset), 0);
                let (within, beyond) = bytes.split_at(bytes.len().min(text.len() - offset));
                text[offset..offset + within.len()].copy_from_slice(within);
                text.extend_from_slice(beyond);
            }
            Self::Inline(..) | Self::Boxed(_) => {
                *self = Self::Shared(Arc::new(self.to_vec()));
                self.overwrite(offset, bytes);
            }
        }
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::Inline(0, [0; INLINE_BYTES])
    }
}

impl From<&[u8]> for Text {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        if bytes.len() > INLINE_BYTES {
            return bytes.to_vec().into();
        }
        let mut inline = [0; INLINE_BYTES];
        inline[..bytes.len()].copy_from_slice(bytes);
        Self::Inline(bytes.len() as u8, inline)
    }
}

impl From<Vec<u8>> for Text {
    fn from(mut bytes: Vec<u8>) -> Self {
        if bytes.len() <= INLINE_BYTES {
            bytes[..].into()
        } else if bytes.len() <= COPIED_BYTES {
            Self::Boxed(bytes.into())
        } else {
            bytes.shrink_to_fit();
            Self::Shared(Arc::new(bytes))
        }
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Inline(len, bytes) => &bytes[..usize::from(*len)],
            Self::Boxed(bytes) => bytes,
            Self::Shared(bytes) => bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Text;

    #[test]
    fn edits_give_the_same_bytes_in_every_form_and_leave_clones_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let scale = [9, 40, 1500][random.usize(..3)];
            let mut model = vec![b'x'; random.usize(..scale)];
            let mut text = Text::from(&model[..]);
            for byte in 1..4 {
                let (clone, before) = (text.clone(), model.clone());
                let (offset, len) = (random.usize(..scale), random.usize(..scale));
                text.overwrite(offset, &vec![byte; len]);
                model.resize(model.len().max(offset + len), 0);
                model[offset..offset + len].fill(byte);
                assert_eq!((&*text, &*clone), (&*model, &*before));
            }
        }
    }
}
