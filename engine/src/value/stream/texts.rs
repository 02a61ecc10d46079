//! Taking apart an entry that this server has written as RESP.

/// The names and values of the entry, in turn. They end with `resp`.
#[inline]
pub fn texts(mut resp: &[u8]) -> impl Iterator<Item = &[u8]> {
    let bulks = std::iter::from_fn(move || {
        loop {
            let (kind, rest) = resp.split_first()?;
            let (mut len, mut digits) = (0, 0);
            while rest[digits] != b'\r' {
                (len, digits) = (len * 10 + usize::from(rest[digits] - b'0'), digits + 1);
            }
            resp = &rest[digits + 2..];
            if *kind == b'$' {
                let text = &resp[..len];
                resp = &resp[len + 2..];
                return Some(text);
            }
        }
    });
    // The first is its ID.
    bulks.skip(1)
}
