//! Agent cards: ours, and what we need of another's.

use serde_json::{Value, json};
use switchboard_engine::{App, Error, Result, Role, text};
use url::Url;

use super::wire::Dialect;

/// Where a card is, below its agent's address.
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
const ENDPOINT_PATH: &str = "/_agent-native/a2a";
/// Declares what docs/a2a.md says of our servers: above all, that one message id leads to one task.
const EXTENSION: &str = "urn:switchboard:a2a:1";

/// An agent's address, from that or from the address of its card or its endpoint.
pub fn address_of(url: &Url) -> String {
    let path = url.path().trim_end_matches('/').trim_end_matches(CARD_PATH).trim_end_matches(ENDPOINT_PATH);
    url.origin().ascii_serialization() + path
}

/// The card of an app whose address is `base`. It has the fields of both versions, so that either can read it.
pub fn describe(app: &App, base: &str) -> Value {
    let url = format!("{base}{ENDPOINT_PATH}");
    let description = if app.description().is_empty() { app.name() } else { app.description() };
    let skill = |id: &str, about: &str, tag: &str| json!({"id": id, "name": id, "description": about, "tags": [tag]});
    let actions = app.actions().filter(|action| action.is_tool() && action.role() == Role::Member);
    let actions = actions.map(|it| skill(it.name(), it.description(), if it.is_read() { "read" } else { "write" }));
    let skills: Value = [skill(&format!("{}.ask", app.id()), description, "chat")].into_iter().chain(actions).collect();
    let interface = |version| json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version});
    json!({
        "name": app.name(),
        "description": description,
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface("1.0"), interface("0.3")],
        "url": url,
        "protocolVersion": "0.3.0",
        "preferredTransport": "JSONRPC",
        "capabilities": {
            "streaming": true,
            "pushNotifications": false,
            "extensions": [{"uri": EXTENSION, "description": "One message id leads to one task", "required": false}],
        },
        "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer", "httpAuthSecurityScheme": {"scheme": "bearer"}}},
        "security": [{"bearer": []}],
        "securityRequirements": [{"schemes": {"bearer": {"list": []}}}],
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain", "application/json"],
        "skills": skills,
    })
}

/// What another agent says of itself.
#[derive(Debug, Clone, PartialEq)]
pub struct Card {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: String,
    /// Whether a Switchboard serves it.
    pub is_ours: bool,
    pub(super) endpoint: Url,
    pub(super) dialect: Dialect,
    pub(super) tenant: Option<String>,
    pub(super) streams: bool,
}

impl Card {
    /// Only the path of its endpoint is taken from it, so that it cannot send our credentials to another host.
    pub(super) fn read(card: &Value, source: &Url) -> Result<Self> {
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let main = json!({"url": card["url"], "transport": card["preferredTransport"].as_str().unwrap_or("JSONRPC")});
        let mut interfaces =
            [list(&card["supportedInterfaces"]), vec![main], list(&card["additionalInterfaces"])].concat();
        interfaces
            .retain(|it| it["url"].is_string() && (it["protocolBinding"] == "JSONRPC" || it["transport"] == "JSONRPC"));
        let is_new = |interface: &&Value| interface["protocolVersion"].as_str().is_some_and(|it| it.starts_with("1."));
        let interface = interfaces.iter().find(is_new).or(interfaces.first());
        let interface = interface.ok_or_else(|| Error::invalid("its card offers no JSON-RPC interface"))?;

        let (named, mut endpoint) = (source.join(&text::plain(&interface["url"]))?, source.clone());
        endpoint.set_path(named.path());
        endpoint.set_query(named.query());
        let dialect = match is_new(&interface) {
            true => Dialect::V1,
            false if endpoint.path().ends_with(ENDPOINT_PATH) => Dialect::AgentNative,
            false => Dialect::V03,
        };
        Ok(Self {
            name: text::one_line(card["name"].as_str().unwrap_or_default(), 100),
            description: text::one_line(card["description"].as_str().unwrap_or_default(), 1_000),
            is_ours: list(&card["capabilities"]["extensions"]).iter().any(|it| it["uri"] == EXTENSION),
            endpoint,
            dialect,
            tenant: interface["tenant"].as_str().filter(|tenant| !tenant.is_empty()).map(Into::into),
            streams: card["capabilities"]["streaming"] == true && dialect != Dialect::AgentNative,
        })
    }
}
