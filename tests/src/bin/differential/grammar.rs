//! Reads `grammar.txt`, and expands its templates at random.
//!
//! | Line | Meaning |
//! | --- | --- |
//! | `<name> = template` | a rule |
//! | `== name` | starts a family |
//! | `5 template` | commands, with their weight in the family |
//! | `5 exact template` | commands that are never spoiled or pipelined |
//! | `5 solo template` | the same, sent one by one with a pause after each |
//! | `open template`, `close template` | commands for the start and the end of an episode |
//!
//! In a template, `a | b` is a choice, `( a )` groups, `[ a ]` is optional, `{ a }` comes one to
//! three times, and `;` separates commands. `@a` stands for the ID of connection `a`. In a word, `%`
//! and a letter stand for a control byte, from `%@` for 0 on.

use std::collections::HashMap;

use fastrand::Rng;
use ringtide_tests::Command;

enum Node {
    Word(String),
    Rule(String),
    Group(Template),
    Optional(Template),
    Repeat(Template),
}

/// Alternatives, each a sequence.
pub struct Template(Vec<Vec<Node>>);

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Free,
    Exact,
    Solo,
}

pub struct Line {
    pub weight: u32,
    pub usage: Use,
    pub template: Template,
}

#[derive(Default)]
pub struct Family {
    pub name: &'static str,
    pub openings: Vec<Template>,
    pub lines: Vec<Line>,
    pub closings: Vec<Template>,
}

#[derive(Default)]
pub struct Grammar {
    rules: HashMap<&'static str, Template>,
    pub families: Vec<Family>,
}

impl Grammar {
    pub fn load() -> Self {
        let mut grammar = Self::default();
        for line in include_str!("grammar.txt").lines() {
            match line.split_once(' ') {
                None | Some(("#", _)) => {}
                Some(("==", name)) => grammar.families.push(Family {
                    name,
                    ..Family::default()
                }),
                Some((name, rest)) if name.starts_with('<') => {
                    grammar.rules.insert(name, parse(&rest["= ".len()..]));
                }
                Some((head, rest)) => {
                    let family = grammar.families.last_mut().expect("a family has begun");
                    family.add(head, rest);
                }
            }
        }
        grammar
    }
}

impl Family {
    fn add(&mut self, head: &str, rest: &str) {
        let (usage, text) = match rest.split_once(' ') {
            Some(("exact", text)) => (Use::Exact, text),
            Some(("solo", text)) => (Use::Solo, text),
            _ => (Use::Free, rest),
        };
        let template = parse(text);
        match head {
            "open" => self.openings.push(template),
            "close" => self.closings.push(template),
            weight => self.lines.push(Line {
                weight: weight.parse().expect("a line starts with its weight"),
                usage,
                template,
            }),
        }
    }
}

fn bytes_of(word: &str) -> Vec<u8> {
    let mut bytes = word.bytes().peekable();
    let mut next = || {
        let byte = bytes.next()?;
        let letter = bytes.next_if(|letter| byte == b'%' && (b'@'..=b'O').contains(letter));
        Some(letter.map_or(byte, |letter| letter - b'@'))
    };
    std::iter::from_fn(&mut next).collect()
}

fn parse(text: &str) -> Template {
    let words = shlex::split(text).expect("balanced quotes");
    parse_until(&mut words.into_iter(), None)
}

fn parse_until(words: &mut impl Iterator<Item = String>, end: Option<&str>) -> Template {
    let mut alternatives = vec![Vec::new()];
    loop {
        let word = words.next();
        if word.as_deref() == end {
            return Template(alternatives);
        }
        let word = word.expect("balanced brackets");
        let node = match word.as_str() {
            "|" => {
                alternatives.push(Vec::new());
                continue;
            }
            "(" => Node::Group(parse_until(words, Some(")"))),
            "[" => Node::Optional(parse_until(words, Some("]"))),
            "{" => Node::Repeat(parse_until(words, Some("}"))),
            _ if word.starts_with('<') => Node::Rule(word),
            _ => Node::Word(word),
        };
        alternatives.last_mut().expect("never empty").push(node);
    }
}

/// Expands templates for one episode. It remembers enough to make later commands hit what
/// earlier ones made.
pub struct Expander<'a> {
    grammar: &'a Grammar,
    pub rng: Rng,
    /// The newest stream ID handed out. An episode that starts it ahead of the wall clock gets
    /// automatic IDs that both servers must agree on.
    newest_id: (u64, u64),
    /// The IDs handed out so far, and the key of each.
    ids: Vec<(String, String)>,
    durations: u64,
    words: Vec<String>,
}

