use std::time::{Duration, SystemTime};

use serde_json::json;
use switchboard_model::ModelError::{self, Busy, Interrupted, Overflow, Refused};
use switchboard_testkit::model::{FakeModel, Gate, Reply, Wire};
use tokio::net::TcpSocket;

use crate::support::{Chat, on_every_wire, open};

on_every_wire!(
    statuses_are_sorted_by_what_to_do,
    the_wait_that_a_provider_asks_for_is_passed_on,
    a_broken_stream_is_never_taken_for_an_answer,
    silence_ends_the_attempt,
    a_server_that_is_down_is_busy,
    a_page_in_place_of_a_stream_names_the_setting,
);

async fn failure(wire: Wire, reply: Reply) -> ModelError {
    let (fake, mut chat) = Chat::scripted(wire, [reply]).await;
    let error = chat.say("hi").await.unwrap_err();
    assert_eq!(fake.refusals(), [""; 0], "one attempt, and a well-formed one");
    error
}

async fn statuses_are_sorted_by_what_to_do(wire: Wire) {
    let quota = json!({ "error": { "message": "You exceeded your current quota", "code": "insufficient_quota" } });
    let (busy, broken, long, refused) = ("Busy", "Interrupted", "Overflow", "Refused");
    let cases = [
        (Reply::error(429), busy),
        (Reply::error(503), busy),
        (Reply::error(529), busy),
        (Reply::error(400).header("x-should-retry", "true"), busy),
        (Reply::error(408), broken),
        (Reply::error(500), broken),
        (Reply::error_with_body(504, "<html>Gateway Timeout</html>"), broken),
        (Reply::overflow(), long),
        (Reply::error(413), long),
        (Reply::error(400), refused),
        (Reply::error(404), refused),
        (Reply::error(307), refused),
        (Reply::error(500).header("x-should-retry", "false"), refused),
        (Reply::error_with_body(429, quota), refused),
    ];
    let (_fake, mut chat) = Chat::scripted(wire, cases.iter().map(|(reply, _)| reply.clone())).await;
    for (reply, kind) in cases {
        let error = format!("{:?}", chat.say("hi").await.unwrap_err());
        assert!(error.starts_with(kind), "{reply:?} gave {error}");
    }
}

async fn the_wait_that_a_provider_asks_for_is_passed_on(wire: Wire) {
    for wait in [Duration::from_secs(7), Duration::from_millis(250)] {
        let error = failure(wire, Reply::error(429).retry_after(wait)).await;
        assert!(matches!(error, Busy { retry_after, .. } if retry_after == Some(wait)), "{error:?}");
    }
    let in_a_day = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    let error = failure(wire, Reply::error(503).header("retry-after", in_a_day)).await;
    assert!(matches!(error, Busy { retry_after: Some(wait), .. } if wait.as_secs() > 80_000), "{error:?}");
    let error = failure(wire, Reply::error(429).header("retry-after", "-1")).await;
    assert!(matches!(error, Busy { retry_after: None, .. }), "{error:?}");
}

async fn a_broken_stream_is_never_taken_for_an_answer(wire: Wire) {
    let reply = || Reply::text("Sending it.").and_call("get-weather", json!({ "city": "Oslo" }));
    let breaks = [Reply::cut_after, Reply::end_after, Reply::error_after];
    let replies: Vec<_> = breaks.iter().flat_map(|broken| (0..=3).map(|deltas| broken(reply(), deltas))).collect();
    let (_fake, mut chat) = Chat::scripted(wire, replies.clone()).await;
    for reply in replies {
        let outcome = chat.say("hi").await;
        assert!(matches!(outcome, Err(Interrupted { .. })), "{reply:?} gave {outcome:?}");
    }
}

async fn silence_ends_the_attempt(wire: Wire) {
    for reply in [Reply::text("never").hold(&Gate::new()), Reply::text("half done").stall_after(1)] {
        let fake = FakeModel::script([reply]).await;
        let model = open(fake.env_for(wire), &[("AGENT_MODEL_TIMEOUT", "0.1")]).await.unwrap();
        let error = Chat::new(model).say("hi").await.unwrap_err();
        assert!(matches!(&error, Interrupted { message, .. } if message.contains("AGENT_MODEL_TIMEOUT")), "{error:?}");
    }
}

async fn a_server_that_is_down_is_busy(wire: Wire) {
    // Bound but not listening, so that the port is ours and refuses connections.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (fake, address) = (FakeModel::script([]).await, socket.local_addr().unwrap());
    let down = format!("http://user:hunter2@{address}");
    let env = fake.env_for(wire).into_iter().map(|(name, value)| (name, value.replace(fake.url(), &down)));
    let error = Chat::new(open(env.collect(), &[]).await.unwrap()).say("hi").await.unwrap_err();
    assert!(matches!(&error, Busy { message, .. } if message.contains(&format!("http://{address}"))), "{error:?}");
    assert!(!error.to_string().contains("hunter2"));
}

async fn a_page_in_place_of_a_stream_names_the_setting(wire: Wire) {
    let error = failure(wire, Reply::error_with_body(200, "<html>").header("content-type", "text/html")).await;
    let setting = if wire == Wire::Ollama { "OLLAMA_HOST" } else { "_BASE_URL" };
    assert!(matches!(&error, Refused(message) if message.contains(setting)), "{error:?}");
}

#[tokio::test]
async fn a_wrong_key_is_named_and_never_shown() {
    for (wire, setting) in [
        (Wire::Anthropic, "ANTHROPIC_API_KEY"),
        (Wire::Responses, "OPENAI_API_KEY"),
        (Wire::ChatCompletions, "OPENAI_API_KEY"),
        (Wire::Gemini, "GEMINI_API_KEY"),
    ] {
        let fake = FakeModel::script([]).await;
        let model = open(fake.env_for(wire), &[(setting, "sk-mistyped")]).await.unwrap();
        let Err(Refused(message)) = Chat::new(model).say("hi").await else { panic!("{wire:?} must refuse") };
        assert!(message.contains(setting) && !message.contains("mistyped"), "{message}");
    }
}

#[tokio::test]
async fn an_overflow_reported_after_http_200_is_an_overflow() {
    let error = json!({ "code": "context_length_exceeded", "message": "Your input exceeds the context window." });
    let event = json!({ "type": "response.failed", "response": { "status": "failed", "error": error } });
    let reply = Reply::error_with_body(200, format!("data: {event}\n\n")).header("content-type", "text/event-stream");
    assert!(matches!(failure(Wire::Responses, reply).await, Overflow(_)));
}
