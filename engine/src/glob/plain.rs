//! Patterns of literals and stars alone, which are matched as they stand.

use memchr::{memchr, memchr3, memmem, memrchr};

pub fn is_plain(pattern: &[u8]) -> bool {
    memchr3(b'?', b'[', b'\\', pattern).is_none()
}

/// What [`super::Glob::matches`] gives, for a plain pattern.
pub fn matches_plain(pattern: &[u8], text: &[u8]) -> bool {
    let (Some(first_star), Some(last_star)) = (memchr(b'*', pattern), memrchr(b'*', pattern))
    else {
        return pattern == text;
    };
    let rest = text.strip_prefix(&pattern[..first_star]);
    let middle = rest.and_then(|rest| rest.strip_suffix(&pattern[last_star + 1..]));
    let Some(middle) = middle.filter(|_| !text.is_empty()) else {
        return false;
    };
    let segments = pattern[first_star..last_star].split(|&byte| byte == b'*');
    let pass = |text: &'_ [u8], segment: &[u8]| Some(memmem::find(text, segment)? + segment.len());
    (segments.filter(|segment| !segment.is_empty()))
        .try_fold(middle, |text, segment| Some(&text[pass(text, segment)?..]))
        .is_some()
}
