//! The protocol between the hosts of a group: its handshake, its frames and its messages.

#![no_main]

use libfuzzer_sys::fuzz_target;
// For the limit on allocations.
use ringtide_fuzz as _;

fuzz_target!(|input: &[u8]| ringtide_group::fuzzing::check(input));
