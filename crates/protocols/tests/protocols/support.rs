use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use switchboard_engine::{
    App, Called, Engine, Error, Invocation, Letter, Limits, Mailbox, ModelSource, Node, NodeOptions, Person, Result,
    Role, SCHEMA,
};
use switchboard_model::Model;
use switchboard_protocols::{Catalog, Endpoint, same_origin_redirects};
use switchboard_store::{Location, Store, Tx, sql};
use tempfile::TempDir;
use tokio::net::TcpListener;

struct Nobody;

#[async_trait]
impl ModelSource for Nobody {
    async fn model(&self, _: &Person) -> Result<Arc<dyn Model>> {
        Err(Error::unavailable("no model"))
    }
}

#[async_trait]
impl Mailbox for Nobody {
    async fn post(&self, _: &mut Tx, _: Letter<'_>) -> Result<()> {
        Ok(())
    }
}

/// Calls a catalog's actions through a real engine.
pub(crate) struct Caller {
    engine: Engine,
    _node: Node,
    _data: TempDir,
}

impl Caller {
    pub(crate) async fn of(catalog: Catalog) -> Self {
        let data = TempDir::new().unwrap();
        let store = Store::open(&Location::Sqlite(data.path().join("test.db"))).await.unwrap();
        store.migrate(&[SCHEMA]).await.unwrap();
        let mut tx = store.begin().await.unwrap();
        let person =
            sql!("INSERT INTO people (id, email, role, created_at) VALUES ('1', 'a@example.test', 'member', 0)");
        person.execute(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
        let engine = Engine::new(store, Arc::new(Nobody), Arc::new(Nobody), Limits::default(), Default::default());
        engine.install(App::new("app").with_actions(catalog.actions));
        Self { _node: Node::start(&engine, NodeOptions::default()).await.unwrap(), engine, _data: data }
    }

    pub(crate) async fn call(&self, action: &str, input: Value) -> Result<Value> {
        let requester = Person { id: "1".into(), email: "a@example.test".into(), role: Role::Member };
        match self.engine.call(Invocation { app: "app", action, input, requester, surface: "http", key: None }).await? {
            Called::Done(result) => Ok(result),
            pending => panic!("{pending:?}"),
        }
    }
}

/// Serves `router` on loopback, and returns its address.
pub(crate) async fn serve(router: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

pub(crate) fn endpoint(url: &str) -> Endpoint {
    let client = reqwest::Client::builder().no_proxy().redirect(same_origin_redirects()).build().unwrap();
    Endpoint::new(client, url.parse().unwrap())
}
