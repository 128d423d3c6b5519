//! One request: who is calling, at which endpoint, and with which rights.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use futures::future::join_all;
use serde_json::Value;
use switchboard_engine::{App, AuditEntry, Called, Engine, Error, Invocation, MCP_SURFACE, Person, Result};
use switchboard_store::Tx;

use super::{McpServer, access, access::Access};
use crate::oauth::{Bearer, Scope, Scopes};

/// How long a list waits for one app, before it goes out without that app's part.
pub(super) const LIST_PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Visit {
    pub(super) server: Arc<McpServer>,
    pub(super) person: Person,
    pub(super) scopes: Scopes,
    /// The origin that links begin with.
    pub(super) origin: String,
    /// The app whose own endpoint this is. The gateway has none.
    pub(super) only_app: Option<String>,
    pub(super) access: Access,
    lacks: OnceLock<Scope>,
}

impl Visit {
    pub(super) fn new(
        server: Arc<McpServer>,
        bearer: Bearer,
        origin: &str,
        only_app: Option<String>,
        access: Access,
    ) -> Self {
        let Bearer { person, scopes } = bearer;
        Self { server, person, scopes, origin: origin.into(), only_app, access, lacks: OnceLock::new() }
    }

    pub(super) fn engine(&self) -> &Engine {
        &self.server.engine
    }

    pub(super) fn is_gateway(&self) -> bool {
        self.only_app.is_none()
    }

    /// The app that the endpoint itself belongs to.
    pub(super) fn home(&self) -> &str {
        self.only_app.as_deref().unwrap_or(self.server.root_id())
    }

    /// Refuses without `scope`. The refusal becomes the whole request's, as a 403.
    pub(super) fn require(&self, scope: Scope) -> Result<()> {
        if self.scopes.has(scope) {
            return Ok(());
        }
        self.lacks.get_or_init(|| scope);
        Err(Error::forbidden(format!("this needs the scope {}", scope.name())))
    }

    pub(super) fn lacking_scope(&self) -> Option<Scope> {
        self.lacks.get().copied()
    }

    /// The apps that may be reached, unless all may. A token for one app leads to no other.
    pub(super) fn reach(&self) -> Option<&[String]> {
        self.only_app.as_ref().map(std::slice::from_ref).or(self.access.selected())
    }

    fn reaches(&self, id: &str) -> bool {
        self.only_app.as_ref().map_or_else(|| self.access.grants(id), |only| only == id)
    }

    /// The apps in reach, as they are now.
    pub(super) fn apps(&self) -> Vec<Arc<App>> {
        self.engine().apps().into_iter().filter(|app| self.reaches(app.id())).collect()
    }

    /// The same, once those that are starting have had a moment.
    pub(super) async fn started_apps(&self) -> Vec<Arc<App>> {
        let apps = self.apps();
        let started = join_all(apps.iter().map(|app| self.engine().started_app(app.id())));
        let _ = tokio::time::timeout(LIST_PATIENCE, started).await;
        self.apps()
    }

    /// An app in reach. The refusal names no app that is not.
    pub(super) fn app(&self, id: &str) -> Result<Arc<App>> {
        match self.engine().app(id) {
            Ok(app) if self.reaches(id) => Ok(app),
            Ok(_) if self.is_gateway() => Err(Error::forbidden(access::not_granted(id))),
            _ => {
                let ids: Vec<_> = self.apps().iter().map(|app| app.id().to_owned()).collect();
                Err(Error::not_found(format!("there is no app {id:?} here; the apps are {}", ids.join(", "))))
            }
        }
    }

    /// The same, once it is no longer starting.
    pub(super) async fn started_app(&self, id: &str) -> Result<Arc<App>> {
        self.engine().started_app(self.app(id)?.id()).await
    }

    pub(super) async fn invoke(&self, app: &str, action: &str, input: Value, key: Option<&str>) -> Result<Called> {
        let requester = self.person.clone();
        self.engine()
            .call_within(self.reach(), Invocation { app, action, input, requester, surface: MCP_SURFACE, key })
            .await
    }

    /// Passes `result` on once it is in the audit log.
    pub(super) async fn audited<T>(&self, app: &str, action: &str, input: &Value, result: Result<T>) -> Result<T> {
        let mut tx = self.engine().store().begin().await?;
        self.audit(&mut tx, (app, action, input), if result.is_ok() { "succeeded" } else { "failed" }, None).await?;
        tx.commit().await?;
        result
    }

    pub(super) async fn audit(
        &self,
        tx: &mut Tx,
        (app, action, input): (&str, &str, &Value),
        outcome: &str,
        run_id: Option<&str>,
    ) -> Result<()> {
        let (person, input) = (&self.person.id, Some(input));
        AuditEntry { person, surface: MCP_SURFACE, app, action, input, outcome, run_id }.record(tx).await
    }
}
