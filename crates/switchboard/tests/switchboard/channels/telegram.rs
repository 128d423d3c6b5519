//! What is particular to Telegram.

use serde_json::{Value, json};
use switchboard_testkit::{
    database::Database,
    model::{FakeModel, Gate, Part, Reply},
    platform::{
        Fault, Moment,
        telegram::{BOT_TOKEN, FakeTelegram, WEBHOOK_SECRET},
    },
    wait::eventually,
};

use super::{
    PNG, echo,
    surfaces::{Office, Who, link_token},
};
use crate::support::notes;

impl Office<FakeTelegram> {
    async fn send(&self, chat: i64, fields: Value) {
        self.fake.send(self.server.url(), &self.fake.message(1, chat, fields)).await.ok();
    }
}

#[tokio::test]
async fn set_up_registers_the_webhook_at_the_public_address() {
    let model = echo().await;
    let mut office = Office::<FakeTelegram>::open(notes(), &model).await;
    office.server.anonymous().post("/integrations/telegram/setup", json!({})).await.assert_error(401, "sign in");
    office.owner.post("/integrations/telegram/setup", json!({})).await.assert_error(400, "APP_URL");

    office.server.set_env("APP_URL", "https://agent.example.test");
    office.server.crash_and_restart().await;
    office.owner.post("/integrations/telegram/setup", json!({})).await.ok();
    let url = "https://agent.example.test/_agent-native/integrations/telegram/webhook";
    let expected =
        json!({"url": url, "secret_token": WEBHOOK_SECRET, "allowed_updates": ["message", "callback_query"]});
    assert_eq!(office.fake.calls("setWebhook")[1], expected);
    assert_eq!(office.owner.action("test-messaging-platform", json!({"platform": "telegram"})).await.ok()["ok"], true);
}

#[tokio::test]
async fn with_no_secret_one_node_polls_and_another_takes_over() {
    let (database, model, telegram) = (Database::postgres().await, echo().await, FakeTelegram::start().await);
    let settings = [("DATABASE_URL", database.url()), ("TELEGRAM_WEBHOOK_SECRET", ""), ("NODE_LEASE", "3")];
    let node = || notes().with_env(model.env()).with_env(telegram.env()).with_env(settings).started();
    let mut first = node().await;
    let token = link_token(&first.owner().await, "telegram").await;
    let write = |text: &str| telegram.message(1, 1, json!({"text": text}));
    telegram.send(first.url(), &write("hello")).await.assert_error(403, "TELEGRAM_WEBHOOK_SECRET");
    telegram.queue(write(&format!("/start {token}")));
    telegram.wait_for_text("Linked").await;

    let second = node().await;
    telegram.queue(write("one"));
    telegram.wait_for_text("Re: one").await;
    first.kill().await;
    telegram.queue(write("two"));
    telegram.wait_for_text("Re: two").await;
    assert_eq!(telegram.posts().len(), 3);
    assert!(!first.log().contains("Conflict") && !second.log().contains("Conflict"));
}

#[tokio::test]
async fn in_a_group_it_answers_when_addressed_and_keeps_topics_apart() {
    let model = echo().await;
    let office = Office::<FakeTelegram>::open(notes(), &model).await;
    let in_topic = |topic: i64, text: &str| json!({"text": text, "message_thread_id": topic, "is_topic_message": true});
    office.send(-5, json!({"text": "chatter, or @switch_bot2"})).await;
    office.send(-5, json!({"text": "@switch_bot anonymous", "sender_chat": {"id": -5}})).await;
    office.send(-5, json!({"new_chat_members": []})).await;
    office.send(-5, in_topic(7, "@switch_bot one")).await;
    let first = office.fake.wait_for_text("Re: one").await;
    assert_eq!((&*first.chat, first.thread.as_deref()), ("-5", Some("7")));

    let mut reply = in_topic(7, "two");
    reply["reply_to_message"] = FakeTelegram::as_message(&first);
    office.send(-5, reply).await;
    office.fake.wait_for_text("Re: two").await;
    let quoted = json!({"message_id": 3, "from": {"id": 9, "first_name": "Bob"}, "text": "the build is red"});
    office.send(-5, json!({"text": "why @Switch_Bot", "message_thread_id": 3, "reply_to_message": quoted})).await;
    assert_eq!(office.fake.wait_for_text("Re: why").await.thread, None);

    let requests = model.requests();
    assert_eq!(requests.iter().map(|request| request.user_texts().len()).collect::<Vec<_>>(), [1, 2, 1]);
    assert!(requests[2].mentions("the build is red"));
}

