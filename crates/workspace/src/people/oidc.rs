//! Sign-in through an OpenID Connect provider: the code flow, with PKCE.
//!
//! Its settings come from the environment alone. Whoever chooses the provider can sign in as anyone, and an admin, who
//! can write to the vault, must not become an owner that way.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use reqwest::RequestBuilder;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use sha2::{Digest, Sha256};
use switchboard_engine::{Error, Person, Result, Role, text, web};
use switchboard_store::{Tx, sql};
use url::{Url, form_urlencoded};

use super::{
    Session, SignIn, create,
    id_token::{self, Expected},
    normalize_email, sign_in, tokens,
};
use crate::Settings;

const TIMEOUT: Duration = Duration::from_secs(15);

/// The provider that the settings name.
pub struct Oidc {
    /// What its button says.
    pub name: String,
    issuer: String,
    client_id: String,
    client_secret: Option<String>,
    /// If there are any, only these may sign in, and anyone in them gets an account.
    domains: Vec<String>,
    trusts_email: bool,
    redirect_uri: String,
    http: reqwest::Client,
}

/// What the provider sends a browser back with.
#[derive(Deserialize)]
pub struct Callback {
    state: Option<String>,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Metadata {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    jwks_uri: String,
    userinfo_endpoint: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    access_token: String,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    email: Option<String>,
    /// Some providers send it as text.
    #[serde(default)]
    email_verified: Value,
}

impl Oidc {
    /// `None` unless `OIDC_ISSUER` is set. `http` must follow no redirects.
    pub fn from_settings(settings: &Settings, redirect_uri: String, http: reqwest::Client) -> Result<Option<Self>> {
        let Some(issuer) = settings.parse::<Url>("OIDC_ISSUER")? else { return Ok(None) };
        if !web::is_confidential(&issuer) {
            return Err(Error::invalid("OIDC_ISSUER must be an https:// address"));
        }
        let client_id = settings.get("OIDC_CLIENT_ID");
        let domains = settings.get("OIDC_ALLOWED_DOMAINS").unwrap_or_default().split([',', ';', ' ', '@']);
        Ok(Some(Self {
            name: settings.get("OIDC_NAME").unwrap_or("single sign-on").into(),
            issuer: issuer.as_str().trim_end_matches("/.well-known/openid-configuration").trim_end_matches('/').into(),
            client_id: client_id.ok_or_else(|| Error::invalid("OIDC_ISSUER needs OIDC_CLIENT_ID beside it"))?.into(),
            client_secret: settings.get("OIDC_CLIENT_SECRET").map(Into::into),
            domains: domains.filter(|domain| !domain.is_empty()).map(str::to_lowercase).collect(),
            trusts_email: settings.parse("OIDC_TRUST_EMAIL")?.unwrap_or(false),
            redirect_uri,
            http,
        }))
    }

    /// Where to send a browser, and the secret that it must come back with. State, nonce and challenge all derive from
    /// that secret, so nothing is stored and any node can finish.
    pub async fn begin(&self) -> Result<(Url, String)> {
        let secret = tokens::new_secret();
        let parameters = [
            ("response_type", "code"),
            ("scope", "openid email"),
            ("client_id", &self.client_id),
            ("redirect_uri", &self.redirect_uri),
            ("state", &derive("state", &secret)),
            ("nonce", &derive("nonce", &secret)),
            ("code_challenge", &derive("", &secret)),
            ("code_challenge_method", "S256"),
        ];
        Ok((Url::parse_with_params(&self.metadata().await?.authorization_endpoint, parameters)?, secret))
    }

    /// Checks what the browser came back with, and signs its person in.
    pub async fn finish(&self, sign_in: &SignIn, secret: &str, callback: Callback) -> Result<Session> {
        if secret.is_empty() || callback.state != Some(derive("state", secret)) {
            return Err(Error::invalid("this sign-in expired, or began in another browser or at another address"));
        }
        if sign_in.setup_token().await?.is_some() {
            return Err(Error::conflict("this workspace has no owner yet; open the link that the server printed"));
        }
        let metadata = self.metadata().await?;
        let code = callback.code.filter(|_| callback.iss.is_none_or(|issuer| issuer == metadata.issuer));
        let cause = text::one_line(callback.error.as_deref().unwrap_or("it sent no code"), 100);
        let code = code.ok_or_else(|| Error::forbidden(format!("the provider did not sign you in: {cause}")))?;

        let tokens = self.exchange(&metadata, &code, secret).await?;
        let mut claims = self.verify(&metadata, &tokens.id_token, secret).await?;
        if let Some(endpoint) =
            metadata.userinfo_endpoint.filter(|_| claims.email.is_none() || claims.email_verified.is_null())
        {
            let more: Claims = fetch("user info", self.http.get(endpoint).bearer_auth(&tokens.access_token)).await?;
            if more.sub == claims.sub && more.email.is_some() {
                claims = more;
            }
        }
        let email = self.allowed_email(&claims)?;
        let mut tx = sign_in.store.begin().await?;
        let person = self.account(&mut tx, &claims.sub, email).await?;
        sign_in::begin_session(tx, person, "login-oidc").await
    }

