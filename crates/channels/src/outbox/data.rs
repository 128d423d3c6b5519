//! What the web shows beside an answer and a platform cannot: a chart becomes its rows, with a link to the thread.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;
use switchboard_engine::{
    Letter, Result,
    ledger::{Event, Outcome},
    text,
};
use switchboard_store::{Json, Tx, sql};

use crate::markdown;

/// Rows of a chart that go into a message.
const ROWS: usize = 12;

#[derive(Deserialize)]
struct Data {
    r#type: String,
    columns: Vec<Value>,
    rows: Vec<Vec<Value>>,
}

/// Markdown to add to a run's answer. `threads_url` and a thread's id make its address.
pub(super) async fn postscript(tx: &mut Tx, letter: &Letter<'_>, threads_url: &str) -> Result<String> {
    let query = r#"SELECT body FROM events WHERE root_id = $1 AND child_id IS NULL
                   AND body LIKE '{"finished":%' AND body LIKE '%"type":"data-%' ORDER BY seq DESC LIMIT 1"#;
    let data = match sql!(query, letter.run_id).optional(&mut *tx).await? {
        Some(Json(Event::Finished { outcome: Outcome::Succeeded(output), .. })) => {
            Data::deserialize(output.data.unwrap_or(output.result)).ok().filter(|data| data.rows.len() > 1)
        }
        _ => None,
    };
    let has_table = markdown::has_table(letter.text);
    let chart = data.as_ref().filter(|data| data.r#type == "data-chart");
    if data.is_none() && !has_table {
        return Ok(String::new());
    }
    let thread_id: Option<String> = sql!("SELECT thread_id FROM runs WHERE id = $1", letter.run_id).one(tx).await?;
    let url = format!("{threads_url}{}", utf8_percent_encode(&thread_id.unwrap_or_default(), NON_ALPHANUMERIC));
    let rows = chart.filter(|_| !has_table).map(as_table).unwrap_or_default();
    Ok(format!("\n\n{rows}[See the {} on the web](<{url}>)", if chart.is_some() { "chart" } else { "table" }))
}

fn as_table(data: &Data) -> String {
    let cell = |value: &Value| {
        let escape = |it: char| it.is_ascii_punctuation().then_some('\\').into_iter().chain([it]);
        text::one_line(&text::plain(value), 100).chars().flat_map(escape).collect::<String>()
    };
    let line = |row: &Vec<Value>| format!("| {} |\n", row.iter().map(cell).collect::<Vec<_>>().join(" | "));
    let body: String = data.rows.iter().take(ROWS).map(line).collect();
    let rest = (data.rows.len() > ROWS).then(|| format!("And {} more rows. ", data.rows.len() - ROWS));
    format!("{}|{}\n{body}\n{}", line(&data.columns), "---|".repeat(data.columns.len()), rest.unwrap_or_default())
}
