//! From a client's request to a code. The console's consent page carries the request, and each step checks it anew.

use std::{net::IpAddr, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, new_id};
use switchboard_store::{Store, sql};
use url::{Url, form_urlencoded};

use super::{
    AuthorizationServer, OAuthError, Result, Scope, Scopes, Site,
    clients::Client,
    parameters::Parameters,
    redirect,
    tokens::{self, Kind},
};
use crate::mcp::server::{Access, AppSummary};

const CONSENT_PAGE: &str = "/console/connect";

/// Scopes that clients ask for out of habit, and that ask for nothing here.
const HABITUAL_SCOPES: [&str; 4] = ["offline_access", "openid", "profile", "email"];

/// Why a request for authorization goes no further.
pub struct Refused {
    /// The cause.
    pub error: OAuthError,
    /// The address that reports it to the client, if the client and its redirect are known.
    pub report_at: Option<String>,
}

/// Where the answer to a request goes.
struct ReturnAddress {
    client: Client,
    redirect_uri: String,
    state: Option<String>,
    issuer: String,
}

/// What a request asks for.
struct Terms {
    challenge: String,
    audience: String,
    scopes: Scopes,
}

impl ReturnAddress {
    async fn of(store: &Store, query: &Parameters<'_>, issuer: &str) -> Result<Self> {
        let client = Client::known(store, query.require("client_id")?).await?;
        let redirect_uri = match (query.get("redirect_uri"), client.redirect_uris.0.as_slice()) {
            (None, [only]) => only.as_str(),
            _ => query.require("redirect_uri")?,
        };
        if !client.redirect_uris.0.iter().any(|registered| redirect::matches(registered, redirect_uri)) {
            return Err(OAuthError::invalid_request("redirect_uri is not one that this client registered"));
        }
        let (redirect_uri, state) = (redirect_uri.into(), query.get("state").map(Into::into));
        Ok(Self { client, redirect_uri, state, issuer: issuer.into() })
    }

    fn with(&self, answer: &[(&str, &str)]) -> String {
        let mut url = Url::parse(&self.redirect_uri).expect("a redirect is checked before it is stored");
        let state = self.state.as_deref().map(|state| ("state", state));
        url.query_pairs_mut().extend_pairs(answer).extend_pairs(state).append_pair("iss", &self.issuer);
        url.into()
    }

    fn with_error(&self, error: &OAuthError) -> String {
        self.with(&[("error", error.code), ("error_description", &error.description)])
    }
}

impl Terms {
    fn of(query: &Parameters<'_>, site: &Site) -> Result<Self> {
        if query.require("response_type")? != "code" {
            return Err(OAuthError::unsupported_response_type("response_type must be code"));
        }
        let challenge = query.require("code_challenge")?;
        let is_digest =
            challenge.len() == 43 && challenge.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
        if query.get("code_challenge_method") != Some("S256") || !is_digest {
            return Err(OAuthError::invalid_request("code_challenge must be made with code_challenge_method S256"));
        }
        let asked = query.get("scope").unwrap_or_default();
        let scopes = match Scopes::parse(asked) {
            Some(scopes) => scopes,
            None if asked.split_whitespace().all(|name| HABITUAL_SCOPES.contains(&name)) => Scopes::ALL,
            None => return Err(OAuthError::invalid_scope(format!("the scopes are {}", Scopes::ALL))),
        };
        let audience = query.get("resource").map(|resource| site.audience_of(resource)).transpose()?;
        Ok(Self { challenge: challenge.into(), audience: audience.unwrap_or_default(), scopes })
    }
}

impl AuthorizationServer {
    /// Checks a request that came to `origin`, and returns the address of the page on which a person decides it.
    pub async fn authorize(&self, query: &str, origin: &str, from: IpAddr) -> Result<String, Refused> {
        let identify = async {
            let query = Parameters::parse(query.as_bytes())?;
            self.refresh_document(query.require("client_id")?, from).await?;
            Ok::<_, OAuthError>((ReturnAddress::of(&self.store, &query, origin).await?, query))
        };
        let (address, parameters) = identify.await.map_err(|error| Refused { error, report_at: None })?;
        if let Err(error) = Terms::of(&parameters, &self.site) {
            return Err(Refused { report_at: Some(address.with_error(&error)), error });
        }
        let carried = form_urlencoded::Serializer::new(String::new()).append_pair("request", query).finish();
        Ok(format!("{origin}{CONSENT_PAGE}?{carried}"))
    }
}

