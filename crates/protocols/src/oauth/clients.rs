//! Who a client is: it registers (RFC 7591), or its id is the URL of a document that describes it.

use std::{net::IpAddr, time::Duration};

use base64::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_engine::{Error, egress, new_id, secret, text, web};
use switchboard_store::{Json, Store, sql};
use url::Url;

use super::{AuthorizationServer, OAuthError, Result, parameters::Parameters, redirect};

pub(super) const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];

const METADATA_BYTES: usize = 16 << 10;
const REDIRECT_URIS: usize = 20;
const NAME_BYTES: usize = 100;
const UNAPPROVED_LIFETIME: Duration = Duration::from_hours(7 * 24);
const DOCUMENT_LIFETIME: Duration = Duration::from_mins(10);
/// Claude gives up on us after ten seconds.
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
pub(super) struct Client {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) redirect_uris: Json<Vec<String>>,
    secret_digest: Option<String>,
    age_millis: u64,
}

/// What a client says of itself, as far as it matters here.
#[derive(Debug, Deserialize)]
struct Metadata {
    client_id: Option<String>,
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
    grant_types: Option<Vec<String>>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

impl Client {
    pub(super) async fn find(store: &Store, id: &str) -> Result<Option<Self>> {
        let query = "SELECT id, name, redirect_uris, secret_digest,
                            CASE WHEN seen_at < {now} THEN {now} - seen_at ELSE 0 END
                     FROM oauth_clients WHERE id = $1";
        Ok(sql!(query, id).optional(store).await?)
    }

    pub(super) async fn known(store: &Store, id: &str) -> Result<Self> {
        let unknown =
            || OAuthError::invalid_client("this client is not registered; remove the connector and add it again");
        Self::find(store, id).await?.ok_or_else(unknown)
    }

    /// The client that a request to the token or revocation endpoint comes from.
    pub(super) async fn authenticate(
        store: &Store,
        form: &Parameters<'_>,
        authorization: Option<&str>,
    ) -> Result<Self> {
        let basic = authorization.and_then(basic_credentials);
        let (id, secret) = match &basic {
            Some((id, secret)) => (id.as_str(), Some(secret.as_str())),
            None => (form.require("client_id")?, form.get("client_secret")),
        };
        let client = Self::known(store, id).await?;
        if client.secret_digest.is_some() && client.secret_digest != secret.map(secret::digest) {
            return Err(OAuthError::invalid_client("the client's secret is missing or wrong"));
        }
        Ok(client)
    }

    /// The host that vouches for its name, if it has a metadata document.
    pub(super) fn publisher(&self) -> Option<String> {
        Some(Url::parse(&self.id).ok()?.authority().into())
    }
}

/// Each half is form-encoded (RFC 6749, 2.3.1).
fn basic_credentials(header: &str) -> Option<(String, String)> {
    let (_, encoded) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?.replacen(':', "=", 1);
    url::form_urlencoded::parse(pair.as_bytes()).into_owned().next()
}

impl Metadata {
    fn parse(json: &[u8]) -> Result<Self> {
        let invalid = OAuthError::invalid_client_metadata;
        if json.len() > METADATA_BYTES {
            return Err(invalid(format!("the client's metadata is over {} KB", METADATA_BYTES >> 10)));
        }
        let metadata: Self = serde_json::from_slice(json)
            .map_err(|error| invalid(format!("the client's metadata is not valid: {error}")))?;
        if !(1..=REDIRECT_URIS).contains(&metadata.redirect_uris.len()) {
            return Err(OAuthError::invalid_redirect_uri(format!("redirect_uris must have 1 to {REDIRECT_URIS} URLs")));
        }
        for uri in &metadata.redirect_uris {
            let refuse = |fault| OAuthError::invalid_redirect_uri(format!("{} {fault}", text::shorten(uri, 200)));
            redirect::check(uri).map_err(refuse)?;
        }
        if metadata.grant_types.as_ref().is_some_and(|types| !types.iter().any(|it| it == GRANT_TYPES[0])) {
            return Err(invalid("grant_types must include authorization_code".into()));
        }
        Ok(metadata)
    }

    /// A document is public, so its client can have no secret. ChatGPT's prefers a key, and also lists `none`.
    fn of_document(json: &[u8], id: &str) -> Result<Self> {
        let metadata = Self::parse(json)?;
        if metadata.client_id.as_deref() != Some(id) {
            return Err(OAuthError::invalid_client("the metadata document's client_id is not its own URL"));
        }
        let mut others = metadata.token_endpoint_auth_methods_supported.iter().flatten();
        if metadata.auth_method() != "none" && !others.any(|method| method == "none") {
            return Err(OAuthError::invalid_client("the metadata document must allow the authentication method none"));
        }
        Ok(metadata)
    }

    fn auth_method(&self) -> &str {
        self.token_endpoint_auth_method.as_deref().unwrap_or("none")
    }

    /// Without the marks that reorder text, by which a name could rewrite the sentence that it stands in.
    fn name(&self) -> String {
        let is_reordering = |it| matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let name =
            text::one_line(&self.client_name.as_deref().unwrap_or_default().replace(is_reordering, ""), NAME_BYTES);
        if name.is_empty() { "Unnamed client".into() } else { name }
    }

