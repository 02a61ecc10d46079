use super::syntax::{Case, Token, tokens};
use super::{Glob, is_plain, matches_plain};

/// Bytes that the oddities of classes tell apart.
const PROBES: &[u8] = b"\0*-[\\]^_abcz\x80\xf0\xff";

/// Tracks every prefix of the text that the tokens so far can match.
fn matches_by_table(pattern: &[u8], text: &[u8]) -> bool {
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for token in tokens(pattern, Case::Exact) {
        let before = reached.clone();
        reached[0] &= matches!(token, Token::Star);
        for (at, &byte) in text.iter().enumerate() {
            reached[at + 1] = match token {
                Token::Star => before[at + 1] || reached[at],
                Token::AnyByte => before[at],
                Token::Byte(literal) => before[at] && literal == byte,
                Token::Set(set) => before[at] && set.contains(byte),
            };
        }
    }
    reached[text.len()] && (pattern.is_empty() || !text.is_empty())
}

fn short_word(rng: &mut fastrand::Rng, alphabet: &[u8]) -> Vec<u8> {
    let len = rng.usize(..9);
    (0..len).map(|_| *rng.choice(alphabet).unwrap()).collect()
}

#[test]
fn odd_classes_and_escapes_accept_what_redis_accepts() {
    let cases: &[(&[u8], &[u8])] = &[
        (b"?", PROBES),
        (b"[", b""),
        (b"[]", b""),
        (b"[]a]", b""),
        (b"[^", PROBES),
        (b"[^]", PROBES),
        (b"[^a-z", b"\0*-[\\]^_\x80\xf0\xff"),
        (b"[ab", b"ab"),
        (b"[!a]", b"a"),
        (b"[a-", b"-a"),
        (b"[-a]", b"-a"),
        (b"[a-]", b"]^_a"),
        (b"[c-a]", b"abc"),
        (b"[a-c-z]", b"-abcz"),
        (b"[\\", b"\\"),
        (b"[\\]", b"]"),
        (b"[\\]]", b"]"),
        (b"[\\a-c]", b"-ac"),
        (b"[a-\\]", b"\\]^_a"),
        (b"[\x80-\xff]", b"\x80\xf0\xff"),
        (b"[a-\xf0]", b"\0*-[\\]^_a\xf0\xff"),
        (b"\\", b"\\"),
        (b"\\*", b"*"),
        (b"*[", b""),
    ];
    for &(pattern, expected) in cases {
        let glob = Glob::new(pattern);
        let mut accepted = PROBES.to_vec();
        accepted.retain(|&byte| glob.matches(&[byte]));
        assert_eq!(accepted, expected, "{}", pattern.escape_ascii());
    }
}

#[test]
fn only_the_empty_pattern_matches_the_empty_text() {
    assert!(Glob::new(b"").matches(b""));
    assert!(!Glob::new(b"").matches(b"a"));
    assert!(!Glob::new(b"*").matches(b""));
    assert!(Glob::new(b"a**").matches(b"a"));
}

#[test]
fn case_is_ignored_as_redis_ignores_it() {
    for pattern in ["PORT", "[P]ort", "[\\p]ort", "\\Port*", "[O-Q]ort"] {
        let glob = Glob::ignoring_case(pattern.as_bytes());
        assert!(glob.matches(b"port") && glob.matches(b"pORT"), "{pattern}");
    }
    for pattern in ["[\\P]ort", "[Q-o]ort", "[Z-q]ort", "[^P]ort"] {
        let glob = Glob::ignoring_case(pattern.as_bytes());
        assert!(!glob.matches(b"port"), "{pattern}");
    }
    assert!(!Glob::new(b"PORT").matches(b"port"));
}

#[test]
fn short_patterns_agree_with_a_table_of_prefixes() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut pick = |alphabet: &[u8]| short_word(&mut rng, alphabet);
    for _ in 0..20_000 {
        let (pattern, text) = (pick(b"aaabb****?[]^-\\"), pick(b"aaab"));
        let expected = matches_by_table(&pattern, &text);
        let shown = (pattern.escape_ascii(), text.escape_ascii());
        let actual = Glob::new(&pattern).matches(&text);
        assert_eq!(actual, expected, "{} on {}", shown.0, shown.1);
    }
}

#[test]
fn a_long_segment_is_found_at_its_earliest_place_in_repetitive_text() {
    let mut rng = fastrand::Rng::with_seed(3);
    let fillers: [&[&str]; 3] = [&["a"], &["?"], &["a", "?", "[ac]", "[^b]"]];
    for filler in fillers {
        for len in [20, 63, 64, 65, 128, 200] {
            let body: String = (1..len).map(|_| *rng.choice(filler).unwrap()).collect();
            let glob = Glob::new(format!("*{body}b*c*").as_bytes());
            for lead in [0, 1, 500].into_iter().chain((4096..4300).step_by(29)) {
                let run = "a".repeat(lead + len - 1);
                assert!(glob.matches(format!("{run}bc{run}b").as_bytes()));
                assert!(!glob.matches(format!("c{run}b").as_bytes()));
                assert!(!glob.matches(format!("{run}cc").as_bytes()));
            }
        }
    }
}

#[test]
fn no_start_is_skipped_between_windows() {
    let glob = Glob::new(format!("*{}b*", "a?".repeat(10)).as_bytes());
    for lead in 4096..4220 {
        assert!(glob.matches(format!("{}b", "a".repeat(lead)).as_bytes()));
    }
}

#[test]
fn hostile_patterns_finish_against_long_texts() {
    let mut text = vec![b'a'; 100_000];
    let patterns = [
        format!("{}*b*", "*a".repeat(40_000)),
        format!("*{}b*", "a".repeat(40_000)),
        format!("*{}b*", "?".repeat(40_000)),
        format!("*{}b*", "a?".repeat(1000)),
        format!("{}b", "*".repeat(100_000)),
    ];
    let globs = patterns.map(|pattern| Glob::new(pattern.as_bytes()));
    assert!(globs.iter().all(|glob| !glob.matches(&text)));
    text.push(b'b');
    assert!(globs.iter().all(|glob| glob.matches(&text)));
}

#[test]
fn plain_patterns_match_as_they_do_once_compiled() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut pick = |alphabet: &[u8]| short_word(&mut rng, alphabet);
    for _ in 0..20_000 {
        let (pattern, text) = (pick(b"aab**"), pick(b"aaab*"));
        assert!(is_plain(&pattern));
        let expected = matches_by_table(&pattern, &text);
        assert_eq!(
            matches_plain(&pattern, &text),
            expected,
            "{pattern:?} on {text:?}"
        );
    }
    assert!(
        !["a?", "[a]", "\\*"]
            .iter()
            .any(|it| is_plain(it.as_bytes()))
    );
}
