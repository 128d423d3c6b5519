//! An OAuth 2.1 authorization server for the MCP endpoints. Its tokens are good for nothing else.

mod clients;
mod connections;
mod consent;
mod error;
mod parameters;
mod redirect;
mod scope;
mod site;
mod tokens;

use std::{net::IpAddr, num::NonZeroU32, sync::Arc};

pub use connections::END_CONNECTIONS;
pub use consent::Refused;
pub use error::OAuthError;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
pub use scope::{Scope, Scopes};
pub use site::Site;
use switchboard_engine::Action;
use switchboard_store::{Schema, Store};
pub use tokens::{Bearer, is_access_token};

/// The tables of clients, grants and tokens.
pub const SCHEMA: Schema = Schema { name: "oauth", migrations: &[include_str!("001.sql")] };

/// Registrations and fetches of metadata documents that one address may cause in a minute, on one node.
const NEW_CLIENTS_A_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();

type Result<T, E = OAuthError> = std::result::Result<T, E>;

/// The endpoints that a client calls. What a person does about clients is in [`actions`].
pub struct AuthorizationServer {
    store: Store,
    site: Arc<Site>,
    new_clients: DefaultKeyedRateLimiter<IpAddr>,
}

impl AuthorizationServer {
    /// A server on a store that has [`SCHEMA`].
    pub fn new(store: Store, site: Arc<Site>) -> Self {
        Self { store, site, new_clients: RateLimiter::keyed(Quota::per_minute(NEW_CLIENTS_A_MINUTE)) }
    }

    /// Its addresses.
    pub fn site(&self) -> &Site {
        &self.site
    }

    fn admit_new_client(&self, from: IpAddr) -> Result<()> {
        self.new_clients.retain_recent();
        self.new_clients.check_key(&from).map_err(|_| OAuthError::too_many())
    }
}

/// Giving consent, and taking it back. None of them is a tool.
pub fn actions(site: &Arc<Site>) -> Vec<Action> {
    consent::actions(site).into_iter().chain(connections::actions()).map(Action::hidden).collect()
}
