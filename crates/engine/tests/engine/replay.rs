use std::sync::Arc;

use async_trait::async_trait;
use switchboard_engine::{Audience, Person, Rehearsal, Result, Routine, Setback, Shift, Step, Turn};
use switchboard_store::Tx;
use switchboard_testkit::{
    model::{FakeModel, Reply},
    on_both_databases,
};

use crate::rig::{Options, Rig, ada, other_member};

/// Plays one run again.
struct Replay(String);

#[async_trait]
impl Routine for Replay {
    fn title(&self) -> &str {
        "Replay"
    }

    async fn open(&self, _: &mut Tx, _: &str, _: &Person) -> Result<()> {
        Ok(())
    }

    async fn step(&self, shift: &mut Shift) -> Result<Step, Setback> {
        let agent = shift.engine.app("shop")?;
        shift.replay(Rehearsal { run_id: &self.0, agent: &agent, overlay: &|_| None, token_budget: 100_000 }).await?;
        Ok(Step { tx: shift.engine.store().begin().await?, summary: "Played.".into(), is_last: true })
    }
}

on_both_databases! {
    async fn a_replay_is_sent_nothing_that_someone_else_said_in_private(database) {
        let rig = Rig::start(database, FakeModel::start(|_| Reply::text("Noted.")).await, Options::default()).await;
        let bo = other_member();
        rig.say("Ada's aside").await.finished().await;
        for (audience, message) in [(Audience::Shared, "Hello all"), (Audience::Private, "Bo's aside")] {
            let turn = Turn { thread_id: Some("t"), audience, ..Turn::new("shop", &bo, "test", message) };
            rig.send(turn).await.finished().await;
        }
        let played = rig.say("Sum up").await.finished().await;

        rig.engine.define_routine("replay", Arc::new(Replay(played.run_id)));
        let mut tx = rig.engine.store().begin().await.unwrap();
        let run_id = rig.engine.start_routine(&mut tx, "replay", "shop", &ada(), "test").await.unwrap();
        tx.commit().await.unwrap();
        rig.watch(&run_id).await.finished().await;

        let requests = rig.model.requests();
        let sent = ["Ada's aside", "Hello all", "Bo's aside", "Sum up"].map(|text| requests[4].mentions(text));
        assert_eq!(sent, [true, true, false, true]);
    }
}
