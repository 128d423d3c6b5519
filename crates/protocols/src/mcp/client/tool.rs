//! One tool, as an action.
//!
//! What MCP has no word for travels in `_meta`, under the key `switchboard`. docs/apps.md lists it.

use std::{borrow::Cow, time::Duration};

use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientRequest, ContentBlock, CustomRequest, MetaObject, RequestMetaObject,
    ResourceContents, Tool,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use switchboard_engine::{Action, Context, Decider, Error, ErrorKind, MCP_SURFACE, Result, Role, text};

use super::{McpClient, RELAYED, failure};
use crate::catalog::DESCRIPTION_BYTES;

pub(crate) const META_KEY: &str = "switchboard";

/// What a tool declares beyond its annotations.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Declared {
    /// It honours the idempotency key. `idempotentHint` promises no such thing.
    idempotent: bool,
    approver: Option<Decider>,
    /// Only some calls need approval, and the server says which.
    asks_each_call: bool,
    hidden: bool,
    role: Option<Role>,
    timeout_seconds: Option<u32>,
    /// A page for MCP Apps hosts.
    ui: Option<String>,
    /// Why the tool could not be loaded.
    fault: Option<String>,
}

#[derive(Clone)]
struct Remote {
    client: McpClient,
    name: Cow<'static, str>,
    is_read: bool,
}

pub(super) fn as_action(client: &McpClient, name: &str, tool: &Tool) -> Result<Action> {
    let declared: Declared = ours(tool.meta.as_ref()).map(Declared::deserialize).transpose()?.unwrap_or_default();
    declared.fault.map_or(Ok(()), |fault| Err(Error::invalid(fault)))?;
    let is_read = tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
    let remote = Remote { client: client.clone(), name: tool.name.clone(), is_read };
    let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
    let output = tool.output_schema.as_deref().cloned().unwrap_or_default();
    let schemas = (Map::clone(&tool.input_schema).into(), output.into());

    let caller = remote.clone();
    let handler = move |cx, input| caller.clone().call(cx, input);
    let mut action = Action::from_schemas(name, text::shorten(description, DESCRIPTION_BYTES), schemas, handler)?;
    action = match (is_read, declared.idempotent) {
        (true, _) => action.read_only(),
        (false, true) => action.idempotent(),
        (false, false) => action,
    };
    action = match (declared.approver, declared.asks_each_call) {
        (Some(decider), true) => {
            action.needs_approval_if(decider, move |cx, input| remote.clone().ask_for_gate(cx, input))
        }
        (Some(decider), false) => action.needs_approval(decider),
        (None, _) => action,
    };
    if let Some(seconds) = declared.timeout_seconds {
        action = action.timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(html) = declared.ui {
        action = action.with_ui(html);
    }
    let action = action.with_extension(tool.clone()).require(declared.role.unwrap_or(Role::Member));
    Ok(if declared.hidden { action.hidden() } else { action })
}

impl Remote {
    async fn call(self, cx: Context, input: Value) -> Result<Value> {
        let (request, session) = (self.request(&cx, input)?, self.client.session().await?);
        match session.call_tool(request).await {
            Ok(result) if result.is_error == Some(true) => Err(self.error_in(&result)),
            // A call in no thread has no model of ours to read it, and the client can show media.
            Ok(result) if cx.surface() == MCP_SURFACE && cx.thread_id().is_none() => Ok(json!({RELAYED: result})),
            Ok(CallToolResult { structured_content: Some(result), .. }) => Ok(result),
            Ok(result) => Ok(text_of(&result).map_or(Value::Null, Value::from)),
            Err(error) => Err(session.explain(failure::of_request(error)).await),
        }
    }

    async fn ask_for_gate(self, cx: Context, input: Value) -> Result<bool> {
        let request = CustomRequest::new("switchboard/needsApproval", Some(json!(self.request(&cx, input)?)));
        let answer = self.client.session().await?.peer().send_request(ClientRequest::CustomRequest(request)).await?;
        Ok(json!(answer)["needsApproval"] != false)
    }

    fn request(&self, cx: &Context, input: Value) -> Result<CallToolRequestParams> {
        let Value::Object(arguments) = input else { return Err(Error::invalid("the input must be an object")) };
        let mut context = json!({"idempotencyKey": cx.idempotency_key()});
        if self.client.0.names_requester {
            context["requester"] = json!(cx.requester());
            context["surface"] = cx.surface().into();
            context["audience"] = json!(cx.audience());
        }
        let mut request = CallToolRequestParams::new(self.name.clone()).with_arguments(arguments);
        request.meta = Some(RequestMetaObject(MetaObject(Map::from_iter([(META_KEY.into(), context)]))));
        Ok(request)
    }

    /// `isError` does not say how far a write got, so it is a refusal only if the server says that too.
    fn error_in(&self, result: &CallToolResult) -> Error {
        let message = text_of(result).unwrap_or_else(|| "the tool failed, and gave no reason".into());
        match ours(result.meta.as_ref()).and_then(|it| ErrorKind::deserialize(&it["refusal"]).ok()) {
            Some(ErrorKind::Forbidden) => Error::forbidden(message),
            Some(ErrorKind::NotFound) => Error::not_found(message),
            Some(ErrorKind::Conflict) => Error::conflict(message),
            Some(ErrorKind::Unavailable) => Error::unavailable(message),
            Some(_) => Error::invalid(message),
            None if self.is_read => Error::invalid(message),
            None => Error::other(message),
        }
    }
}

fn ours(meta: Option<&MetaObject>) -> Option<&Value> {
    meta?.0.get(META_KEY)
}

/// Media cannot be part of a result, so each piece is named in its place.
fn text_of(result: &CallToolResult) -> Option<String> {
    let describe = |block: &ContentBlock| match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Image(image) => format!("[An image ({}) was left out]", image.mime_type),
        ContentBlock::ResourceLink(link) => format!("{}: {}", link.name, link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[A binary file was left out]".into(),
        },
        _ => "[Content that is not text was left out]".into(),
    };
    (!result.content.is_empty()).then(|| result.content.iter().map(describe).collect::<Vec<_>>().join("\n"))
}
