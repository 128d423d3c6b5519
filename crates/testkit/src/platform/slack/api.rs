//! The Web API.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Form, Json, Router,
    extract::{FromRequest, Path, Request, State, WebSocketUpgrade},
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Response},
    routing::{any, get},
};
use serde_json::{Value, json};

use super::{
    APP_TOKEN, BOT, BOT_TOKEN, TEAM, Workspace,
    rules::{self, ensure},
};
use crate::platform::{Fault, Post, hang_up, has_token, items, merged, string};

/// Messages in a page. Slack may give fewer than were asked for.
const PAGE: usize = 15;

type Shared = State<Arc<Workspace>>;

enum Failure {
    /// The caller broke a rule.
    Rule(&'static str),
    /// A caller can meet this through no fault of its own.
    Plain(String),
    Scripted(Fault),
}

impl From<&'static str> for Failure {
    fn from(code: &'static str) -> Self {
        Self::Rule(code)
    }
}

pub(super) fn routes(workspace: Arc<Workspace>) -> Router {
    let socket = async |State(workspace): Shared, upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |socket| _ = workspace.sockets.serve(socket).await)
    };
    let routes = Router::new().route("/api/{method}", any(call)).route("/files/{index}", get(file));
    routes.route("/socket", get(socket)).with_state(workspace)
}

async fn file(workspace: Shared, Path(index): Path<usize>, headers: HeaderMap) -> Response {
    match workspace.files.lock().get(index) {
        _ if !has_token(&headers, BOT_TOKEN) => Html("<!DOCTYPE html><title>Sign in</title>").into_response(),
        Some(content) => content.clone().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn call(workspace: Shared, Path(method): Path<String>, request: Request) -> Response {
    let is_known = has_token(request.headers(), if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN });
    let is_json =
        request.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let arguments = match is_json {
        // Methods that read ignore a JSON body.
        true if method.starts_with("conversations.") || method.starts_with("users.") => json!({}),
        true => Json::<Value>::from_request(request, &()).await.map(|json| json.0).unwrap_or_default(),
        false => json!(
            Form::<HashMap<String, String>>::from_request(request, &()).await.map(|form| form.0).unwrap_or_default()
        ),
    };
    workspace.record.note_call(&method, &arguments);
    let broken = workspace.broken.lock().get(&method).cloned().or((!is_known).then(|| "invalid_auth".into()));
    let result = match broken {
        Some(code) => Err(Failure::Plain(code)),
        None => workspace.run(&method, &arguments).await,
    };
    let error = |code: &str| Json(json!({"ok": false, "error": code}));
    match result {
        Ok(answer) => Json(merged(json!({"ok": true}), answer)).into_response(),
        Err(Failure::Rule(code)) => {
            workspace.record.refuse(format!("{method}: {code}"));
            error(code).into_response()
        }
        Err(Failure::Plain(code)) => error(&code).into_response(),
        Err(Failure::Scripted(Fault::Reject)) => error("is_archived").into_response(),
        Err(Failure::Scripted(Fault::RateLimit(seconds))) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())], error("ratelimited"))
                .into_response()
        }
        Err(Failure::Scripted(Fault::Drop(_))) => hang_up(),
    }
}

