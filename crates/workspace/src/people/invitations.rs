//! An invitation is good once, for a week, and for its address only.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use switchboard_engine::{Action, Context, Error, Result, Role};
use switchboard_store::{Name, Tx, sql};

use super::{
    normalize_email,
    tokens::{self, Token},
};

const LIFETIME: Duration = Duration::from_hours(7 * 24);

pub(super) fn actions() -> Vec<Action> {
    let description = "Invites someone. They register with the token, which replaces any earlier one";
    vec![Action::transactional("invite-user", description, invite_user).require(Role::Admin).sensitive()]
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

/// Uses up the invitation, and returns the role that it gives.
pub(super) async fn redeem(tx: &mut Tx, email: &str, token: &str) -> Result<Option<Role>> {
    let query = "DELETE FROM invitations WHERE email = $1 AND digest = $2 AND expires_at > {now} RETURNING role";
    Ok(sql!(query, email, tokens::digest(token)).optional(tx).await?)
}
