//! What passes from an upstream server straight to one of our own MCP clients.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering},
};

use rmcp::{
    Peer, RoleServer, ServiceError,
    model::{
        CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, ProgressNotificationParam,
        ProgressToken, ServerResult,
    },
    service::PeerRequestOptions,
};

use super::Session;

/// The only key of a result that holds a tool's whole answer, with its media.
pub(crate) const RELAYED: &str = "$mcpResult";

tokio::task_local! {
    static WATCHER: Option<Progress>;
}

/// A client that has asked to hear how its call is getting on.
#[derive(Clone)]
pub(crate) struct Progress {
    client: Peer<RoleServer>,
    token: ProgressToken,
    steps: Arc<AtomicU32>,
}

impl Progress {
    pub(crate) fn new(client: Peer<RoleServer>, token: ProgressToken) -> Self {
        Self { client, token, steps: Arc::default() }
    }

    /// Reports one more step, of an unknown number.
    pub(crate) async fn step(&self, message: String) {
        let number = self.steps.fetch_add(1, Ordering::Relaxed) + 1;
        let mut report = ProgressNotificationParam::new(self.token.clone(), number.into());
        report.message = Some(message);
        self.send(report).await;
    }

    /// Passes on what an upstream reports during `call`. That covers reads: a write is a run, which any node may work.
    pub(crate) async fn relaying<T>(watcher: Option<Self>, call: impl Future<Output = T>) -> T {
        WATCHER.scope(watcher, call).await
    }

    async fn send(&self, mut report: ProgressNotificationParam) {
        report.progress_token = self.token.clone();
        report.message = report.message.map(|it| switchboard_engine::scrub::text(&it).into_owned());
        // A client that has gone misses nothing.
        let _ = self.client.notify_progress(report).await;
    }
}

impl Session {
    /// Calls a tool, and relays its progress if somebody is watching.
    pub(super) async fn call_tool(&self, request: CallToolRequestParams) -> Result<CallToolResult, ServiceError> {
        let Ok(Some(watcher)) = WATCHER.try_with(Clone::clone) else { return self.service.call_tool(request).await };
        let mut reports = self.service.service().progress.subscribe();
        let call = ClientRequest::CallToolRequest(CallToolRequest::new(request.clone()));
        let pending = self.peer().send_request_with_option(call, PeerRequestOptions::no_options()).await?;
        let token = pending.progress_token.clone();
        // The library hands each report to a task of its own, which this lets run before the result ends the call.
        let mut answer = std::pin::pin!(async { (pending.await_response().await, tokio::task::yield_now().await).0 });
        loop {
            tokio::select! {
                biased;
                report = reports.recv() => {
                    if let Some(report) = report.ok().filter(|it| it.progress_token == token) {
                        watcher.send(report).await;
                    }
                }
                answer = &mut answer => match answer? {
                    ServerResult::CallToolResult(result) => return Ok(result),
                    // It wants several rounds, which the library can drive.
                    _ => return self.service.call_tool(request).await,
                },
            }
        }
    }
}
