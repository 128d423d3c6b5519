//! Accounts, and how their owners sign in.

mod devices;
mod id_token;
mod invitations;
mod members;
mod oidc;
mod passwords;
mod recovery;
mod sign_in;
pub mod tokens;
mod user_tokens;

pub use devices::Visitor;
pub use oidc::{Callback, Oidc};
pub use recovery::issue_reset;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sign_in::{Session, SignIn};
use switchboard_engine::{Action, Error, Person, Result, Role, new_id};
use switchboard_store::{Name, Schema, Tx, sql};

pub(crate) const SCHEMA: Schema = Schema { name: "people", migrations: &[include_str!("001.sql")] };

/// The id of the account that the command line uses until the workspace has an owner. Nobody can sign in to it.
pub const OPERATOR: &str = "operator";

pub(crate) fn actions() -> Vec<Action> {
    [invitations::actions(), tokens::actions(), user_tokens::actions()].concat()
}

pub(crate) fn console_actions(on_deactivation: &'static [&'static str]) -> Vec<Action> {
    let lists = [invitations::console_actions(), tokens::console_actions()];
    lists.into_iter().flatten().chain(members::actions(on_deactivation)).chain([recovery::action()]).collect()
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ByEmail {
    email: String,
}

/// Who a command on the server's own machine acts as: the person it names, else the first owner, else the operator.
pub async fn acting_as(tx: &mut Tx, email: Option<&str>) -> Result<Person> {
    if let Some(email) = email {
        let person = Person::active_by_email(tx, email).await?;
        return person.ok_or_else(|| Error::not_found(format!("nobody here has the address {email}")));
    }
    let query = "INSERT INTO people (id, email, role, created_at) SELECT $1, $1, 'owner', {now}
                 WHERE NOT EXISTS (SELECT 1 FROM setup) ON CONFLICT DO NOTHING";
    sql!(query, OPERATOR).execute(tx).await?;
    Ok(sql!("SELECT id, email, role FROM people WHERE role = 'owner' AND active ORDER BY created_at").one(tx).await?)
}

/// Whether `asker` may be given a way to act as `person`. Otherwise one admin could approve their own change as another.
fn may_act_as(asker: &Person, person: &Person) -> bool {
    asker.role == Role::Owner || person.role < asker.role || person.id == asker.id
}

async fn create(tx: &mut Tx, email: String, role: Role) -> Result<Person> {
    let query = "INSERT INTO people (id, email, role, created_at) VALUES ($1, $2, $3, {now})
                 ON CONFLICT DO NOTHING RETURNING id, email, role";
    let person = sql!(query, new_id(), email, Name(role)).optional(tx).await?;
    person.ok_or_else(|| Error::conflict(format!("{email} already has an account; sign in instead")))
}

/// An address in the form that is stored.
fn normalize_email(typed: &str) -> Result<String> {
    let email = typed.trim().to_lowercase();
    let has_parts =
        email.split_once('@').is_some_and(|(name, host)| !name.is_empty() && !host.is_empty() && !host.contains('@'));
    let is_plain = !email.contains(|it: char| it.is_whitespace() || it.is_control() || "<>,;\"".contains(it));
    if has_parts && is_plain && email.len() <= 254 {
        return Ok(email);
    }
    Err(Error::invalid("\"email\" must be one address, such as ada@example.com"))
}
