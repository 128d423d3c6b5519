//! The form of a JSON Web Token. Which keys and claims are good is for each user to say.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;

/// How far the signer's clock may differ from this machine's.
pub(crate) const LEEWAY_SECONDS: f64 = 60.0;

/// A token whose signature has not been checked.
pub(crate) struct Parts<'a> {
    pub(crate) header: Value,
    pub(crate) claims: Value,
    /// What the signature covers.
    pub(crate) signed: &'a [u8],
    pub(crate) signature: Vec<u8>,
}

pub(crate) fn split(token: &str) -> Option<Parts<'_>> {
    let (signed, signature) = token.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let json = |part| serde_json::from_slice(&decode(part)?).ok();
    Some(Parts {
        header: json(header)?,
        claims: json(claims)?,
        signed: signed.as_bytes(),
        signature: decode(signature)?,
    })
}

pub(crate) fn join(header: &Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let signed = format!("{}.{}", encode(header.to_string()), encode(claims.to_string()));
    format!("{signed}.{}", encode(sign(signed.as_bytes())))
}

/// Bytes as a token or a key spells them.
pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// Some providers pad, though they should not.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}
