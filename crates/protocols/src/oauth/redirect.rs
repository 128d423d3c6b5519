//! Where a code may be sent.

use switchboard_engine::web;
use url::Url;

const URI_BYTES: usize = 2_000;

/// Schemes that a browser acts on itself, or that are no application's own.
const BARRED_SCHEMES: [&str; 12] = [
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "javascript",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

/// HTTPS, loopback, or an application's own scheme.
pub(super) fn check(uri: &str) -> Result<(), &'static str> {
    let url = Url::parse(uri).map_err(|_| "is not an absolute URL")?;
    if uri.len() > URI_BYTES {
        Err("is over 2,000 bytes")
    } else if url.fragment().is_some() || !url.username().is_empty() || url.password().is_some() {
        Err("has a fragment or a user name")
    } else if url.scheme() == "http" && !is_loopback(&url) {
        Err("must use https, unless it is on loopback")
    } else if BARRED_SCHEMES.contains(&url.scheme()) {
        Err("has a scheme that cannot receive a code")
    } else {
        Ok(())
    }
}

/// Exact, but for the port on loopback, which a native client only learns when it starts to listen (RFC 8252).
pub(super) fn matches(registered: &str, given: &str) -> bool {
    let without_port = |uri: &str| {
        let mut url = Url::parse(uri).ok().filter(is_loopback)?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == given || without_port(given).is_some_and(|given| Some(given) == without_port(registered))
}

/// What a person is told of where the code goes, and whether that is a program on their own computer.
pub(super) fn describe(uri: &str) -> (String, bool) {
    let Ok(url) = Url::parse(uri) else { return (uri.into(), false) };
    match url.scheme() {
        "http" | "https" => (url.authority().into(), is_loopback(&url)),
        scheme => (format!("{scheme}://{}", url.authority()), true),
    }
}

fn is_loopback(url: &Url) -> bool {
    url.scheme() == "http" && url.host_str().is_some_and(web::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_port_on_loopback_may_differ() {
        assert!(matches("http://localhost/callback", "http://localhost:51000/callback"));
        assert!(matches("http://[::1]:1/callback", "http://[::1]:2/callback"));
        for other in ["http://localhost:1/other", "http://localhost/callback?a", "http://localhost/callback#a"] {
            assert!(!matches("http://localhost/callback", other), "{other}");
        }
        assert!(!matches("http://localhost/callback", "http://localhost@example.test/callback"));
        assert!(!matches("https://example.test/callback", "https://example.test:8443/callback"));
    }
}
