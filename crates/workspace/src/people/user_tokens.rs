//! Short-lived tokens, for an app that signs its users in itself and vouches for them from its backend.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use switchboard_engine::{Action, AuditEntry, Context, Error, Person, Result, Role, new_id};
use switchboard_store::sql;

use super::{
    may_act_as, normalize_email,
    tokens::{self, Token, TokenKind},
};

pub(super) fn actions() -> Vec<Action> {
    let description = "Makes a token that acts as someone for 15 minutes. A new address gets a member's account";
    vec![Action::transactional("create-user-token", description, create_user_token).require(Role::Admin).sensitive()]
}

#[derive(Deserialize, JsonSchema)]
struct CreateUserToken {
    email: String,
}

async fn create_user_token(cx: Context, input: CreateUserToken) -> Result<Token> {
    let (email, asker) = (normalize_email(&input.email)?, cx.requester());
    let mut tx = cx.tx().await?;
    let query =
        "INSERT INTO people (id, email, role, created_at) VALUES ($1, $2, 'member', {now}) ON CONFLICT DO NOTHING";
    sql!(query, new_id(), email).execute(&mut tx).await?;
    // A promotion then either comes first, or finds this token to end.
    let query = "SELECT id, email, role FROM people WHERE email = $1 AND active {for_update}";
    let person = sql!(query, email).optional::<Person>(&mut tx).await?;
    let person = person.ok_or_else(|| Error::forbidden(format!("{email} was deactivated")))?;
    if !may_act_as(asker, &person) {
        return Err(Error::forbidden("only an owner can make a token for another admin or owner"));
    }
    // The executor records no input of a sensitive action, and who was acted for must be on record.
    let entry = AuditEntry {
        person: &asker.id,
        surface: cx.surface(),
        app: cx.app(),
        action: "vouch-for",
        input: Some(&json!({"email": email})),
        outcome: "succeeded",
        run_id: None,
    };
    entry.record(&mut tx).await?;
    // It is named for its maker, so that it ends when their rights do.
    Ok(Token { token: tokens::issue(&mut tx, &person, TokenKind::User, &asker.id).await? })
}
