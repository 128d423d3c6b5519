use std::collections::HashMap;
use std::sync::Arc;

use futures::TryStreamExt;
use serde_json::json;
use switchboard_model::{
    Block, Call, Chunk, Message, Model, ModelError, ModelSettings, Part, Request, Response, SetupError, Tool, connect,
};
use switchboard_testkit::model::{FakeModel, Reply, Wire};

/// Makes a test of each named function for each wire format.
macro_rules! on_every_wire {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            crate::support::on_every_wire!(@ $test: anthropic Anthropic, responses Responses, chat ChatCompletions,
                gemini Gemini, ollama Ollama);
        }
    )+};
    (@ $test:ident: $($name:ident $wire:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            super::$test(switchboard_testkit::model::Wire::$wire).await;
        }
    )+};
}
pub(crate) use on_every_wire;

/// Later settings replace earlier ones.
pub(crate) fn settings(base: Vec<(String, String)>, changes: &[(&str, &str)]) -> ModelSettings {
    let mut all = HashMap::<_, _>::from_iter(base);
    all.extend(changes.iter().map(|&(name, value)| (name.into(), value.into())));
    assert!(all.contains_key("OLLAMA_HOST"), "a test must not find an Ollama that it did not start");
    ModelSettings::from_lookup(|name| all.get(name).cloned())
}

pub(crate) fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

pub(crate) async fn open(base: Vec<(String, String)>, changes: &[(&str, &str)]) -> Result<Arc<dyn Model>, SetupError> {
    connect(&settings(base, changes), client()).await
}

/// A conversation with one model, kept as the run loop keeps it.
pub(crate) struct Chat {
    pub model: Arc<dyn Model>,
    pub system: &'static str,
    pub tools: Vec<Tool>,
    pub messages: Vec<Message>,
}

impl Chat {
    pub(crate) fn new(model: Arc<dyn Model>) -> Self {
        let schema = json!({ "type": "object", "properties": { "city": { "type": "string" } }, "required": ["city"] });
        let weather = Tool { name: "get-weather".into(), description: "Gets the weather in a city.".into(), schema };
        Self { model, system: "Be brief.", tools: vec![weather], messages: Vec::new() }
    }

    pub(crate) async fn scripted(wire: Wire, replies: impl IntoIterator<Item = Reply>) -> (FakeModel, Self) {
        let fake = FakeModel::script(replies).await;
        let chat = Self::new(open(fake.env_for(wire), &[]).await.unwrap());
        (fake, chat)
    }

    pub(crate) fn request(&self) -> Request<'_> {
        Request { system: self.system, tools: &self.tools, messages: &self.messages }
    }

    pub(crate) async fn say(&mut self, text: &str) -> Result<Response, ModelError> {
        self.send(vec![Part::Text(text.into())]).await
    }

    /// Gives every call of `response` the same result.
    pub(crate) async fn answer(&mut self, response: &Response, content: &str) -> Result<Response, ModelError> {
        self.send(calls(response).into_iter().map(|call| result(call, content, false)).collect()).await
    }

    /// A failed attempt leaves the history as it was.
    pub(crate) async fn send(&mut self, parts: Vec<Part>) -> Result<Response, ModelError> {
        self.messages.push(Message::User(parts));
        let chunks = self.model.respond(self.request()).try_collect::<Vec<_>>().await;
        let mut chunks = chunks.inspect_err(|_| drop(self.messages.pop()))?;
        let Some(Chunk::Done(response)) = chunks.pop() else { panic!("the stream must end with the response") };
        let text = |chunk| if let Chunk::Text(text) = chunk { text } else { panic!("two responses") };
        assert_eq!(chunks.into_iter().map(text).collect::<String>(), response.text());
        let stored = serde_json::to_string(&Message::Assistant(response.blocks.clone())).unwrap();
        self.messages.push(serde_json::from_str(&stored).unwrap());
        Ok(response)
    }
}

pub(crate) fn calls(response: &Response) -> Vec<&Call> {
    response.blocks.iter().filter_map(Block::as_call).collect()
}

pub(crate) fn result(call: &Call, content: &str, is_error: bool) -> Part {
    Part::Result { call_id: call.id.clone(), name: call.name.clone(), content: content.into(), is_error }
}
