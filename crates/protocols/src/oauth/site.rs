//! The server's public addresses, and the documents that name them.

use serde_json::{Value, json};
use url::Url;

use super::{OAuthError, Result, Scope, Scopes};

/// Where clients find this server. An *audience* is the id of the app whose endpoint is meant, or empty for the root's.
#[derive(Debug)]
pub struct Site {
    /// The first is the public one.
    origins: Vec<String>,
}

impl Site {
    /// Where an MCP endpoint is, below the root or below an app's id.
    pub const MCP: &str = "/_agent-native/mcp";
    /// Where the authorization server's endpoints are.
    pub const OAUTH: &str = "/_agent-native/mcp/oauth";
    /// Where an endpoint is described, with the endpoint's path after it.
    pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";

    /// A server at `public_url`. Unless the operator chose that, each name for loopback does as well, since a client
    /// insists on the one that was typed.
    pub fn new(public_url: &Url, is_chosen: bool) -> Self {
        let port = public_url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let names: &[_] = if is_chosen { &[] } else { &["localhost", "127.0.0.1", "[::1]"] };
        let aliases = names.iter().map(|name| format!("http://{name}{port}"));
        Self { origins: [public_url.origin().ascii_serialization()].into_iter().chain(aliases).collect() }
    }

    /// The origin to name in answer to a request with this `Host`. No header can make it another site's.
    pub fn origin(&self, host: Option<&str>) -> &str {
        let asked = self.origins.iter().find(|origin| host.is_some() && origin.strip_prefix("http://") == host);
        asked.unwrap_or(&self.origins[0])
    }

    /// Whether this is one of the server's origins.
    pub fn is_own(&self, origin: &str) -> bool {
        self.origins.iter().any(|own| own == origin)
    }

    /// The audience of the endpoint at this path.
    pub fn audience_at(path: &str) -> Option<&str> {
        match path.trim_end_matches('/').strip_suffix(Self::MCP)? {
            "" => Some(""),
            app => app.strip_prefix('/').filter(|id| !id.contains('/')),
        }
    }

    /// The audience that a `resource` parameter names. Some clients send only the origin.
    pub(super) fn audience_of(&self, resource: &str) -> Result<String> {
        let url = Url::parse(resource).ok();
        let url = url.filter(|url| url.fragment().is_none() && self.is_own(&url.origin().ascii_serialization()));
        let audience =
            url.as_ref().and_then(|url| if url.path() == "/" { Some("") } else { Self::audience_at(url.path()) });
        audience.map(Into::into).ok_or_else(|| {
            let own = self.endpoint("");
            OAuthError::invalid_target(format!("resource must be an MCP endpoint of this server, such as {own}"))
        })
    }

    /// The public URL of an endpoint.
    pub fn endpoint(&self, audience: &str) -> String {
        format!("{}{}", self.origins[0], path_of(audience))
    }

    /// The endpoint's metadata, by RFC 9728.
    pub fn resource_metadata(origin: &str, audience: &str) -> Value {
        json!({
            "resource": format!("{origin}{}", path_of(audience)),
            "resource_name": "Switchboard",
            "authorization_servers": [origin],
            "scopes_supported": Scopes::ALL.names(),
            "bearer_methods_supported": ["header"],
        })
    }

    /// The authorization server's metadata, by RFC 8414.
    pub fn server_metadata(origin: &str) -> Value {
        let at = |name| format!("{origin}{}/{name}", Self::OAUTH);
        let scopes: Vec<_> = Scope::ALL.into_iter().map(Scope::name).chain(["offline_access"]).collect();
        json!({
            "issuer": origin,
            "authorization_endpoint": at("authorize"),
            "token_endpoint": at("token"),
            "registration_endpoint": at("register"),
            "revocation_endpoint": at("revoke"),
            "scopes_supported": scopes,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": super::clients::GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": super::clients::AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": super::clients::AUTH_METHODS,
            "client_id_metadata_document_supported": true,
            "authorization_response_iss_parameter_supported": true,
        })
    }

    /// A `WWW-Authenticate` header that tells a client how to get a token with `scopes`.
    pub fn challenge(origin: &str, audience: &str, scopes: Scopes, error: Option<&str>) -> String {
        let error = error.map(|code| format!(r#", error="{code}""#)).unwrap_or_default();
        let metadata = format!("{origin}{}{}", Self::RESOURCE_METADATA, path_of(audience));
        format!(r#"Bearer resource_metadata="{metadata}", scope="{scopes}"{error}"#)
    }
}

fn path_of(audience: &str) -> String {
    if audience.is_empty() { Site::MCP.into() } else { format!("/{audience}{}", Site::MCP) }
}