#[tokio::test]
async fn an_album_is_one_turn_and_a_file_that_cannot_be_read_is_named() {
    let model = echo().await;
    let office = Office::<FakeTelegram>::open(notes(), &model).await;
    let file = |name, content: &[u8]| office.fake.add_file(name, content);
    office
        .send(1, json!({"media_group_id": "a", "caption": "compare", "photo": [file("s", b"small"), file("l", PNG)]}))
        .await;
    office.send(1, json!({"media_group_id": "a", "document": file("plan.txt", b"the plan")})).await;
    office.fake.wait_for_text("Re: compare").await;
    let request = &model.requests()[0];
    assert!(
        request.mentions("the plan")
            && matches!(&request.last_message().parts[0], Part::File { media_type, .. } if media_type == "image/png")
    );

    for (fields, problem) in [
        (json!({"document": file("big.txt", &vec![b'a'; 11 << 20])}), "big.txt</code>: it is over the limit of 10 MB"),
        (
            json!({"document": file("huge.txt", &vec![b'a'; 21 << 20])}),
            "huge.txt</code>: it is over the limit of 10 MB",
        ),
        (json!({"document": file("a.zip", b"PK\x03\x04\0")}), "a.zip</code>: it is not a PNG"),
        (json!({"voice": file("v", b"OggS")}), "transcription is not set up"),
        (json!({"sticker": {}}), "nothing that I can read"),
    ] {
        office.send(1, fields).await;
        office.fake.wait_for_text(problem).await;
    }
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_voice_note_is_transcribed() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let transcribe = async |form: bytes::Bytes| {
        axum::Json(json!({"text": form.windows(4).any(|it| it == b"OggS").then_some("buy milk")}))
    };
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/audio/transcriptions", axum::routing::post(transcribe)))
            .into_future(),
    );

    let model = echo().await;
    let office = Office::<FakeTelegram>::open(notes().with_env([("TRANSCRIPTION_BASE_URL", url)]), &model).await;
    office.send(1, json!({"voice": office.fake.add_file("voice", *b"OggS\0\x02")})).await;
    assert_eq!(office.fake.wait_for_posts(2).await[1].text, "Re: buy milk");
}

#[tokio::test]
async fn a_slow_answer_shows_typing_and_a_dropped_send_is_not_repeated() {
    let gate = Gate::new();
    let model = FakeModel::script([Reply::text("Re: one").hold(&gate), Reply::text("Re: two")]).await;
    let office = Office::<FakeTelegram>::open(notes(), &model).await;
    office.fake.fail_next(Fault::Drop(Moment::After));
    office.write(Who::Owner, "one").await;
    assert_eq!(office.fake.wait_for_call("sendChatAction", 1).await["action"], "typing");
    gate.open();
    office.ask("two").await;
    office.delivery("unknown", "Re: one").await;
    assert_eq!(office.replies(), ["Re: one", "Re: two"]);
}

#[tokio::test]
async fn a_refused_connection_is_tried_again_and_shows_no_token() {
    // Bound and not listening, so that it is ours and refuses.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let model = echo().await;
    let mut office = Office::<FakeTelegram>::open(notes(), &model).await;
    office.server.set_env("TELEGRAM_API_URL", format!("http://{}", closed.local_addr().unwrap()));
    office.server.crash_and_restart().await;
    office.write(Who::Owner, "hello").await;
    let waiting = office.delivery("pending", "Re: hello").await;
    eventually("a warning", async || office.server.log().contains("not delivered").then_some(())).await;

    let report = office.owner.action("test-messaging-platform", json!({"platform": "telegram"})).await.ok();
    let mut seen = format!("{waiting}{report}{}{}", office.status().await, office.server.log());
    for file in std::fs::read_dir(office.server.dir().join("data")).unwrap() {
        seen.push_str(&String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default()));
    }
    assert!(!seen.contains(BOT_TOKEN.split(':').nth(1).unwrap()) && !seen.contains("/bot"));

    office.server.set_env("TELEGRAM_API_URL", office.fake.env().remove(0).1);
    office.restart_when_idle().await;
    office.fake.wait_for_text("Re: hello").await;
}
