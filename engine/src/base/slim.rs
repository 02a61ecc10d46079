//! Boxes without alignment, which leave room for the tags of the enums around them. They let any
//! value fit 16 bytes.

use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

/// A `Box<[u8]>` of under 4 GiB, in 12 bytes.
#[repr(Rust, packed)]
pub struct SlimBytes {
    /// With `len`, the parts of a box that this alone owns.
    start: NonNull<u8>,
    len: u32,
}

// SAFETY: it owns its bytes as a box does, and lends them on the same terms.
unsafe impl Send for SlimBytes {}
// SAFETY: as above.
unsafe impl Sync for SlimBytes {}

impl SlimBytes {
    #[inline]
    fn as_ptr(&self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.start.as_ptr(), self.len as usize)
    }
}

impl From<Vec<u8>> for SlimBytes {
    #[inline]
    fn from(bytes: Vec<u8>) -> Self {
        Self {
            len: bytes.len().try_into().expect("the bytes are few"),
            start: NonNull::from(Box::leak(bytes.into_boxed_slice())).cast(),
        }
    }
}

impl From<SlimBytes> for Vec<u8> {
    #[inline]
    fn from(bytes: SlimBytes) -> Self {
        let bytes = std::mem::ManuallyDrop::new(bytes);
        // SAFETY: the parts are those of a box, and their owner is never dropped.
        unsafe { Box::from_raw(bytes.as_ptr()) }.into_vec()
    }
}

impl Drop for SlimBytes {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the parts are those of a box, and this is their last use.
        drop(unsafe { Box::from_raw(self.as_ptr()) });
    }
}

impl Deref for SlimBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes live as long as `self`, which is borrowed.
        unsafe { &*self.as_ptr() }
    }
}

impl DerefMut for SlimBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the bytes live as long as `self`, which alone owns them and is borrowed mutably.
        unsafe { &mut *self.as_ptr() }
    }
}

impl Clone for SlimBytes {
    fn clone(&self) -> Self {
        self.to_vec().into()
    }
}

impl Default for SlimBytes {
    #[inline]
    fn default() -> Self {
        Vec::new().into()
    }
}

#[repr(Rust, packed)]
pub struct SlimBox<T: ?Sized>(pub Box<T>);

impl<T: ?Sized> Deref for SlimBox<T> {
    type Target = T;

    #[inline]
    #[expect(
        clippy::explicit_auto_deref,
        reason = "the box itself may be unaligned"
    )]
    fn deref(&self) -> &T {
        &*self.0
    }
}

impl<T: ?Sized> DerefMut for SlimBox<T> {
    #[inline]
    #[expect(
        clippy::explicit_auto_deref,
        reason = "the box itself may be unaligned"
    )]
    fn deref_mut(&mut self) -> &mut T {
        &mut *self.0
    }
}

impl<T: Clone> Clone for SlimBox<T> {
    fn clone(&self) -> Self {
        Self(Box::new(T::clone(self)))
    }
}
