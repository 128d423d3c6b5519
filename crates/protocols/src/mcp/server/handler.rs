//! The protocol's methods. The library negotiates the revision, and shapes each result for it.

use std::sync::Arc;

use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult, GetPromptRequestParams,
        GetPromptResponse, Implementation, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
        ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
        ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use switchboard_engine::{Error, ErrorKind};

use super::{tools::Call, ui, visit::Visit};
use crate::mcp::client::{META_KEY, Progress};

const INSTRUCTIONS: &str = "This is one connection to all of a team's apps, as the person who signed in. list_apps \
    names them. A tool named <app>__<action> is one action of an app, and tool-search finds more. For anything that no \
    tool fits, use ask_app. When a result has a taskId and is not completed, do not repeat the call: use ask_app_status.";

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) visit: Arc<Visit>,
    pub(super) takes_events: bool,
}

type Cx = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;
type Answer<T> = Result<T, ErrorData>;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = json!({
            "tools": {},
            "resources": {},
            "prompts": {},
            "completions": {},
            "extensions": {ui::EXTENSION: {"mimeTypes": [ui::MIME_TYPE]}},
        });
        let capabilities: ServerCapabilities = serde_json::from_value(capabilities).expect("these are capabilities");
        let mut info = ServerConfig::new(capabilities);
        info.server_info = Implementation::new("switchboard", env!("CARGO_PKG_VERSION"));
        info.instructions = match &self.visit.only_app {
            None => Some(INSTRUCTIONS.into()),
            Some(id) => self.visit.app(id).ok().map(|app| app.description().to_owned()).filter(|it| !it.is_empty()),
        };
        info
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.visit.find(name).map(|entry| entry.tool(&self.visit))
    }

    async fn list_tools(&self, page: Page, _: Cx) -> Answer<ListToolsResult> {
        refuse_cursor(page)?;
        Ok(ListToolsResult::with_all_items(self.visit.list_tools().await))
    }

    async fn call_tool(&self, request: CallToolRequestParams, cx: Cx) -> Answer<CallToolResponse> {
        let token = cx.meta.get_progress_token().filter(|_| self.takes_events);
        let call = Call {
            key: cx.meta.get(META_KEY).and_then(|ours| ours["idempotencyKey"].as_str()),
            progress: token.map(|token| Progress::new(cx.peer.clone(), token)),
            abandoned: &cx.ct,
        };
        let input = Value::Object(request.arguments.unwrap_or_default());
        Ok(self.visit.call_tool(&request.name, input, &call).await.map_err(as_rpc_error)?.into())
    }

    async fn list_resources(&self, page: Page, _: Cx) -> Answer<ListResourcesResult> {
        refuse_cursor(page)?;
        Ok(ListResourcesResult::with_all_items(self.visit.list_resources().await.map_err(as_rpc_error)?))
    }

    async fn list_resource_templates(&self, page: Page, _: Cx) -> Answer<ListResourceTemplatesResult> {
        refuse_cursor(page)?;
        Ok(ListResourceTemplatesResult::with_all_items(self.visit.list_templates().await))
    }

    async fn read_resource(&self, request: ReadResourceRequestParams, _: Cx) -> Answer<ReadResourceResponse> {
        let contents = self.visit.read_resource(&request.uri).await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => ErrorData::resource_not_found(error.to_string(), Some(json!({"uri": request.uri}))),
            _ => as_rpc_error(error),
        })?;
        Ok(ReadResourceResult::new(contents).into())
    }

    async fn list_prompts(&self, page: Page, _: Cx) -> Answer<ListPromptsResult> {
        refuse_cursor(page)?;
        Ok(ListPromptsResult::with_all_items(self.visit.list_prompts().await.map_err(as_rpc_error)?))
    }

    async fn get_prompt(&self, request: GetPromptRequestParams, _: Cx) -> Answer<GetPromptResponse> {
        Ok(self.visit.get_prompt(&request.name, request.arguments).await.map_err(as_rpc_error)?.into())
    }

    async fn complete(&self, request: CompleteRequestParams, _: Cx) -> Answer<CompleteResult> {
        Ok(self.visit.complete(request).await.unwrap_or_default())
    }
}

/// Every list is one page.
fn refuse_cursor(page: Page) -> Answer<()> {
    match page.and_then(|page| page.cursor).filter(|cursor| !cursor.is_empty()) {
        Some(_) => Err(ErrorData::invalid_params("the cursor is not one that this server gave", None)),
        None => Ok(()),
    }
}

fn as_rpc_error(error: Error) -> ErrorData {
    match error.is_the_callers() {
        true => ErrorData::invalid_params(error.to_string(), None),
        false => ErrorData::internal_error(error.to_string(), None),
    }
}
