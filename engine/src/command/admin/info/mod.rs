//! `INFO`: choosing its sections, and the form of their text.

mod following;
mod persistence;
mod replication;
mod sections;

use std::fmt::{Display, Write};

pub(super) use sections::total_stats;

use crate::command::parse::is;
use crate::command::{Error, Session};

struct Section {
    title: &'static str,
    /// Whether a bare `INFO` has it.
    is_default: bool,
    write: fn(&mut Text, &Session),
}

const fn usual(title: &'static str, write: fn(&mut Text, &Session)) -> Section {
    Section {
        title,
        is_default: true,
        write,
    }
}

const SECTIONS: &[Section] = &[
    usual("Server", sections::server),
    usual("Clients", sections::clients),
    usual("Memory", sections::memory),
    usual("Persistence", persistence::write),
    usual("Stats", sections::stats),
    usual("Replication", replication::write),
    usual("CPU", sections::cpu),
    usual("Cores", sections::cores),
    usual("Modules", |_, _| {}),
    Section {
        is_default: false,
        ..usual("Commandstats", sections::command_stats)
    },
    usual("Errorstats", sections::error_stats),
    Section {
        is_default: false,
        ..usual("Latencystats", sections::latency_stats)
    },
    usual("Cluster", |text, session| {
        text.field("cluster_enabled", u8::from(session.config.cluster_enabled))
    }),
    usual("Keyspace", sections::keyspace),
];

impl Section {
    fn is_named_by(&self, word: &[u8]) -> bool {
        is(word, self.title)
            || is(word, "all")
            || is(word, "everything")
            || (self.is_default && is(word, "default"))
    }
}

#[derive(Default)]
struct Text(String);

impl Text {
    fn heading(&mut self, title: &str) {
        let gap = if self.0.is_empty() { "" } else { "\r\n" };
        write!(self.0, "{gap}# {title}\r\n").expect("a string takes any text");
    }

    fn field(&mut self, name: impl Display, value: impl Display) {
        write!(self.0, "{name}:{value}\r\n").expect("a string takes any text");
    }

    /// A number of bytes, and then the same for people to read.
    fn size(&mut self, name: &str, bytes: u64) {
        self.field(name, bytes);
        let power = bytes.max(1).ilog(1024);
        let unit = char::from(b"BKMGTPE"[power as usize]);
        let (amount, decimals) = (bytes as f64 / 1024_f64.powi(power as i32), power.min(1) * 2);
        self.field(
            format_args!("{name}_human"),
            format_args!("{amount:.*}{unit}", decimals as usize),
        );
    }
}

pub fn info(session: &mut Session, args: &[&[u8]]) -> Result<(), Error> {
    let words = match &args[1..] {
        [] => &[&b"default"[..]],
        words => words,
    };
    session.interpreters.report_memory(&session.server.scripts);
    let mut text = Text::default();
    for section in SECTIONS {
        if words.iter().any(|word| section.is_named_by(word)) {
            text.heading(section.title);
            (section.write)(&mut text, session);
        }
    }
    session.reply.verbatim("txt", text.0);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_shown_in_the_largest_unit_that_fits() {
        for (bytes, shown) in [
            (0, "0B"),
            (1023, "1023B"),
            (1536, "1.50K"),
            (5 << 30, "5.00G"),
        ] {
            let mut text = Text::default();
            text.size("x", bytes);
            assert_eq!(text.0, format!("x:{bytes}\r\nx_human:{shown}\r\n"));
        }
    }
}
