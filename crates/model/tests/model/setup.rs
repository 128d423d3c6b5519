use switchboard_model::{SetupError, ollama_models};
use switchboard_testkit::model::{FakeModel, Reply, Wire};

use crate::support::{Chat, client, open, settings};

/// Every provider's key and address, all pointing at `fake`, with no model chosen.
fn every_provider(fake: &FakeModel) -> Vec<(String, String)> {
    let all = [Wire::Anthropic, Wire::ChatCompletions, Wire::Gemini].into_iter().flat_map(|wire| fake.env_for(wire));
    all.filter(|(name, _)| name != "AGENT_MODEL").collect()
}

#[tokio::test]
async fn the_default_is_the_first_key_present_and_then_ollama() {
    let fake = FakeModel::script([]).await;
    let blank = [("ANTHROPIC_API_KEY", ""), ("OPENAI_API_KEY", " "), ("GEMINI_API_KEY", "")];
    let expected = [
        ("anthropic/claude-sonnet-5-5", 872_000),
        ("openai/gpt-5.6", 922_000),
        ("gemini/gemini-3.8-flash", 983_040),
        ("ollama/fake-model:latest", 6144),
    ];
    for (unset, expected) in expected.into_iter().enumerate() {
        let model = open(every_provider(&fake), &blank[..unset]).await.unwrap();
        assert_eq!((model.id(), model.context_window()), expected);
    }
}

#[tokio::test]
async fn with_no_model_the_message_says_how_to_add_one() {
    let fake = FakeModel::script([]).await;
    let error = open(vec![], &[("OLLAMA_HOST", &format!("{}/not-ollama", fake.url()))]).await.err().unwrap();
    assert_eq!(error, SetupError::NoModel);
    for advice in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "ollama pull", "./run --local-model"] {
        assert!(error.to_string().contains(advice));
    }
}

#[tokio::test]
async fn a_key_goes_only_to_its_own_provider() {
    let fake = FakeModel::start(|_| Reply::text("ok")).await;
    for wire in Wire::ALL {
        let env = [every_provider(&fake), fake.env_for(wire)].concat();
        assert!(!format!("{:?}", settings(env.clone(), &[])).contains("-key"));
        Chat::new(open(env, &[]).await.unwrap()).say("hi").await.unwrap();
        let request = fake.requests().pop().unwrap();
        let sent = format!("{:?} {}", request.headers, request.body);
        for key in Wire::ALL.into_iter().filter_map(Wire::key) {
            assert_eq!(sent.contains(key), wire.key() == Some(key), "{key} on {wire:?}");
        }
    }
}

#[tokio::test]
async fn a_bad_setting_is_named() {
    let fake = FakeModel::script([]).await;
    for (changes, named) in [
        (&[("AGENT_MODEL", "gpt-5.6")][..], "must be provider/model"),
        (&[("AGENT_MODEL", "mistral/large")], "must be provider/model"),
        (&[("AGENT_MODEL", "openai/")], "must be provider/model"),
        (&[("AGENT_MODEL", "anthropic/claude-sonnet-5-5")], "ANTHROPIC_API_KEY is not set"),
        (&[("AGENT_MODEL", "ollama/absent")], "`ollama pull absent`"),
        (&[("AGENT_MODEL", "ollama/fake-embedder")], "cannot call tools"),
        (&[("OPENAI_API_KEY", "“sk-secret”")], "OPENAI_API_KEY has"),
        (&[("OPENAI_BASE_URL", "localhost:8000")], "OPENAI_BASE_URL must be a URL"),
        (&[("OPENAI_API", "assistants")], "must be responses or chat"),
        (&[("AGENT_CONTEXT_WINDOW", "32k")], "AGENT_CONTEXT_WINDOW is `32k`"),
        (&[("AGENT_MODEL_TIMEOUT", "0")], "AGENT_MODEL_TIMEOUT is `0`"),
    ] {
        let message = open(fake.env_for(Wire::ChatCompletions), changes).await.err().unwrap().to_string();
        assert!(message.contains(named) && !message.contains("sk-secret"), "{changes:?} gave {message}");
    }
}

#[tokio::test]
async fn settings_work_as_people_type_them() {
    let fake = FakeModel::start(|_| Reply::text("ok")).await;
    let at = |path| format!("{}{path}", fake.url());
    for (wire, changes) in [
        (Wire::Anthropic, &[("ANTHROPIC_BASE_URL", &*at("/v1/")), ("ANTHROPIC_API_KEY", " fake-anthropic-key\r\n")]),
        (Wire::ChatCompletions, &[("OPENAI_BASE_URL", &at("/v1/")), ("AGENT_MODEL", "OpenAI/meta-llama/Llama-4")]),
        (Wire::Gemini, &[("GEMINI_BASE_URL", ""), ("GOOGLE_GEMINI_BASE_URL", &at("/v1beta/"))]),
        (Wire::Gemini, &[("AGENT_MODEL", "gemini/models/gemini-3.8-flash"), ("OPENAI_BASE_URL", "unused")]),
        (Wire::Ollama, &[("OLLAMA_HOST", &fake.url().replace("http://", "")), ("AGENT_MODEL", "")]),
    ] {
        Chat::new(open(fake.env_for(wire), changes).await.unwrap()).say("hi").await.unwrap();
        assert_eq!(fake.requests().pop().unwrap().wire, wire);
    }
    assert_eq!(fake.requests()[1].model, "meta-llama/Llama-4");
}

#[tokio::test]
async fn the_window_can_be_set() {
    let fake = FakeModel::start(|_| Reply::text("ok")).await;
    for wire in Wire::ALL {
        let mut chat = Chat::new(open(fake.env_for(wire), &[("AGENT_CONTEXT_WINDOW", "30,000")]).await.unwrap());
        assert_eq!(chat.model.context_window(), 30_000);
        chat.say("hi").await.unwrap();
    }
    assert_eq!(fake.requests().pop().unwrap().body["options"]["num_ctx"], 40_000);
}

#[tokio::test]
async fn gpt_5_6_over_chat_completions_has_reasoning_off() {
    let fake = FakeModel::script([Reply::text("ok")]).await;
    let model = open(fake.env_for(Wire::ChatCompletions), &[("AGENT_MODEL", "")]).await.unwrap();
    Chat::new(model).say("hi").await.unwrap();
    assert_eq!(fake.requests()[0].body["reasoning_effort"], "none");
}

#[tokio::test]
async fn ollama_lists_its_models_with_their_abilities() {
    let fake = FakeModel::script([]).await;
    let models = ollama_models(&settings(fake.env(), &[]), client()).await.unwrap();
    let models: Vec<_> = models.iter().map(|model| (&*model.name, model.calls_tools)).collect();
    assert_eq!(models, [("fake-embedder:latest", false), ("fake-model:latest", true)]);
}
