//! Commands through one to three real cores, against a model.
//!
//! Input: choices. In half of the inputs some steps are soup, which is any command with any
//! arguments. The model cannot follow those, so from the first one on replies need only be RESP.
//! With a log, a restart at the end must find what the server held. Half of those runs keep
//! their saved blocks on disk alone.

#![no_main]

mod delays;
mod groups;
mod keys;
mod lists;
mod members;
mod model;
mod orders;
mod policies;
mod redrives;
mod rules;
mod scripts;
mod soup;
mod streams;
mod subscribers;

use std::env;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use ringtide_engine::{Config, SyncPolicy};
use ringtide_fuzz::choices::Choices;
use ringtide_fuzz::contents;
use ringtide_fuzz::folder::Memory;
use ringtide_fuzz::rig::{Link, Rig, START, USED_BYTES};
use ringtide_resp::Value;

use model::{Args, Model, blurred, ok, show};
use policies::Task;

const MOST_STEPS: usize = 200;
/// An entry that comes of age goes by the next multiple of this.
const AGEING_GRAIN_MS: u64 = 100;

static SHOWS_COMMANDS: LazyLock<bool> = LazyLock::new(|| env::var_os("SHOW_COMMANDS").is_some());

fuzz_target!(|data: &[u8]| {
    let choices = &mut Choices(data);
    let (mut config, folder) = (Config::default(), Memory::default());
    config.threads = 1 + choices.below(3);
    config.stream_node_max_entries = choices.pick(&[3, 1, 100]);
    let packed = [128, 3, 0][data.len() % 3];
    config.hash_max_listpack_entries = packed;
    config.set_max_listpack_entries = packed;
    config.zset_max_listpack_entries = packed;
    config.appendfsync = choices.pick(&[SyncPolicy::EverySecond, SyncPolicy::Always]);
    let (has_log, has_soup) = (choices.one_in(3), choices.one_in(2));
    if has_log && data.len().is_multiple_of(2) {
        // Memory is always short and never exceeded, so every block that is saved leaves it.
        config.maxmemory = USED_BYTES;
    }
    let has_cold_blocks = config.maxmemory > 0;
    let mut rig = Rig::start(config, has_log.then_some(&folder), START).unwrap();
    let mut run = Run {
        links: [(); 3].map(|()| rig.connect()),
        rig,
        model: Model::default(),
        expected: Vec::new(),
        is_modelled: true,
        is_meddled: false,
    };
    for _ in 0..MOST_STEPS {
        if choices.is_empty() {
            break;
        }
        run.step(choices, has_log, has_soup);
        if has_cold_blocks && policies::may_spare_more(&run.model) {
            (run.is_modelled, run.is_meddled) = (false, true);
        }
        run.tend_policies();
    }
    run.collect();
    for link in run.links {
        run.rig.disconnect(link);
    }
    if has_log {
        run.rig.pass_time(run.until_ageing_ms());
        run.rig.outlast_pauses();
        let before = (!run.is_meddled).then(|| contents::read(&mut run.rig));
        let mut restarted = Rig::reopen(1 + data.len() % 3, &folder, run.rig.now).unwrap();
        restarted.outlast_pauses();
        let after = contents::read(&mut restarted);
        before.inspect(|before| assert_eq!(&after, before));
    }
});

struct Run<'a> {
    rig: Rig<'a>,
    /// Commands go to the first.
    links: [Link; 3],
    model: Model,
    /// The commands that are on their way, with their replies.
    expected: Vec<(Args, Value)>,
    is_modelled: bool,
    /// Soup may have locked clients out, or stopped the server.
    is_meddled: bool,
}

impl Run<'_> {
    fn step(&mut self, choices: &mut Choices, has_log: bool, has_soup: bool) {
        self.model.now_ms = self.rig.now.unix_ms();
        match choices.below(32) {
            0 | 1 => {
                self.collect();
                self.links.rotate_left(1);
            }
            2 => {
                self.collect();
                self.rig.pass_time(choices.pick(&[1, 5, 1100, 200_000]));
            }
            3 => self.transaction(choices),
            4 if has_log => self.send(vec!["SAVE".into()], ok()),
            5 if !self.is_modelled => {
                self.collect();
                self.rig.disconnect(self.links[0]);
                self.rig.now.unix_us -= choices.pick(&[0, 0, 3000, 5_000_000]);
            }
            6 if self.is_modelled => self.follow(choices),
            7 if self.is_modelled && choices.one_in(4) => self.conflate(choices),
            8 if self.is_modelled && choices.one_in(4) => self.keep_last_values(choices),
            16.. if has_soup => {
                if self.is_modelled {
                    self.collect();
                    self.is_modelled = false;
                }
                let args = soup::command(choices);
                self.is_meddled |= soup::meddles(&args);
                self.send(args, Value::Null);
            }
            _ => {
                let (args, reply) = self.model.command(choices);
                self.send(args, reply);
            }
        }
    }

    fn until_ageing_ms(&self) -> u64 {
        let now_ms = self.rig.now.unix_ms();
        now_ms.next_multiple_of(AGEING_GRAIN_MS) - now_ms
    }

    /// Lets the server and the model both do what policies ask for. Where the order of that work is
    /// free and could matter, the model gives up.
    fn tend_policies(&mut self) {
        while self.is_modelled && policies::are_in_use(&self.model) {
            self.collect();
            self.model.now_ms = self.rig.now.unix_ms();
            self.model.drop_dead_keys();
            let tasks = policies::tasks(&self.model);
            let Some(&(key, task)) = tasks.first() else {
                return;
            };
            self.rig.outlast_pauses();
            let is_of_group = |it: &(_, Task)| matches!(it.1, Task::Group(_));
            if tasks.len() > 1 && tasks.iter().any(is_of_group) {
                self.is_modelled = false;
            } else if task == (Task::Trim { is_by_age: true }) && self.until_ageing_ms() > 0 {
                self.rig.pass_time(self.until_ageing_ms());
            } else {
                while policies::tasks(&self.model).contains(&(key, task)) {
                    let old = rules::streams(&self.model);
                    policies::perform(&mut self.model, key, task);
                    rules::fill_in(&mut self.model, &old);
                }
            }
        }
    }

    fn transaction(&mut self, choices: &mut Choices) {
        let (before, mut replies) = (self.model.clone(), Vec::new());
        self.send(vec!["MULTI".into()], ok());
        for _ in 0..choices.below(6) {
            let (args, reply) = self.model.command(choices);
            self.send(args, Value::Simple("QUEUED".into()));
            replies.push(reply);
        }
        if choices.one_in(8) {
            self.model = before;
            self.send(vec!["DISCARD".into()], ok());
        } else {
            self.send(vec!["EXEC".into()], Value::Array(replies));
        }
    }

    fn send(&mut self, args: Args, reply: Value) {
        if !self.rig.is_open(self.links[0]) {
            self.links[0] = self.rig.connect();
        }
        if *SHOWS_COMMANDS {
            eprintln!("{}", show(&args));
        }
        self.rig.send(self.links[0], &args);
        self.expected.push((args, reply));
    }

    fn collect(&mut self) {
        self.rig.settle();
        let [replies, ..] = self.links.map(|link| self.rig.receive(link));
        let expected = std::mem::take(&mut self.expected);
        if self.is_modelled {
            assert_eq!(replies.len(), expected.len());
            for (reply, (args, expected)) in replies.into_iter().zip(expected) {
                assert_eq!(blurred(reply), expected, "{}", show(&args));
            }
        }
    }
}
