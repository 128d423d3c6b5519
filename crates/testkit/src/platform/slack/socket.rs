//! Socket Mode.

use axum::extract::ws::{Message, WebSocket};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::wait::PATIENCE;

#[derive(Default)]
pub(super) struct Sockets {
    unacknowledged: watch::Sender<Vec<Value>>,
    refreshes: watch::Sender<()>,
}

impl Sockets {
    pub(super) async fn deliver(&self, payload: &Value) {
        let kind = if payload["type"] == "block_actions" { "interactive" } else { "events_api" };
        let envelope = json!({"envelope_id": fastrand::u64(..).to_string(), "type": kind, "payload": payload});
        self.unacknowledged.send_modify(|all| all.push(envelope.clone()));
        let mut waiting = self.unacknowledged.subscribe();
        let acknowledged = tokio::time::timeout(PATIENCE, waiting.wait_for(|all| !all.contains(&envelope))).await;
        assert!(acknowledged.is_ok(), "the envelope was not acknowledged");
    }

    pub(super) fn refresh(&self) {
        self.refreshes.send_replace(());
    }

    pub(super) async fn serve(&self, mut socket: WebSocket) -> Option<()> {
        let (mut waiting, mut refreshes) = (self.unacknowledged.subscribe(), self.refreshes.subscribe());
        let (mut sent, frame) = (Vec::new(), |value: &Value| Message::text(value.to_string()));
        socket.send(frame(&json!({"type": "hello", "num_connections": 1}))).await.ok()?;
        waiting.mark_changed();
        loop {
            tokio::select! {
                biased;
                _ = refreshes.changed() => {
                    return socket.send(frame(&json!({"type": "disconnect", "reason": "refresh_requested"}))).await.ok();
                }
                _ = waiting.changed() => {
                    let new: Vec<_> = waiting.borrow().iter().filter(|envelope| !sent.contains(*envelope)).cloned().collect();
                    for envelope in new {
                        socket.send(frame(&envelope)).await.ok()?;
                        sent.push(envelope);
                    }
                }
                message = socket.recv() => if let Message::Text(text) = message?.ok()? {
                    let answer: Value = serde_json::from_str(&text).ok()?;
                    self.unacknowledged.send_modify(|all| all.retain(|it| it["envelope_id"] != answer["envelope_id"]));
                },
            }
        }
    }
}
