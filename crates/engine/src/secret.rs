//! Making secrets, and checking them.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// Bytes that nobody can guess.
pub fn random<const BYTES: usize>() -> [u8; BYTES] {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    bytes
}

/// 256 random bits, with a prefix that secret scanners can look for.
pub fn new_secret() -> String {
    format!("sb_{}", hex::encode(random::<32>()))
}

/// What is stored in place of a secret.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret.trim()))
}

/// The signature of `pieces`, one after the other.
pub fn hmac_sha256(key: &[u8], pieces: &[&[u8]]) -> [u8; 32] {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    pieces.iter().for_each(|piece| mac.update(piece));
    mac.finalize().into_bytes().into()
}

/// Compares a secret or a signature in a time that does not tell how much of it was right.
pub fn matches(offered: impl AsRef<[u8]>, expected: impl AsRef<[u8]>) -> bool {
    offered.as_ref().ct_eq(expected.as_ref()).into()
}
