//! What takes time is a run, and a client knows it as a task: a request to an agent, or a call that waits for a person.

use std::time::Duration;

use rmcp::model::CallToolResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use switchboard_engine::{
    ChatEventKind, Decider, Error, MCP_SURFACE, Result, Status, ToolDone, Turn, Viewer,
    ledger::{blobs::Blob, is_data},
    parse_input,
};
use switchboard_store::sql;

use super::{results, tools::Call, visit::Visit};
use crate::oauth::Scope;

/// Most hosts give up on a call after a minute.
const DEFAULT_WAIT: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(50);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Ask {
    /// The app's id, from list_apps. By default, the one that this endpoint belongs to.
    app: Option<String>,
    /// The whole request, in plain words.
    message: String,
    /// Continues the conversation of an earlier task.
    thread_id: Option<String>,
    /// How long to wait for the answer, up to 50000. The default is 20000.
    max_wait_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Poll {
    task_id: String,
    /// How long to wait for the end, up to 50000. By default 20000, or not at all while a person is to decide.
    max_wait_ms: Option<u64>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    task_id: String,
    app: String,
    status: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    thread_id: Option<String>,
    /// The agent's answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<String>,
    /// A table or a chart that came with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    /// The result of a call that waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// What a person is to decide, and where.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// What to do now.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum State {
    #[default]
    Working,
    InputRequired,
    Completed,
    Failed,
    Canceled,
}

/// A run to follow, and for how long.
pub(super) struct Followed {
    id: String,
    app: String,
    /// A direct call has none.
    thread_id: Option<String>,
    wait: Duration,
    waits_through_questions: bool,
}

/// What a run's events come to.
#[derive(Default)]
struct Story {
    text: String,
    /// How much of the text a `clear` leaves.
    settled: usize,
    data: Option<Value>,
    last_call: Option<ToolDone>,
    /// Each open question's id, and what it waits for in words.
    questions: Vec<(String, String)>,
    error: Option<String>,
    end: Option<Status>,
}

impl Story {
    /// Returns what is worth reporting as progress.
    fn push(&mut self, event: ChatEventKind) -> Option<String> {
        match event {
            ChatEventKind::Text { text } => self.text.push_str(&text),
            ChatEventKind::Clear => self.text.truncate(self.settled),
            ChatEventKind::ToolStart(call) => {
                if !self.text.is_empty() && !self.text.ends_with('\n') {
                    self.text.push_str("\n\n");
                }
                self.settled = self.text.len();
                return Some(format!("Calling {}", call.tool));
            }
            ChatEventKind::ChildToolStart { call, app, .. } => return Some(format!("Calling {} in {app}", call.tool)),
            ChatEventKind::ToolDone(call) => {
                let data = [&call.result, &call.result["data"]].into_iter().find(|it| is_data(it));
                self.data = data.cloned().or(self.data.take());
                (self.settled, self.last_call) = (self.text.len(), Some(call));
            }
            ChatEventKind::ApprovalRequired { id, tool, decider, .. } => {
                let who = if decider == Decider::Admin { "an admin's" } else { "the person's" };
                self.questions.push((id, format!("{tool} has not run: it waits for {who} approval")));
            }
            ChatEventKind::OutcomeUnknown { id, tool, .. } => {
                self.questions.push((id, format!("Nobody knows whether {tool} took effect, and the person must say")));
            }
            ChatEventKind::Answered { id, .. } => self.questions.retain(|(open, _)| *open != id),
            ChatEventKind::Error { error } | ChatEventKind::Tripwire { reason: error } => self.error = Some(error),
            ChatEventKind::Done { status } => self.end = Some(status),
            _ => {}
        }
        None
    }
}

fn wait_of(millis: Option<u64>) -> Duration {
    millis.map_or(DEFAULT_WAIT, Duration::from_millis).min(LONGEST_WAIT)
}

impl Visit {
    /// Queues a request to an agent. A model wrote it, so it answers no question, and it delegates only within reach.
    pub(super) async fn submit(&self, input: &Value, call: &Call<'_>) -> Result<Followed> {
        self.require(Scope::Write)?;
        let ask: Ask = parse_input(input)?;
        let app = self.app(ask.app.as_deref().unwrap_or(self.home()))?;
        let mut tx = self.engine().store().begin().await?;
        if let Some(id) = &ask.thread_id {
            let query = "SELECT 1 FROM threads WHERE id = $1 AND owner = $2 AND app = $3 AND surface = $4";
            let own = sql!(query, id, self.person.id, app.id(), MCP_SURFACE).optional::<i64>(&mut tx).await?;
            own.ok_or_else(|| Error::not_found(format!("no earlier task of {} has the threadId {id:?}", app.id())))?;
        }
        let turn = Turn {
            thread_id: ask.thread_id.as_deref(),
            key: call.key,
            callers: Some(&[]),
            reach: self.reach(),
            ..Turn::new(app.id(), &self.person, MCP_SURFACE, &ask.message)
        };
        let submitted = self.engine().submit(&mut tx, turn).await?;
        // The message itself is in the run, whose content an admin cannot read without that being audited.
        self.audit(&mut tx, (app.id(), "ask_app", &json!({})), "succeeded", Some(&submitted.run_id)).await?;
        tx.commit().await?;
        let (id, thread_id, wait) = (submitted.run_id, Some(submitted.thread_id), wait_of(ask.max_wait_ms));
        Ok(Followed { id, app: app.id().into(), thread_id, wait, waits_through_questions: false })
    }

    /// Only a run that began over MCP is a task, so a client cannot read what the person said elsewhere.
    pub(super) async fn poll(&self, input: &Value, call: &Call<'_>) -> Result<CallToolResult> {
        let poll: Poll = parse_input(input)?;
        let query =
            "SELECT app, thread_id FROM runs WHERE id = $1 AND requester = $2 AND surface = $3 AND parent_id IS NULL";
        let run = sql!(query, poll.task_id, self.person.id, MCP_SURFACE).optional(self.engine().store()).await?;
        let (app, thread_id): (String, _) =
            run.ok_or_else(|| Error::not_found(format!("you have no task {:?}", poll.task_id)))?;
        self.app(&app)?;
        let (wait, waits_through_questions) = (wait_of(poll.max_wait_ms), poll.max_wait_ms.is_some());
        self.await_answer(Followed { id: poll.task_id, app, thread_id, wait, waits_through_questions }, call).await
    }

    pub(super) async fn report_waiting(
        &self,
        (app, action): (&str, &str),
        run_id: &str,
        call: &Call<'_>,
    ) -> Result<CallToolResult> {
        let mut tx = self.engine().store().begin().await?;
        // The input of an approval is for whoever decides it.
        self.audit(&mut tx, (app, "request-approval", &json!({"action": action})), "succeeded", Some(run_id)).await?;
        tx.commit().await?;
        let (id, app) = (run_id.into(), app.into());
        self.await_answer(
            Followed { id, app, thread_id: None, wait: Duration::ZERO, waits_through_questions: false },
            call,
        )
        .await
    }

    pub(super) async fn await_answer(&self, run: Followed, call: &Call<'_>) -> Result<CallToolResult> {
        let mut story = Story::default();
        let followed = async {
            let mut viewer = self.engine().watch(&self.person, &run.id, 0).await?;
            self.follow(&run, &mut viewer, &mut story, call).await
        };
        // The run goes on whatever became of this request, so the client must get its handle.
        if let Err(error) = followed.await {
            tracing::warn!(%error, "cannot follow a run");
        }
        self.report(run, story).await
    }

    async fn follow(&self, run: &Followed, viewer: &mut Viewer, story: &mut Story, call: &Call<'_>) -> Result<()> {
        let deadline = tokio::time::Instant::now() + run.wait;
        let mut events = viewer.committed().await?;
        let mut steps = vec![format!("{} is working on it", run.app)];
        loop {
            steps.extend(events.into_iter().filter_map(|event| story.push(event.kind)));
            self.forget_answered(story).await?;
            if story.end.is_some() || !story.questions.is_empty() && !run.waits_through_questions {
                return Ok(());
            }
            for step in steps.drain(..) {
                if let Some(progress) = &call.progress {
                    progress.step(step).await;
                }
            }
            match call.abandoned.run_until_cancelled(tokio::time::timeout_at(deadline, viewer.next())).await {
                Some(Ok(Ok(Some(next)))) => events = next,
                Some(Ok(Err(error))) => return Err(error),
                _ => return Ok(()),
            }
        }
    }

    /// An answer reaches the ledger only once the run has woken.
    async fn forget_answered(&self, story: &mut Story) -> Result<()> {
        while let Some((id, _)) = story.questions.first() {
            let query = "SELECT 1 FROM questions WHERE id = $1 AND answer IS NULL";
            match sql!(query, id).optional::<i64>(self.engine().store()).await? {
                Some(_) => break,
                None => drop(story.questions.remove(0)),
            }
        }
        Ok(())
    }

    async fn report(&self, run: Followed, story: Story) -> Result<CallToolResult> {
        let Followed { id, app, thread_id, .. } = run;
        let check = format!("Do not repeat the call: get the result from ask_app_status, with the taskId {id}.");
        let mut task = Task { task_id: id, app, thread_id, error: story.error, ..Task::default() };
        let mut media = Vec::new();
        match (story.end, story.questions.into_iter().next()) {
            (None, None) => task.next = Some(format!("It is still running. {check}")),
            (None, Some((question, what))) => {
                let url = format!("{}/console/runs/{}", self.origin, task.task_id);
                task.next = Some(format!("{what}. That is decided at {url}, and you cannot decide it. {check}"));
                (task.status, task.approval_id, task.url) = (State::InputRequired, Some(question), Some(url));
            }
            (Some(Status::Done), _) => task.status = State::Completed,
            (Some(Status::Stopped), _) => task.status = State::Canceled,
            (Some(_), _) => task.status = State::Failed,
        }
        match story.last_call {
            _ if story.end.is_none() => {}
            _ if task.thread_id.is_some() => (task.response, task.data) = (Some(story.text.trim().into()), story.data),
            Some(call) if call.is_error => {
                let doubt = if call.unknown { "the outcome is unknown; it may have happened: " } else { "" };
                (task.status, task.error) =
                    (State::Failed, Some(format!("{doubt}{}", call.result.as_str().unwrap_or_default())));
            }
            Some(call) => {
                let store = self.engine().store();
                let value = if call.stored {
                    Blob::read(store, &self.person, &call.id).await?.into_result()?
                } else {
                    call.result
                };
                let CallToolResult { structured_content, content, .. } = self.result_of(&task.app, value);
                let texts =
                    || content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect::<Vec<_>>();
                task.result = structured_content.or_else(|| Some(texts().join("\n").into()));
                media.extend(content.into_iter().filter(|block| block.as_text().is_none()));
            }
            None => {}
        }
        let mut result = results::of(json!(task));
        result.content.extend(media);
        result.is_error = Some(matches!(task.status, State::Failed | State::Canceled));
        Ok(result)
    }
}