const FAR_FUTURE_MS: u64 = 9_000_000_000_000;

impl<'a> Expander<'a> {
    pub fn new(grammar: &'a Grammar, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            grammar,
            newest_id: (if rng.u8(..4) == 0 { FAR_FUTURE_MS } else { 0 }, 0),
            ids: Vec::new(),
            durations: rng.u64(..1000),
            words: Vec::new(),
            rng,
        }
    }

    pub fn commands(&mut self, template: &Template) -> Vec<Command> {
        self.expand(template);
        let words = std::mem::take(&mut self.words);
        let command = |words: &[String]| Command(words.iter().map(|w| bytes_of(w)).collect());
        words.split(|word| word == ";").map(command).collect()
    }

    fn expand(&mut self, template: &Template) {
        for node in &template.0[self.rng.usize(..template.0.len())] {
            match node {
                Node::Word(word) => self.words.push(word.clone()),
                Node::Group(inner) => self.expand(inner),
                Node::Optional(inner) if self.rng.u8(..5) < 2 => self.expand(inner),
                Node::Optional(_) => {}
                Node::Repeat(inner) => (0..self.rng.u8(1..=3)).for_each(|_| self.expand(inner)),
                Node::Rule(name) => match self.grammar.rules.get(name.as_str()) {
                    Some(rule) => self.expand(rule),
                    None => {
                        let word = self.built_in(name);
                        self.words.push(word);
                    }
                },
            }
        }
    }

    fn built_in(&mut self, name: &str) -> String {
        match name {
            "<new-id>" => self.new_id(),
            "<next-id>" => format!("{}-0", self.newest_id.0 + 1),
            "<id>" => self.old_id(),
            "<open-id>" => format!("({}", self.old_id()),
            // An automatic ID puts a stream past all the small ones, so most episodes avoid it.
            "<idempotent-id>" if self.newest_id.0 >= FAR_FUTURE_MS || self.rng.u8(..8) == 0 => {
                "*".into()
            }
            "<idempotent-id>" => self.old_id(),
            // A record for an entry of long ago would expire at the server's next tick.
            "<lasting-id>" if self.newest_id.0 >= FAR_FUTURE_MS => self.old_id(),
            "<lasting-id>" => "1000-0".into(),
            "<seconds>" => self.duration_s().to_string(),
            "<milliseconds>" => (self.duration_s() * 1000).to_string(),
            "<past>" => self.duration_s().to_string(),
            "<pinned-key>" => match self.words.get(1) {
                Some(key) => key.clone(),
                None => ["s", "t", "q", "p", "k", "j"][self.rng.usize(..6)].into(),
            },
            _ => panic!("the grammar has no rule {name}"),
        }
    }

    /// Never the same twice, since two equal lifetimes would compare by the moment they were set.
    fn duration_s(&mut self) -> u64 {
        self.durations += 1;
        (self.durations * 389 % 997 + 1) * 1000
    }

    /// The key of the command that is being expanded, if it comes first.
    fn key(&self) -> String {
        let command = self.words.rsplit(|word| word == ";").next();
        let key = command.and_then(|words| words.get(1));
        key.cloned().unwrap_or_default()
    }

    fn new_id(&mut self) -> String {
        let (ms, sequence) = self.newest_id;
        self.newest_id = match self.rng.u8(..4) {
            0 => (ms, sequence + 1),
            _ => (ms + 1, 0),
        };
        let (ms, sequence) = self.newest_id;
        self.ids.push((self.key(), format!("{ms}-{sequence}")));
        match self.rng.u8(..8) {
            0 => format!("{ms}-*"),
            1 if sequence == 0 => ms.to_string(),
            _ => format!("{ms}-{sequence}"),
        }
    }

    fn old_id(&mut self) -> String {
        let key = self.key();
        let mut ids: Vec<_> = self.ids.iter().filter(|(owner, _)| *owner == key).collect();
        if ids.is_empty() || self.rng.u8(..8) == 0 {
            ids = self.ids.iter().collect();
        }
        let chosen = self.rng.choice(ids);
        chosen.map_or_else(|| "1-0".into(), |(_, id)| id.clone())
    }
}
