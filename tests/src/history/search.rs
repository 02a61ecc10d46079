//! The search for an order: depth first, and never twice from the same place and state.

use std::collections::HashSet;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::model::{Model, is_alike};
use super::{History, Operation};

/// Many writes without a reply, as a crash leaves them, can have more orders than this.
const MOST_STATES: usize = 100_000;
/// How many operations of a connection a report shows, before and after the dead end.
const SHOWN: usize = 6;

#[must_use]
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Explained,
    /// No order explains it. The text says how far the best one got.
    Impossible(String),
    TooManyOrders,
}

impl Verdict {
    /// Fails the test if no order explains the history. Returns whether one was found.
    #[track_caller]
    pub fn assert_possible(self) -> bool {
        if let Self::Impossible(report) = &self {
            panic!("not linearizable: {report}");
        }
        self == Self::Explained
    }
}

/// The start of an order.
#[derive(Clone, Hash)]
struct Place {
    /// How many operations of each connection it holds.
    taken: Vec<usize>,
    model: Model,
}

pub fn judge(history: &History, end: Option<&Model>) -> Verdict {
    let start = Place {
        taken: vec![0; history.connections.len()],
        model: history.start.clone(),
    };
    let (mut furthest, mut stack, mut seen) = (start.clone(), vec![start], HashSet::new());
    while let Some(place) = stack.pop() {
        if place.unexplained(history) == 0 && end.is_none_or(|end| end.values == place.model.values)
        {
            return Verdict::Explained;
        }
        if seen.len() > MOST_STATES {
            return Verdict::TooManyOrders;
        }
        let successors = place.successors(history).into_iter().rev();
        stack.extend(successors.filter(|next| seen.insert(next.fingerprint())));
        if place.unexplained(history) < furthest.unexplained(history) {
            furthest = place;
        }
    }
    Verdict::Impossible(furthest.report(history, end))
}

impl Place {
    /// How many replies it has yet to account for.
    fn unexplained(&self, history: &History) -> usize {
        let connections = history.connections.iter().zip(&self.taken);
        connections
            .map(|(it, &taken)| it.answered.saturating_sub(taken))
            .sum()
    }

    /// The likeliest first.
    fn successors(&self, history: &History) -> Vec<Self> {
        let next = |(index, &taken): (usize, &usize)| {
            Some((index, history.connections[index].operations.get(taken)?))
        };
        let mut candidates: Vec<(usize, &Operation)> =
            self.taken.iter().enumerate().filter_map(next).collect();
        let answered_at =
            |operation: &Operation| operation.reply.as_ref().map_or(u64::MAX, |reply| reply.0);
        candidates.sort_by_key(|(_, operation)| answered_at(operation));
        let deadline = candidates
            .first()
            .map_or(0, |(_, first)| answered_at(first));
        let mut successors = Vec::new();
        for (index, operation) in candidates
            .into_iter()
            .filter(|(_, it)| it.sent_at < deadline)
        {
            let mut next = self.clone();
            next.taken[index] += 1;
            let reply = next.model.run(index, &operation.call, &history.names);
            match &operation.reply {
                Some((_, heard)) if !is_alike(heard, &reply) => {}
                // Nothing is gained by putting off a read that fits now.
                _ if operation.call.is_read() => return vec![next],
                _ => successors.push(next),
            }
        }
        successors
    }

    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }

    fn report(&self, history: &History, end: Option<&Model>) -> String {
        let show = |model: &Model| {
            let values = history.names.iter().zip(&model.values);
            let lines = values
                .filter_map(|(name, value)| Some(format!("\n  {name}: {:?}", value.as_ref()?)));
            lines.collect::<String>()
        };
        let mut text = format!("the best order ends with{}", show(&self.model));
        if let Some(end) = end.filter(|_| self.unexplained(history) == 0) {
            write!(
                text,
                "\nIt explains every reply, but none leads to the data:{}",
                show(end)
            )
            .unwrap();
        }
        for (index, (connection, &taken)) in history.connections.iter().zip(&self.taken).enumerate()
        {
            write!(
                text,
                "\nconnection {index}, with a + for what that order holds:"
            )
            .unwrap();
            let all = connection.operations.iter().enumerate();
            for (number, operation) in all.take(taken + SHOWN).skip(taken.saturating_sub(SHOWN)) {
                let mark = if number < taken { '+' } else { ' ' };
                let request = operation.call.lines(&history.names).join(" ; ");
                write!(text, "\n  {mark} at {}: {request}", operation.sent_at).unwrap();
                if let Some((at, reply)) = &operation.reply {
                    write!(text, "  gave at {at}: {reply}").unwrap();
                }
            }
        }
        text
    }
}
