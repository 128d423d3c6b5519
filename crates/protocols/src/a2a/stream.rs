//! A task's updates, as they happen.

use futures::{StreamExt, stream::BoxStream};
use serde_json::{Value, json};
use switchboard_engine::{ChatEventKind, Viewer};

use super::{
    A2aServer,
    task::{self, Detail, Task},
    wire::{Dialect, Fault, State},
};

/// Follows a task until it ends or needs a person.
pub(super) struct Updates {
    server: A2aServer,
    viewer: Viewer,
    dialect: Dialect,
    pub(super) task: Task,
    /// What the answer's artifact holds so far, while the response that it came from goes on.
    streamed: Option<String>,
    is_over: bool,
}

impl Updates {
    pub(super) async fn of(server: &A2aServer, task: Task, dialect: Dialect) -> Result<Self, Fault> {
        let viewer = server.engine.watch(&server.caller.person, &task.id, task.seq).await?;
        Ok(Self { server: server.clone(), viewer, dialect, is_over: task.state.is_terminal(), task, streamed: None })
    }

    /// The task, and then each batch of updates.
    pub(super) fn into_stream(self) -> BoxStream<'static, Result<Vec<Value>, Fault>> {
        let first = vec![self.dialect.one_of("task", self.task.render(self.dialect, Detail::ALL))];
        let rest =
            futures::stream::try_unfold(self, async |mut updates| Ok(updates.next().await?.map(|it| (it, updates))));
        futures::stream::iter([Ok(first)]).chain(rest).boxed()
    }

    /// Waits for the end of the updates.
    pub(super) async fn settle(&mut self) -> Result<(), Fault> {
        while self.next().await?.is_some() {}
        Ok(())
    }

    async fn next(&mut self) -> Result<Option<Vec<Value>>, Fault> {
        let mut updates = Vec::new();
        while updates.is_empty() && !self.is_over {
            let Some(events) = self.viewer.next().await? else { return Ok(None) };
            let mut may_have_changed = false;
            for event in events {
                match event.kind {
                    ChatEventKind::Text { text } if self.dialect != Dialect::AgentNative => {
                        updates.push(self.artifact_update(&text, None, false));
                        self.streamed.get_or_insert_default().push_str(&text);
                    }
                    // What was said before a call is not the answer, and the next text replaces it.
                    ChatEventKind::ToolStart(_) | ChatEventKind::Clear => self.streamed = None,
                    ChatEventKind::ApprovalRequired { .. }
                    | ChatEventKind::OutcomeUnknown { .. }
                    | ChatEventKind::Answered { .. }
                    | ChatEventKind::Done { .. } => may_have_changed = true,
                    _ => {}
                }
            }
            if may_have_changed {
                self.task = self.server.read(&self.task.id, &self.task.context).await?;
                self.is_over = !self.task.state.is_active();
                updates.extend(self.status_updates());
            }
        }
        Ok(Some(updates).filter(|updates| !updates.is_empty()))
    }

    fn status_updates(&mut self) -> Vec<Value> {
        if self.dialect == Dialect::AgentNative {
            return vec![self.task.render(self.dialect, Detail::ALL)];
        }
        let last_chunk = (self.task.state == State::Completed).then(|| {
            self.streamed.take_if(|streamed| streamed.trim() != self.task.words);
            let rest = if self.streamed.is_some() { "" } else { &self.task.words };
            self.artifact_update(rest, self.task.data.as_ref(), true)
        });
        let mut update =
            json!({"taskId": self.task.id, "contextId": self.task.context, "status": self.task.status(self.dialect)});
        if self.dialect != Dialect::V1 {
            update["final"] = self.is_over.into();
        }
        last_chunk
            .into_iter()
            .chain([self.dialect.one_of("statusUpdate", self.dialect.tagged("status-update", update))])
            .collect()
    }

    fn artifact_update(&self, text: &str, data: Option<&Value>, is_last: bool) -> Value {
        let update = json!({
            "taskId": self.task.id,
            "contextId": self.task.context,
            "artifact": task::artifact(self.dialect, text, data),
            "append": self.streamed.is_some(),
            "lastChunk": is_last,
        });
        self.dialect.one_of("artifactUpdate", self.dialect.tagged("artifact-update", update))
    }
}
