//! An engine whose node runs on a runtime of its own, so that it can be dropped mid-step as a crash would drop it.

use std::{path::Path, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_engine::{
    Answer, App, Engine, Letter, Limits, Mailbox, ModelSource, Node, NodeOptions, Person, Result, Role, SCHEMA,
    Submitted, Turn, Viewer,
};
use switchboard_model::{Model, ModelSettings, connect};
use switchboard_store::{Location, Name, Schema, Store, Tx, sql};
use switchboard_testkit::{
    client::{Events, http},
    database::Database,
    model::{FakeModel, Reply},
    wait::eventually,
};
use tokio::runtime::{Builder, Runtime};

use crate::world::World;

const SAVED: Schema = Schema { name: "test", migrations: &["CREATE TABLE saved (input TEXT)"] };

pub(crate) fn person(name: &str, role: Role) -> Person {
    Person { id: name.into(), email: format!("{name}@example.test"), role }
}

/// The member who makes the requests.
pub(crate) fn ada() -> Person {
    person("ada", Role::Member)
}

pub(crate) fn other_member() -> Person {
    person("bo", Role::Member)
}

pub(crate) fn admin() -> Person {
    person("cy", Role::Admin)
}

pub(crate) fn to(name: &str) -> Value {
    json!({"to": name})
}

pub(crate) fn call(action: &str, name: &str) -> Reply {
    Reply::call(action, to(name))
}

type MakeApps = Box<dyn Fn(&World) -> Vec<App> + Send + Sync>;

pub(crate) struct Options {
    /// The first is the one that is talked to.
    pub(crate) apps: MakeApps,
    pub(crate) limits: Limits,
    pub(crate) model_settings: Vec<(&'static str, &'static str)>,
}

impl Default for Options {
    fn default() -> Self {
        Self { apps: Box::new(|world| vec![world.app("shop")]), limits: Limits::default(), model_settings: Vec::new() }
    }
}

pub(crate) struct Rig {
    pub(crate) engine: Engine,
    pub(crate) model: FakeModel,
    pub(crate) world: World,
    database: Database,
    options: Options,
    pub(crate) root_app: String,
    letters: Arc<Letters>,
    runtime: Option<Runtime>,
}

#[derive(Default)]
struct Letters(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Mailbox for Letters {
    async fn post(&self, tx: &mut Tx, letter: Letter<'_>) -> Result<()> {
        let (letters, text) = (Arc::clone(&self.0), letter.text.to_owned());
        tx.after_commit(move || letters.lock().push(text));
        Ok(())
    }
}

struct Only(Arc<dyn Model>);

#[async_trait]
impl ModelSource for Only {
    async fn model(&self, _: &Person) -> Result<Arc<dyn Model>> {
        Ok(Arc::clone(&self.0))
    }
}

impl Rig {
    pub(crate) async fn script(database: Database, replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::start(database, FakeModel::script(replies).await, Options::default()).await
    }

    pub(crate) async fn start(database: Database, model: FakeModel, options: Options) -> Self {
        let letters = Arc::<Letters>::default();
        let engine = open(&database, &model, &options, &letters).await;
        let mut tx = engine.store().begin().await.unwrap();
        for Person { id, email, role } in [ada(), other_member(), admin()] {
            let query = "INSERT INTO people (id, email, role, created_at) VALUES ($1, $2, $3, 0)";
            sql!(query, id, email, Name(role)).execute(&mut tx).await.unwrap();
        }
        tx.commit().await.unwrap();
        let (world, root_app) = (World::default(), String::new());
        let mut rig = Self { engine, model, world, database, options, root_app, letters, runtime: None };
        rig.start_node().await;
        rig
    }

    /// Drops every task of the node, where it stands.
    pub(crate) async fn crash(&mut self) {
        let runtime = self.runtime.take();
        tokio::task::spawn_blocking(|| drop(runtime)).await.unwrap();
        self.engine = open(&self.database, &self.model, &self.options, &self.letters).await;
    }

    pub(crate) async fn start_node(&mut self) {
        let apps = (self.options.apps)(&self.world);
        self.root_app = apps[0].id().into();
        apps.into_iter().for_each(|app| self.engine.install(app));
        let runtime = self.runtime.insert(Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());
        let (engine, options) =
            (self.engine.clone(), NodeOptions { lease: Duration::from_secs(1), ..NodeOptions::default() });
        runtime.spawn(async move { Node::start(&engine, options).await.map(drop) }).await.unwrap().unwrap();
    }

    pub(crate) async fn crash_and_restart(&mut self) {
        self.crash().await;
        self.start_node().await;
    }

    /// Ada's message in her one thread, from somewhere that takes letters.
    pub(crate) async fn say(&self, message: &str) -> Events {
        let ada = ada();
        self.send(Turn {
            thread_id: Some("t"),
            reply_to: Some("ada"),
            ..Turn::new(&self.root_app, &ada, "test", message)
        })
        .await
    }

    pub(crate) async fn send(&self, turn: Turn<'_>) -> Events {
        let mut tx = self.engine.store().begin().await.unwrap();
        let submitted = self.engine.submit(&mut tx, turn).await.unwrap();
        tx.commit().await.unwrap();
        self.follow(&submitted)
    }

    pub(crate) async fn retry(&self, run_id: &str) -> Events {
        let mut tx = self.engine.store().begin().await.unwrap();
        let submitted = self.engine.retry(&mut tx, &ada(), run_id).await.unwrap();
        tx.commit().await.unwrap();
        self.follow(&submitted)
    }

    pub(crate) async fn stop(&self, run_id: &str) {
        let mut tx = self.engine.store().begin().await.unwrap();
        self.engine.stop(&mut tx, &ada(), run_id).await.unwrap();
        tx.commit().await.unwrap();
    }

    pub(crate) async fn answer(&self, person: &Person, question: &Value, answer: Answer) -> Result<()> {
        let mut tx = self.engine.store().begin().await?;
        self.engine.answer(&mut tx, person, question["id"].as_str().unwrap(), answer).await?;
        Ok(tx.commit().await?)
    }

    /// A run from its start.
    pub(crate) async fn watch(&self, run_id: &str) -> Events {
        events(run_id, self.engine.watch(&ada(), run_id, 0).await.unwrap())
    }

    pub(crate) fn follow(&self, submitted: &Submitted) -> Events {
        events(&submitted.run_id, self.engine.follow(submitted))
    }

    pub(crate) async fn execute(&self, statement: &'static str) {
        let mut tx = self.engine.store().begin().await.unwrap();
        sql!(statement).execute(&mut tx).await.unwrap();
        tx.commit().await.unwrap();
    }

    pub(crate) async fn column(&self, query: &'static str) -> Vec<String> {
        sql!(query).all(self.engine.store()).await.unwrap()
    }

    /// The letters, once there are `count`.
    pub(crate) async fn letters(&self, count: usize) -> Vec<String> {
        eventually("letters", async || Some(self.letters.0.lock().clone()).filter(|letters| letters.len() >= count))
            .await
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
        let refusals = self.model.refusals();
        assert!(refusals.is_empty() || std::thread::panicking(), "the model refused a request: {refusals:?}");
    }
}

async fn open(database: &Database, model: &FakeModel, options: &Options, letters: &Arc<Letters>) -> Engine {
    let store = Store::open(&Location::parse(database.url(), Path::new("")).unwrap()).await.unwrap();
    store.migrate(&[SCHEMA, SAVED]).await.unwrap();
    let mut env = model.env();
    env.extend(options.model_settings.iter().map(|&(name, value)| (name.into(), value.into())));
    let settings =
        ModelSettings::from_lookup(|name| env.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone()));
    let model = connect(&settings, http().clone()).await.unwrap();
    Engine::new(store, Arc::new(Only(model)), letters.clone(), options.limits, Default::default())
}

fn events(run_id: &str, viewer: Viewer) -> Events {
    use futures::{StreamExt, stream};
    let batches = stream::unfold(viewer, async |mut viewer| Some((viewer.next().await.unwrap()?, viewer)));
    Events::from_stream(run_id, batches.flat_map(stream::iter).map(|event| json!(event)))
}
