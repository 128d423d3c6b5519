//! MCP Apps: the pages that a host shows in its conversation.

use rmcp::model::{MetaObject, ResourceContents};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use switchboard_engine::{Error, Result, ledger::DATA_TYPES, parse_input};
use url::Url;

use super::visit::Visit;
use crate::oauth::Scope;

pub(super) const EXTENSION: &str = "io.modelcontextprotocol/ui";
pub(super) const MIME_TYPE: &str = "text/html;profile=mcp-app";

/// Draws whatever a result holds of a table, a chart or an app's page.
pub(super) const VIEW: &str = "ui://switchboard/view";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Open {
    /// The app's id, from list_apps.
    app: String,
    /// A page within the app, such as /inbox?unread=1.
    path: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Opened {
    app: String,
    name: String,
    description: String,
    /// Opens the page in a browser.
    url: String,
    /// The same page, for a frame inside the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    preview_url: Option<String>,
}

pub(super) fn meta(ui: Value) -> MetaObject {
    MetaObject(Map::from_iter([("ui".into(), ui)]))
}

pub(super) fn link(uri: &str) -> MetaObject {
    meta(json!({"resourceUri": uri}))
}

/// Whether an output schema names a table or a chart.
pub(super) fn may_be_data(schema: &Value) -> bool {
    let kind = schema["properties"]["type"].to_string();
    DATA_TYPES.iter().any(|name| kind.contains(name))
}

/// Tells the client package in `html` that it is inside a host, where its app's tools begin with `tool_prefix`.
pub fn mark_as_hosted(html: &str, tool_prefix: &str) -> String {
    // Anything before the doctype would put the page into quirks mode.
    let start = html.trim_start_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
    let has_doctype = start.get(..9).is_some_and(|it| it.eq_ignore_ascii_case("<!doctype"));
    let (doctype, rest) = start.split_at(start.find('>').filter(|_| has_doctype).map_or(0, |end| end + 1));
    format!(r#"{doctype}<meta name="mcp-app" content="{tool_prefix}">{rest}"#)
}

fn page(uri: &str, html: String, ui: Value) -> ResourceContents {
    let (uri, mime_type) = (uri.into(), Some(MIME_TYPE.into()));
    ResourceContents::TextResourceContents { uri, mime_type, text: html, meta: Some(meta(ui)) }
}

impl Visit {
    /// It loads nothing, apart from an app's page in a frame.
    pub(super) async fn view(&self) -> Result<ResourceContents> {
        let script = (self.server.view_script)().await?.replace("</script", r"<\/script").replace("<!--", r"\x3C!--");
        let html = format!(
            r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="mcp-app"><title>Switchboard</title>
<body><main></main><script>{script}</script>"#
        );
        Ok(page(VIEW, html, json!({"csp": {"frameDomains": [self.origin]}, "prefersBorder": false})))
    }

    pub(super) fn action_view(&self, uri: &str, app: &str, action: &str) -> Result<ResourceContents> {
        let found = self.app(app)?;
        let action = found.action(action).ok().filter(|it| it.is_tool() && it.role() <= self.person.role);
        let html = action.and_then(|it| it.ui()).ok_or_else(|| Error::not_found(format!("there is no view {uri}")))?;
        let prefix = if self.is_gateway() { format!("{app}__") } else { String::new() };
        Ok(page(uri, mark_as_hosted(html, &prefix), json!({})))
    }

    /// An app with no page of its own opens in the console.
    pub(super) fn open_app(&self, input: &Value) -> Result<Opened> {
        self.require(Scope::Apps)?;
        let open: Open = parse_input(input)?;
        let app = self.app(&open.app)?;
        let (url, preview_url) = match app.page() {
            Some(page) => {
                let home = format!("{}{page}", self.origin);
                let url = Url::parse(&format!("{home}{}", open.path.unwrap_or_default().trim_start_matches('/')))?;
                if !url.as_str().starts_with(&home) || url.path().contains("/_agent-native") {
                    return Err(Error::invalid("invalid input: \"path\" must be a page within the app"));
                }
                let mut preview = url.clone();
                preview.query_pairs_mut().append_key_only("mcp-app");
                (url.into(), Some(preview.into()))
            }
            None => (format!("{}/console/apps/{}", self.origin, app.id()), None),
        };
        Ok(Opened { app: open.app, name: app.name().into(), description: app.description().into(), url, preview_url })
    }
}
