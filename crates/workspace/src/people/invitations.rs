//! An invitation is good once, for a week, and for its address only.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Result, Role};
use switchboard_store::{Name, Tx, sql};

use super::{
    ByEmail, normalize_email,
    tokens::{self, Token},
};

const LIFETIME: Duration = Duration::from_hours(7 * 24);

pub(super) fn actions() -> Vec<Action> {
    let description = "Invites someone. They register with the token, which replaces any earlier one";
    let invite = Action::transactional("invite-user", description, invite_user);
    vec![invite.require(Role::Admin).sensitive().auditing(&["email", "role"])]
}

pub(super) fn console_actions() -> [Action; 2] {
    [
        Action::read("list-invitations", "Lists the invitations that are still good", list).require(Role::Admin),
        Action::transactional("revoke-invitation", "Withdraws an invitation", revoke).require(Role::Admin),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct InviteUser {
    email: String,
    role: Role,
}

async fn invite_user(cx: Context, input: InviteUser) -> Result<Token> {
    let email = normalize_email(&input.email)?;
    if input.role > cx.requester().role {
        return Err(Error::forbidden("only an owner can invite an owner"));
    }
    let mut tx = cx.tx().await?;
    if sql!("SELECT 1 FROM people WHERE email = $1", email).optional::<i64>(&mut tx).await?.is_some() {
        return Err(Error::conflict(format!("{email} already has an account")));
    }
    let token = tokens::new_secret();
    sql!(
        "INSERT INTO invitations (email, digest, role, invited_by, expires_at) VALUES ($1, $2, $3, $4, {now} + $5)
         ON CONFLICT (email) DO UPDATE SET digest = $2, role = $3, invited_by = $4, expires_at = {now} + $5",
        email,
        tokens::digest(&token),
        Name(input.role),
        cx.requester().id,
        LIFETIME.as_millis() as i64
    )
    .execute(&mut tx)
    .await?;
    Ok(Token { token })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Invitation {
    email: String,
    role: Role,
    /// Their address.
    invited_by: String,
    expires_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Invitations {
    invitations: Vec<Invitation>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, paging: Paging) -> Result<Invitations> {
    let (before, email) = paging.before()?;
    let query = "SELECT i.email, i.role, p.email, i.expires_at FROM invitations i JOIN people p ON p.id = i.invited_by
                 WHERE i.expires_at > {now} AND (i.expires_at, i.email) < ($1, $2)
                 ORDER BY i.expires_at DESC, i.email DESC LIMIT $3";
    let mut invitations: Vec<Invitation> = sql!(query, before, email, paging.rows()).all(cx.store()).await?;
    let next_cursor = paging.cut(&mut invitations, |last| (last.expires_at, &last.email));
    Ok(Invitations { invitations, next_cursor })
}

async fn revoke(cx: Context, ByEmail { email }: ByEmail) -> Result<ByEmail> {
    let email = normalize_email(&email)?;
    match sql!("DELETE FROM invitations WHERE email = $1", email).execute(&mut *cx.tx().await?).await? {
        0 => Err(Error::not_found(format!("{email} has no invitation"))),
        _ => Ok(ByEmail { email }),
    }
}

/// Uses up the invitation, and returns the role that it gives.
pub(super) async fn redeem(tx: &mut Tx, email: &str, token: &str) -> Result<Option<Role>> {
    let query = "DELETE FROM invitations WHERE email = $1 AND digest = $2 AND expires_at > {now} RETURNING role";
    Ok(sql!(query, email, tokens::digest(token)).optional(tx).await?)
}
