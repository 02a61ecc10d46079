//! Names for keys that land on a chosen shard.

const SLOTS: usize = 16384;

/// CRC-16/XMODEM, which gives a key its Redis Cluster slot.
fn crc16(bytes: &[u8]) -> u16 {
    bytes.iter().fold(0, |crc, &byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| {
            (crc << 1) ^ ((crc >> 15) * 0x1021)
        })
    })
}

/// `stem` with the first number appended that puts it on `shard` of `threads`, in a new folder.
/// Shards wrap around, so one test can run at any thread count. The stem must hold no hash tag.
pub fn key_on(shard: usize, threads: usize, stem: &str) -> String {
    let shard_of = |key: &str| usize::from(crc16(key.as_bytes())) % SLOTS % threads;
    (0..u32::MAX)
        .map(|number| format!("{stem}{number}"))
        .find(|key| shard_of(key) == shard % threads)
        .expect("every shard owns a slot")
}

#[test]
fn the_checksum_has_the_standard_check_value() {
    assert_eq!(crc16(b"123456789"), 0x31c3);
}
