//! A request, written as words in a shell's quoting.

use std::fmt;

/// A command and its arguments. `Command::from("SET k 'a b'")` has three words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command(pub Vec<Vec<u8>>);

impl Command {
    /// Appends one argument of any bytes.
    pub fn arg(mut self, argument: impl AsRef<[u8]>) -> Self {
        self.0.push(argument.as_ref().to_vec());
        self
    }

    /// The word at `index` in upper case, or an empty string.
    pub fn keyword(&self, index: usize) -> String {
        let word = self.0.get(index).map_or(&[][..], Vec::as_slice);
        String::from_utf8_lossy(word).to_uppercase()
    }

    /// Whether any word is `keyword`, in any letter case.
    pub fn mentions(&self, keyword: &str) -> bool {
        let keyword = keyword.as_bytes();
        self.0.iter().any(|word| word.eq_ignore_ascii_case(keyword))
    }

    pub fn may_block(&self) -> bool {
        match self.keyword(0).as_str() {
            "BLPOP" | "BRPOP" | "BLMOVE" | "BRPOPLPUSH" | "BLMPOP" => true,
            "BZPOPMIN" | "BZPOPMAX" | "BZMPOP" => true,
            "XREAD" | "XREADGROUP" => self.mentions("BLOCK"),
            _ => false,
        }
    }

    /// The bytes on the wire.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("*{}\r\n", self.0.len()).into_bytes();
        for word in &self.0 {
            bytes.extend_from_slice(format!("${}\r\n", word.len()).as_bytes());
            bytes.extend_from_slice(word);
            bytes.extend_from_slice(b"\r\n");
        }
        bytes
    }
}

impl<T: AsRef<str>> From<T> for Command {
    fn from(line: T) -> Self {
        let line = line.as_ref();
        let words = shlex::bytes::split(line.as_bytes());
        Self(words.unwrap_or_else(|| panic!("unbalanced quotes in {line}")))
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote = |word: &Vec<u8>| {
            let text = String::from_utf8_lossy(word);
            if text.is_empty() || text.contains([' ', '\t', '\'', '"', '\\', '#', ';']) {
                format!("'{}'", text.replace('\'', r"'\''"))
            } else {
                text.into_owned()
            }
        };
        out.write_str(&self.0.iter().map(quote).collect::<Vec<_>>().join(" "))
    }
}
