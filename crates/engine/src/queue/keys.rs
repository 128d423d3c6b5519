//! Keys that make a request safe to send twice: turn ids, platform message ids and idempotency keys.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};
use switchboard_store::{Json, Target, Tx, sql};

use crate::{Error, Person, Result};

const KEY_BYTES: usize = 512;

/// One person's key for one request.
pub(crate) struct RequestKey {
    person: String,
    key: String,
    fingerprint: String,
}

impl RequestKey {
    pub(crate) fn new(person: &Person, space: &str, key: &str, mut request: Value) -> Result<Self> {
        if key.is_empty() || key.len() > KEY_BYTES {
            return Err(Error::invalid(format!("an idempotency key must have 1 to {KEY_BYTES} bytes")));
        }
        request.sort_all_objects();
        let fingerprint = hex::encode(&Sha256::digest(request.to_string())[..16]);
        Ok(Self { person: person.id.clone(), key: format!("{space}:{key}"), fingerprint })
    }

    /// Takes the key for this transaction, or returns what it led to before. A concurrent use waits for the first.
    pub(crate) async fn claim<T: DeserializeOwned>(&self, tx: &mut Tx) -> Result<Option<T>> {
        let query = "INSERT INTO request_keys (person, key, fingerprint, created_at) VALUES ($1, $2, $3, {now})
                     ON CONFLICT DO NOTHING";
        if sql!(query, self.person, self.key, self.fingerprint).execute(tx).await? == 1 {
            return Ok(None);
        }
        self.recall(tx).await
    }

    /// What the key led to before, if it has been used.
    pub(crate) async fn recall<T: DeserializeOwned>(&self, from: impl Into<Target<'_>>) -> Result<Option<T>> {
        let query = "SELECT fingerprint, receipt FROM request_keys WHERE person = $1 AND key = $2";
        let recorded = sql!(query, self.person, self.key).optional::<(String, String)>(from).await?;
        let Some((fingerprint, receipt)) = recorded else { return Ok(None) };
        if fingerprint != self.fingerprint {
            return Err(Self::reused());
        }
        Ok(Some(serde_json::from_str(&receipt)?))
    }

    pub(crate) async fn remember(&self, tx: &mut Tx, receipt: &impl Serialize) -> Result<()> {
        let (query, receipt) = ("UPDATE request_keys SET receipt = $3 WHERE person = $1 AND key = $2", Json(receipt));
        sql!(query, self.person, self.key, receipt).execute(tx).await?;
        Ok(())
    }

    pub(crate) fn reused() -> Error {
        Error::conflict("this idempotency key or turn id was used for a different request; send a new one")
    }
}
