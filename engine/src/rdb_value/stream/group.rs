//! A consumer group: its position, its pending entries, then who holds which of them.

use super::{Layout, read_count, read_id, read_raw_id};
use crate::rdb_value::fault::{Fault, require};
use crate::rdb_value::input::Input;
use crate::value::stream::entries::Entries;
use crate::value::stream::{Counters, Delivery, Draft, Group, MAX_COUNT, Position, StreamId};

pub fn read(
    input: &mut Input,
    layout: Layout,
    counters: Counters,
    draft: &mut Draft,
) -> Result<(), Fault> {
    let (name, last_delivered) = (input.string()?, read_id(input)?);
    let entries_read = if layout >= Layout::Counters {
        // An unknown count is stored as -1.
        Some(input.length()?).filter(|&count| count <= MAX_COUNT)
    } else {
        infer_entries_read(last_delivered, counters, draft.entries())
    };
    let position = Position {
        last_delivered,
        entries_read,
    };
    require(draft.add_group(&name, position), "a group is out of order")?;
    let group = draft.last_group().expect("a group was added");

    let mut listed = Listed::read(input)?;
    for _ in 0..input.length()? {
        read_consumer(input, layout, group, &mut listed)?;
    }
    if layout >= Layout::Releases {
        // They come in the order in which they are to be claimed.
        for _ in 0..input.length()? {
            let (id, delivery) = listed.place(input)?;
            delivery.time_ms = 0;
            group.pending.assign(&[id], |_| *delivery);
        }
    }
    listed.hand_to_owners(group)
}

/// Known only at the two ends of the stream, as it is to a later Redis that loads the file.
fn infer_entries_read(id: StreamId, counters: Counters, entries: &Entries) -> Option<u64> {
    match entries.first_id() {
        None => Some(0),
        Some(_) if id == counters.last_id => Some(entries.len()),
        Some(first) => (id <= first).then_some((id == first).into()),
    }
}

fn read_consumer(
    input: &mut Input,
    layout: Layout,
    group: &mut Group,
    listed: &mut Listed,
) -> Result<(), Fault> {
    let (name, seen_ms) = (input.string()?, input.time_ms()?.unwrap_or(0));
    let active_ms = if layout >= Layout::ActiveTimes {
        input.time_ms()?
    } else {
        Some(seen_ms)
    };
    let owner = group.restore_consumer(&name, seen_ms, active_ms);
    require(owner.is_some(), "a consumer comes twice")?;
    for _ in 0..input.length()? {
        listed.place(input)?.1.owner = owner;
    }
    Ok(())
}

/// The pending entries of a group, in the order of their IDs.
#[derive(Default)]
struct Listed {
    ids: Vec<StreamId>,
    deliveries: Vec<Delivery>,
    /// Whether each has been found with a consumer, or among the released.
    is_placed: Vec<bool>,
}

impl Listed {
    fn read(input: &mut Input) -> Result<Self, Fault> {
        let mut listed = Self::default();
        for _ in 0..input.length()? {
            let id = read_raw_id(input)?;
            let is_next = listed.ids.last() < Some(&id);
            require(is_next, "a pending entry is out of order")?;
            listed.ids.push(id);
            listed.deliveries.push(Delivery {
                owner: None,
                time_ms: input.time_ms()?.unwrap_or(0),
                count: read_count(input)?,
            });
            listed.is_placed.push(false);
        }
        Ok(listed)
    }

    /// Reads the ID of one of the entries. Each may be named once.
    fn place(&mut self, input: &mut Input) -> Result<(StreamId, &mut Delivery), Fault> {
        let id = read_raw_id(input)?;
        let index = self.ids.binary_search(&id);
        let index = index.map_err(|_| Fault::Damage("an entry is held but not pending"))?;
        let was_placed = std::mem::replace(&mut self.is_placed[index], true);
        require(!was_placed, "a pending entry is held twice")?;
        Ok((id, &mut self.deliveries[index]))
    }

    fn hand_to_owners(self, group: &mut Group) -> Result<(), Fault> {
        let are_placed = !self.is_placed.contains(&false);
        require(are_placed, "a pending entry has no consumer")?;
        let mut ids = &self.ids[..];
        for run in self.deliveries.chunk_by(PartialEq::eq) {
            let ids = ids.split_off(..run.len()).expect("each has an ID");
            if run[0].owner.is_some() {
                group.pending.assign(ids, |_| run[0]);
            }
        }
        Ok(())
    }
}
