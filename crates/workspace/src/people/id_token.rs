//! Checks an OpenID Connect ID token: a JWT that the provider signed with one of its public keys.

use aws_lc_rs::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey};
use serde_json::Value;

use crate::jwt::{self, LEEWAY_SECONDS, Parts};

/// What a token must say.
pub(super) struct Expected<'a> {
    pub(super) issuer: &'a str,
    pub(super) client_id: &'a str,
    pub(super) nonce: &'a str,
}

/// The token's claims, or what is wrong with it. `keys` is the provider's JSON Web Key Set.
pub(super) fn verify(token: &str, keys: &Value, expected: Expected<'_>) -> Result<Value, &'static str> {
    let Parts { header, claims, signed, signature } = jwt::split(token).ok_or("it is not a signed JWT")?;
    let algorithm = header["alg"].as_str().unwrap_or_default();
    let mut keys = keys["keys"].as_array().into_iter().flatten();
    let is_signed = keys.any(|key| check_signature(algorithm, key, signed, &signature).is_some());

    let audiences = claims["aud"].as_array().map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    let is_ours = audiences.iter().any(|it| it == expected.client_id)
        && (claims["azp"] == expected.client_id || claims["azp"].is_null() && audiences.len() == 1);
    let now = jiff::Timestamp::now().as_second() as f64;
    let checks = [
        (is_signed, "none of the provider's keys signed it, by RS256, PS256, ES256, ES384 or EdDSA"),
        (claims["iss"] == expected.issuer, "it is from another issuer"),
        (is_ours, "it is for another client"),
        (claims["exp"].as_f64().is_some_and(|expiry| now < expiry + LEEWAY_SECONDS), "it has expired"),
        (claims["nonce"] == expected.nonce, "it was made for another sign-in"),
    ];
    checks.into_iter().find(|(holds, _)| !holds).map_or(Ok(claims), |(_, fault)| Err(fault))
}

fn check_signature(algorithm: &str, key: &Value, signed: &[u8], signature: &[u8]) -> Option<()> {
    let part = |name: &str| jwt::decode(key[name].as_str()?);
    let rsa = |scheme| RsaPublicKeyComponents { n: part("n")?, e: part("e")? }.verify(scheme, signed, signature).ok();
    let curve = |scheme, point: Vec<u8>| UnparsedPublicKey::new(scheme, point).verify(signed, signature).ok();
    let uncompressed = || Some([vec![4], part("x")?, part("y")?].concat());
    match algorithm {
        "RS256" => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
        "PS256" => rsa(&signature::RSA_PSS_2048_8192_SHA256),
        "ES256" => curve(&signature::ECDSA_P256_SHA256_FIXED, uncompressed()?),
        "ES384" => curve(&signature::ECDSA_P384_SHA384_FIXED, uncompressed()?),
        "EdDSA" | "Ed25519" => curve(&signature::ED25519, part("x")?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;
    use crate::jwt::encode;

    #[test]
    fn a_token_must_be_the_providers_and_for_this_sign_in() {
        let (key, stranger) = (Ed25519KeyPair::generate().unwrap(), Ed25519KeyPair::generate().unwrap());
        let keys = json!({"keys": [{"kty": "other"}, {"kty": "OKP", "x": encode(key.public_key().as_ref())}]});
        let check = |signer: &Ed25519KeyPair, algorithm: &str, claim: &str, value: Value| {
            let mut claims = json!({"iss": "idp", "aud": "us", "exp": 1_i64 << 40, "nonce": "n"});
            claims[claim] = value;
            let signed = [json!({"alg": algorithm}), claims].map(|part| encode(part.to_string().as_bytes())).join(".");
            let token = format!("{signed}.{}", encode(signer.sign(signed.as_bytes()).as_ref()));
            verify(&token, &keys, Expected { issuer: "idp", client_id: "us", nonce: "n" })
        };
        assert_eq!(check(&key, "EdDSA", "aud", json!(["us"])).unwrap()["iss"], "idp");
        for (signer, algorithm, claim, value, fault) in [
            (&stranger, "EdDSA", "sub", json!("ada"), "signed"),
            (&key, "none", "sub", json!("ada"), "signed"),
            (&key, "HS256", "sub", json!("ada"), "signed"),
            (&key, "EdDSA", "iss", json!("other"), "issuer"),
            (&key, "EdDSA", "aud", json!("them"), "client"),
            (&key, "EdDSA", "aud", json!(["us", "them"]), "client"),
            (&key, "EdDSA", "azp", json!("them"), "client"),
            (&key, "EdDSA", "exp", json!(1_000), "expired"),
            (&key, "EdDSA", "exp", Value::Null, "expired"),
            (&key, "EdDSA", "nonce", Value::Null, "sign-in"),
        ] {
            assert!(check(signer, algorithm, claim, value).unwrap_err().contains(fault), "{algorithm} {claim}");
        }
    }
}
