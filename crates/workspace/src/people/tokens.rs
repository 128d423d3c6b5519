//! Bearer secrets: sessions, access tokens, and the command line's own.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use switchboard_engine::secret::{digest, new_secret};
use switchboard_engine::{Action, Context, Error, Paging, Person, Result, new_id, text};
use switchboard_store::{Name, Store, Tx, sql};

/// What a token is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenKind {
    /// A browser's cookie.
    Session,
    /// A program's.
    Access,
    /// One command on the server's machine.
    Cli,
    /// A page's, which its app's backend got for it. It reaches no sensitive action, so it cannot outlive itself.
    User,
}

impl TokenKind {
    /// How long a token lasts, if it expires.
    pub fn lifetime(self) -> Option<Duration> {
        match self {
            Self::Session => Some(Duration::from_hours(30 * 24)),
            Self::Access => None,
            Self::User => Some(Duration::from_mins(15)),
            Self::Cli => Some(Duration::from_hours(24)),
        }
    }
}

/// A secret that is shown once.
#[derive(Serialize, JsonSchema)]
pub struct Token {
    /// The secret.
    pub token: String,
}

/// Makes a token that acts as `person`.
pub async fn issue(tx: &mut Tx, person: &Person, kind: TokenKind, name: &str) -> Result<String> {
    let (secret, lifetime) = (new_secret(), kind.lifetime().map(|lifetime| lifetime.as_millis() as i64));
    sql!("DELETE FROM tokens WHERE person = $1 AND expires_at < {now}", person.id).execute(tx).await?;
    sql!(
        "INSERT INTO tokens (digest, id, kind, person, name, created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, {now}, {now} + $6)",
        digest(&secret),
        new_id(),
        Name(kind),
        person.id,
        name,
        lifetime
    )
    .execute(tx)
    .await?;
    Ok(secret)
}

/// Whose token this is, if it is still good.
pub async fn authenticate(store: &Store, secret: &str) -> Result<Option<(Person, TokenKind)>> {
    let query = "SELECT p.id, p.email, p.role, t.kind FROM tokens t JOIN people p ON p.id = t.person
                 WHERE t.digest = $1 AND p.active AND (t.expires_at IS NULL OR t.expires_at > {now})";
    Ok(sql!(query, digest(secret)).optional(store).await?)
}

/// Ends a token.
pub async fn revoke(store: &Store, secret: &str) -> Result<()> {
    let mut tx = store.begin().await?;
    sql!("DELETE FROM tokens WHERE digest = $1", digest(secret)).execute(&mut tx).await?;
    Ok(tx.commit().await?)
}

pub(super) fn actions() -> Vec<Action> {
    vec![
        Action::transactional("create-access-token", "Makes a token that acts as you", create_access_token)
            .sensitive()
            .auditing(&["name"]),
    ]
}

pub(super) fn console_actions() -> [Action; 2] {
    [
        Action::read("list-access-tokens", "Lists your access tokens, without their secrets", list_access_tokens),
        Action::transactional("revoke-access-token", "Ends one of your access tokens", revoke_access_token),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct CreateAccessToken {
    /// What it is for.
    #[schemars(length(min = 1, max = 100))]
    name: String,
}

async fn create_access_token(cx: Context, input: CreateAccessToken) -> Result<Token> {
    let name = text::one_line(&input.name, 400);
    Ok(Token { token: issue(&mut *cx.tx().await?, cx.requester(), TokenKind::Access, &name).await? })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AccessToken {
    id: String,
    name: String,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AccessTokens {
    tokens: Vec<AccessToken>,
    next_cursor: Option<String>,
}

async fn list_access_tokens(cx: Context, paging: Paging) -> Result<AccessTokens> {
    let (before, id) = paging.before()?;
    let query = "SELECT id, name, created_at FROM tokens
                 WHERE person = $1 AND kind = 'access' AND (created_at, id) < ($2, $3)
                 ORDER BY created_at DESC, id DESC LIMIT $4";
    let mut tokens: Vec<AccessToken> =
        sql!(query, cx.requester().id, before, id, paging.rows()).all(cx.store()).await?;
    let next_cursor = paging.cut(&mut tokens, |last| (last.created_at, &last.id));
    Ok(AccessTokens { tokens, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct RevokeAccessToken {
    id: String,
}

async fn revoke_access_token(cx: Context, RevokeAccessToken { id }: RevokeAccessToken) -> Result<AccessToken> {
    let query = "DELETE FROM tokens WHERE person = $1 AND kind = 'access' AND id = $2 RETURNING id, name, created_at";
    let revoked = sql!(query, cx.requester().id, id).optional(&mut *cx.tx().await?).await?;
    revoked.ok_or_else(|| Error::not_found(format!("you have no access token {id:?}")))
}
