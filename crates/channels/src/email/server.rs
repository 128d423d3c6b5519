//! The address of an SMTP or IMAP server.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use switchboard_engine::{Error, Result, web};
use tokio_rustls::TlsConnector;
use url::Url;

use crate::platform::{Attempt, Failure};

pub(super) struct Server {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) security: Security,
    /// A name and a password.
    pub(super) login: Option<(String, String)>,
    /// Without its first slash.
    pub(super) path: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Security {
    Tls,
    /// Required, so that nobody on the way can talk the client out of it.
    StartTls,
    None,
}

impl Server {
    /// Reads `smtp://` or `smtps://`, say, where `ports` are the defaults of those two. No error repeats the URL.
    pub(super) fn parse(setting: &str, text: &str, scheme: &str, ports: (u16, u16)) -> Result<Self> {
        let invalid = || {
            let form = format!("{scheme}s://USER:PASSWORD@HOST:PORT");
            Error::invalid(format!("{setting} must look like {form}, with / ? # and % in the password percent-encoded"))
        };
        let url = Url::parse(text).map_err(|_| invalid())?;
        let host = url.host_str().ok_or_else(invalid)?.trim_matches(['[', ']']).to_owned();
        let (security, port) = match (url.scheme().strip_prefix(scheme), url.query()) {
            (Some("s"), None) => (Security::Tls, ports.1),
            (Some(""), None) if web::is_loopback(&host) => (Security::None, ports.0),
            (Some(""), Some("tls=off")) => (Security::None, ports.0),
            (Some(""), None | Some("tls=required")) => (Security::StartTls, ports.0),
            _ => return Err(invalid()),
        };
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(invalid());
        }
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = url.password().map(|password| (decode(url.username()), decode(password)));
        Ok(Self {
            host,
            port: url.port().unwrap_or(port),
            security,
            login,
            path: decode(url.path().trim_start_matches('/')),
        })
    }

    /// Trusts the system's roots, or those in `SSL_CERT_FILE`.
    pub(super) fn connector(&self) -> Attempt<TlsConnector> {
        let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().and_then(|config| match self.security {
            Security::None => Ok(config.with_root_certificates(rustls::RootCertStore::empty())),
            _ => config.with_platform_verifier(),
        });
        let config = config.map_err(|error| Failure::Unavailable(format!("cannot set up TLS: {error}")))?;
        Ok(Arc::new(config.with_no_client_auth()).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Server> {
        Server::parse("SMTP_URL", text, "smtp", (587, 465))
    }

    #[test]
    fn only_this_machine_is_spoken_to_in_the_clear() {
        let security = |text| parse(text).map(|server| (server.security, server.port)).ok();
        assert!(security("smtps://mail.test") == Some((Security::Tls, 465)));
        assert!(security("smtp://mail.test") == Some((Security::StartTls, 587)));
        assert!(security("smtp://[::1]:25") == Some((Security::None, 25)));
    }

    #[test]
    fn a_login_is_read_as_people_type_it_or_refused_without_being_repeated() {
        assert_eq!(
            parse("smtps://ada@corp.test:p%2Fw d@mail.test").unwrap().login,
            Some(("ada@corp.test".into(), "p/w d".into()))
        );
        for text in [
            "smtps://ada:se/cret@mail.test",
            "smtps://ada:12#secret@mail.test",
            "mail.test",
            "imap://ada:secret@mail.test",
        ] {
            let error = parse(text).err().expect(text).to_string();
            assert!(error.contains("SMTP_URL") && !error.contains("cret"), "{error}");
        }
    }
}
