//! Codes and tokens: issued, checked, rotated and revoked.

use std::time::Duration;

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use switchboard_engine::{AuditEntry, Error, Person, secret};
use switchboard_store::{Name, Tx, sql};

use super::{AuthorizationServer, OAuthError, Result, Scopes, clients::Client, parameters::Parameters};

/// How long a refresh token still works after its first use, for a client that refreshes twice at once.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Code,
    Access,
    Refresh,
}

/// Who a token acts for, and how far.
pub struct Bearer {
    /// The person who gave consent.
    pub person: Person,
    /// What they agreed to.
    pub scopes: Scopes,
}

/// A code or a refresh token, with its grant.
#[derive(Deserialize)]
struct Presented {
    grant_id: String,
    person: String,
    audience: String,
    scope: String,
    redirect_uri: String,
    challenge: String,
    millis_since_use: Option<i64>,
}

impl Kind {
    pub(super) fn lifetime_millis(self) -> i64 {
        let lifetime = match self {
            Self::Code => Duration::from_mins(5),
            Self::Access => Duration::from_hours(1),
            Self::Refresh => Duration::from_hours(30 * 24),
        };
        lifetime.as_millis() as i64
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Code => "code_",
            Self::Access => "mcp_",
            Self::Refresh => "refresh_",
        }
    }
}

/// Whether a bearer token has the form of one that OAuth issued.
pub fn is_access_token(token: &str) -> bool {
    token.starts_with(Kind::Access.prefix())
}

pub(super) async fn issue(tx: &mut Tx, grant_id: &str, kind: Kind, scopes: Scopes) -> Result<String, Error> {
    let token = format!("{}{}", kind.prefix(), secret::new_secret());
    let query =
        "INSERT INTO oauth_tokens (digest, grant_id, kind, scope, expires_at) VALUES ($1, $2, $3, $4, {now} + $5)";
    sql!(query, secret::digest(&token), grant_id, Name(kind), scopes.to_string(), kind.lifetime_millis())
        .execute(tx)
        .await?;
    Ok(token)
}

impl AuthorizationServer {
    /// Whose access token this is, if it is still good and is for this audience.
    pub async fn authenticate(&self, token: &str, audience: &str) -> Result<Option<Bearer>, Error> {
        let query = "SELECT p.id, p.email, p.role, t.scope
                     FROM oauth_tokens t JOIN oauth_grants g ON g.id = t.grant_id JOIN people p ON p.id = g.person
                     WHERE t.digest = $1 AND t.kind = 'access' AND t.expires_at > {now} AND g.audience = $2 AND p.active";
        let found = sql!(query, secret::digest(token), audience).optional::<(Person, String)>(&self.store).await?;
        Ok(found.map(|(person, scope)| Bearer { person, scopes: Scopes::stored(&scope) }))
    }

    /// Answers a request to the token endpoint, given its form and its `Authorization` header.
    pub async fn exchange(&self, form: &[u8], authorization: Option<&str>) -> Result<Value> {
        let form = Parameters::parse(form)?;
        let (kind, token) = match form.require("grant_type")? {
            "authorization_code" => (Kind::Code, form.require("code")?),
            "refresh_token" => (Kind::Refresh, form.require("refresh_token")?),
            _ => {
                return Err(OAuthError::unsupported_grant_type(
                    "grant_type must be authorization_code or refresh_token",
                ));
            }
        };
        let client = Client::authenticate(&self.store, &form, authorization).await?;
        let audience = form.get("resource").map(|resource| self.site.audience_of(resource)).transpose()?;

        let mut tx = self.store.begin().await?;
        let presented = Presented::lock(&mut tx, token, kind, &client).await?;
        if kind == Kind::Code {
            presented.check_proof(&form)?;
        }
        if presented.millis_since_use.is_some_and(|millis| kind == Kind::Code || millis > GRACE.as_millis() as i64) {
            end_grant(tx, &presented.grant_id, &presented.person, &client, "a code or a refresh token was used again")
                .await?;
            return Err(OAuthError::invalid_grant("this was already used, so the connection was ended; connect again"));
        }
        if audience.is_some_and(|audience| audience != presented.audience) {
            return Err(OAuthError::invalid_target("resource is not the one that was authorized"));
        }
        let granted = Scopes::stored(&presented.scope);
        // Clients repeat the scopes that they first asked for, of which the person may have withheld one.
        let scopes = form.get("scope").and_then(Scopes::parse).map_or(granted, |asked| asked.within(granted));

        presented.renew(&mut tx).await?;
        let tokens = json!({
            "access_token": issue(&mut tx, &presented.grant_id, Kind::Access, scopes).await?,
            "token_type": "Bearer",
            "expires_in": Kind::Access.lifetime_millis() / 1000,
            "refresh_token": issue(&mut tx, &presented.grant_id, Kind::Refresh, granted).await?,
            "scope": scopes.to_string(),
        });
        tx.commit().await?;
        Ok(tokens)
    }

