//! Responses, and the histories made of them. The fake refuses a bad history, so each `unwrap` is a check.

use futures::StreamExt;
use serde_json::{Value, json};
use switchboard_model::{Chunk, Message, Part, Stop, Usage};
use switchboard_testkit::model::{self as fake, Gate, Reply, Wire};

use crate::support::{Chat, calls, on_every_wire, result};

on_every_wire!(
    text_arrives_while_the_model_writes_and_dropping_cancels,
    text_and_usage_come_through_exactly,
    parallel_calls_pair_with_their_results,
    reasoning_is_replayed_intact,
    forgotten_reasoning_lets_the_instructions_change,
    a_history_moves_to_every_other_provider,
    malformed_calls_do_not_spoil_the_history,
    repeated_call_ids_are_told_apart,
    responses_that_say_nothing_do_not_spoil_the_history,
    a_call_cut_by_the_output_limit_is_left_out,
    a_history_with_calls_can_be_sent_without_tools,
    files_are_sent_or_said_to_be_missing,
);

fn weather(city: &str) -> Value {
    json!({ "city": city })
}

fn thoughtful_calls() -> Reply {
    Reply::reasoning("Two cities.").and_call("get-weather", weather("Oslo")).and_call("get-weather", weather("Rome"))
}

fn parts(request: &fake::Request) -> Vec<&fake::Part> {
    request.messages.iter().flat_map(|message| &message.parts).collect()
}

async fn text_arrives_while_the_model_writes_and_dropping_cancels(wire: Wire) {
    let gate = Gate::new();
    let (_fake, mut chat) = Chat::scripted(wire, [Reply::text("early late").hold_after(1, &gate)]).await;
    chat.messages.push(Message::User(vec![Part::Text("hi".into())]));
    let mut stream = chat.model.respond(chat.request());
    assert_eq!(stream.next().await, Some(Ok(Chunk::Text("early ".into()))));
    drop(stream);
    gate.abandoned().await;
}

async fn text_and_usage_come_through_exactly(wire: Wire) {
    let pieces = ["Grüß", " 🙂\n\n", "data: [DONE]", "\r\n", " "];
    let (fake, mut chat) = Chat::scripted(wire, [Reply::deltas(pieces).usage(900, 700, 12)]).await;
    let response = chat.say("hi").await.unwrap();
    assert_eq!((response.text(), response.stop), (pieces.concat(), Stop::Complete));
    assert_eq!(response.usage, Usage { input: 900, cached: if wire == Wire::Ollama { 0 } else { 700 }, output: 12 });
    let request = &fake.requests()[0];
    assert_eq!((request.wire, &*request.system, &*request.last_user_text()), (wire, "Be brief.", "hi"));
    assert_eq!(request.tools[0].schema, chat.tools[0].schema);
}

async fn parallel_calls_pair_with_their_results(wire: Wire) {
    let exact = json!({ "city": "Oslo", "station": 9_007_199_254_740_993_u64 });
    let reply = Reply::text("Looking.").and_call("get-weather", exact.clone()).and_call("get-time", json!({}));
    let (fake, mut chat) = Chat::scripted(wire, [reply, Reply::text("Cold.")]).await;
    let response = chat.say("Weather?").await.unwrap();
    let [first, second] = calls(&response)[..] else { panic!("{response:?}") };
    assert_eq!((&*first.name, &first.input), ("get-weather", &exact));
    assert_eq!((&*second.name, &second.input), ("get-time", &json!({})));
    assert_ne!(first.id, second.id);

    let parts = vec![result(first, "-3", false), result(second, "no such tool", true), Part::Text("Hurry.".into())];
    assert_eq!(chat.send(parts).await.unwrap().text(), "Cold.");
    let request = &fake.requests()[1];
    let results: Vec<_> = request.last_results().iter().map(|it| (&*it.name, &*it.content, it.is_error)).collect();
    let marks_errors = matches!(wire, Wire::Anthropic | Wire::Gemini);
    assert_eq!(results, [("get-weather", "-3", false), ("get-time", "no such tool", marks_errors)]);
    assert_eq!((&request.calls()[0].input, &*request.last_user_text()), (&exact, "Hurry."));
}

