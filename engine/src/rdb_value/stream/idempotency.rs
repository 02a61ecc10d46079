//! A stream's idempotency records: the limits, each producer's messages, and two totals.

use super::{read_count, read_id};
use crate::rdb_value::fault::{Fault, require};
use crate::rdb_value::input::Input;
use crate::value::stream::{Idempotency, IdempotencyLimits, Remembered, StreamId};

struct Producer {
    name: Vec<u8>,
    /// Oldest first.
    messages: Vec<(Vec<u8>, StreamId)>,
}

pub fn read(input: &mut Input) -> Result<Idempotency, Fault> {
    let limits = IdempotencyLimits {
        duration_s: read_limit(input)?,
        max_messages: read_limit(input)?,
    };
    let mut producers = Vec::new();
    for _ in 0..input.length()? {
        let (name, mut messages) = (input.string()?, Vec::new());
        for _ in 0..input.length()? {
            messages.push((input.string()?, read_id(input)?));
        }
        producers.push(Producer { name, messages });
    }
    let totals = (read_count(input)?, read_count(input)?);
    let mut idempotency = Idempotency::restore(limits, totals);
    for producer in &producers {
        restore(&mut idempotency, producer)?;
    }
    Ok(idempotency)
}

fn read_limit(input: &mut Input) -> Result<u32, Fault> {
    let limit = u32::try_from(input.length()?).ok();
    let limit = limit.filter(|&limit| limit > 0);
    limit.ok_or(Fault::Damage("a limit on idempotent IDs is out of range"))
}

fn restore(idempotency: &mut Idempotency, producer: &Producer) -> Result<(), Fault> {
    let Some((_, first)) = producer.messages.first() else {
        return Ok(());
    };
    let lifetime_ms = u64::from(idempotency.limits().duration_s) * 1000;
    let mut expires_ms = first.ms.saturating_add(lifetime_ms);
    let is_new = idempotency.restore_producer(&producer.name, expires_ms);
    require(is_new, "a producer comes twice")?;
    for &(ref message, id) in &producer.messages {
        expires_ms = expires_ms.max(id.ms.saturating_add(lifetime_ms));
        let remembered = Remembered {
            message,
            id,
            expires_ms,
        };
        let is_new = idempotency.restore_message(&producer.name, remembered);
        require(is_new, "an idempotent ID comes twice")?;
    }
    Ok(())
}
