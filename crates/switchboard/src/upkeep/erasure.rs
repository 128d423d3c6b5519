//! `erase-user`: deletes one person's data in one commit. Their row stays under an alias, so that the audit log and the
//! history of shared files still say that one and the same person acted.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Person, Result, Role};
use switchboard_store::{Tx, sql};
use switchboard_workspace::resources::Resources;

/// It reads whole tables.
const TIMEOUT: Duration = Duration::from_mins(5);

/// The conversations on platforms in which the person wrote in private, and nobody else wrote at all. A private thread's
/// id is `CONVERSATION:PERSON`, and a shared one's is `CONVERSATION`.
macro_rules! their_conversations {
    () => {
        "(SELECT conversation FROM (SELECT SUBSTR(id, 1, LENGTH(id) - LENGTH(owner) - 1) AS conversation FROM threads
                                    WHERE owner = $1 AND id LIKE '%:' || owner) theirs
          WHERE NOT EXISTS (SELECT 1 FROM threads WHERE id = conversation)
            AND NOT EXISTS (SELECT 1 FROM people p JOIN threads t ON t.id = conversation || ':' || p.id WHERE p.id <> $1))"
    };
}

/// In order. `$1` is the person's id.
const BY_ID: &[&str] = &[
    // The model of a shared thread starts after their last turn, since earlier answers may quote them.
    "UPDATE threads SET segment_start = (SELECT MAX(position) + 1 FROM runs WHERE thread_id = threads.id AND requester = $1)
     WHERE id IN (SELECT r.thread_id FROM runs r JOIN threads t ON t.id = r.thread_id
                  WHERE r.requester = $1 AND r.position >= t.segment_start)",
    concat!("DELETE FROM inbox WHERE lane IN ", their_conversations!()),
    concat!("DELETE FROM channel_notes WHERE value = $1 OR value IN ", their_conversations!()),
    concat!("DELETE FROM outbox WHERE run_id IS NULL AND lane IN ", their_conversations!()),
    "DELETE FROM outbox WHERE run_id IN (SELECT id FROM runs WHERE requester = $1)",
    // With them go their events, files, questions, dreams and scores.
    "DELETE FROM runs WHERE requester = $1",
    "DELETE FROM threads WHERE owner = $1 AND NOT EXISTS (SELECT 1 FROM runs WHERE thread_id = threads.id)",
    "UPDATE threads SET title = 'A shared conversation' WHERE owner = $1",
    "DELETE FROM thread_guests WHERE person = $1",
    "DELETE FROM thread_tabs WHERE person = $1",
    "DELETE FROM blobs WHERE owner = $1",
    "DELETE FROM request_keys WHERE person = $1",
    "DELETE FROM application_state WHERE person = $1",
    "DELETE FROM jobs WHERE scope = 'personal' AND holder = $1",
    "DELETE FROM dream_settings WHERE person = $1",
    "DELETE FROM vault_requests WHERE requester = $1",
    "DELETE FROM budgets WHERE subject = $1",
    "DELETE FROM run_openings WHERE person = $1",
    "DELETE FROM passwords WHERE person = $1",
    "DELETE FROM password_resets WHERE person = $1",
    "UPDATE audit SET input = NULL WHERE person = $1",
];

/// `$1` is their address.
const BY_ADDRESS: &[&str] = &[
    "DELETE FROM invitations WHERE email = $1",
    "DELETE FROM login_failures WHERE email = $1",
    "DELETE FROM inbox WHERE lane = 'email:' || $1",
    "DELETE FROM channel_notes WHERE SUBSTR(key, LENGTH(key) - LENGTH(CAST($1 AS TEXT))) = ':' || $1
         OR key LIKE 'error:%' AND REPLACE(value, $1, '') <> value",
];

pub(crate) fn erase_action(resources: &Resources) -> Action {
    let (resources, about) = (resources.clone(), "Deletes the data of someone who has been deactivated, for good");
    let erase = Action::transactional("erase-user", about, move |cx, input| erase(cx, input, resources.clone()));
    erase.timeout(TIMEOUT).require(Role::Admin).hidden()
}

