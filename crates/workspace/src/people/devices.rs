//! A browser that has signed in before counts its own wrong passwords, so nobody else's can lock it out.
//!
//! Its token is a name signed with the password's hash. So nothing is stored, and a new password ends every such token.

use std::net::IpAddr;

use aws_lc_rs::hmac;
use switchboard_engine::new_id;

/// Where a password comes from.
#[derive(Debug, Clone, Copy)]
pub struct Visitor<'a> {
    /// The client's address.
    pub address: IpAddr,
    /// The [`Session::device`](super::Session::device) of its last sign-in, by its own word.
    pub device: Option<&'a str>,
}

impl<'a> Visitor<'a> {
    /// The name of its device, if that has signed in with the password whose hash this is.
    pub(super) fn known_device(&self, hash: &str) -> Option<&'a str> {
        let (name, signature) = self.device?.split_once('.')?;
        hmac::verify(&key(hash), name.as_bytes(), &hex::decode(signature).ok()?).ok().map(|()| name)
    }
}

pub(super) fn new_token(hash: &str) -> String {
    let name = new_id();
    format!("{name}.{}", hex::encode(hmac::sign(&key(hash), name.as_bytes())))
}

fn key(hash: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, hash.as_bytes())
}
