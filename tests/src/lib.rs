//! Runs the real `ringtide` binary and talks to it over loopback.
//!
//! ```no_run
//! use ringtide_tests::Server;
//!
//! let server = Server::start(2);
//! let mut client = server.client();
//! let key = server.key_on(1, "jobs");
//! client.check(format!("RPUSH {key} a b"), ":2");
//! client.check(format!("LRANGE {key} 0 -1"), r#"["a" "b"]"#);
//! ```

mod binary;
pub mod cases;
mod client;
mod command;
mod examples;
mod group;
mod history;
mod inventory;
mod manual;
mod network;
mod parallel;
mod reply;
mod scraper;
mod server;
mod slot;
mod usage;
mod wait;

pub use binary::binary;
pub use client::Client;
pub use command::Command;
pub use examples::run_examples;
pub use group::{Endpoint, Group, Site};
pub use history::{History, Verdict};
pub use inventory::inventory;
pub use manual::{check_generated, page_path};
pub use network::Network;
pub use parallel::{alongside, in_parallel};
pub use reply::Reply;
pub use scraper::Scraper;
pub use server::{Launch, Server, reserve_port};
pub use slot::key_on;
pub use wait::{PATIENCE, wait_until};

/// One shard; one for each CPU of a small machine; and more shards than it has CPUs.
pub const THREAD_COUNTS: [usize; 3] = [1, 2, 5];

/// Runs `test` against a new server at each of [`THREAD_COUNTS`].
pub fn at_each_thread_count(test: impl Fn(&Server)) {
    for threads in THREAD_COUNTS {
        test(&Server::start(threads));
    }
}