    async fn metadata(&self) -> Result<Metadata> {
        let address = format!("{}/.well-known/openid-configuration", self.issuer);
        let metadata: Metadata = fetch("configuration", self.http.get(address)).await?;
        if metadata.issuer.trim_end_matches('/') != self.issuer {
            return Err(Error::invalid(format!(
                "the provider calls itself {}; set OIDC_ISSUER to that",
                metadata.issuer
            )));
        }
        Ok(metadata)
    }

    async fn exchange(&self, metadata: &Metadata, code: &str, verifier: &str) -> Result<Tokens> {
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &self.redirect_uri),
            ("code_verifier", verifier),
        ];
        let methods = metadata.token_endpoint_auth_methods_supported.as_ref();
        let takes_basic = methods.is_none_or(|methods| methods.iter().any(|it| it == "client_secret_basic"));
        let mut request = self.http.post(&metadata.token_endpoint);
        match self.client_secret.as_deref() {
            Some(secret) if takes_basic => {
                let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encode(&self.client_id), Some(encode(secret)));
            }
            secret => {
                form.extend([("client_id", &*self.client_id)].into_iter().chain(secret.map(|it| ("client_secret", it))))
            }
        }
        fetch("tokens", request.form(&form)).await
    }

    async fn verify(&self, metadata: &Metadata, token: &str, secret: &str) -> Result<Claims> {
        let keys = fetch("keys", self.http.get(&metadata.jwks_uri)).await?;
        let expected =
            Expected { issuer: &metadata.issuer, client_id: &self.client_id, nonce: &derive("nonce", secret) };
        let claims = id_token::verify(token, &keys, expected);
        Ok(Claims::deserialize(
            claims.map_err(|fault| Error::forbidden(format!("the ID token is not valid: {fault}")))?,
        )?)
    }

    fn allowed_email(&self, claims: &Claims) -> Result<String> {
        let email = claims.email.as_deref().and_then(|email| normalize_email(email).ok());
        let email = email.ok_or_else(|| Error::forbidden("the provider gave no address; allow it the email scope"))?;
        let verified = &claims.email_verified;
        if !(*verified == true || *verified == "true" || verified.is_null() && self.trusts_email) {
            return Err(Error::forbidden(format!("the provider has not verified {email}")));
        }
        let domain = email.rsplit('@').next().unwrap_or_default();
        if !self.domains.is_empty() && !self.domains.iter().any(|allowed| allowed == domain) {
            return Err(Error::forbidden(format!("addresses at {domain} cannot sign in here")));
        }
        Ok(email)
    }

    /// The person that the subject is already tied to, or else the one with its address, or else a new one.
    async fn account(&self, tx: &mut Tx, subject: &str, email: String) -> Result<Person> {
        let query = "SELECT p.id, p.email, p.role, p.active, i.subject FROM people p
                     LEFT JOIN oidc_identities i ON i.person = p.id AND i.issuer = $1
                     WHERE i.subject = $2 OR p.email = $3 ORDER BY CASE WHEN i.subject = $2 THEN 0 ELSE 1 END";
        let known = sql!(query, self.issuer, subject, email).optional::<(Person, bool, Option<String>)>(&mut *tx);
        let person = match known.await? {
            Some((_, false, _)) => return Err(Error::forbidden("your account was deactivated")),
            Some((person, _, Some(tied))) if tied == subject => return Ok(person),
            Some((_, _, Some(_))) => {
                return Err(Error::forbidden(format!("{email} belongs to another account at the provider")));
            }
            Some((person, _, None)) => person,
            None => {
                let query = "DELETE FROM invitations WHERE email = $1 AND expires_at > {now} RETURNING role";
                let role = sql!(query, email).optional(&mut *tx).await?;
                let role = role.or((!self.domains.is_empty()).then_some(Role::Member));
                let uninvited =
                    Error::forbidden(format!("{email} has no account here; ask an admin for an invitation"));
                create(tx, email, role.ok_or(uninvited)?).await?
            }
        };
        let query = "INSERT INTO oidc_identities (issuer, subject, person) VALUES ($1, $2, $3)";
        sql!(query, self.issuer, subject, person.id).execute(tx).await?;
        Ok(person)
    }
}

/// With no purpose, this is PKCE's S256.
fn derive(purpose: &str, secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(format!("{purpose}{secret}")))
}

async fn fetch<T: DeserializeOwned>(what: &str, request: RequestBuilder) -> Result<T> {
    let read = async {
        let response = request.timeout(TIMEOUT).send().await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.json().await?);
        }
        let body: Value = response.json().await.unwrap_or_default();
        Err(Error::other(text::one_line(&format!("{status} {}", body["error"].as_str().unwrap_or_default()), 200)))
    };
    read.await.map_err(|error: Error| Error::unavailable(format!("cannot get the provider's {what}: {error}")))
}
