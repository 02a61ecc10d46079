//! Where their keys stand, and what is done to them.

use crate::command::spec::{KeySpec, Place, flags};

pub const MEASURES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RO))];
pub const READS: &[KeySpec] = &[read(Place::At(1))];
pub const INSERTS: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | INSERT))];
pub const UPDATES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | UPDATE))];
pub const READS_AND_UPDATES: &[KeySpec] =
    &[KeySpec(Place::At(1), flags!(Access: RW | ACCESS | UPDATE))];
pub const DELETES: &[KeySpec] = &[KeySpec(Place::At(1), flags!(Access: RW | DELETE))];
pub const POPS: &[KeySpec] = &[popped(Place::At(1))];
pub const DESTINATION: KeySpec = KeySpec(Place::At(1), flags!(Access: OW | UPDATE));

pub const fn read(place: Place) -> KeySpec {
    KeySpec(place, flags!(Access: RO | ACCESS))
}

pub const fn popped(place: Place) -> KeySpec {
    KeySpec(place, flags!(Access: RW | ACCESS | DELETE))
}

/// Every argument from `first` on, but for the last `spare`.
pub const fn each(first: usize, spare: usize) -> Place {
    Place::From {
        first,
        step: 1,
        spare,
    }
}