async fn reasoning_is_replayed_intact(wire: Wire) {
    let replies = [thoughtful_calls(), Reply::reasoning("Both mild.").and_text("Mild."), Reply::text("Bye.")];
    let (fake, mut chat) = Chat::scripted(wire, replies).await;
    let response = chat.say("Weather?").await.unwrap();
    assert_eq!(chat.answer(&response, "12").await.unwrap().text(), "Mild.");
    chat.say("Thanks").await.unwrap();

    let requests = fake.requests();
    let reasoning: Vec<_> =
        parts(&requests[2]).into_iter().filter(|it| matches!(it, fake::Part::Reasoning(_))).collect();
    assert_eq!(reasoning, [&fake::Part::Reasoning("Two cities.".into()), &fake::Part::Reasoning("Both mild.".into())]);
    assert!(requests[2].messages.starts_with(&requests[1].messages), "what was sent must never change");
    assert!(!requests[2].body.to_string().contains("skip_thought_signature_validator"));
}

async fn forgotten_reasoning_lets_the_instructions_change(wire: Wire) {
    let (fake, mut chat) = Chat::scripted(wire, [thoughtful_calls(), Reply::text("Mild.")]).await;
    let response = chat.say("Weather?").await.unwrap();
    chat.system = "Be thorough.";
    chat.messages.iter_mut().for_each(Message::forget_reasoning);
    chat.answer(&response, "12").await.unwrap();
    assert!(!fake.requests()[1].body.to_string().contains("Two cities."));
}

async fn a_history_moves_to_every_other_provider(wire: Wire) {
    let odd_id = format!("functions.get-weather:{}", "0".repeat(60));
    let (_fake, mut chat) = Chat::scripted(wire, [thoughtful_calls().with_call_id(odd_id)]).await;
    let response = chat.say("Weather?").await.unwrap();
    for other in Wire::ALL.into_iter().filter(|&other| other != wire) {
        let (fake, mut moved) = Chat::scripted(other, [Reply::text("Mild.")]).await;
        moved.messages = chat.messages.clone();
        moved.answer(&response, "12").await.unwrap();
        assert_eq!(fake.requests()[0].last_results().len(), 2);
        assert!(!fake.requests()[0].body.to_string().contains("Two cities."));
    }
}

async fn malformed_calls_do_not_spoil_the_history(wire: Wire) {
    let broken = r#"{"city": Oslo}"#;
    let reply = Reply::reasoning("Hm.").and_raw_call("get-weather", broken).and_call("look up/now", json!({}));
    let (_fake, mut chat) = Chat::scripted(wire, [reply, Reply::text("Sorry.")]).await;
    let response = chat.say("Weather?").await.unwrap();
    let [first, second] = calls(&response)[..] else { panic!("{response:?}") };
    assert!(first.input.as_str().unwrap().contains("Oslo"));
    assert_eq!(second.name, "look up/now");
    chat.send(vec![result(first, "not JSON", true), result(second, "", true)]).await.unwrap();
}

async fn repeated_call_ids_are_told_apart(wire: Wire) {
    let once = || Reply::call("get-weather", weather("Oslo")).with_call_id("call_0");
    let twice = once().and_call("get-weather", weather("Rome")).with_call_id("call_0");
    let (fake, mut chat) = Chat::scripted(wire, [twice, once(), Reply::text("Mild.")]).await;
    let first = chat.say("Weather?").await.unwrap();
    assert_ne!(calls(&first)[0].id, calls(&first)[1].id);
    let second = chat.answer(&first, "12").await.unwrap();
    chat.answer(&second, "13").await.unwrap();
    assert_eq!(fake.requests()[2].results().len(), 3);
}

async fn responses_that_say_nothing_do_not_spoil_the_history(wire: Wire) {
    let silent = [Reply::empty(), Reply::text("\n"), Reply::reasoning("Hm.").out_of_tokens(), Reply::refusal()];
    let (fake, mut chat) = Chat::scripted(wire, silent.into_iter().chain([Reply::text("Yes.")])).await;
    chat.system = "";
    let refusal = if wire == Wire::Ollama { Stop::Complete } else { Stop::Refusal };
    for stop in [Stop::Complete, Stop::Complete, Stop::Length, refusal, Stop::Complete] {
        assert_eq!(chat.say("Hello?").await.unwrap().stop, stop);
    }
    assert_eq!(fake.requests()[4].user_texts().concat().matches("Hello?").count(), 5);
}

