//! Requests to URLs that a member, a model or a remote party gave. They reach the public internet only.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    sync::OnceLock,
};

use reqwest::{
    Client, ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::{Host, Url};

use crate::{Error, Result, web};

const REDIRECTS: usize = 5;

/// A client for `url`, unless that is an internal address. It checks what a name resolves to when it connects, and each
/// redirect. It cannot check an IP address in another URL, so ask again for each one.
pub fn public_client(url: &Url) -> Result<&'static Client> {
    static CLIENT: OnceLock<Result<Client>> = OnceLock::new();
    let guard = Guard(is_public);
    guard.check(url).map_err(Error::forbidden)?;
    CLIENT.get_or_init(|| Ok(guard.client().build()?)).as_ref().map_err(Error::clone)
}

/// Whether an address is on the public internet, by IANA's registries of special-purpose addresses.
fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        [0 | 127 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [192, 88, 99, _] | [198, 18 | 19, ..]
    );
    // Azure's platform address is in a public range.
    let is_platform = address.octets() == [168, 63, 129, 16];
    !(is_special || is_platform || address.is_private() || address.is_link_local() || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address inside.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => matches!(first, 0x2000..0x4000),
    }
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("{0} is an internal address, which only an admin can name")]
    Internal(String),
    #[error("the URL must start with https:// or http://")]
    Scheme,
    #[error("more than {REDIRECTS} redirects")]
    Redirects,
}

/// Holds the rule for which addresses may be reached.
#[derive(Clone, Copy)]
struct Guard(fn(IpAddr) -> bool);

impl Guard {
    /// A URL with an IP address in it never meets the resolver.
    fn check(self, url: &Url) -> Result<(), Refusal> {
        let address: IpAddr = match url.host().filter(|_| matches!(url.scheme(), "http" | "https")) {
            Some(Host::Domain(_)) => return Ok(()),
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            None => return Err(Refusal::Scheme),
        };
        if self.0(address) { Ok(()) } else { Err(Refusal::Internal(address.to_string())) }
    }

    /// It uses no proxy, which would resolve names out of its sight.
    fn client(self) -> ClientBuilder {
        let redirects = Policy::custom(move |attempt| match self.check(attempt.url()) {
            Err(refusal) => attempt.error(refusal),
            Ok(()) if attempt.previous().len() > REDIRECTS => attempt.error(Refusal::Redirects),
            Ok(()) => attempt.follow(),
        });
        web::client().no_proxy().dns_resolver(self).redirect(redirects)
    }
}

impl Resolve for Guard {
    /// The addresses that are checked are the ones that are dialled, so a name cannot change in between.
    fn resolve(&self, name: Name) -> Resolving {
        let allows = self.0;
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if addresses.iter().any(|address| !allows(address.ip())) {
                return Err(Refusal::Internal(name.as_str().into()).into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use switchboard_testkit::sink::Sink;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let internal = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 192.168.0.1 198.18.0.1 224.0.0.1 \
            255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 fd00::1 fe80::1 ff02::1";
        let public = "1.2.3.4 100.128.0.1 172.32.0.1 ::ffff:1.2.3.4 64:ff9b::102:304 2600::1";
        for (addresses, expected) in [(internal, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn an_address_is_refused_however_it_is_spelled() {
        for url in ["http://127.1", "http://2130706433", "http://0x7f.1", "http://[::ffff:7f00:1]", "file:///x"] {
            assert!(Guard(is_public).check(&url.parse().unwrap()).is_err(), "{url}");
        }
    }

    #[tokio::test]
    async fn a_name_or_a_redirect_cannot_lead_inside() {
        let inside = Sink::start().await;
        // Stands for the internet.
        let outside = TcpListener::bind("127.0.0.2:0").await.unwrap();
        let client = Guard(|address| address == Ipv4Addr::new(127, 0, 0, 2)).client().build().unwrap();
        let refusal = async |url: &str| Error::from(client.post(url).json(&1).send().await.unwrap_err()).to_string();

        let by_name = inside.url().replace("127.0.0.1", "localhost");
        assert!(refusal(&by_name).await.contains("localhost is an internal address"));
        for target in [inside.url(), &by_name] {
            let redirect = async {
                let (mut socket, _) = outside.accept().await.unwrap();
                assert!(socket.read(&mut [0; 4096]).await.unwrap() > 0);
                let answer = format!("HTTP/1.1 307 Moved\r\nlocation: {target}\r\nconnection: close\r\n\r\n");
                socket.write_all(answer.as_bytes()).await.unwrap();
                socket
            };
            let url = format!("http://{}", outside.local_addr().unwrap());
            let (refusal, _) = tokio::join!(refusal(&url), redirect);
            assert!(refusal.contains("is an internal address"), "{refusal}");
        }
        assert!(inside.received().is_empty());
    }
}
