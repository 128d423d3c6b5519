//! One thread that goes on and on.

use serde_json::json;

use super::Office;
use crate::{
    Bench,
    calls::{length, new_id},
    fakes::STANDARD_ANSWER,
    measure::{Cost, drive},
};

const TURNS: usize = 1_000;

pub(crate) async fn run(bench: &Bench) {
    let office = Office::open(bench, []).await;
    let (owner, id, message, turns) = (&office.subject.owner, new_id(), office.message(None), bench.scaled(TURNS));
    let mut done = 0;
    for end in [turns / 20, turns / 4, turns / 2, turns].into_iter().filter(|&end| end > 0) {
        let load = drive(done..end, 1, async |_| owner.say(&id, &message, &STANDARD_ANSWER).await);
        Cost::of(&office.subject, load).await.print(&format!("A long thread: turns {} to {end}", done + 1));
        done = end;
    }
    let open =
        async |_| assert_eq!(length(&owner.get(&format!("/agent-chat/threads/{id}")).await["runs"]), turns.min(50));
    office.time("A long thread: opening it", open).await;
    office.time_action("A long thread: finding it", "search-threads", json!({"query": "word"}), "/threads/0").await;
    let delete = async |_| office.act("delete-thread", &json!({"id": id}), "/id").await;
    Cost::of(&office.subject, drive(0..1, 1, delete)).await.print("A long thread: deleting it");
    office.close().await;
}
