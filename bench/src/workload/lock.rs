//! A lock's script: it renews the lease of whoever holds the token.

use super::entry::seeded;
use super::{Measured, Shape, ensure_count};
use crate::figure::Figure;
use crate::session::Session;
use crate::wire::{Pipeline, Pool, command, each};

const RENEW: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then \
    return redis.call('PEXPIRE', KEYS[1], ARGV[2]) end return 0";
const LOCKS: usize = 1000;
const POOL_REQUESTS: usize = 50_000;

pub fn renew(session: &mut Session, shape: Shape) -> Measured {
    let sha = session.control.text(&["SCRIPT", "LOAD", RENEW])?;
    let mut rng = seeded();
    let locks: Vec<_> = (0..LOCKS)
        .map(|index| {
            let token = format!("{:032x}", rng.u128(..));
            (session.key(&format!("lock:{index}")), token)
        })
        .collect();
    for (key, token) in &locks {
        session.control.call(&["SET", key, token])?;
    }
    let pool = Pool::render(POOL_REQUESTS, |index, out| {
        let (key, token) = &locks[if index < LOCKS {
            index
        } else {
            rng.usize(..LOCKS)
        }];
        command(out, &["EVALSHA", &sha, "1", key, token, "3600000"]);
    });
    let holder = |index| {
        let requests = pool.requests(index * POOL_REQUESTS / shape.connections);
        Pipeline::new(
            shape.depth,
            requests,
            each(|reply| reply.literal(b":1\r\n")),
        )
    };
    let mut holders: Vec<_> = (0..shape.connections).map(holder).collect();
    let usage = session.run(&mut holders)?;

    let has_lease = session.control.integer(&["PERSIST", &locks[0].0])?;
    ensure_count("PERSIST of the first lock", has_lease, 1)?;
    let renewals = holders.iter().map(Pipeline::answered).sum();
    Ok(vec![Figure::rate("renewals", renewals, usage.elapsed)])
}
