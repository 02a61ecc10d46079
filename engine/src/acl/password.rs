//! Passwords, of which a user keeps only the SHA-256.

use sha2::{Digest, Sha256};
use subtle::{Choice, ConstantTimeEq};

use super::RuleError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hash([u8; 32]);

impl Hash {
    pub fn of(password: &[u8]) -> Self {
        Self(Sha256::digest(password).into())
    }

    pub fn parse(digits: &[u8]) -> Result<Self, RuleError> {
        let mut hash = [0; 32];
        match hex::decode_to_slice(digits, &mut hash) {
            Ok(()) if !digits.iter().any(u8::is_ascii_uppercase) => Ok(Self(hash)),
            _ => Err(RuleError::BadHash),
        }
    }

    pub fn digits(&self) -> String {
        hex::encode(self.0)
    }

    /// Takes the same time wherever the hashes differ, and whichever of them matches.
    pub fn is_among(&self, known: &[Self]) -> bool {
        let matches = known.iter().map(|hash| hash.0.ct_eq(&self.0));
        matches.fold(Choice::from(0), |any, one| any | one).into()
    }
}
