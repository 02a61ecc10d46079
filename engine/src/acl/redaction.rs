//! Taking passwords out of a request before it is shown to anyone else.

use ringtide_resp::Args;

const REDACTED: &[u8] = b"(redacted)";

/// The request as the slow log or a monitor may show it. It need not be well formed.
pub fn redacted<'a>(args: &[&'a [u8]]) -> Args<'a> {
    let mut shown = Args::from_slice(args);
    let mut request = &mut shown[..];
    while request.len() > 3 && is(request[0], &["ACL"]) && is(request[1], &["DRYRUN"]) {
        request = &mut request[3..];
    }
    match request {
        [name, secrets @ ..] if is(name, &["AUTH"]) => secrets.fill(REDACTED),
        [name, options @ ..] if is(name, &["HELLO"]) => hide_after(options, &["AUTH"], 2),
        [name, verb, secrets @ ..]
            if is(name, &["ACL"]) && is(verb, &["SETUSER", "GETUSER", "DELUSER"]) =>
        {
            secrets.fill(REDACTED)
        }
        [name, verb, pairs @ ..] if is(name, &["CONFIG"]) && is(verb, &["SET"]) => hide_after(
            pairs,
            &["requirepass", "user", "masterauth", "primaryauth"],
            1,
        ),
        _ => {}
    }
    shown
}

fn is(word: &[u8], keywords: &[&str]) -> bool {
    let matches = |keyword: &&str| word.eq_ignore_ascii_case(keyword.as_bytes());
    keywords.iter().any(matches)
}

/// Goes backwards, so that a keyword still counts if it stands where another's value would.
fn hide_after(words: &mut [&[u8]], keywords: &[&str], count: usize) {
    for index in (0..words.len()).rev() {
        if is(words[index], keywords) {
            let secrets = words[index + 1..].iter_mut().take(count);
            secrets.for_each(|secret| *secret = REDACTED);
        }
    }
}
