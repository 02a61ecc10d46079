//! Makes a random episode: some dozens of writes from several connections.

use fastrand::Rng;
use ringtide_tests::Command;

use crate::grammar::{Expander, Family, Grammar, Line, Use};

/// Sends each command by itself and pauses after its reply. It never blocks for long, subscribes
/// or opens a transaction.
pub const SOLO: usize = 4;
pub const NAMES: [char; 5] = ['a', 'b', 'c', 'd', 'm'];

/// One write by one connection.
#[derive(Clone)]
pub struct Step {
    pub who: usize,
    pub commands: Vec<Command>,
}

/// Words that a spoiled command gets. None is a short time, which would make speed matter.
const JUNK: [&str; 16] = [
    "",
    "junk",
    "0",
    "-1",
    "-0",
    "+100000",
    "0100000",
    "100000.5",
    "1e400",
    "nan",
    "1-x",
    "5-5-5",
    "9223372036854775807",
    "9223372036854775808",
    "-9223372036854775808",
    "18446744073709551616",
];

/// Draws on the families named in `only`, or else on a random few.
pub fn generate(grammar: &Grammar, only: &[String], seed: u64) -> Vec<Step> {
    let mut expander = Expander::new(grammar, seed);
    let rng = &mut expander.rng;
    let mut families: Vec<_> = grammar.families.iter().collect();
    if only.is_empty() {
        let main = rng
            .choice([
                "streams",
                "streams",
                "lists",
                "strings",
                "hashes",
                "sets",
                "sorted-sets",
                "keys",
                "pubsub",
            ])
            .expect("there are some");
        families.retain(|family| family.name == main || rng.u8(..4) == 0);
    } else {
        families.retain(|family| only.iter().any(|name| name == family.name));
    }
    let steps = Vec::new();
    Author {
        expander,
        families,
        steps,
    }
    .write()
}

struct Author<'a> {
    expander: Expander<'a>,
    families: Vec<&'a Family>,
    steps: Vec<Step>,
}

impl<'a> Author<'a> {
    fn write(mut self) -> Vec<Step> {
        for who in 0..NAMES.len() {
            if self.expander.rng.bool() {
                self.push(who, vec!["HELLO 3".into()]);
            }
        }
        for family in self.families.clone() {
            for opening in &family.openings {
                let commands = self.expander.commands(opening);
                // The first connection stays free to act, and the last one listens.
                let listens = commands.iter().any(changes_subscriptions);
                if self.expander.rng.u8(..5) > 0 {
                    let who = if listens { SOLO - 1 } else { 0 };
                    commands
                        .into_iter()
                        .for_each(|one| self.push(who, vec![one]));
                }
            }
        }
        for _ in 0..self.expander.rng.usize(20..100) {
            self.write_step();
        }
        for family in self.families.clone() {
            for closing in &family.closings {
                let commands = self.expander.commands(closing);
                self.push(SOLO, commands);
            }
        }
        self.steps
    }

    fn write_step(&mut self) {
        let who = self.expander.rng.usize(..SOLO);
        let line = self.pick_line();
        let mut commands = self.expand(line);
        match (line.usage, self.expander.rng.u8(..10)) {
            (Use::Solo, _) => return self.push(SOLO, commands),
            (Use::Free, 0) if self.has("transactions") => {
                commands.insert(0, "MULTI".into());
                self.extend(&mut commands, |_| true);
                commands.push("EXEC".into());
            }
            (Use::Free, 1 | 2) => {
                self.extend(&mut commands, |last| !ends_pipeline(last));
            }
            _ => {}
        }
        // Someone must be left to wake the others.
        let stalls = commands.iter().any(may_stall);
        self.push(if stalls { who.max(1) } else { who }, commands);
    }

    fn extend(&mut self, commands: &mut Vec<Command>, may_follow: impl Fn(&Command) -> bool) {
        for _ in 0..self.expander.rng.u8(1..6) {
            let line = self.pick_line();
            if line.usage == Use::Free && commands.last().is_some_and(&may_follow) {
                commands.extend(self.expand(line));
            }
        }
    }

    fn pick_line(&mut self) -> &'a Line {
        let lines = || self.families.iter().flat_map(|&family| &family.lines);
        let mut ticket = self
            .expander
            .rng
            .u32(..lines().map(|l| l.weight).sum::<u32>());
        for line in lines() {
            match ticket.checked_sub(line.weight) {
                Some(rest) => ticket = rest,
                None => return line,
            }
        }
        unreachable!("the ticket is below the sum of the weights")
    }

    fn expand(&mut self, line: &Line) -> Vec<Command> {
        let mut commands = self.expander.commands(&line.template);
        // Redis answers twice if `SET ... GET` comes with a malformed digest.
        let has = |keyword| commands[0].mentions(keyword);
        let is_fragile = has("GET") && (has("IFDEQ") || has("IFDNE"));
        if line.usage == Use::Free && self.expander.rng.u8(..7) == 0 && !is_fragile {
            spoil(&mut commands[0].0, &mut self.expander.rng);
            // Redis lets the count of added entries overflow.
            if commands[0].mentions("ENTRIESADDED") {
                commands[0].0.retain(|word| word != b"9223372036854775807");
            }
        }
        commands
    }

    fn has(&self, name: &str) -> bool {
        self.families.iter().any(|family| family.name == name)
    }

    fn push(&mut self, who: usize, commands: Vec<Command>) {
        self.steps.push(Step { who, commands });
    }
}

pub fn changes_subscriptions(command: &Command) -> bool {
    command.keyword(0).ends_with("SUBSCRIBE")
}

/// Without arguments the number of confirmations is unknown.
pub fn leaves_all_channels(command: &Command) -> bool {
    changes_subscriptions(command) && command.0.len() == 1
}

/// What followed would race with the rest of a waker's pipeline, or be hard to pair with replies.
fn ends_pipeline(command: &Command) -> bool {
    command.may_block() || leaves_all_channels(command)
}

/// Whether the command may leave its connection unable to run most others.
fn may_stall(command: &Command) -> bool {
    command.may_block() || changes_subscriptions(command)
}

/// Makes one of the mistakes that a caller could make. The result may still be valid.
fn spoil(words: &mut Vec<Vec<u8>>, rng: &mut Rng) {
    let junk = JUNK[rng.usize(..JUNK.len())].into();
    if words.len() == 1 {
        return words.push(junk);
    }
    let at = rng.usize(1..words.len());
    match rng.u8(..9) {
        0 => drop(words.remove(at)),
        1 => words.truncate(at),
        2 => words.insert(at + 1, junk),
        3 => words
            .iter_mut()
            .for_each(|word| word.make_ascii_lowercase()),
        4 => {
            let option = words[at..words.len().min(at + 2)].to_vec();
            words.splice(at..at, option);
        }
        _ => words[at] = junk,
    }
}
