//! What all requests to other programs have in common.

use std::{net::IpAddr, time::Duration};

use reqwest::{Client, ClientBuilder, Response};
use url::Url;

/// What every client starts from. The caller says which redirects it follows.
pub fn client() -> ClientBuilder {
    let user_agent = concat!("switchboard/", env!("CARGO_PKG_VERSION"));
    Client::builder().connect_timeout(Duration::from_secs(10)).user_agent(user_agent)
}

/// The whole body of a response, unless it has more than `bytes`.
pub async fn read_within(mut response: Response, bytes: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > bytes {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

/// `text` as an address, if it is a whole one that starts with `https://` or `http://`.
pub fn url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Whether a host, as a URL spells it, is this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// Whether nobody on the network can read what is sent to `url`.
pub fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || url.host_str().is_some_and(is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_and_this_machine_are_confidential() {
        let confidential = "https://example.test http://LOCALHOST:1 http://127.1 http://[::1]:1";
        let exposed = "http://example.test http://localhost.example.test http://127.0.0.1.test http://[::2]";
        for (urls, expected) in [(confidential, true), (exposed, false)] {
            urls.split(' ').for_each(|text| assert_eq!(is_confidential(&url(text).unwrap()), expected, "{text}"));
        }
    }
}
