use std::{net::IpAddr, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::{
    Client, Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

/// A PostgreSQL server, and how to reach it.
///
/// A server on another machine is reached over TLS unless the URL says `sslmode=disable`. Its certificate is always
/// checked: against `sslrootcert` if the URL names that file, and otherwise against the system's roots.
#[derive(Clone)]
pub struct Address {
    /// The connection's settings.
    pub config: Config,
    /// The connector for TLS.
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// Reads a `postgres://` URL. No error repeats its password.
    pub fn parse(url: &str) -> Result<Self> {
        let (server, query) = url.split_once('?').unwrap_or((url, ""));
        // The driver knows neither `sslrootcert` nor the `verify-` modes.
        let (tls_options, options): (Vec<_>, Vec<_>) =
            query.split('&').partition(|option| option.starts_with("sslmode=") || option.starts_with("sslrootcert="));
        let tls_options = tls_options.join("&");
        let tls_option = |name| url::form_urlencoded::parse(tls_options.as_bytes()).find(|(key, _)| key == name);

        let mut config: Config = format!("{server}?{}", options.join("&")).parse().map_err(invalid)?;
        let encrypted = match tls_option("sslmode").map(|(_, mode)| mode).as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => !config.get_hosts().iter().all(is_local),
            Some(other) => return Err(Error::Address(format!("there is no sslmode {other:?}"))),
        };
        config.ssl_mode(if encrypted { SslMode::Require } else { SslMode::Disable });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        // A server that has vanished, as in a failover, is given up on in seconds and not in the system's hours.
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(Duration::from_secs(15));
            config.keepalives_idle(Duration::from_secs(5)).keepalives_interval(Duration::from_secs(5));
        }

        let tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = tls.with_safe_default_protocol_versions().map_err(invalid)?;
        let tls = match tls_option("sslrootcert") {
            _ if !encrypted => tls.with_root_certificates(RootCertStore::empty()),
            Some((_, file)) if file != "system" => tls.with_root_certificates(read_roots(&file)?),
            _ => tls.with_platform_verifier().map_err(invalid)?,
        };
        Ok(Self { config, tls: MakeRustlsConnect::new(tls.with_no_client_auth()) })
    }

    /// Opens one connection, which closes when the client is dropped.
    pub async fn connect(&self) -> Result<Client> {
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()),
        Host::Unix(_) => true,
    }
}

fn read_roots(file: &str) -> Result<RootCertStore> {
    let certificates = CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.map_err(|error| Error::Address(format!("{file}: {error}")))?);
    Ok(roots)
}

fn invalid(error: impl std::error::Error) -> Error {
    Error::Address(error.source().map_or_else(|| error.to_string(), ToString::to_string))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_server_or_an_explicit_choice_goes_without_tls() {
        for (url, mode) in [
            ("postgres://app@127.0.0.1/db", SslMode::Disable),
            ("postgres://app@localhost:5433/db?application_name=x", SslMode::Disable),
            ("postgres://app@localhost/db?sslmode=verify-full&application_name=x", SslMode::Require),
            ("postgres://app@db.example.test/db", SslMode::Require),
            ("postgres://app@db.example.test/db?sslmode=prefer", SslMode::Require),
            ("postgres://app@db.example.test/db?sslmode=disable", SslMode::Disable),
        ] {
            assert_eq!(Address::parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn a_bad_url_names_the_cause_and_not_the_password() {
        let error = Address::parse("postgres://app:hunter2@localhost/db?colour=red").err().unwrap().to_string();
        assert!(error.contains("colour") && !error.contains("hunter2"), "{error}");
    }
}
