//! An action that waits for a person: `cargo run --example refunds -- serve`.

use std::process::ExitCode;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard::{Action, App, Context, Decider, NoInput, Result, Schema, Switchboard, sql};

const SCHEMA: Schema =
    Schema { name: "refunds", migrations: &["CREATE TABLE refunds (invoice TEXT NOT NULL, cents BIGINT NOT NULL)"] };

#[derive(Serialize, Deserialize, JsonSchema)]
struct Refund {
    invoice: String,
    cents: u32,
}

async fn refund(cx: Context, refund: Refund) -> Result<Refund> {
    let mut tx = cx.tx().await?;
    sql!("INSERT INTO refunds (invoice, cents) VALUES ($1, $2)", refund.invoice, refund.cents).execute(&mut tx).await?;
    Ok(refund)
}

async fn list_refunds(cx: Context, _: NoInput) -> Result<Vec<Refund>> {
    Ok(sql!("SELECT invoice, cents FROM refunds").all(cx.store()).await?)
}

fn main() -> ExitCode {
    let refund = Action::transactional("refund", "Refunds an invoice. From $100 on, an admin must approve", refund)
        .needs_approval_if(Decider::Admin, async |_, refund: Refund| Ok(refund.cents >= 10_000));
    let app = App::new("refunds").with_actions([refund, Action::read("list-refunds", "Lists refunds", list_refunds)]);
    Switchboard::app(app).with_schema(SCHEMA).run()
}
