//! `XADD`s of other entries than the standard one.

use fastrand::Rng;

use super::entry::{random_bytes, seeded};
use crate::wire::{Pool, command};

const POOL_ENTRIES: usize = 100_000;

/// Entries with one value of `bytes` that cannot be compressed.
pub fn values(keys: &[String], bytes: usize) -> Pool {
    let mut rng = seeded();
    Pool::render((64 << 20) / bytes, |index, out| {
        let (key, value) = (&keys[index % keys.len()], random_bytes(&mut rng, bytes));
        command(out, &[b"XADD", key.as_bytes(), b"*", b"value", &value]);
    })
}

/// Each entry goes to a random one of `keys`. `fields` gets its number.
fn appends(keys: &[String], fields: impl Fn(&mut Rng, usize) -> Vec<String>) -> Pool {
    let mut rng = seeded();
    Pool::render(POOL_ENTRIES, |index, out| {
        let key = &keys[rng.usize(..keys.len())];
        let head = ["XADD", key, "*"].map(str::to_owned);
        command(out, &[head.into(), fields(&mut rng, index)].concat());
    })
}

/// Each entry has one to eight fields, with names drawn from a thousand.
pub fn varied(keys: &[String]) -> Pool {
    appends(keys, |rng, _| {
        let count = rng.u32(1..=8);
        let pair = |_| {
            [
                format!("field{}", rng.u32(..1000)),
                rng.u32(..100_000).to_string(),
            ]
        };
        (0..count).flat_map(pair).collect()
    })
}

/// A sensor's report: names with values, and whether JSON quotes them.
fn report(rng: &mut Rng, index: usize) -> [(&'static str, String, bool); 8] {
    let site = ["frankfurt", "lyon", "oslo", "porto"][rng.usize(..4)];
    let status = ["ok", "degraded"][usize::from(rng.u8(..50) == 0)];
    let time_ms = 1_800_000_000_000 + index as u64 / 10 + rng.u64(..200);
    [
        ("device", format!("sensor-{:05}", rng.u32(..20_000)), true),
        ("site", site.to_owned(), true),
        ("time", time_ms.to_string(), false),
        (
            "temperature",
            format!("{:.2}", 15.0 + 15.0 * rng.f64()),
            false,
        ),
        ("humidity", format!("{:.1}", 30.0 + 40.0 * rng.f64()), false),
        ("battery", rng.u8(..=100).to_string(), false),
        ("rssi", rng.i8(-95..-40).to_string(), false),
        ("status", status.to_owned(), true),
    ]
}

/// Reports with a field for each reading.
pub fn telemetry(keys: &[String]) -> Pool {
    appends(keys, |rng, index| {
        let pairs = report(rng, index).map(|(name, value, _)| [name.to_owned(), value]);
        pairs.concat()
    })
}

/// The same reports, each as one JSON text.
pub fn json(keys: &[String]) -> Pool {
    appends(keys, |rng, index| {
        let members = report(rng, index).map(|(name, value, is_text)| match is_text {
            true => format!("{name:?}:{value:?}"),
            false => format!("{name:?}:{value}"),
        });
        vec!["data".to_owned(), format!("{{{}}}", members.join(","))]
    })
}
