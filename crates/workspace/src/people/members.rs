//! Listing people, changing their roles, and deactivating them. A workspace always keeps an owner.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Person, Result, Role};
use switchboard_store::{Name, Tx, sql};

use super::{ByEmail, OPERATOR, normalize_email};
use crate::like;

pub(super) fn actions(endings: &'static [&'static str]) -> [Action; 4] {
    [
        Action::read("list-people", "Lists everyone with an account, newest first", list_people),
        Action::transactional("set-user-role", "Changes someone's role", move |cx, input| set_role(cx, input, endings)),
        Action::transactional("deactivate-user", "Ends someone's access, and stops their runs", move |cx, input| {
            deactivate(cx, input, endings)
        }),
        Action::transactional("reactivate-user", "Lets someone sign in again", reactivate),
    ]
    .map(|action| action.require(Role::Admin))
}

#[derive(Deserialize, JsonSchema)]
struct ListPeople {
    /// Part of an address.
    #[schemars(length(max = 200))]
    query: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Member {
    id: String,
    email: String,
    role: Role,
    active: bool,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct People {
    people: Vec<Member>,
    next_cursor: Option<String>,
}

async fn list_people(cx: Context, ListPeople { query, paging }: ListPeople) -> Result<People> {
    let (before, id) = paging.before()?;
    let mut people: Vec<Member> = sql!(
        r"SELECT id, email, role, active, created_at FROM people
          WHERE id <> $1 AND email LIKE '%@%' AND (email LIKE LOWER($2) ESCAPE '\' OR $2 IS NULL) AND (created_at, id) < ($3, $4)
          ORDER BY created_at DESC, id DESC LIMIT $5",
        OPERATOR,
        like::pattern(query.as_deref()),
        before,
        id,
        paging.rows()
    )
    .slow()
    .all(cx.store())
    .await?;
    let next_cursor = paging.cut(&mut people, |last| (last.created_at, &last.id));
    Ok(People { people, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct SetRole {
    email: String,
    role: Role,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RoleChanged {
    #[serde(flatten)]
    person: Person,
    /// An admin could have known their password, so it was removed with their sessions and tokens.
    needs_password_reset: bool,
}

async fn set_role(cx: Context, SetRole { email, role }: SetRole, endings: &[&'static str]) -> Result<RoleChanged> {
    let mut tx = cx.tx().await?;
    let person = managed_by(&mut tx, cx.requester(), &email).await?;
    if role > cx.requester().role {
        return Err(Error::forbidden("only an owner can make someone an owner"));
    }
    sql!("UPDATE people SET role = $2 WHERE id = $1", person.id, Name(role)).execute(&mut tx).await?;
    keep_an_owner(&mut tx, &person).await?;
    if role < person.role {
        withdraw_links_from(&mut tx, &person).await?;
    }
    // An admin may hold this link or such a token, and must not become an owner by it.
    sql!("DELETE FROM password_resets WHERE person = $1", person.id).execute(&mut tx).await?;
    sql!("DELETE FROM tokens WHERE person = $1 AND kind = 'user'", person.id).execute(&mut tx).await?;
    // Nor by a link that they used, or by anything that they made while they were signed in with it.
    let query = "DELETE FROM passwords WHERE person = $1 AND was_reset_by_admin";
    let needs_password_reset = role > person.role && sql!(query, person.id).execute(&mut tx).await? == 1;
    if needs_password_reset {
        end_access(&cx, &mut tx, &person, endings).await?;
    }
    Ok(RoleChanged { person: Person { role, ..person }, needs_password_reset })
}

async fn deactivate(cx: Context, ByEmail { email }: ByEmail, endings: &[&'static str]) -> Result<Person> {
    let mut tx = cx.tx().await?;
    let person = managed_by(&mut tx, cx.requester(), &email).await?;
    sql!("UPDATE people SET active = FALSE WHERE id = $1", person.id).execute(&mut tx).await?;
    keep_an_owner(&mut tx, &person).await?;
    sql!("DELETE FROM oidc_identities WHERE person = $1", person.id).execute(&mut tx).await?;
    end_access(&cx, &mut tx, &person, endings).await?;
    Ok(person)
}

/// Ends everything that acts as someone without a new sign-in.
async fn end_access(cx: &Context, tx: &mut Tx, person: &Person, endings: &[&'static str]) -> Result<()> {
    withdraw_links_from(tx, person).await?;
    let own = ["DELETE FROM tokens WHERE person = $1", "DELETE FROM password_resets WHERE person = $1"];
    for statement in own.iter().chain(endings) {
        sql!(statement, person.id).execute(tx).await?;
    }
    let query = "SELECT id FROM runs WHERE finished_at IS NULL AND parent_id IS NULL AND requester = $1";
    for run_id in sql!(query, person.id).all::<String>(&mut *tx).await? {
        cx.engine().stop(tx, cx.requester(), &run_id).await?;
    }
    Ok(())
}

async fn reactivate(cx: Context, ByEmail { email }: ByEmail) -> Result<Person> {
    let mut tx = cx.tx().await?;
    let person = managed_by(&mut tx, cx.requester(), &email).await?;
    sql!("UPDATE people SET active = TRUE WHERE id = $1", person.id).execute(&mut tx).await?;
    Ok(person)
}

/// The person with this address, if `manager` may manage them. Such changes take turns, so that two owners who remove
/// each other at once cannot both succeed.
pub(super) async fn managed_by(tx: &mut Tx, manager: &Person, email: &str) -> Result<Person> {
    let email = normalize_email(email)?;
    sql!("SELECT done FROM setup {for_update}").optional::<i64>(&mut *tx).await?;
    match sql!("SELECT id, email, role FROM people WHERE email = $1", email).optional::<Person>(tx).await? {
        None => Err(Error::not_found(format!("nobody here has the address {email}"))),
        Some(person) if person.role > manager.role => Err(Error::forbidden("only an owner can manage an owner")),
        Some(person) => Ok(person),
    }
}

async fn keep_an_owner(tx: &mut Tx, changed: &Person) -> Result<()> {
    let owners = sql!("SELECT COUNT(*) FROM people WHERE role = 'owner' AND active AND id <> $1", OPERATOR);
    if changed.role == Role::Owner && owners.one::<i64>(tx).await? == 0 {
        return Err(Error::conflict(format!("{} is the last owner; make someone else an owner first", changed.email)));
    }
    Ok(())
}

/// Someone who loses a right must not get it back by a link or a token that they made while they had it.
async fn withdraw_links_from(tx: &mut Tx, person: &Person) -> Result<()> {
    sql!("DELETE FROM invitations WHERE invited_by = $1", person.id).execute(tx).await?;
    sql!("DELETE FROM password_resets WHERE issued_by = $1", person.id).execute(tx).await?;
    sql!("DELETE FROM tokens WHERE kind = 'user' AND name = $1", person.id).execute(tx).await?;
    Ok(())
}
