use serde_json::json;
use switchboard_engine::{Action, Turn, ledger::blobs};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Reply, Request},
    on_both_databases,
};

use crate::{
    rig::{Options, Rig, ada, other_member},
    world::{Object, World},
};

/// A provider whose window is `real` tokens, and a server that believes it is `believed`.
async fn with_window(
    database: Database,
    (real, believed): (u64, &'static str),
    respond: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> Rig {
    let model = FakeModel::start(move |request| match request {
        _ if request.tokens > real => Reply::overflow(),
        _ if request.system.starts_with("Summarize") => {
            Reply::text(if request.mentions("heron") { "The password is heron." } else { "Small talk." })
        }
        _ => respond(request),
    });
    let apps = Box::new(|world: &World| {
        let dump =
            async |_, input: Object| Ok(json!({"rows": "é".repeat(input["size"].as_u64().unwrap() as usize / 2)}));
        vec![world.app("shop").with_action(Action::read("dump", "Gives a lot", dump))]
    });
    let options = Options { apps, model_settings: vec![("AGENT_CONTEXT_WINDOW", believed)], ..Options::default() };
    Rig::start(database, model.await, options).await
}

fn overflows(rig: &Rig, window: u64) -> usize {
    rig.model.requests().iter().filter(|request| request.tokens > window).count()
}

async fn talk_at_length(rig: &Rig) {
    rig.say("The password is heron").await.finished().await;
    for turn in 0..12 {
        assert_eq!(rig.say(&format!("Turn {turn}: {}", "word ".repeat(600))).await.finished().await.text(), "heron");
    }
}

fn recall(request: &Request) -> Reply {
    match request.last_results().len() {
        0 => Reply::reasoning("Hmm.")
            .and_call("look", json!({"at": request.tokens}))
            .and_call("dump", json!({"size": 500})),
        _ => Reply::text(if request.mentions("heron") { "heron" } else { "forgotten" }),
    }
}

on_both_databases! {
    async fn a_long_thread_is_compacted_before_it_overflows(database) {
        let rig = with_window(database, (6_000, "6000"), recall).await;
        talk_at_length(&rig).await;
        assert_eq!(overflows(&rig, 6_000), 0);
        let last = rig.model.requests().pop().unwrap();
        assert!(last.mentions("Turn 11") && !last.mentions("Turn 0"));
        let thread = rig.engine.thread(&ada(), "t", &Default::default()).await.unwrap();
        assert_eq!(thread.runs.len(), 13);
    }

    async fn a_huge_result_is_stored_previewed_and_paged(database) {
        let rig = with_window(database, (32_000, "32000"), |request| match request.last_results().first() {
            None if request.results().is_empty() => Reply::call("dump", json!({"size": 5 << 20})),
            Some(page) if request.results().len() < 3 => {
                let next = page.content.rsplit_once("read-result with ").unwrap().1.trim_end_matches(']');
                Reply::call("read-result", serde_json::from_str(next).unwrap())
            }
            _ => Reply::text("Read it."),
        })
        .await;
        let run = rig.say("Dump it").await.finished().await;
        assert_eq!((run.text(), rig.say("Thanks").await.finished().await.text()), ("Read it.".into(), "Read it.".into()));
        assert_eq!(overflows(&rig, 32_000), 0);

        let (done, store) = (run.of_type("tool_done"), rig.engine.store());
        assert_eq!(done.iter().map(|it| it["stored"] == true).collect::<Vec<_>>(), [true, false, false]);
        let id = done[0]["id"].as_str().unwrap();
        let whole = blobs::Blob::read(store, &ada(), id).await.unwrap().into_result().unwrap();
        assert_eq!(whole["rows"].as_str().unwrap().len(), 5 << 20);
        let pages: String = done.iter().map(|it| it["result"].as_str().unwrap().split_once("\n[Cut").unwrap().0).collect();
        assert!(pages.len() > 40_000 && whole.to_string().starts_with(&pages));
        assert!(blobs::Blob::read(store, &other_member(), id).await.is_err());
        assert!(!rig.model.requests()[0].has_tool("read-result") && rig.model.requests()[1].has_tool("read-result"));
    }
}

#[tokio::test]
async fn a_thread_recovers_when_the_provider_says_that_it_has_overflowed() {
    let rig = with_window(Database::sqlite(), (4_000, "200000"), recall).await;
    talk_at_length(&rig).await;
    assert!(overflows(&rig, 4_000) > 0);
}

#[tokio::test]
async fn one_long_run_is_compacted_and_keeps_its_request() {
    let steps = std::sync::atomic::AtomicU32::new(0);
    let rig = with_window(Database::sqlite(), (6_000, "6000"), move |request| {
        assert!(request.mentions("Count the herons"));
        match steps.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            20 => Reply::text("Done."),
            step => Reply::call("dump", json!({"size": 2_500, "step": step})),
        }
    })
    .await;
    assert_eq!(rig.say("Count the herons").await.finished().await.text(), "Done.");
    assert_eq!(overflows(&rig, 6_000), 0);
}

#[tokio::test]
async fn a_message_that_can_never_fit_fails_and_does_not_poison_the_thread() {
    let rig = with_window(Database::sqlite(), (6_000, "6000"), |_| Reply::text("Fine.")).await;
    let error = rig.say(&"word ".repeat(20_000)).await.until("error").await;
    assert!(error["error"].to_string().contains("does not fit"), "{error}");
    assert_eq!(rig.say("Something shorter").await.finished().await.text(), "Fine.");
}

#[tokio::test]
async fn a_stored_result_cannot_be_read_from_another_thread() {
    let rig = with_window(Database::sqlite(), (32_000, "32000"), |request| match request.last_user_text() {
        _ if !request.last_results().is_empty() => Reply::text("Done."),
        text if text == "Dump it" => Reply::call("dump", json!({"size": 100_000})),
        id => Reply::call("read-result", json!({"id": id})),
    })
    .await;
    let id = rig.say("Dump it").await.until("tool_done").await["id"].as_str().unwrap().to_owned();
    assert_eq!(rig.send(Turn::new("shop", &ada(), "test", &id)).await.until("tool_done").await["isError"], true);
}

#[tokio::test]
async fn the_open_request_keeps_its_files_through_a_compaction() {
    let rig = with_window(Database::sqlite(), (5_000, "200000"), |_| Reply::text("Fine.")).await;
    rig.say(&"word ".repeat(3_000)).await.finished().await;
    let (ada, mut tx) = (ada(), rig.engine.store().begin().await.unwrap());
    let file = blobs::upload(&mut tx, &ada, "birds.txt", "egret ".repeat(1_000).into()).await.unwrap();
    tx.commit().await.unwrap();
    let turn = Turn { thread_id: Some("t"), attachments: &[file.id], ..Turn::new("shop", &ada, "test", "Read this") };
    rig.send(turn).await.finished().await;
    let last = rig.model.requests().pop().unwrap();
    assert!(last.mentions("in summary") && last.mentions("egret egret") && last.mentions("Read this"));
}
