//! The words that rules are made of, and the reasons for refusing one.

use ringtide_resp::{Args, Limits, Request, RequestParser};

/// Where Redis has the same reason, the text is its own. None repeats the rule, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RuleError {
    #[error("Syntax error")]
    Syntax,
    #[error("Unknown command or category name in ACL")]
    UnknownName,
    #[error("Allowing first-arg of a subcommand is not supported")]
    ArgumentOfSubcommand,
    #[error(
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try 'resetkeys' to start with an empty list of patterns"
    )]
    AfterAllKeys,
    #[error(
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. Try 'resetchannels' to start with an empty list of channels"
    )]
    AfterAllChannels,
    #[error("The password you are trying to remove from the user does not exist")]
    NoSuchPassword,
    #[error(
        "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
    )]
    BadHash,
    #[error(
        "A user cannot be limited to some databases, and would have all of them. Try 'alldbs', with key patterns or '-select +select|N'"
    )]
    Databases,
}

/// Whether the text would stay in one piece on a line of an ACL file.
pub fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| b" \t\n\r\x0b\x0c\0".contains(byte))
}

/// Makes one rule of each run of words from `(` to `)`. The error is the word that opens a run
/// without an end.
pub fn join_selectors<'a>(words: &[&'a [u8]]) -> Result<Vec<Vec<u8>>, &'a [u8]> {
    let (mut rules, mut rest) = (Vec::new(), words);
    while let Some(&first) = rest.first() {
        let last = if first.starts_with(b"(") {
            let end = rest.iter().position(|word| word.ends_with(b")"));
            end.ok_or(first)?
        } else {
            0
        };
        rules.push(rest[..=last].join(&b' '));
        rest = &rest[last + 1..];
    }
    Ok(rules)
}

/// The rules between a selector's parentheses, which are quoted as in an inline request.
pub fn split_selector(text: &[u8]) -> Result<Vec<Vec<u8>>, RuleError> {
    // The blank keeps the line from being taken for an array.
    let line = [b" ", text, b"\n"].concat();
    let limits = Limits {
        max_inline_len: usize::MAX,
        ..Limits::default()
    };
    match RequestParser::default().parse(&line, &limits, &mut Args::new()) {
        Ok(Request::Inline { consumed, words }) if consumed == line.len() => Ok(words),
        Ok(Request::Empty { consumed }) if consumed == line.len() => Ok(Vec::new()),
        _ => Err(RuleError::Syntax),
    }
}
