//! What a person sees in a browser tab, and the agent's way to look at it and to change it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::{Action, Audience, Context, Error, NoInput, Result, text};
use switchboard_store::{Json, Store, Tx, sql};

/// Bytes of JSON in one value.
const VALUE_BYTES: usize = 64 << 10;
const KEYS: usize = 32;
const KEY_BYTES: usize = 128;
/// Bytes of each value that go with a message. `view-screen` has the rest.
const PREVIEW_BYTES: usize = 4 << 10;
const KEPT_MS: i64 = 7 * 24 * 60 * 60 * 1000;
/// A tab that was hidden or closed for longer than this does not jump when it comes back.
const NAVIGATE_MS: i64 = 5 * 60 * 1000;

/// One browser tab of one person.
#[derive(Debug, Clone)]
pub struct Tab {
    /// The person's id.
    pub person: String,
    /// The id that the tab chose for itself. Empty for a client that names none.
    pub id: String,
}

impl Tab {
    /// Every key of its state, with its value.
    pub async fn state(&self, store: &Store) -> Result<BTreeMap<String, Value>> {
        let query = "SELECT key, value FROM application_state WHERE person = $1 AND tab = $2";
        let rows = sql!(query, self.person, self.id).all(store).await?;
        Ok(rows.into_iter().map(|(key, Json(value))| (key, value)).collect())
    }

    /// Sets a key. `null` removes it.
    pub async fn set(&self, store: &Store, key: &str, value: &Value) -> Result<()> {
        if key.len() > KEY_BYTES {
            return Err(Error::invalid(format!("a key of the application state can have {KEY_BYTES} bytes")));
        }
        if value.to_string().len() > VALUE_BYTES {
            return Err(Error::too_large(format!(
                "a value of the application state can have {} KB",
                VALUE_BYTES >> 10
            )));
        }
        // A tab sends its whole state whenever it connects, and most of that is known.
        if self.state(store).await?.get(key).unwrap_or(&Value::Null) == value {
            return Ok(());
        }
        let mut tx = store.begin().await?;
        let query = "DELETE FROM application_state WHERE person = $1 AND (tab = $2 AND key = $3 OR tab <> $2 AND updated_at < {now} - $4)";
        sql!(query, self.person, self.id, key, KEPT_MS).execute(&mut tx).await?;
        if !value.is_null() {
            self.insert(&mut tx, key, value).await?;
        }
        Ok(tx.commit().await?)
    }

    async fn insert(&self, tx: &mut Tx, key: &str, value: &Value) -> Result<()> {
        let query = "SELECT COUNT(*) FROM application_state WHERE person = $1 AND tab = $2";
        if sql!(query, self.person, self.id).one::<usize>(&mut *tx).await? >= KEYS {
            return Err(Error::too_large(format!("a tab's application state can have {KEYS} keys; delete one")));
        }
        let query = "INSERT INTO application_state (person, tab, key, value, updated_at) VALUES ($1, $2, $3, $4, {now})
                     ON CONFLICT (person, tab, key) DO UPDATE SET value = $4, updated_at = {now}";
        sql!(query, self.person, self.id, key, Json(value)).execute(tx).await?;
        Ok(())
    }

    /// `context`, followed by what the tab shows, if it has said.
    pub async fn add_to_context(&self, store: &Store, context: Option<String>) -> Result<Option<String>> {
        let state = self.state(store).await?;
        if state.is_empty() {
            return Ok(context);
        }
        let lines =
            state.iter().map(|(key, value)| format!("{key}: {}", text::shorten(&value.to_string(), PREVIEW_BYTES)));
        let screen = text::prompt_block("screen", &lines.collect::<Vec<_>>().join("\n"));
        Ok(Some(context.into_iter().chain([screen]).collect::<Vec<_>>().join("\n\n")))
    }