#[derive(Deserialize, JsonSchema)]
struct Erase {
    /// Their id, from `list-people`. An address would stay in the audit log.
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Erased {
    /// What stands for them from now on. It is no address, so nobody can sign in as it.
    alias: String,
}

async fn erase(cx: Context, Erase { id }: Erase, resources: Resources) -> Result<Erased> {
    let mut tx = cx.tx().await?;
    if cx.store().is_shared() {
        sql!("SELECT set_config('statement_timeout', '0', TRUE)").one::<String>(&mut tx).await?;
    }
    let person = erasable(&mut tx, cx.requester(), &id).await?;
    let alias = format!("erased-{id}");
    for statement in BY_ID {
        sql!(statement, id).execute(&mut tx).await?;
    }
    for statement in BY_ADDRESS {
        sql!(statement, person.email).execute(&mut tx).await?;
    }
    resources.erase_personal(&mut tx, &id).await?;
    replace_mentions(&mut tx, &person.email, &alias).await?;
    sql!("UPDATE people SET email = $2 WHERE id = $1", id, alias).execute(&mut tx).await?;
    Ok(Erased { alias })
}

/// Deactivation has ended their sessions, links, jobs and runs. The lock keeps it from being undone meanwhile.
async fn erasable(tx: &mut Tx, admin: &Person, id: &str) -> Result<Person> {
    let query = "SELECT id, email, role, active FROM people WHERE id = $1 {for_update}";
    let found = sql!(query, id).optional::<(Person, bool)>(&mut *tx).await?;
    let (person, is_active) = found.ok_or_else(|| Error::not_found("nobody here has this id; list-people gives it"))?;
    if person.role > admin.role {
        return Err(Error::forbidden("only an owner can manage an owner"));
    }
    if is_active {
        return Err(Error::conflict(format!("{} is active; deactivate them first", person.email)));
    }
    let query = "SELECT 1 FROM runs WHERE finished_at IS NULL AND requester = $1 LIMIT 1";
    match sql!(query, id).optional::<i64>(tx).await? {
        Some(_) => Err(Error::conflict("one of their runs is still stopping; try again")),
        None => Ok(person),
    }
}

/// In what the server recorded of other people's calls, such as the one that invited them. A notice that names them goes.
async fn replace_mentions(tx: &mut Tx, address: &str, alias: &str) -> Result<()> {
    let query = "SELECT id, input FROM audit WHERE REPLACE(LOWER(input), $1, '') <> LOWER(input)";
    for (id, input) in sql!(query, address).all::<(i64, String)>(&mut *tx).await? {
        let input = replace_address(&input, address, alias);
        sql!("UPDATE audit SET input = $2 WHERE id = $1", id, input).execute(tx).await?;
    }
    let query = "SELECT id, target || ' ' || body FROM outbox WHERE run_id IS NULL AND due_at IS NULL
                 AND REPLACE(LOWER(target || body), $1, '') <> LOWER(target || body)";
    for (id, text) in sql!(query, address).all::<(i64, String)>(&mut *tx).await? {
        if replace_address(&text, address, alias) != text {
            sql!("DELETE FROM outbox WHERE id = $1", id).execute(tx).await?;
        }
    }
    let query = "SELECT person, key, receipt FROM request_keys WHERE REPLACE(LOWER(receipt), $1, '') <> LOWER(receipt)";
    for (person, key, receipt) in sql!(query, address).all::<(String, String, String)>(&mut *tx).await? {
        let receipt = replace_address(&receipt, address, alias);
        sql!("UPDATE request_keys SET receipt = $3 WHERE person = $1 AND key = $2", person, key, receipt)
            .execute(tx)
            .await?;
    }
    Ok(())
}

/// Replaces an address in JSON, in any case, unless it is part of a longer one.
fn replace_address(json: &str, address: &str, alias: &str) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (start, _) in json.to_ascii_lowercase().match_indices(address) {
        let (before, after) = (&json[..start], &json[start + address.len()..]);
        let follows_escape = [r"\n", r"\r", r"\t"].iter().any(|escape| before.ends_with(escape));
        let is_longer = before.ends_with(|it: char| it.is_alphanumeric() || "._+-".contains(it)) && !follows_escape
            || after.trim_start_matches(['.', '-']).starts_with(char::is_alphanumeric);
        if !is_longer {
            replaced.extend([&json[done..start], alias]);
            done = start + address.len();
        }
    }
    replaced + &json[done..]
}

#[cfg(test)]
mod tests {
    use super::replace_address;

    #[test]
    fn only_the_whole_address_is_replaced() {
        let json = r#"["Bo@x.test", "jimbo@x.test", "bo@x.test.uk", "to\nbo@x.test.", "é bo@x.test"]"#;
        assert_eq!(
            replace_address(json, "bo@x.test", "X"),
            r#"["X", "jimbo@x.test", "bo@x.test.uk", "to\nX.", "é X"]"#
        );
    }
}