impl Workspace {
    async fn run(&self, method: &str, arguments: &Value) -> Result<Value, Failure> {
        let plain = |code: &str| Failure::Plain(code.into());
        let required = |name: &str| arguments[name].as_str().ok_or("invalid_arguments");
        if method.starts_with("chat.") || method.starts_with("conversations.") {
            let channel = required("channel")?;
            self.channels.lock().get(channel).ok_or_else(|| plain("channel_not_found"))?;
        }
        if let Some(effect) = rules::side_effect(method, arguments) {
            self.record.refuse(format!("{method}: {effect}"));
        }
        let earlier = || self.record.post(required("ts")?).ok_or_else(|| plain("message_not_found"));
        match method {
            "auth.test" => Ok(json!({"team": "Example", "team_id": TEAM, "user": "switchboard", "user_id": BOT})),
            "apps.connections.open" => Ok(json!({"url": format!("{}/socket", self.url.replace("http", "ws"))})),
            "users.info" => {
                Ok(json!({"user": self.users.lock().get(required("user")?).ok_or_else(|| plain("user_not_found"))?}))
            }
            "conversations.history" => Ok(self.page(arguments, None)),
            "conversations.replies" => Ok(self.page(arguments, Some(required("ts")?))),
            "assistant.threads.setStatus" => {
                Ok(required("channel_id").and(required("thread_ts")).and(required("status")).map(|_| json!({}))?)
            }
            "reactions.add" | "reactions.remove" => {
                Ok(required("channel").and(required("timestamp")).and(required("name")).map(|_| json!({}))?)
            }
            "chat.postMessage" => self.write(arguments, self.new_post(arguments)).await,
            "chat.startStream" => {
                required("thread_ts")?;
                let is_direct = required("channel")?.starts_with('D');
                ensure(is_direct || required("recipient_user_id").is_ok(), "missing_recipient_user_id")?;
                ensure(is_direct || required("recipient_team_id").is_ok(), "missing_recipient_team_id")?;
                self.write(arguments, Post { is_draft: true, ..self.new_post(arguments) }).await
            }
            "chat.appendStream" | "chat.stopStream" => {
                let mut post = earlier()?;
                if post.raw["is_stopped"] == true || !post.is_draft {
                    return Err(plain("message_not_in_streaming_state"));
                }
                post.text.push_str(arguments["markdown_text"].as_str().unwrap_or_default());
                post.raw["is_stopped"] = (method == "chat.stopStream").into();
                let is_open = |it: &&mut Post| it.id == post.id && it.is_draft && it.raw["is_stopped"] != true;
                self.record.edit(|posts| posts.iter_mut().filter(is_open).for_each(|it| *it = post.clone()));
                Ok(json!({"channel": post.chat, "ts": post.id}))
            }
            "chat.update" => {
                let post = earlier()?;
                ensure(!post.is_draft || post.raw["is_stopped"] == true, "streaming_state_conflict")?;
                self.write(arguments, Post { is_draft: false, ..post }).await
            }
            "chat.delete" => {
                let id = earlier()?.id;
                self.record.edit(|posts| posts.retain(|post| post.id != id));
                Ok(json!({}))
            }
            _ => Err("unknown_method".into()),
        }
    }

    fn new_post(&self, arguments: &Value) -> Post {
        let text = |name: &str| arguments[name].as_str().map(String::from);
        Post {
            id: self.next_ts(),
            chat: text("channel").unwrap_or_default(),
            thread: text("thread_ts"),
            ..Post::default()
        }
    }

    async fn write(&self, arguments: &Value, post: Post) -> Result<Value, Failure> {
        rules::check_message(arguments)?;
        let elements = items(&arguments["blocks"]).flat_map(|block| items(&block["elements"]));
        let buttons = elements.map(|button| (string(&button["text"]["text"]), string(&button["value"]))).collect();
        let text = string(arguments.get("text").unwrap_or(&arguments["markdown_text"]));
        let post = Post { text, buttons, raw: arguments.clone(), ..post };
        let answer = json!({"channel": post.chat, "ts": post.id, "message": as_message(&post)});
        self.record.take_or_replace(post).await.map_err(Failure::Scripted)?;
        Ok(answer)
    }

    /// A thread, oldest first and always with its parent; or a channel's top level, newest first.
    fn page(&self, arguments: &Value, thread: Option<&str>) -> Value {
        let channel = arguments["channel"].as_str().unwrap_or_default();
        let mut all: Vec<_> = self.messages.lock().iter().filter(|it| it["channel"] == channel).cloned().collect();
        all.extend(self.record.posts().iter().filter(|post| post.chat == channel).map(as_message));
        let is_recent = |message: &Value| message["ts"].as_str() > arguments["oldest"].as_str();
        all.retain(|message| {
            message["ts"].as_str() == thread || message["thread_ts"].as_str() == thread && is_recent(message)
        });
        all.sort_by(|a, b| a["ts"].as_str().cmp(&b["ts"].as_str()));
        if thread.is_none() {
            all.reverse();
        }
        let start = arguments["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let next = (start + PAGE < all.len()).then(|| (start + PAGE).to_string());
        let messages: Vec<_> = all.into_iter().skip(start).take(PAGE).collect();
        json!({"messages": messages, "has_more": next.is_some(), "response_metadata": {"next_cursor": next.unwrap_or_default()}})
    }
}

pub(super) fn as_message(post: &Post) -> Value {
    let message = json!({"type": "message", "user": BOT, "bot_id": "B0BOT", "ts": post.id, "text": post.text, "blocks": post.raw["blocks"]});
    merged(message, post.thread.as_ref().map_or(json!({}), |ts| json!({"thread_ts": ts})))
}
