//! Messages that did not arrive, or may not have.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Result};
use switchboard_store::sql;

use crate::{Channels, outbox::State};

pub(super) fn actions(channels: &Channels) -> [Action; 2] {
    [
        Action::read("list-deliveries", "Lists messages that failed, may have failed, or are being tried again", list),
        Action::transactional("resend-delivery", "Sends a failed or unknown message again", channels.handler(resend)),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Delivery {
    id: i64,
    platform: String,
    conversation: String,
    /// The address of the person whose request it answers, if it answers one.
    requester: Option<String>,
    run_id: Option<String>,
    status: State,
    error: String,
    /// Its start, in the platform's markup. Empty for an answer to someone else: reading that is audited.
    text: String,
    queued_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Deliveries {
    deliveries: Vec<Delivery>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, paging: Paging) -> Result<Deliveries> {
    let query = "SELECT o.id, o.platform, o.lane, p.email, o.run_id, o.state, o.error,
                        CASE WHEN r.requester <> $3 THEN '' ELSE SUBSTR(o.body, 1, 300) END, o.queued_at
                 FROM outbox o LEFT JOIN runs r ON r.id = o.run_id LEFT JOIN people p ON p.id = r.requester
                 WHERE o.error IS NOT NULL AND NOT o.is_draft AND o.id < $1 ORDER BY o.id DESC LIMIT $2";
    let mut deliveries: Vec<Delivery> =
        sql!(query, paging.before()?.0, paging.rows(), cx.requester().id).all(cx.store()).await?;
    let next_cursor = paging.cut(&mut deliveries, |last| (last.id, ""));
    Ok(Deliveries { deliveries, next_cursor })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ById {
    id: i64,
}

async fn resend(channels: Channels, cx: Context, input: ById) -> Result<ById> {
    let is_queued = channels.0.outbox.resend(&mut *cx.tx().await?, input.id).await?;
    is_queued
        .then_some(input)
        .ok_or_else(|| Error::conflict("only a message that failed, or is unknown, can be sent again"))
}
