//! The tokens that agents call each other with: JWTs under Ed25519, or under HMAC with a shared secret.

use aws_lc_rs::{
    hmac,
    signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey},
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use switchboard_engine::{Error, Result, new_id};

const LIFETIME_SECONDS: i64 = 120;
/// How far two machines' clocks may differ.
const LEEWAY_SECONDS: f64 = 60.0;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    /// The address of the app that calls.
    pub(super) iss: String,
    /// The requester's email address.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) sub: String,
    /// The address of the app that is called, or a list of addresses.
    pub(super) aud: Value,
    /// The addresses of the agents that the request came through, the caller last.
    pub(super) chain: Vec<String>,
    /// People other than the requester will read the answer.
    pub(super) shared: bool,
    /// For a push of secrets, the digest of the body. Such a token is good for nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) secrets: Option<String>,
    /// Makes it good for one request. Each token that is signed here gets its own.
    pub(super) jti: Option<String>,
}

#[derive(Deserialize)]
struct Times {
    exp: f64,
    #[serde(default)]
    nbf: f64,
}

/// One app's key.
pub(super) struct SigningKey(Ed25519KeyPair);

/// A token whose signature has not been checked. Nothing in it can be believed yet.
pub(super) struct Unverified<'a> {
    header: Value,
    pub(super) claims: Claims,
    times: Times,
    signed: &'a str,
    signature: Vec<u8>,
}

impl SigningKey {
    pub(super) fn derive(seed: &[u8], app: &str) -> Self {
        let own_seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, seed), app.as_bytes());
        Self(Ed25519KeyPair::from_seed_unchecked(own_seed.as_ref()).expect("a digest has a seed's 32 bytes"))
    }

    pub(super) fn public(&self) -> String {
        BASE64.encode(self.0.public_key())
    }

    pub(super) fn id(&self) -> String {
        self.public()[..22].into()
    }

    pub(super) fn sign(&self, claims: &Claims) -> String {
        encode(json!({"alg": "EdDSA", "typ": "JWT", "kid": self.id()}), claims, |bytes| {
            self.0.sign(bytes).as_ref().into()
        })
    }
}

pub(super) fn sign_with_secret(secret: &str, claims: &Claims) -> String {
    encode(json!({"alg": "HS256", "typ": "JWT"}), claims, |bytes| {
        hmac::sign(&shared_key(secret), bytes).as_ref().into()
    })
}

impl<'a> Unverified<'a> {
    pub(super) fn read(token: &'a str) -> Result<Self> {
        let read = || {
            let (signed, signature) = token.rsplit_once('.')?;
            let (header, claims) = signed.split_once('.')?;
            let signature = BASE64.decode(signature).ok()?;
            Some(Self { header: decode(header)?, claims: decode(claims)?, times: decode(claims)?, signed, signature })
        };
        read().ok_or_else(|| Error::unauthenticated("the token is not a JWT with an expiry"))
    }

    /// The key that it names, unless it is under a shared secret.
    pub(super) fn key_id(&self) -> Option<&str> {
        self.header["kid"].as_str().filter(|_| self.header["alg"] == "EdDSA")
    }

    /// When no node will take it any more, in milliseconds, whichever of their clocks is behind.
    pub(super) fn dead_at(&self) -> i64 {
        ((self.times.exp + 2.0 * LEEWAY_SECONDS) * 1e3) as i64
    }

    pub(super) fn verify_with_key(self, public_key: &str) -> Result<Claims> {
        let key = UnparsedPublicKey::new(&ED25519, BASE64.decode(public_key).unwrap_or_default());
        let is_genuine = key.verify(self.signed.as_bytes(), &self.signature).is_ok();
        self.accept(is_genuine)
    }

    pub(super) fn verify_with_secret(self, secret: &str) -> Result<Claims> {
        let is_genuine = hmac::verify(&shared_key(secret), self.signed.as_bytes(), &self.signature).is_ok();
        let is_genuine = is_genuine && self.header["alg"] == "HS256";
        self.accept(is_genuine)
    }

    fn accept(self, is_genuine: bool) -> Result<Claims> {
        let now = jiff::Timestamp::now().as_second() as f64;
        match (is_genuine, (self.times.nbf - LEEWAY_SECONDS..self.times.exp + LEEWAY_SECONDS).contains(&now)) {
            (false, _) => Err(Error::unauthenticated("the token's signature is wrong")),
            (true, false) => Err(Error::unauthenticated("the token has expired, or a clock is wrong")),
            (true, true) => Ok(self.claims),
        }
    }
}

fn encode(header: Value, claims: &Claims, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let (mut claims, now) = (json!(claims), jiff::Timestamp::now().as_second());
    claims["jti"] = new_id().into();
    claims["iat"] = now.into();
    claims["exp"] = (now + LIFETIME_SECONDS).into();
    let signed = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
    format!("{signed}.{}", BASE64.encode(sign(signed.as_bytes())))
}

fn decode<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&BASE64.decode(part).ok()?).ok()
}

fn shared_key(secret: &str) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())
}
