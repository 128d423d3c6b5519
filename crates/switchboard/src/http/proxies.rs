//! Where a request came from. `X-Forwarded-For` is believed only as far as the operator's own proxies wrote it.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{HeaderMap, request::Parts},
};
use ipnet::IpNet;
use switchboard_engine::{Error, Result};
use switchboard_workspace::Settings;

use super::{HttpError, HttpResult};
use crate::server::Server;

/// `TRUSTED_PROXIES`.
pub(crate) struct Proxies(Vec<IpNet>);

/// The address of the client, for limits on how often it may try.
pub(super) struct ClientAddress(pub(super) IpAddr);

impl Proxies {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let read = |item: &str| {
            let refusal =
                |_| format!("TRUSTED_PROXIES cannot hold {item:?}: it lists addresses, or ranges such as 10.0.0.0/8");
            item.parse().or_else(|_| item.parse::<IpAddr>().map(IpNet::from)).map_err(refusal).map_err(Error::invalid)
        };
        settings.list("TRUSTED_PROXIES").map(read).collect::<Result<_>>().map(Self)
    }

    /// Each proxy adds its own caller at the end, so the client is the last address that is not a proxy's.
    fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let hops = headers.get_all("x-forwarded-for").iter().flat_map(|line| line.as_bytes().split(|it| *it == b','));
        let mut hops = hops.rev().map_while(|hop| {
            let hop = str::from_utf8(hop).ok()?.trim();
            hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|it| it.ip())).ok()
        });
        let mut client = peer.to_canonical();
        while self.0.iter().any(|proxy| proxy.contains(&client))
            && let Some(hop) = hops.next()
        {
            client = hop.to_canonical();
        }
        client
    }
}

impl FromRequestParts<Arc<Server>> for ClientAddress {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, server: &Arc<Server>) -> HttpResult<Self> {
        let ConnectInfo::<SocketAddr>(peer) = ConnectInfo::from_request_parts(parts, server).await?;
        Ok(Self(server.proxies.client(peer.ip(), &parts.headers)))
    }
}
