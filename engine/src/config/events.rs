//! The classes of keyspace events, and their letters in `notify-keyspace-events`.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::SettingError;

bitflags::bitflags! {
    /// A set of event classes, and of the kinds of channel that carry them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventClasses: u32 {
        const KEYSPACE = 1 << 0;
        const KEYEVENT = 1 << 1;
        const GENERIC = 1 << 2;
        const STRING = 1 << 3;
        const LIST = 1 << 4;
        const SET = 1 << 5;
        const HASH = 1 << 6;
        const SORTED_SET = 1 << 7;
        const EXPIRED = 1 << 8;
        const EVICTED = 1 << 9;
        const STREAM = 1 << 10;
        const MODULE = 1 << 11;
        const ARRAY = 1 << 12;
        const NEW = 1 << 13;
        const OVERWRITTEN = 1 << 14;
        const TYPE_CHANGED = 1 << 15;
        const KEY_MISS = 1 << 16;
        const SUBKEYSPACE = 1 << 17;
        const SUBKEYEVENT = 1 << 18;
        const SUBKEYSPACE_ITEM = 1 << 19;
        const SUBKEYSPACE_EVENT = 1 << 20;
    }
}

/// The classes that `A` stands for, in the order in which they are shown.
const COMMON: &[(char, EventClasses)] = &[
    ('g', EventClasses::GENERIC),
    ('$', EventClasses::STRING),
    ('l', EventClasses::LIST),
    ('s', EventClasses::SET),
    ('h', EventClasses::HASH),
    ('z', EventClasses::SORTED_SET),
    ('x', EventClasses::EXPIRED),
    ('e', EventClasses::EVICTED),
    ('t', EventClasses::STREAM),
    ('d', EventClasses::MODULE),
    ('a', EventClasses::ARRAY),
];

/// `A` does not include these, yet Redis leaves them out whenever it shows `A`.
const HIDDEN_BY_A: &[(char, EventClasses)] = &[
    ('n', EventClasses::NEW),
    ('o', EventClasses::OVERWRITTEN),
    ('c', EventClasses::TYPE_CHANGED),
];

const ALWAYS_SHOWN: &[(char, EventClasses)] = &[
    ('K', EventClasses::KEYSPACE),
    ('E', EventClasses::KEYEVENT),
    ('m', EventClasses::KEY_MISS),
    ('S', EventClasses::SUBKEYSPACE),
    ('T', EventClasses::SUBKEYEVENT),
    ('I', EventClasses::SUBKEYSPACE_ITEM),
    ('V', EventClasses::SUBKEYSPACE_EVENT),
];

impl EventClasses {
    /// The kinds of channel that name the fields of a hash.
    pub const SUBKEY_FORMS: Self = Self::SUBKEYSPACE
        .union(Self::SUBKEYEVENT)
        .union(Self::SUBKEYSPACE_ITEM)
        .union(Self::SUBKEYSPACE_EVENT);

    fn common() -> Self {
        COMMON.iter().map(|&(_, class)| class).collect()
    }

    fn of_letter(letter: char) -> Option<Self> {
        if letter == 'A' {
            return Some(Self::common());
        }
        let mut letters = COMMON.iter().chain(HIDDEN_BY_A).chain(ALWAYS_SHOWN);
        letters.find_map(|&(known, class)| (known == letter).then_some(class))
    }

    fn write_letters(self, letters: &[(char, Self)], out: &mut fmt::Formatter) -> fmt::Result {
        letters
            .iter()
            .filter(|&&(_, class)| self.contains(class))
            .try_for_each(|&(letter, _)| out.write_char(letter))
    }
}

impl FromStr for EventClasses {
    type Err = SettingError;

    fn from_str(letters: &str) -> Result<Self, SettingError> {
        letters
            .chars()
            .map(|letter| Self::of_letter(letter).ok_or(SettingError::EventClass))
            .collect()
    }
}

impl fmt::Display for EventClasses {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.contains(Self::common()) {
            out.write_char('A')?;
        } else {
            self.write_letters(COMMON, out)?;
            self.write_letters(HIDDEN_BY_A, out)?;
        }
        self.write_letters(ALWAYS_SHOWN, out)
    }
}
