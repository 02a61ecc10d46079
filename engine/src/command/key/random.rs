//! `RANDOMKEY`, which gives each key of each shard the same chance.

use crate::command::{Context, Error};
use crate::keyspace::Keyspace;

/// After so many draws of keys that have expired, a walk finds one that has not.
const MAX_DRAWS: usize = 100;

pub fn randomkey(Context { keys, reply, .. }: &mut Context, _: &[&[u8]]) -> Result<(), Error> {
    match draw_live(keys).or_else(|| first_live(keys)) {
        Some((held, position)) => {
            reply.bulk(&*keys.shards[held].database(keys.db).record(position).name)
        }
        None => reply.null_bulk(),
    }
    Ok(())
}

fn draw_live(keys: &mut Keyspace) -> Option<(usize, u32)> {
    for _ in 0..MAX_DRAWS {
        let (held, position) = draw(keys)?;
        let database = keys.shards[held].database(keys.db);
        if !database.is_expired(position, keys.now_ms) {
            return Some((held, position));
        }
        keys.expire(held, keys.db, position);
    }
    None
}

fn draw(keys: &Keyspace) -> Option<(usize, u32)> {
    let databases = keys.shards.iter().map(|shard| shard.database(keys.db));
    let mut rank = fastrand::choice(0..databases.clone().map(|it| it.len()).sum())?;
    for (held, database) in databases.enumerate() {
        match rank.checked_sub(database.len()) {
            Some(rest) => rank = rest,
            None => return Some((held, database.positions(rank).next()?)),
        }
    }
    None
}

fn first_live(keys: &Keyspace) -> Option<(usize, u32)> {
    keys.shards.iter().enumerate().find_map(|(held, shard)| {
        let database = shard.database(keys.db);
        let is_live = |position: &u32| !database.is_expired(*position, keys.now_ms);
        Some((held, database.positions(0).find(is_live)?))
    })
}
