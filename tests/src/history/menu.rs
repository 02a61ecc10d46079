//! Random pipelines. One history draws on a few kinds of command and a few keys, so that they meet.

use fastrand::Rng;

use super::call::{Call, Key, Wait};

/// What a key holds whenever it exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Number,
    List,
    Stream,
}

impl Kind {
    pub fn reading(self, name: &str) -> String {
        match self {
            Self::Number => format!("GET {name}"),
            Self::List => format!("LRANGE {name} 0 -1"),
            Self::Stream => format!("XRANGE {name} - +"),
        }
    }
}

/// Makes a call on keys of one kind, which come in random order.
type Dish = fn(&mut Menu, Vec<Key>) -> Call;

/// The first of each kind is on every menu with that kind.
const NUMBERS: &[Dish] = &[
    |_, keys| Call::Increment(keys[0]),
    |_, keys| Call::Get(keys[0]),
    |menu, keys| Call::Set(keys[0], menu.new_value()),
    |menu, keys| Call::GetMany(menu.some(keys)),
    |_, keys| Call::GetMany(keys),
    |menu, keys| Call::SetMany(menu.some(keys), menu.new_value()),
    |menu, keys| Call::SetManyIfNew(menu.some(keys), menu.new_value()),
];
const LISTS: &[Dish] = &[
    |menu, keys| Call::Push(keys[0], menu.new_value()),
    |_, keys| Call::Range(keys[0]),
    |menu, keys| Call::Pop(menu.some(keys), None),
    |menu, keys| Call::Pop(vec![keys[0]], menu.wait()),
    |menu, keys| Call::Pop(menu.some(keys), menu.wait()),
    |_, keys| Call::Move(keys[0], keys[1], None),
    |menu, keys| Call::Move(keys[0], keys[1], menu.wait()),
];
const STREAMS: &[Dish] = &[
    |menu, keys| {
        menu.appends[keys[0]] += 1;
        Call::Append(keys[0], menu.new_value())
    },
    |menu, keys| Call::Read(menu.near_ends(keys), None),
    |menu, keys| Call::Read(menu.near_ends(vec![keys[0]]), menu.wait()),
    |menu, keys| Call::Read(menu.near_ends(keys), menu.wait()),
];
const ANY_KIND: &[Dish] = &[
    |menu, keys| {
        let keys = menu.some(keys);
        keys.iter().for_each(|&key| menu.appends[key] = 0);
        Call::Delete(keys)
    },
    |menu, keys| Call::Exists(menu.some(keys)),
    |_, keys| Call::Rename(keys[0], keys[1]),
    |menu, _| match menu.random.u8(..4) {
        0 => {
            menu.appends.fill(0);
            Call::Flush
        }
        _ => Call::Count,
    },
];

pub struct Menu {
    random: Rng,
    kinds: Vec<Kind>,
    dishes: Vec<(Kind, Dish)>,
    /// Of ten operations, how many are transactions, and how many `WATCH`.
    transactions: u8,
    watches: u8,
    /// About how long each stream is.
    appends: Vec<usize>,
    last_value: i64,
}

impl Menu {
    pub fn new(mut random: Rng) -> Self {
        let mut families = [
            (Kind::Number, NUMBERS),
            (Kind::List, LISTS),
            (Kind::Stream, STREAMS),
        ];
        random.shuffle(&mut families);
        let (mut kinds, mut dishes) = (Vec::new(), Vec::new());
        for &(kind, own) in &families[..random.usize(1..=2)] {
            kinds.extend(vec![kind; random.usize(2..=4)]);
            dishes.extend([
                (kind, own[0]),
                (kind, own[0]),
                (kind, own[random.usize(1..own.len())]),
            ]);
            dishes.extend(
                own.iter()
                    .filter(|_| random.bool())
                    .map(|&dish| (kind, dish)),
            );
            dishes.extend(
                ANY_KIND
                    .iter()
                    .filter(|_| random.u8(..3) == 0)
                    .map(|&dish| (kind, dish)),
            );
        }
        let (transactions, watches) = [(0, 0), (1, 0), (4, 0), (3, 2)][random.usize(..4)];
        Self {
            random,
            appends: vec![0; kinds.len()],
            kinds,
            dishes,
            transactions,
            watches,
            last_value: 0,
        }
    }

    pub fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub fn pipeline(&mut self) -> Vec<Call> {
        let depth = [1, 1, 2, 2, 3, 5][self.random.usize(..6)];
        (0..depth).map(|_| self.operation()).collect()
    }

    fn operation(&mut self) -> Call {
        match self.random.u8(..10) {
            pick if pick < self.transactions => Call::Transaction(
                (0..self.random.usize(1..=3))
                    .map(|_| self.command())
                    .collect(),
            ),
            pick if pick < self.transactions + self.watches => {
                let keys = self.shuffled(|_| true);
                Call::Watch(self.some(keys))
            }
            _ => self.command(),
        }
    }

    fn command(&mut self) -> Call {
        let (kind, dish) = self.dishes[self.random.usize(..self.dishes.len())];
        let keys = self.shuffled(|other| other == kind);
        dish(self, keys)
    }

    fn shuffled(&mut self, is_wanted: impl Fn(Kind) -> bool) -> Vec<Key> {
        let mut keys: Vec<Key> = (0..self.kinds.len())
            .filter(|&key| is_wanted(self.kinds[key]))
            .collect();
        self.random.shuffle(&mut keys);
        keys
    }

    fn some(&mut self, mut keys: Vec<Key>) -> Vec<Key> {
        keys.truncate(self.random.usize(1..=3));
        keys
    }

    fn near_ends(&mut self, keys: Vec<Key>) -> Vec<(Key, usize)> {
        let behind = [0, 0, 2, 6][self.random.usize(..4)];
        keys.into_iter()
            .map(|key| (key, self.appends[key].saturating_sub(behind)))
            .collect()
    }

    fn wait(&mut self) -> Option<Wait> {
        Some(Wait {
            ms: [1, 3, 10][self.random.usize(..3)],
        })
    }

    /// No increments lead from one to another.
    fn new_value(&mut self) -> i64 {
        self.last_value += 1000;
        self.last_value
    }
}
