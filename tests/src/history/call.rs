//! The commands of a history.

/// A place among the history's keys.
pub type Key = usize;

#[derive(Clone, Debug)]
pub enum Call {
    Get(Key),
    Increment(Key),
    Set(Key, i64),
    GetMany(Vec<Key>),
    SetMany(Vec<Key>, i64),
    SetManyIfNew(Vec<Key>, i64),
    Delete(Vec<Key>),
    Exists(Vec<Key>),
    Rename(Key, Key),
    Count,
    Flush,
    /// The IDs of a stream are 0-1, 0-2 and so on.
    Append(Key, i64),
    /// Each stream with the number of entries to skip, and how long to wait.
    Read(Vec<(Key, usize)>, Option<Wait>),
    Push(Key, i64),
    Range(Key),
    Pop(Vec<Key>, Option<Wait>),
    Move(Key, Key, Option<Wait>),
    Watch(Vec<Key>),
    Transaction(Vec<Call>),
}

#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub ms: u32,
}

impl Wait {
    fn seconds(self) -> f64 {
        f64::from(self.ms) / 1000.0
    }
}

impl Call {
    /// Whether it changes nothing, whenever it runs.
    pub fn is_read(&self) -> bool {
        matches!(
            self,
            Self::Get(_)
                | Self::GetMany(_)
                | Self::Exists(_)
                | Self::Count
                | Self::Read(..)
                | Self::Range(_)
        )
    }

    pub fn lines(&self, names: &[String]) -> Vec<String> {
        let all = |keys: &[Key]| join(keys, |&key| names[key].clone());
        let pairs = |keys: &[Key], value| join(keys, |&key| format!("{} {value}", names[key]));
        vec![match self {
            Self::Get(key) => format!("GET {}", names[*key]),
            Self::Increment(key) => format!("INCR {}", names[*key]),
            Self::Set(key, value) => format!("SET {} {value}", names[*key]),
            Self::GetMany(keys) => format!("MGET {}", all(keys)),
            Self::SetMany(keys, value) => format!("MSET {}", pairs(keys, value)),
            Self::SetManyIfNew(keys, value) => format!("MSETNX {}", pairs(keys, value)),
            Self::Delete(keys) => format!("DEL {}", all(keys)),
            Self::Exists(keys) => format!("EXISTS {}", all(keys)),
            Self::Rename(from, to) => format!("RENAME {}", all(&[*from, *to])),
            Self::Count => "DBSIZE".to_owned(),
            Self::Flush => "FLUSHDB".to_owned(),
            Self::Append(key, value) => format!("XADD {} 0-* v {value}", names[*key]),
            Self::Read(streams, wait) => format!(
                "XREAD {}STREAMS {} {}",
                wait.map_or(String::new(), |wait| format!("BLOCK {} ", wait.ms)),
                join(streams, |(key, _)| names[*key].clone()),
                join(streams, |(_, skipped)| format!("0-{skipped}")),
            ),
            Self::Push(key, value) => format!("RPUSH {} {value}", names[*key]),
            Self::Range(key) => format!("LRANGE {} 0 -1", names[*key]),
            Self::Pop(keys, None) => format!("LMPOP {} {} LEFT", keys.len(), all(keys)),
            Self::Pop(keys, Some(wait)) => format!("BLPOP {} {}", all(keys), wait.seconds()),
            Self::Move(from, to, None) => format!("LMOVE {} LEFT RIGHT", all(&[*from, *to])),
            Self::Move(from, to, Some(wait)) => {
                format!(
                    "BLMOVE {} LEFT RIGHT {}",
                    all(&[*from, *to]),
                    wait.seconds()
                )
            }
            Self::Watch(keys) => format!("WATCH {}", all(keys)),
            Self::Transaction(calls) => {
                let queued = calls.iter().flat_map(|call| call.lines(names));
                return ["MULTI".to_owned()]
                    .into_iter()
                    .chain(queued)
                    .chain(["EXEC".to_owned()])
                    .collect();
            }
        }]
    }
}

fn join<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(" ")
}
