//! What the data folder keeps through kills, restarts, damage and a full disk.

mod checkpoints;
mod cold;
mod damage;
pub mod folder;
mod format;
mod full_disk;
mod history;
mod image;
mod kills;
mod memory;
mod ordered;
mod restarts;
mod unread;

use ringtide_tests::Launch;

/// Each thread count and each policy, for tests in which the two do not interact.
const SETUPS: [(usize, &str); 3] = [(1, "always"), (2, "no"), (5, "everysec")];

/// Thread counts in which each follows each.
const THREAD_TOUR: [usize; 9] = [1, 2, 2, 5, 5, 1, 5, 2, 1];

/// For a test that must know what is in the checkpoint and what in the log.
const NO_AUTOMATIC_CHECKPOINTS: &[&str] = &["--auto-aof-rewrite-percentage", "0"];

/// Blocks are small, so that short streams have sealed ones.
fn launch(threads: usize, policy: &str) -> Launch {
    Launch::ringtide(threads).flags(&["--appendfsync", policy, "--stream-node-max-entries", "8"])
}

fn variable(name: &str, default: u64) -> u64 {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is no number"))
    };
    std::env::var(name).map_or(default, parse)
}

fn seed() -> u64 {
    variable("RINGTIDE_SEED", 1)
}