async fn a_call_cut_by_the_output_limit_is_left_out(wire: Wire) {
    for cut in [r#"{"city": "Ro"#, ""] {
        let reply = Reply::text("Looking.").and_call("get-weather", weather("Oslo")).and_raw_call("get-weather", cut);
        let (_fake, mut chat) = Chat::scripted(wire, [reply.out_of_tokens(), Reply::text("Mild.")]).await;
        let response = chat.say("Weather?").await.unwrap();
        assert_eq!((response.stop, &*response.text()), (Stop::Length, "Looking."));
        assert_eq!(calls(&response).iter().map(|call| &call.input).collect::<Vec<_>>(), [&weather("Oslo")]);
        chat.answer(&response, "12").await.unwrap();
    }
}

async fn a_history_with_calls_can_be_sent_without_tools(wire: Wire) {
    let (fake, mut chat) = Chat::scripted(wire, [thoughtful_calls(), Reply::text("Summary.")]).await;
    let response = chat.say("Weather?").await.unwrap();
    chat.tools.clear();
    chat.messages.iter_mut().for_each(Message::forget_reasoning);
    chat.answer(&response, "12 degrees").await.unwrap();
    assert!(fake.requests()[1].mentions("12 degrees"));
}

async fn files_are_sent_or_said_to_be_missing(wire: Wire) {
    let file = |name: &str, media_type: &str, base64: &str| Part::File {
        name: name.into(),
        media_type: media_type.into(),
        base64: base64.into(),
    };
    let (fake, mut chat) = Chat::scripted(wire, [Reply::text("Seen.")]).await;
    let files =
        [("a.png", "image/png", "iVBORw0K"), ("b.pdf", "application/pdf", "JVBERi0x"), ("c.zip", "x/zip", "UEsD")];
    chat.send(files.map(|(name, media_type, base64)| file(name, media_type, base64)).into()).await.unwrap();

    let request = &fake.requests()[0];
    let content =
        |part: &fake::Part| if let fake::Part::File { base64, .. } = part { Some(base64.clone()) } else { None };
    let sent: Vec<_> = parts(request).into_iter().filter_map(content).collect();
    assert_eq!(sent, if wire == Wire::Ollama { &["iVBORw0K"][..] } else { &["iVBORw0K", "JVBERi0x"] });
    assert_eq!(request.mentions("document omitted"), wire == Wire::Ollama);
    assert!(request.mentions(r#""c.zip" is left out"#));
}

/// The bodies of two requests of one conversation.
async fn two_bodies(wire: Wire) -> [Value; 2] {
    let (fake, mut chat) = Chat::scripted(wire, [Reply::text("One."), Reply::text("Two.")]).await;
    chat.say("First").await.unwrap();
    chat.say("Second").await.unwrap();
    [0, 1].map(|index| fake.requests()[index].body.clone())
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_tools_instructions_and_history() {
    let [_, body] = two_bodies(Wire::Anthropic).await;
    for block in [&body["tools"][0], &body["system"][0], &body["messages"][2]["content"][0]] {
        assert_eq!(block["cache_control"], json!({ "type": "ephemeral" }));
    }
}

#[tokio::test]
async fn openai_stores_nothing_and_keeps_one_cache_key_for_a_conversation() {
    let [first, second] = two_bodies(Wire::Responses).await;
    assert_eq!(second["store"], false);
    assert_eq!(first["prompt_cache_key"].as_str().unwrap(), second["prompt_cache_key"]);
}

#[tokio::test]
async fn ollama_is_given_its_window_and_may_not_cut_the_prompt() {
    let [body, _] = two_bodies(Wire::Ollama).await;
    assert_eq!(body["options"], json!({ "num_ctx": 8192, "num_predict": 2048 }));
    assert_eq!((&body["truncate"], &body["shift"]), (&json!(false), &json!(false)));
}
