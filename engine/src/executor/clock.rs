//! The wall clock that work on a shard sees.
//!
//! A batch runs at the time of its round, and not at that of the turn which takes it. That turn may
//! have begun before the request was sent, and differs from shard to shard. So a time to live never
//! starts early, and the parts of a round agree on which keys have expired.

use super::Runner;
use crate::keyspace::Shard;

/// The time of the turn, while the runner shows another.
#[must_use]
pub struct TurnTime(u64);

impl Runner {
    /// Sets the clock to `unix_us`, or to the latest time that one of the shards has seen.
    #[inline]
    pub(super) fn set_clock(&mut self, shards: &mut [Box<Shard>], unix_us: u64) -> TurnTime {
        let turn_us = self.now.unix_us.max(unix_us);
        // The machine's clock may have stepped back, which the shards then have to follow.
        let seen_us = shards.iter().map(|shard| shard.clock_us.min(turn_us));
        self.now.unix_us = seen_us.fold(unix_us, u64::max);
        (shards.iter_mut()).for_each(|shard| shard.clock_us = self.now.unix_us);
        TurnTime(turn_us)
    }

    #[inline]
    pub(super) fn restore_clock(&mut self, TurnTime(turn_us): TurnTime) {
        self.now.unix_us = turn_us;
    }
}

#[cfg(test)]
mod tests {
    use crate::storage::tests::rig::{Rig, key_on};

    /// Runs `commands` from the second core. The first one takes its part 50 ms later.
    fn ask_with_a_late_shard(rig: &mut Rig, commands: &str) -> String {
        rig.send(1, commands);
        rig.step();
        rig.pass_ms(50);
        rig.received(1)
    }

    #[test]
    fn the_parts_of_a_round_run_at_one_time() {
        let (mut rig, near, far) = (Rig::new(2, &[]), key_on(1, 2), key_on(0, 2));
        // The logs are opened first, or the writes would wait for that.
        rig.ask(&format!("MSET {near} v {far} v"));
        let set = format!("MULTI;SET {near} v PX 70;SET {far} v PX 70;EXEC");
        ask_with_a_late_shard(&mut rig, &set);
        let deadline = |rig: &mut Rig, key| rig.ask(&format!("PEXPIRETIME {key}"));
        assert_eq!(deadline(&mut rig, &near), deadline(&mut rig, &far));

        let exists = format!("EXISTS {near} {far}");
        assert_eq!(ask_with_a_late_shard(&mut rig, &exists), ":2");
        assert_eq!(rig.ask_on(1, &exists), ":0");
    }

    #[test]
    fn a_lock_runs_at_the_time_of_its_round() {
        let (mut rig, near, far) = (Rig::new(2, &[]), key_on(1, 2), key_on(0, 2));
        rig.ask(&format!("SET {far} v PX 20"));
        let copy = format!("COPY {far} {near}");
        assert_eq!(ask_with_a_late_shard(&mut rig, &copy), ":1");
        assert_eq!(rig.ask(&format!("EXISTS {near} {far}")), ":0");
    }
}