    async fn save(&self, store: &Store, id: &str, secret: Option<&str>) -> Result<i64> {
        let mut tx = store.begin().await?;
        let query = "DELETE FROM oauth_clients WHERE NOT was_approved AND seen_at < {now} - $1";
        sql!(query, UNAPPROVED_LIFETIME.as_millis() as i64).execute(&mut tx).await?;
        let query = "INSERT INTO oauth_clients (id, name, redirect_uris, secret_digest, seen_at)
                     VALUES ($1, $2, $3, $4, {now})
                     ON CONFLICT (id) DO UPDATE SET name = $2, redirect_uris = $3, seen_at = {now} RETURNING seen_at";
        let at =
            sql!(query, id, self.name(), Json(&self.redirect_uris), secret.map(secret::digest)).one(&mut tx).await?;
        tx.commit().await?;
        Ok(at)
    }
}

impl AuthorizationServer {
    /// Registers the client that `json` describes, and returns what was registered.
    pub async fn register(&self, json: &[u8], from: IpAddr) -> Result<Value> {
        self.admit_new_client(from)?;
        let metadata = Metadata::parse(json)?;
        if !AUTH_METHODS.contains(&metadata.auth_method()) {
            let description = format!("token_endpoint_auth_method must be one of {}", AUTH_METHODS.join(", "));
            return Err(OAuthError::invalid_client_metadata(description));
        }
        let (id, secret) = (new_id(), (metadata.auth_method() != "none").then(secret::new_secret));
        let issued_at = metadata.save(&self.store, &id, secret.as_deref()).await?;
        let mut registered = json!({
            "client_id": id,
            "client_id_issued_at": issued_at / 1000,
            "client_name": metadata.name(),
            "redirect_uris": metadata.redirect_uris,
            "token_endpoint_auth_method": metadata.auth_method(),
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        });
        if let Some(secret) = secret {
            registered["client_secret"] = secret.into();
            registered["client_secret_expires_at"] = 0.into();
        }
        Ok(registered)
    }

    /// If `id` is the URL of a metadata document, makes sure that a recent copy of it is stored.
    pub(super) async fn refresh_document(&self, id: &str, from: IpAddr) -> Result<()> {
        let Ok(url) = Url::parse(id) else { return Ok(()) };
        let is_plain = url.as_str() == id && url.fragment().is_none() && !url.authority().contains('@');
        if url.scheme() != "https" || url.path() == "/" || !is_plain || id.len() > 2_000 {
            return Err(OAuthError::invalid_client("a client_id that is a URL must be a plain https one, with a path"));
        }
        let stored = Client::find(&self.store, id).await?;
        if stored.is_some_and(|client| Duration::from_millis(client.age_millis) < DOCUMENT_LIFETIME) {
            return Ok(());
        }
        self.admit_new_client(from)?;
        let unreadable =
            |error| OAuthError::invalid_client(format!("cannot read the client's metadata document: {error}"));
        Metadata::of_document(&fetch(url).await.map_err(unreadable)?, id)?.save(&self.store, id, None).await?;
        Ok(())
    }
}

async fn fetch(url: Url) -> Result<Vec<u8>, Error> {
    let request = egress::public_client(&url)?.get(url.clone()).header("accept", "application/json");
    let response = request.timeout(FETCH_TIMEOUT).send().await?.error_for_status()?;
    if *response.url() != url {
        return Err(Error::invalid("it redirects"));
    }
    let too_large = || Error::too_large(format!("it is over {} KB", METADATA_BYTES >> 10));
    web::read_within(response, METADATA_BYTES).await?.ok_or_else(too_large)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "https://client.example.test/oauth/client.json";

    fn read(mut document: Value) -> Result<Metadata> {
        document.as_object_mut().unwrap().entry("client_id").or_insert(ID.into());
        Metadata::of_document(document.to_string().as_bytes(), ID)
    }

    #[test]
    fn the_documents_of_real_clients_are_accepted() {
        let claude_code = json!({
            "client_name": "Claude Code",
            "redirect_uris": ["http://localhost/callback", "http://127.0.0.1/callback"],
            "grant_types": ["authorization_code", "refresh_token"],
            "token_endpoint_auth_method": "none",
        });
        let chatgpt = json!({
            "client_name": "ChatGPT",
            "redirect_uris": ["https://chatgpt.com/connector_platform_oauth_redirect"],
            "token_endpoint_auth_method": "private_key_jwt",
            "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
        });
        assert_eq!(read(claude_code).unwrap().name(), "Claude Code");
        assert_eq!(read(chatgpt).unwrap().name(), "ChatGPT");
    }

    #[test]
    fn a_document_must_name_itself_and_need_no_secret() {
        let uris = ["https://client.example.test/callback"];
        for document in [
            json!({"redirect_uris": uris, "client_id": "https://other.example.test/client.json"}),
            json!({"redirect_uris": uris, "token_endpoint_auth_method": "client_secret_basic"}),
            json!({"redirect_uris": uris, "token_endpoint_auth_method": "private_key_jwt"}),
        ] {
            assert_eq!(read(document).unwrap_err().code, "invalid_client");
        }
    }
}
