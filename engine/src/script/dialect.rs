//! Rewrites a text so that LuaJIT reads it as Lua 5.1 does. Every line keeps its number.
//!
//! - In Lua 5.1, a backslash before a character with no escape stands for that character. LuaJIT
//!   refuses it, or gives it a newer meaning, so the backslash is dropped.
//! - LuaJIT loads its FFI for a number such as `1LL` or `1i`, and gives the script a C value. Lua 5.1
//!   has no such numbers, so they are spoilt with a `z`.
//! - A tail call forgets its caller even if it goes to a library, and an error then has no line.
//!   Where only one result counts, `return f()` becomes `return nil or f()`, which is no tail call.

use memchr::memmem;

/// The words that end a block, and so may follow a bare `return`.
const BLOCK_ENDS: [&[u8]; 4] = [b"end", b"else", b"elseif", b"until"];
/// Calls that have one result or none.
const SINGLE_RESULTS: [&[u8]; 5] = [
    b"redis.call(",
    b"redis.pcall(",
    b"cjson.decode(",
    b"cjson.encode(",
    b"error(",
];

/// Which results of the whole text count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Results {
    First,
    All,
}

pub fn adapt(mut text: &[u8], results: Results) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len() + 64);
    if text.starts_with(b"#!") {
        text = &text[line_len(text)..];
    }
    // For each open block that `end` closes, whether it is in a function.
    let mut blocks: Vec<bool> = Vec::new();
    while let Some(&first) = text.first() {
        if matches!(first, b'"' | b'\'') {
            text = &text[copy_string(text, &mut out)..];
            continue;
        }
        let len = match text.strip_prefix(b"--") {
            Some(comment) => 2 + long_bracket_len(comment).unwrap_or_else(|| line_len(comment)),
            None if first.is_ascii_digit() => number_len(text),
            None => long_bracket_len(text).unwrap_or_else(|| word(text).len().max(1)),
        };
        let token;
        (token, text) = text.split_at(len);
        out.extend_from_slice(token);
        let is_in_function = results == Results::All || blocks.last() == Some(&true);
        match token {
            b"function" => blocks.push(true),
            b"if" | b"do" => blocks.push(is_in_function),
            b"end" => drop(blocks.pop()),
            [b'0'..=b'9', ..] if token.iter().any(|byte| b"iIlLuU".contains(byte)) => {
                out.push(b'z')
            }
            b"return" => {
                let value = text.trim_ascii_start();
                let is_single = if is_in_function {
                    SINGLE_RESULTS.iter().any(|call| value.starts_with(call))
                } else {
                    !word(value).is_empty() && !BLOCK_ENDS.contains(&word(value))
                };
                if is_single {
                    out.extend_from_slice(b" nil or");
                }
            }
            _ => {}
        }
    }
    out
}

fn word(text: &[u8]) -> &[u8] {
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    &text[..text.iter().take_while(is_letter).count()]
}

/// Up to the sign of an exponent, after which the digits count as another number.
fn number_len(text: &[u8]) -> usize {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"._".contains(byte);
    text.iter().take_while(is_part).count()
}

fn line_len(text: &[u8]) -> usize {
    memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())
}

/// The length of a string such as `[==[ … ]==]`, if the text starts with one.
fn long_bracket_len(text: &[u8]) -> Option<usize> {
    let rest = text.strip_prefix(b"[")?;
    let level = rest.iter().take_while(|&&byte| byte == b'=').count();
    let body = rest[level..].strip_prefix(b"[")?;
    let close = [b"]", &rest[..level], b"]"].concat();
    Some(memmem::find(body, &close).map_or(text.len(), |len| len + 2 * close.len()))
}

/// Returns how much of the text the quoted string at its start took.
fn copy_string(text: &[u8], out: &mut Vec<u8>) -> usize {
    out.push(text[0]);
    let mut rest = text[1..].iter().copied();
    while let Some(byte) = rest.next() {
        if byte == b'\\'
            && let Some(escaped) = rest.next()
        {
            if escaped.is_ascii_digit() || b"abfnrtv\\\"'\n\r".contains(&escaped) {
                out.push(byte);
            }
            out.push(escaped);
            continue;
        }
        out.push(byte);
        if byte == text[0] {
            break;
        }
    }
    text.len() - rest.len()
}

#[cfg(test)]
mod tests {
    use super::{Results, adapt};

    #[test]
    fn only_code_is_rewritten_and_only_where_one_result_counts() {
        let adapted =
            |text: &str| String::from_utf8(adapt(text.as_bytes(), Results::First)).unwrap();
        for text in [
            "x = 'return f() \\' return g()' -- return f()",
            "x = [=[ ]] return f() \\. ]=] --[[\nreturn f()]]",
            "local function f() if a then for i = 1, 2 do end end return g() end",
            "if a then return else return end returned = 1",
        ] {
            assert_eq!(adapted(text), text);
        }
        assert_eq!(
            adapted("#!lua\nlocal f = function() return error('\\.\\n') end return f()"),
            "\nlocal f = function() return nil or error('.\\n') end return nil or f()"
        );
    }
}
