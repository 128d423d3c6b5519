//! Reading the audit log, which the executor writes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use switchboard_engine::{Action, AuditEntry, Context, Paging, Result, Role};
use switchboard_store::sql;

use crate::like;

/// Lines in one piece of an export.
const EXPORTED_AT_ONCE: u32 = 5_000;
/// The fields of a private input that say what was acted on, and hold no content.
const SUBJECT_FIELDS: [&str; 3] = ["id", "path", "decision"];

pub(crate) fn actions() -> Vec<Action> {
    let actions = [
        Action::read("list-audit-log", "Lists who did what, newest first", list),
        Action::read("export-audit-log", "Gives the audit log as CSV, a piece at a time", export),
    ];
    actions.map(|action| action.require(Role::Admin)).into()
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Filters {
    /// Part of an action's name.
    #[schemars(length(max = 200))]
    #[serde(skip_serializing_if = "Option::is_none")]
    action: Option<String>,
    /// An address.
    #[serde(skip_serializing_if = "Option::is_none")]
    person: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    surface: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    app: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
    /// Only entries from this time on.
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<i64>,
    #[serde(flatten, skip_serializing)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Entry {
    id: i64,
    at: i64,
    /// Their address.
    person: String,
    surface: String,
    app: String,
    action: String,
    /// The start of its JSON. Secrets and other people's content are left out.
    input: Option<String>,
    outcome: String,
    run_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Entries {
    entries: Vec<Entry>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, filters: Filters) -> Result<Entries> {
    let mut entries = read(&cx, &filters, filters.paging.rows()).await?;
    let next_cursor = filters.paging.cut(&mut entries, |last| (last.id, ""));
    Ok(Entries { entries, next_cursor })
}

async fn read(cx: &Context, filters: &Filters, rows: u32) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = sql!(
        r"SELECT id, at, COALESCE((SELECT email FROM people WHERE id = audit.person), person), surface, app, action,
                 input, outcome, run_id
          FROM audit
          WHERE id < $1 AND at >= $2 AND (action LIKE LOWER($3) ESCAPE '\' OR $3 IS NULL)
            AND (person = (SELECT id FROM people WHERE email = $4) OR $4 IS NULL)
            AND (surface = $5 OR $5 IS NULL) AND (app = $6 OR $6 IS NULL) AND (outcome = $7 OR $7 IS NULL)
          ORDER BY id DESC LIMIT $8",
        filters.paging.before()?.0,
        filters.since.unwrap_or(0),
        like::pattern(filters.action.as_deref()),
        filters.person.as_ref().map(|email| email.trim().to_lowercase()),
        filters.surface,
        filters.app,
        filters.outcome,
        rows
    )
    .slow()
    .all(cx.store())
    .await?;
    entries
        .iter_mut()
        .filter(|entry| is_private(cx, entry))
        .for_each(|entry| entry.input = entry.input.as_deref().and_then(subject_of));
    Ok(entries)
}

/// What someone else wrote as a member is theirs. What they did as an admin, and what the server itself noted, is not.
fn is_private(cx: &Context, entry: &Entry) -> bool {
    let role = cx.engine().app(&entry.app).and_then(|app| Ok(app.action(&entry.action)?.role()));
    let is_servers_own = entry.run_id.is_none() && (entry.app.is_empty() || entry.app == cx.app());
    entry.person != cx.requester().email && !role.map_or(is_servers_own, |role| role >= Role::Admin)
}

fn subject_of(input: &str) -> Option<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(input).ok()?;
    fields.retain(|name, _| SUBJECT_FIELDS.contains(&name.as_str()));
    (!fields.is_empty()).then(|| Value::from(fields).to_string())
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Export {
    /// The first piece starts with the column names. Join the pieces as they are.
    csv: String,
    next_cursor: Option<String>,
}

async fn export(cx: Context, filters: Filters) -> Result<Export> {
    let entries = read(&cx, &filters, EXPORTED_AT_ONCE).await?;
    let mut csv = String::new();
    if filters.paging.before()?.0 == i64::MAX {
        csv.push_str("time,person,surface,app,action,outcome,run,input\r\n");
        let entry = AuditEntry {
            person: &cx.requester().id,
            surface: cx.surface(),
            app: cx.app(),
            action: "export-audit-log",
            input: Some(&serde_json::to_value(&filters)?),
            outcome: "succeeded",
            run_id: None,
        };
        let mut tx = cx.store().begin().await?;
        entry.record(&mut tx).await?;
        tx.commit().await?;
    }
    for Entry { at, person, surface, app, action, input, outcome, run_id, .. } in &entries {
        let time = jiff::Timestamp::from_millisecond(*at)?.to_string();
        let [run_id, input] = [run_id, input].map(|text| text.as_deref().unwrap_or_default());
        csv += &[&*time, person, surface, app, action, outcome, run_id, input].map(cell).join(",");
        csv += "\r\n";
    }
    let next_cursor = entries.get(EXPORTED_AT_ONCE as usize - 1).map(|last| format!("{}:", last.id));
    Ok(Export { csv, next_cursor })
}

/// A spreadsheet runs a cell that starts like a formula, quoted or not, so such a cell gets an apostrophe.
fn cell(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