    /// Makes this the tab that the thread's agent sees and navigates.
    pub async fn follow_thread(&self, tx: &mut Tx, thread_id: &str) -> Result<()> {
        let query = "INSERT INTO thread_tabs (thread_id, person, tab) VALUES ($1, $2, $3)
                     ON CONFLICT (thread_id) DO UPDATE SET person = $2, tab = $3, navigate_to = NULL";
        sql!(query, thread_id, self.person, self.id).execute(tx).await?;
        Ok(())
    }

    /// The path that an agent wants this tab to open. It is handed out once.
    pub(super) async fn take_navigation(&self, store: &Store) -> Result<Option<String>> {
        let query = "SELECT navigate_to, navigate_by > {now} FROM thread_tabs
                     WHERE person = $1 AND tab = $2 AND navigate_to IS NOT NULL";
        let Some((path, is_fresh)) = sql!(query, self.person, self.id).optional::<(String, bool)>(store).await? else {
            return Ok(None);
        };
        let mut tx = store.begin().await?;
        // A path that was asked for since the read stays, and is the next to be handed out.
        let query = "UPDATE thread_tabs SET navigate_to = NULL WHERE person = $1 AND tab = $2 AND navigate_to = $3";
        sql!(query, self.person, self.id, path).execute(&mut tx).await?;
        tx.commit().await?;
        Ok(is_fresh.then_some(path))
    }

    /// The tab that a call's thread was last written from, or for a direct call, the tab that changed last.
    async fn of(cx: &Context) -> Result<Self> {
        if cx.audience() == Audience::Shared {
            return Err(Error::forbidden("a person's screen is private, and others can read this conversation"));
        }
        let person = cx.requester().id.clone();
        let of_thread = "SELECT tab FROM thread_tabs WHERE thread_id = $1 AND person = $2";
        let latest = "SELECT tab FROM application_state WHERE person = $1 ORDER BY updated_at DESC LIMIT 1";
        let id = match cx.thread_id() {
            Some(thread_id) => sql!(of_thread, thread_id, person).optional(cx.store()).await?,
            None => sql!(latest, person).optional(cx.store()).await?,
        };
        Ok(Self { id: id.unwrap_or_default(), person })
    }
}

pub(super) fn actions() -> [Action; 2] {
    [
        Action::read("view-screen", "Shows what the person sees now: URL, view and selection", view_screen).chat_only(),
        Action::transactional("navigate", "Opens a page of the app for the person", navigate).chat_only(),
    ]
}

async fn view_screen(cx: Context, _: NoInput) -> Result<BTreeMap<String, Value>> {
    Tab::of(&cx).await?.state(cx.store()).await
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Navigate {
    /// Starts with a slash.
    #[schemars(length(max = 2000))]
    path: String,
}

async fn navigate(cx: Context, input: Navigate) -> Result<Navigate> {
    // A browser reads a backslash as a slash and drops tabs and line breaks, so `/\host` would leave the site.
    let is_local = input.path.starts_with('/')
        && !input.path.starts_with("//")
        && !input.path.contains(|it: char| it == '\\' || it.is_control());
    if !is_local {
        return Err(Error::invalid("the path must be one of this app, such as /inbox"));
    }
    let tab = Tab::of(&cx).await?;
    let mut tx = cx.tx().await?;
    let query = "UPDATE thread_tabs SET navigate_to = NULL WHERE person = $1 AND tab = $2 AND navigate_to IS NOT NULL";
    sql!(query, tab.person, tab.id).execute(&mut tx).await?;
    let query =
        "UPDATE thread_tabs SET navigate_to = $3, navigate_by = {now} + $4 WHERE thread_id = $1 AND person = $2";
    if sql!(query, cx.thread_id(), tab.person, input.path, NAVIGATE_MS).execute(&mut tx).await? == 0 {
        return Err(Error::conflict("this request did not come from a browser tab; give the person the path instead"));
    }
    cx.engine().report_activity(&mut tx, &tab.person);
    Ok(input)
}
