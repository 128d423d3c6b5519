//! The approval policy: while it is on, changes that reach the whole workspace wait for a second admin.
//!
//! An action falls under it by being [`reviewed`](Action::reviewed), with [`approver`] as its approver.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Approver, Context, NoInput, Preview, Result, Review, Role};
use switchboard_store::{Schema, Tx, sql};

pub(crate) const SCHEMA: Schema = Schema {
    name: "policy",
    migrations: &[
        "CREATE TABLE approval_policy (enabled BOOLEAN NOT NULL); INSERT INTO approval_policy VALUES (FALSE)",
    ],
};

/// Who must approve a change that falls under the policy. The policy cannot change until `tx` ends.
pub async fn approver(tx: &mut Tx) -> Result<Approver> {
    let is_on = sql!("SELECT enabled FROM approval_policy {for_update}").one(tx).await?;
    Ok(if is_on { Approver::AnotherAdmin } else { Approver::Nobody })
}

/// The actions that read and set it. Neither is a tool.
pub fn actions() -> [Action; 2] {
    let set = Action::transactional("set-dispatch-approval-policy", "Turns the approval policy on or off", set);
    [
        Action::read("get-dispatch-approval-policy", "Says whether the approval policy is on", get).hidden(),
        set.reviewed(|_, tx, input| Box::pin(review(tx, input))).require(Role::Admin).hidden(),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Policy {
    enabled: bool,
}

async fn get(cx: Context, _: NoInput) -> Result<Policy> {
    Ok(sql!("SELECT enabled FROM approval_policy").one(cx.store()).await?)
}

async fn review(tx: &mut Tx, input: Policy) -> Result<Review> {
    let approver = approver(tx).await?;
    let was_enabled = approver != Approver::Nobody;
    let word = |enabled| if enabled { "on" } else { "off" };
    let preview = Preview {
        title: format!("Turn the approval policy {}", word(input.enabled)),
        before: Some(word(was_enabled).into()),
        after: Some(word(input.enabled).into()),
    };
    Ok(Review { preview, approver: if was_enabled == input.enabled { Approver::Nobody } else { approver } })
}

async fn set(cx: Context, input: Policy) -> Result<Policy> {
    sql!("UPDATE approval_policy SET enabled = $1", input.enabled).execute(&mut *cx.tx().await?).await?;
    Ok(input)
}
