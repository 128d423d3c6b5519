mod folders;
mod sql;

use std::{path::Path, sync::Arc};

use async_trait::async_trait;
use serde_json::{Value, json};
use switchboard_engine::{
    Called, Engine, Error, Invocation, Letter, Limits, Mailbox, ModelSource, Person, Result, Role,
};
use switchboard_model::Model;
use switchboard_store::{Location, Store, Tx};
use tempfile::TempDir;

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

fn folder_with(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, content) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

/// A folder's apps, on an engine that can make their reads.
struct Loaded {
    engine: Engine,
    _data: TempDir,
}

impl Loaded {
    async fn from(workspace: &Path) -> Self {
        let data = TempDir::new().unwrap();
        let store = Store::open(&Location::Sqlite(data.path().join("server.db"))).await.unwrap();
        let engine = Engine::new(store, Arc::new(Nobody), Arc::new(Nobody), Limits::default());
        switchboard_workspace::apps::load(workspace).await.unwrap().into_iter().for_each(|app| engine.install(app));
        Self { engine, _data: data }
    }

    async fn call(&self, app: &str, action: &str, input: Value) -> Result<Value> {
        let requester = Person { id: "1".into(), email: "member@example.test".into(), role: Role::Member };
        match self.engine.call(Invocation { app, action, input, requester, surface: "http", key: None }).await? {
            Called::Done(result) => Ok(result),
            pending => panic!("{pending:?}"),
        }
    }

    async fn query(&self, sql: &str) -> Result<Value> {
        self.call("analytics", "run-query", json!({"sql": sql})).await
    }
}
