//! The server that the drill kills: the real one, with one action of each kind and a way to die at a chosen boundary.

use std::{path::Path, process::ExitCode, time::Duration};

use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use switchboard_engine::{Action, App, Context, Decider, Error, NoInput, Result};
use switchboard_store::{CommitPhase, Schema, sql};
use switchboard_workspace::Settings;

use crate::{Switchboard, cli, server};

/// The hidden command that runs it.
pub(crate) const COMMAND: &str = "drill-subject";
pub(super) const SERVICE_URL: &str = "DRILL_SERVICE_URL";

const SCHEMA: Schema = Schema { name: "drill", migrations: &["CREATE TABLE drill_rows (job TEXT NOT NULL)"] };

/// A moment at which a crash could make a difference.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(super) enum Boundary {
    BeforeCommit,
    AfterCommit,
    BeforeEffect,
    AfterEffect,
}

/// The boundaries passed since the drill last asked, and the number of the one to die at.
static FUSE: Mutex<(Vec<Boundary>, Option<usize>)> = Mutex::new((Vec::new(), None));

impl Boundary {
    pub(super) fn is_beside_effect(self) -> bool {
        matches!(self, Self::BeforeEffect | Self::AfterEffect)
    }

    fn pass(self) {
        let (passed, fatal) = &mut *FUSE.lock();
        passed.push(self);
        if Some(passed.len()) == *fatal {
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }
}

pub(crate) async fn serve() -> Result<ExitCode> {
    let settings = Settings::load(Path::new("."))?;
    let url = settings.get(SERVICE_URL).ok_or_else(|| Error::invalid("this command is for `drill` to run"))?;
    let service = Service { http: switchboard_testkit::client::http(), url: url.to_owned().leak() };
    let store = server::open_store(&settings, &[SCHEMA]).await?;
    store.observe_commits(|phase| match phase {
        CommitPhase::Before => Boundary::BeforeCommit.pass(),
        CommitPhase::After => Boundary::AfterCommit.pass(),
    });
    let desk = app("desk", service).with_action(Action::call_agent("Hands a job on", &["shop"])).with_actions([
        Action::read("arm", "Dies at a later boundary", arm).hidden(),
        Action::read("inspect", "Says what is left to do", inspect).hidden(),
        Action::transactional("lose-lease", "Takes every run from its worker", lose_lease).hidden(),
    ]);
    cli::serve(Switchboard::app(desk).with_app(app("shop", service)), settings, store).await
}

fn app(id: &str, service: Service) -> App {
    let write =
        |name, honours_key| Action::write(name, "Has an effect", move |cx, job| service.act(cx, job, honours_key));
    App::new(id).with_instructions(id).with_actions([
        Action::read("read", "Has no effect", async |_, job: Job| Ok(job.job)),
        Action::transactional("transactional", "Adds a row", add_row),
        write("undeclared", false),
        write("gated", false).needs_approval(Decider::Requester),
        write("idempotent", true).idempotent(),
        write("checkable", false).timeout(Duration::from_secs(1)).checkable(move |cx, _: Job| service.find(cx)),
    ])
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    job: String,
}

#[derive(Clone, Copy)]
struct Service {
    http: &'static reqwest::Client,
    url: &'static str,
}

impl Service {
    async fn act(self, cx: Context, Job { job }: Job, honours_key: bool) -> Result<Value> {
        Boundary::BeforeEffect.pass();
        let answer =
            self.post("act", json!({"job": job, "key": cx.idempotency_key(), "honours_key": honours_key})).await;
        Boundary::AfterEffect.pass();
        answer
    }

    async fn find(self, cx: Context) -> Result<Option<Value>> {
        Ok(Some(self.post("find", cx.idempotency_key().into()).await?).filter(|found| *found == true))
    }

    async fn post(self, path: &str, body: Value) -> Result<Value> {
        Ok(self.http.post(format!("{}/{path}", self.url)).json(&body).send().await?.error_for_status()?.json().await?)
    }
}

async fn add_row(cx: Context, Job { job }: Job) -> Result<()> {
    let mut tx = cx.tx().await?;
    Boundary::BeforeEffect.pass();
    sql!("INSERT INTO drill_rows (job) VALUES ($1)", job).execute(&mut tx).await?;
    Boundary::AfterEffect.pass();
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
struct Arm {
    boundary: Option<usize>,
}

/// Returns the boundaries passed since the last call.
async fn arm(_: Context, Arm { boundary }: Arm) -> Result<Vec<Boundary>> {
    Ok(std::mem::replace(&mut *FUSE.lock(), (Vec::new(), boundary)).0)
}

/// What the database says of one job, and of the server.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(super) struct Inspection {
    /// The job's transactional effects.
    pub(super) rows: usize,
    /// The runs that its message began.
    pub(super) runs: usize,
    /// Its runs that have not ended, and anyone's replies that have not gone out.
    pub(super) pending: usize,
}

async fn inspect(cx: Context, Job { job }: Job) -> Result<Inspection> {
    let query = "SELECT (SELECT COUNT(*) FROM drill_rows WHERE job = $1),
                        (SELECT COUNT(*) FROM runs WHERE kind = 'turn' AND title LIKE '%' || $1),
                        (SELECT COUNT(*) FROM runs WHERE finished_at IS NULL AND title LIKE '%' || $1)
                            + (SELECT COUNT(*) FROM outbox WHERE due_at IS NOT NULL)";
    Ok(sql!(query, job).one(cx.store()).await?)
}

async fn lose_lease(cx: Context, _: NoInput) -> Result<()> {
    cx.engine().rescue_every_run(&mut *cx.tx().await?).await
}