    /// Ends the connection that a token belongs to (RFC 7009). An unknown token is no error.
    pub async fn revoke(&self, form: &[u8], authorization: Option<&str>) -> Result<()> {
        let form = Parameters::parse(form)?;
        let digest = secret::digest(form.require("token")?);
        let client = Client::authenticate(&self.store, &form, authorization).await?;
        let query = "SELECT g.id, g.person FROM oauth_tokens t JOIN oauth_grants g ON g.id = t.grant_id
                     WHERE t.digest = $1 AND g.client = $2";
        match sql!(query, digest, client.id).optional::<(String, String)>(&self.store).await? {
            Some((id, person)) => end_grant(self.store.begin().await?, &id, &person, &client, "the client asked").await,
            None => Ok(()),
        }
    }
}

impl Presented {
    /// Locks the grant before reading the token, so that of two uses at once the second sees the first.
    async fn lock(tx: &mut Tx, token: &str, kind: Kind, client: &Client) -> Result<Self> {
        let digest = secret::digest(token);
        let query =
            "SELECT 1 FROM oauth_grants WHERE id = (SELECT grant_id FROM oauth_tokens WHERE digest = $1) {for_update}";
        sql!(query, digest).optional::<i64>(&mut *tx).await?;
        let query = "SELECT g.id, g.person, g.audience, g.scope, g.redirect_uri, g.challenge, {now} - t.used_at
                     FROM oauth_tokens t JOIN oauth_grants g ON g.id = t.grant_id JOIN people p ON p.id = g.person
                     WHERE t.digest = $1 AND t.kind = $2 AND g.client = $3 AND t.expires_at > {now} AND p.active";
        let presented = sql!(query, digest, Name(kind), client.id).optional(tx).await?;
        presented.ok_or_else(|| {
            OAuthError::invalid_grant("this is unknown, expired, revoked or another client's; connect again")
        })
    }

    fn check_proof(&self, form: &Parameters<'_>) -> Result<()> {
        if BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(form.require("code_verifier")?)) != self.challenge {
            return Err(OAuthError::invalid_grant("code_verifier does not match the challenge"));
        }
        if form.get("redirect_uri").is_some_and(|uri| uri != self.redirect_uri) {
            return Err(OAuthError::invalid_grant("redirect_uri is not the one that the code was sent to"));
        }
        Ok(())
    }

    /// A first use also retires the token's twins from the grace period, so that a copy cannot live on beside it.
    async fn renew(&self, tx: &mut Tx) -> Result<()> {
        if self.millis_since_use.is_none() {
            let query =
                "UPDATE oauth_tokens SET used_at = {now} WHERE grant_id = $1 AND kind <> 'access' AND used_at IS NULL";
            sql!(query, self.grant_id).execute(tx).await?;
        }
        sql!("DELETE FROM oauth_tokens WHERE grant_id = $1 AND expires_at < {now}", self.grant_id).execute(tx).await?;
        let query = "UPDATE oauth_grants SET renewed_at = {now}, expires_at = {now} + $2 WHERE id = $1";
        sql!(query, self.grant_id, Kind::Refresh.lifetime_millis()).execute(tx).await?;
        Ok(())
    }
}

async fn end_grant(mut tx: Tx, id: &str, person: &str, client: &Client, cause: &str) -> Result<()> {
    sql!("DELETE FROM oauth_grants WHERE id = $1", id).execute(&mut tx).await?;
    let entry = AuditEntry {
        person,
        surface: switchboard_engine::MCP_SURFACE,
        app: "",
        action: super::connections::REVOKE,
        input: Some(&json!({"id": id, "client": client.name, "cause": cause})),
        outcome: "succeeded",
        run_id: None,
    };
    entry.record(&mut tx).await?;
    Ok(tx.commit().await?)
}
