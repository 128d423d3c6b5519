//! The requests that the suites make. Each panics unless its answer is right.

use std::{borrow::Cow, time::Duration};

use bytes::Bytes;
use reqwest::{Client, Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_testkit::server::PASSWORD;

use crate::fakes::{MESSAGE, STANDARD_ANSWER};

/// The longest wait for anything, which allows for a slow peer under load.
pub(crate) const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn new_id() -> String {
    uuid::Uuid::now_v7().simple().to_string()
}

/// One person's connections to a server.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) url: String,
    pub(crate) http: Client,
    cookie: String,
}

/// The body of an answer that must have this status.
pub(crate) async fn body(request: RequestBuilder, status: u16) -> Bytes {
    let response = request.send().await.expect("an answer");
    let (got, url) = (response.status(), response.url().clone());
    let body = response.bytes().await.expect("a whole body");
    assert_eq!(got, status, "{url}: {}", String::from_utf8_lossy(&body));
    body
}

pub(crate) async fn json(request: RequestBuilder) -> Value {
    let body = body(request, 200).await;
    let text = str::from_utf8(&body).expect("text");
    serde_json::from_str(events(text).last().unwrap_or(text)).expect("JSON")
}

fn events(stream: &str) -> impl Iterator<Item = &str> {
    stream.lines().filter_map(|line| line.strip_prefix("data:"))
}

/// The length of a list that must be one.
#[track_caller]
pub(crate) fn length(list: &Value) -> usize {
    list.as_array().expect("a list").len()
}

impl Caller {
    pub(crate) fn new(url: String) -> Self {
        let http = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().expect("a client");
        Self { url, http, cookie: String::new() }
    }

    pub(crate) fn in_app(&self, id: &str) -> Self {
        Self { url: format!("{}/{id}", self.url), ..self.clone() }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/_agent-native{path}", self.url)).header("cookie", &self.cookie)
    }

    pub(crate) async fn get(&self, path: &str) -> Value {
        json(self.request(Method::GET, path)).await
    }

    pub(crate) async fn post(&self, path: &str, input: Value) -> Value {
        json(self.request(Method::POST, path).json(&input)).await
    }

    pub(crate) async fn action(&self, name: &str, input: Value) -> Value {
        self.post(&format!("/actions/{name}"), input).await
    }

    /// A peer may have no sign-in, or several cookies.
    pub(crate) async fn sign_up(&self, email: &str, token: &str) -> Self {
        let credentials = json!({"email": email, "password": PASSWORD, "token": token});
        let send = async |path| self.request(Method::POST, path).json(&credentials).send().await.expect("an answer");
        send("/auth/register").await;
        let answer = send("/auth/login").await;
        let lines = answer.headers().get_all("set-cookie").iter();
        let cookies: Vec<_> = lines.filter_map(|line| line.to_str().ok()?.split(';').next()).collect();
        Self { cookie: cookies.join("; "), ..self.clone() }
    }

    pub(crate) async fn invite(&self, email: &str) -> Self {
        let invitation = self.action("invite-user", json!({"email": email, "role": "member"})).await;
        Self::new(self.url.clone()).sign_up(email, invitation["token"].as_str().expect("a token")).await
    }

    pub(crate) async fn access_token(&self) -> String {
        self.action("create-access-token", json!({"name": "bench"})).await["token"].as_str().expect("a token").into()
    }

    /// Sends a message, and reads its stream to the end.
    pub(crate) async fn say(&self, thread_id: &str, message: &str, answer: &str) {
        #[derive(Deserialize)]
        struct Event<'a> {
            r#type: &'a str,
            #[serde(default, borrow)]
            text: Cow<'a, str>,
        }
        let input = json!({"message": message, "threadId": thread_id, "turnId": new_id()});
        let stream = body(self.request(Method::POST, "/agent-chat").json(&input), 200).await;
        let stream = str::from_utf8(&stream).expect("text");
        let (mut text, mut is_done) = (String::new(), false);
        for event in events(stream) {
            let event: Event = serde_json::from_str(event).expect("an event");
            match event.r#type {
                "text" => text.push_str(&event.text),
                "done" => is_done = true,
                "error" => panic!("the turn failed: {stream}"),
                _ => {}
            }
        }
        assert!(is_done && text.trim_end() == answer.trim_end(), "a wrong answer: {stream}");
    }

    pub(crate) async fn standard_turn(&self) {
        self.say(&new_id(), MESSAGE, &STANDARD_ANSWER).await;
    }

    pub(crate) async fn add_note(&self) {
        let id = &self.action("add-note", json!({"text": "buy milk"})).await["id"];
        assert!(id.is_i64() || id.is_string(), "the note has no id");
    }

    /// Gives [`Self::list_notes`] a full page.
    pub(crate) async fn fill_notes(&self) {
        for _ in 0..LISTED_NOTES {
            self.add_note().await;
        }
    }

    pub(crate) async fn list_notes(&self) {
        check_notes(&body(self.request(Method::GET, "/actions/list-notes"), 200).await);
    }

    pub(crate) async fn mcp(&self, token: &str, method: &str, params: Value) -> Value {
        let request = self.http.post(format!("{}/_agent-native/mcp", self.url)).bearer_auth(token);
        let request = request.header("accept", "application/json, text/event-stream");
        let mut answer =
            json(request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))).await;
        assert!(answer["result"].is_object() && answer["result"]["isError"] != true, "{method}: {answer}");
        answer["result"].take()
    }

    pub(crate) async fn list_notes_over_mcp(&self, token: &str) {
        let result = self.mcp(token, "tools/call", json!({"name": "list-notes", "arguments": {}})).await;
        check_notes(result["content"][0]["text"].as_str().expect("text").as_bytes());
    }
}

const LISTED_NOTES: usize = 20;

fn check_notes(answer: &[u8]) {
    #[derive(Deserialize)]
    struct Notes<'a> {
        #[serde(borrow)]
        notes: Vec<Note<'a>>,
    }
    #[derive(Deserialize)]
    struct Note<'a> {
        text: &'a str,
    }
    let is_right = |Notes { notes }| notes.len() == LISTED_NOTES && notes.iter().all(|note| note.text == "buy milk");
    assert!(serde_json::from_slice(answer).is_ok_and(is_right), "wrong notes: {}", String::from_utf8_lossy(answer));
}
