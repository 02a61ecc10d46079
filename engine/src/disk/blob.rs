//! Shared bytes that never change, and that remember where they are on disk.

use std::ops::Deref;
use std::sync::Arc;

use super::bulk::Home;

#[derive(Debug)]
struct Shared {
    home: Home,
    bytes: Box<[u8]>,
}

/// Clones share the bytes and the home.
#[derive(Clone, Debug)]
pub struct Blob(Arc<Shared>);

impl Blob {
    /// The heap that a blob takes beside its bytes.
    pub const OVERHEAD_BYTES: usize = 2 * size_of::<usize>() + size_of::<Shared>();

    pub fn home(&self) -> &Home {
        &self.0.home
    }
}

impl<Bytes: Into<Box<[u8]>>> From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self(Arc::new(Shared {
            home: Home::default(),
            bytes: bytes.into(),
        }))
    }
}

impl Deref for Blob {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.0.bytes
    }
}
