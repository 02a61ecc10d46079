//! The syntax of a configuration file, which is that of `redis.conf`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use encoding_rs::{Encoding, UTF_8};

use super::{Directive, Place};
use crate::host;

/// The contents of a file. One in UTF-16 comes as UTF-8.
pub fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = host::read_small_file(path).with_context(|| format!("cannot read {path:?}"))?;
    Ok(match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => encoding.decode(&bytes).0.as_bytes().to_vec(),
        _ => bytes,
    })
}

/// Each with its end, which is LF, CRLF or CR.
pub fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|&byte, &next| byte != b'\n' && (byte != b'\r' || next == b'\n'))
}

/// The directives in the contents of the file at `path`, in order.
pub fn directives(path: &Path, text: &[u8]) -> impl Iterator<Item = anyhow::Result<Directive>> {
    (1..).zip(lines(text)).filter_map(move |(number, line)| {
        // Bytes that are not UTF-8 do no harm in a comment.
        let line = String::from_utf8_lossy(line);
        // Files that were joined have a byte-order mark in the middle.
        let line = line.trim_start_matches('\u{feff}').trim_matches(is_blank);
        if line.is_empty() || line.starts_with('#') {
            return None;
        }
        let place = Place::Line(path.to_owned(), number);
        let words = split(line).with_context(|| place.to_string());
        Some(words.map(|mut words| Directive {
            name: words.remove(0).to_ascii_lowercase(),
            words,
            place,
        }))
    })
}

/// A word as a line has to spell it.
pub fn quote(word: &[u8]) -> String {
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"'\\".contains(byte);
    match !word.is_empty() && word.iter().all(is_plain) {
        true => word.escape_ascii().to_string(),
        false => format!("\"{}\"", word.escape_ascii()),
    }
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

/// No error shows the line, which may hold a password.
fn split(line: &str) -> anyhow::Result<Vec<String>> {
    let words = ringtide_resp::split_words(line.as_bytes())
        .map_err(|_| anyhow!("a quote is not closed, or is not followed by a space"))?;
    let as_text = |word: &Vec<u8>| {
        let word = String::from_utf8_lossy(word);
        let is_text = !word.contains([char::REPLACEMENT_CHARACTER, '\0']);
        ensure!(is_text, "this line is not UTF-8 text");
        Ok(word.into_owned())
    };
    words.iter().map(as_text).collect()
}

/// The files that `include` names. As in Redis, a relative path starts at the `dir` set so far,
/// and a pattern may match nothing.
pub fn included(pattern: &str, dir: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !pattern.contains(['*', '?', '[']) {
        return Ok(vec![dir.join(pattern)]);
    }
    let whole = Path::new(&glob::Pattern::escape(&dir.to_string_lossy())).join(pattern);
    let mut paths = glob::glob(&whole.to_string_lossy())
        .with_context(|| format!("{pattern:?} is not a pattern"))?
        .collect::<Result<Vec<_>, _>>()?;
    // As in a shell, so that an editor's hidden copy is not read.
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    paths.retain(|path| is_hidden(Path::new(pattern)) || !is_hidden(path));
    Ok(paths)
}
