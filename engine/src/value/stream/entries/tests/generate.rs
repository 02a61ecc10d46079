//! Random IDs and fields that lie near the edges of the format.

use fastrand::Rng;

use super::Fields;
use crate::value::stream::id::StreamId;

pub fn id_after(rng: &mut Rng, id: StreamId) -> StreamId {
    let any = |rng: &mut Rng| rng.u64(..) >> rng.u32(1..64);
    match rng.u8(..20) {
        0..3 => StreamId::new(id.ms + 1, 0),
        3 => StreamId::new(id.ms + rng.u64(1..1000), 0),
        4 => StreamId::new(id.ms + 1 + (any(rng) >> 8), any(rng)),
        5 => StreamId::new(id.ms + 1, u64::MAX - rng.u64(..2)),
        6 => StreamId::from_u128(id.to_u128() + rng.u128(1..300)),
        _ => id.next().unwrap(),
    }
}

fn digits(rng: &mut Rng) -> String {
    let most = [1, 3, 5, 9, 21][rng.usize(..5)];
    let digit = |rng: &mut Rng| char::from(*rng.choice(b"0001599").unwrap());
    (0..rng.usize(..=most)).map(|_| digit(rng)).collect()
}

/// Values of one `style` resemble each other.
pub fn value(rng: &mut Rng, style: u8) -> Vec<u8> {
    let text = match style {
        0 => digits(rng),
        1 => format!("SYM{}", digits(rng)),
        2 => format!("-{}.{}", digits(rng), digits(rng)),
        3 => format!("{}.{:02}", digits(rng), rng.u8(..100)),
        4 => format!("{:016}", rng.u64(..10u64.pow(16)) >> rng.u32(..60)),
        5 => format!(
            "{}{}",
            "s".repeat([5, 6, 9, 28, 31, 49, 96][rng.usize(..7)]),
            digits(rng)
        ),
        6 => ["BUY", "SELL", "", "B", "cancelled"][rng.usize(..5)].into(),
        7 => format!(r#"{{"a long key here":{},"and another":1}}"#, digits(rng)),
        8 => "x".repeat(rng.usize(..400)),
        9 => format!("{}.{:015}", rng.u8(..11), rng.u64(..1000)),
        10 => (0..rng.usize(..6))
            .map(|_| char::from(*rng.choice(b"/09:.").unwrap()))
            .collect(),
        _ => return (0..rng.usize(..12)).map(|_| rng.u8(..)).collect(),
    };
    text.into_bytes()
}

pub const STYLES: u8 = 12;

/// Names, each with the style of its values.
pub struct Shapes(Vec<Vec<(Vec<u8>, u8)>>);

impl Shapes {
    pub fn new(rng: &mut Rng) -> Self {
        let field = |rng: &mut Rng| {
            let style = rng.u8(..STYLES);
            (value(rng, style), rng.u8(..STYLES))
        };
        let shapes = [1, 1, 3, 30][rng.usize(..4)];
        let shape = |_| (0..rng.usize(1..6)).map(|_| field(rng)).collect();
        Self((0..shapes).map(shape).collect())
    }

    pub fn fields(&self, rng: &mut Rng) -> Fields {
        let shape = &self.0[rng.usize(..self.0.len())];
        let pair = |(name, usual): &(Vec<u8>, u8)| {
            let odd = rng.u8(..STYLES * 8);
            [
                name.clone(),
                value(rng, if odd < STYLES { odd } else { *usual }),
            ]
        };
        shape.iter().flat_map(pair).collect()
    }
}
