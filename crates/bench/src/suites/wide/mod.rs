//! Each feature through each interface, on small inputs and on large ones. Every request comes from one client.

pub(crate) mod apps;
pub(crate) mod features;
pub(crate) mod history;
pub(crate) mod platforms;
pub(crate) mod resources;
pub(crate) mod thread;

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    Bench,
    calls::{self, new_id},
    fakes::{STANDARD_ANSWER, Script},
    measure::{Cost, ms, row},
    subject::{Subject, beside},
};

/// A workspace under `switchboard serve`.
struct Office<'a> {
    bench: &'a Bench,
    subject: Subject,
    token: String,
}

impl<'a> Office<'a> {
    async fn open(bench: &'a Bench, files: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut subject = Subject::new(bench, vec![beside("switchboard"), "serve".into()]).await;
        files.into_iter().for_each(|(path, content)| subject.write(&path, &content));
        subject.start_empty().await;
        Self { bench, token: subject.owner.access_token().await, subject }
    }

    async fn cost(&self, call: impl AsyncFn(usize)) -> Cost {
        Cost::repeated(&self.subject, self.bench.span() / 2, call).await
    }

    async fn time(&self, what: &str, call: impl AsyncFn(usize)) {
        self.cost(call).await.print(what);
    }

    /// `action` may start with an app's id and a slash. Its answer must have something at `pointer`.
    async fn act(&self, action: &str, input: &Value, pointer: &str) {
        let (app, name) = action.split_once('/').unwrap_or(("dispatch", action));
        let answer = self.subject.owner.in_app(app).action(name, input.clone()).await;
        assert!(answer.pointer(pointer).is_some(), "{action} has no {pointer}: {answer}");
    }

    async fn time_action(&self, what: &str, action: &str, input: Value, pointer: &str) {
        self.time(what, async |_| self.act(action, &input, pointer).await).await;
    }

    async fn time_mcp(&self, what: &str, method: &str, params: Value, pointer: &str) {
        let call = async |_| {
            let result = self.subject.owner.mcp(&self.token, method, params.clone()).await;
            assert!(result.pointer(pointer).is_some(), "{method} has no {pointer}: {result}");
        };
        self.time(what, call).await;
    }

    async fn time_tool(&self, what: &str, name: &str, arguments: Value, pointer: &str) {
        let params = json!({"name": name, "arguments": arguments});
        self.time_mcp(what, "tools/call", params, &format!("/structuredContent{pointer}")).await;
    }

    /// A message that gets the standard answer, after this call if there is one.
    fn message(&self, call: Option<(&str, Value)>) -> String {
        let answer = Script::answer(&STANDARD_ANSWER);
        self.bench.model.learn(match call {
            Some((name, input)) => answer.after_call(name, &input),
            None => answer,
        })
    }

    async fn time_turn(&self, what: &str, app: &str, message: &str) {
        let caller = self.subject.owner.in_app(app);
        self.time(what, async |_| caller.say(&new_id(), message, &STANDARD_ANSWER).await).await;
    }

    async fn a2a(&self, method: &str, params: Value) -> Value {
        let request = self.subject.owner.request(Method::POST, "/a2a").bearer_auth(&self.token);
        let mut answer =
            calls::json(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))).await;
        assert!(answer["result"].is_object(), "{method}: {answer}");
        answer["result"].take()
    }

    /// Follows a run to its end.
    async fn finished(&self, run_id: &Value) {
        let last =
            self.subject.owner.get(&format!("/agent-chat/runs/{}/events", run_id.as_str().expect("an id"))).await;
        assert_eq!(last["status"], "done");
    }

    async fn time_start(&mut self, what: &str) {
        let time = super::loads::time_to_start(&mut self.subject).await;
        row(what, ms(time), "");
    }

    async fn close(mut self) {
        self.subject.stop().await;
    }
}

/// A pause between a real model's deltas.
const PACE: Duration = Duration::from_millis(10);

fn file(path: &str, content: impl Into<String>) -> (String, String) {
    (path.into(), content.into())
}

fn helper_app() -> (String, String) {
    file("apps/helper/AGENTS.md", "You help.")
}
