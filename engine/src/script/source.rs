//! A script's text, the digest that names it, and the flags on its first line.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use bitflags::bitflags;
use sha1::{Digest, Sha1};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sha([u8; 20]);

impl Sha {
    pub const DIGITS: usize = 40;

    pub fn of(text: &[u8]) -> Self {
        Self(Sha1::digest(text).into())
    }

    #[inline]
    pub fn parse(digits: &[u8]) -> Option<Self> {
        let mut bytes = [0; 20];
        hex::decode_to_slice(digits, &mut bytes).ok()?;
        Some(Self(bytes))
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ScriptFlags: u8 {
        /// It has a shebang, so its flags say all that it may do.
        const DECLARED = 1 << 0;
        const NO_WRITES = 1 << 1;
        const ALLOW_OOM = 1 << 2;
    }
}

impl ScriptFlags {
    /// `None` if the shebang is not valid.
    pub fn of(text: &[u8]) -> Option<Self> {
        parse_shebang(text).ok()
    }

    /// Whether a shebang says that it may write. It is then refused at its start, or not at all.
    #[inline]
    pub fn declare_writes(self) -> bool {
        self.contains(Self::DECLARED) && !self.contains(Self::NO_WRITES)
    }
}

pub struct Script {
    pub sha: Sha,
    pub flags: ScriptFlags,
    pub(super) text: Box<[u8]>,
    needs_all_shards: AtomicBool,
    /// Whether it has run since the cache last looked for a script to evict.
    pub(super) is_used: AtomicBool,
    pub(super) is_cached: AtomicBool,
}

impl Script {
    /// The error is the text of a reply.
    pub fn new(sha: Sha, text: &[u8]) -> Result<Self, String> {
        Ok(Self {
            sha,
            flags: parse_shebang(text)?,
            text: text.into(),
            needs_all_shards: AtomicBool::new(false),
            is_used: AtomicBool::new(false),
            is_cached: AtomicBool::new(false),
        })
    }

    /// Whether a run of it has gone beyond the shards of its declared keys.
    #[inline]
    pub fn needs_all_shards(&self) -> bool {
        self.needs_all_shards.load(Ordering::Relaxed)
    }

    pub fn require_all_shards(&self) {
        self.needs_all_shards.store(true, Ordering::Relaxed);
    }

    /// Whether the cache still has it. If so, this counts as a use.
    #[inline]
    pub fn renew(&self) -> bool {
        // Read first, so that cores which run the same script do not fight over its cache line.
        if !self.is_used.load(Ordering::Relaxed) {
            self.is_used.store(true, Ordering::Relaxed);
        }
        self.is_cached.load(Ordering::Acquire)
    }
}

fn parse_shebang(text: &[u8]) -> Result<ScriptFlags, String> {
    if !text.starts_with(b"#!") {
        return Ok(ScriptFlags::empty());
    }
    let end = memchr::memchr(b'\n', text).ok_or("ERR Invalid script shebang")?;
    let line = String::from_utf8_lossy(&text[..end]);
    let mut words = line.split_ascii_whitespace();
    if let Some(engine) = words.next().filter(|&engine| engine != "#!lua") {
        return Err(format!("ERR Unexpected engine in script shebang: {engine}"));
    }
    let mut flags = ScriptFlags::DECLARED;
    for word in words {
        let Some(names) = word.strip_prefix("flags=") else {
            return Err(format!("ERR Unknown lua shebang option: {word}"));
        };
        for name in names.split(',').filter(|_| !names.is_empty()) {
            flags |= match name {
                "no-writes" => ScriptFlags::NO_WRITES,
                "allow-oom" => ScriptFlags::ALLOW_OOM,
                // No server refuses reads for being stale, and none is in a cluster.
                "allow-stale" | "no-cluster" | "allow-cross-slot-keys" => continue,
                _ => return Err(format!("ERR Unexpected flag in script shebang: {name}")),
            };
        }
    }
    Ok(flags)
}