pub(super) fn actions(site: &Arc<Site>) -> [Action; 2] {
    let (for_describe, for_decide) = (Arc::clone(site), Arc::clone(site));
    [
        Action::read("describe-mcp-authorization", "Says what an MCP client asks for", move |cx, input| {
            describe(cx, input, Arc::clone(&for_describe))
        }),
        Action::transactional("decide-mcp-authorization", "Lets an MCP client act as you, or not", move |cx, input| {
            decide(cx, input, Arc::clone(&for_decide))
        })
        .sensitive(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Carried {
    /// The query string of the client's request.
    request: String,
    /// The origin of the consent page. By default, the public one.
    origin: Option<String>,
}

impl Carried {
    async fn check(&self, store: &Store, site: &Site) -> Result<(ReturnAddress, Terms)> {
        let query = Parameters::parse(self.request.as_bytes())?;
        let issuer = self.origin.as_deref().filter(|origin| site.is_own(origin)).unwrap_or(site.origin(None));
        Ok((ReturnAddress::of(store, &query, issuer).await?, Terms::of(&query, site)?))
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Description {
    /// The name that the client gives itself.
    client: String,
    /// The host of its metadata document, if it has one.
    publisher: Option<String>,
    redirects_to: String,
    /// The redirect leads to a program on the person's own computer.
    is_local: bool,
    scopes: Vec<&'static str>,
    apps: Vec<AppSummary>,
    /// Apps that are granted later are reached too.
    is_whole_workspace: bool,
}

async fn describe(cx: Context, input: Carried, site: Arc<Site>) -> Result<Description, Error> {
    let (address, terms) = input.check(cx.store(), &site).await.map_err(OAuthError::into_refusal)?;
    let mut apps = Access::read(cx.store()).await?.apps(cx.engine());
    if !terms.audience.is_empty() {
        cx.engine().app(&terms.audience)?;
        apps.retain(|app| app.id() == terms.audience);
    }
    let (redirects_to, is_local) = redirect::describe(&address.redirect_uri);
    Ok(Description {
        publisher: address.client.publisher(),
        client: address.client.name,
        redirects_to,
        is_local,
        scopes: terms.scopes.names(),
        apps: apps.iter().map(|app| AppSummary::of(app)).collect(),
        is_whole_workspace: terms.audience.is_empty(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Decision {
    #[serde(flatten)]
    carried: Carried,
    approve: bool,
    /// Withholds `mcp:write`.
    #[serde(default)]
    read_only: bool,
}

#[derive(Serialize, JsonSchema)]
struct Decided {
    /// Where to send the browser.
    redirect: String,
}

async fn decide(cx: Context, input: Decision, site: Arc<Site>) -> Result<Decided, Error> {
    let (address, terms) = input.carried.check(cx.store(), &site).await.map_err(OAuthError::into_refusal)?;
    if !input.approve {
        return Ok(Decided { redirect: address.with_error(&OAuthError::access_denied("the person declined")) });
    }
    let scopes = if input.read_only { terms.scopes.without(Scope::Write) } else { terms.scopes };
    let (id, tx) = (new_id(), &mut *cx.tx().await?);
    sql!("DELETE FROM oauth_grants WHERE expires_at < {now}").execute(tx).await?;
    sql!("UPDATE oauth_clients SET was_approved = TRUE WHERE id = $1", address.client.id).execute(tx).await?;
    sql!(
        "INSERT INTO oauth_grants (id, client, person, audience, scope, redirect_uri, challenge, created_at, expires_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, {now}, {now} + $8)",
        id,
        address.client.id,
        cx.requester().id,
        terms.audience,
        scopes.to_string(),
        address.redirect_uri,
        terms.challenge,
        Kind::Code.lifetime_millis()
    )
    .execute(tx)
    .await?;
    let code = tokens::issue(tx, &id, Kind::Code, scopes).await?;
    Ok(Decided { redirect: address.with(&[("code", &code)]) })
}
