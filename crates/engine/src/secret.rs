//! Bearer secrets.

use sha2::{Digest, Sha256};

/// 256 random bits, with a prefix that secret scanners can look for.
pub fn new_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    format!("sb_{}", hex::encode(bytes))
}

/// What is stored in place of a secret.
pub fn digest(secret: &str) -> String {
    hex::encode(Sha256::digest(secret.trim()))
}
