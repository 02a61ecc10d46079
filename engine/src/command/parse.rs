//! Reading arguments the way Redis does.

use super::Error;
pub use crate::spec::{canonical_integer, is};

/// A decimal integer in its one canonical spelling: no `+`, spaces, leading zeros or `-0`.
#[inline]
pub fn integer(arg: &[u8]) -> Result<i64, Error> {
    canonical_integer(arg).ok_or(Error::NOT_AN_INTEGER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_have_one_spelling() {
        for number in [0, 7, -7, i64::MAX, i64::MIN] {
            assert_eq!(integer(number.to_string().as_bytes()), Ok(number));
        }
        for text in [
            "",
            "-",
            "-0",
            "+1",
            "01",
            " 1",
            "1 ",
            "1.0",
            "9223372036854775808",
            "99999999999999999999",
        ] {
            assert_eq!(
                integer(text.as_bytes()),
                Err(Error::NOT_AN_INTEGER),
                "{text:?}"
            );
        }
    }
}
