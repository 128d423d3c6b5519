//! One round: some jobs, a fault, and a count of what came of them.

use std::{
    pin::pin,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde_json::{Value, json};
use switchboard_engine::{Error, Result};
use switchboard_testkit::{client::Client, server::Server};
use tokio::time::{sleep, timeout};

use super::{
    job::{Job, Person, Scenario},
    report::{Report, Tally},
    subject::{self, Boundary, Inspection},
    world::World,
};

/// A job that has no answer by then is stuck.
pub(super) const STUCK_AFTER: Duration = Duration::from_secs(30);
/// How long a worker that has lost its lease is given to do harm.
pub(super) const ZOMBIE_TIME: Duration = Duration::from_secs(1);

pub(super) enum Fault {
    None,
    /// The server sends itself `kill -9` at the boundary with this number.
    CrashAtBoundary(usize),
    /// It is sent `kill -9` this long after the jobs begin, and this long after each restart.
    CrashAfter(Vec<Duration>),
    /// Another worker finishes the run while the first waits for the model. Then the first gets its response.
    LoseLease,
}

pub(super) struct Round {
    pub(super) crashes: usize,
    pub(super) duration: Duration,
    /// Those passed since the last start.
    pub(super) boundaries: Vec<Boundary>,
}

pub(super) struct Stage {
    pub(super) report: Report,
    world: World,
    server: Server,
    client: Client,
}

impl Stage {
    pub(super) async fn set_up(database_url: Option<&str>) -> Result<Self> {
        let world = World::start().await;
        let mut server = subject_in(&world, database_url)?;
        start(&mut server).await?;
        Ok(Self { report: Report::default(), world, client: server.owner().await, server })
    }

    pub(super) async fn round(&mut self, name: &'static str, scenarios: &[Scenario], fault: Fault) -> Result<Round> {
        let urls = [self.server.url().to_owned()];
        let person = Person { world: &self.world, client: &self.client, urls: &urls };
        let mut jobs: Vec<_> = scenarios.iter().map(|&scenario| Job::new(scenario)).collect();
        let boundary = if let Fault::CrashAtBoundary(number) = fault { Some(number) } else { None };
        person.call::<Value>("arm", &json!({"boundary": boundary})).await;

        let (began, mut crashed_at) = (Instant::now(), Vec::new());
        let mut delays = if let Fault::CrashAfter(delays) = &fault { delays.clone() } else { Vec::new() };
        let (inspections, boundaries) = {
            let mut played = pin!(play(person, &mut jobs, matches!(fault, Fault::LoseLease)));
            loop {
                let delay = delays.pop();
                tokio::select! {
                    played = &mut played => break played,
                    _ = self.server.exited() => {}
                    () = sleep(delay.unwrap_or_default()), if delay.is_some() => self.server.kill().await,
                }
                crashed_at.push(Instant::now());
                if crashed_at.len() > 3 {
                    return Err(Error::other(format!("the server keeps dying:\n{}", self.server.log())));
                }
                start(&mut self.server).await?;
            }
        };

        let tally = self.report.row(name);
        tally.crashes += crashed_at.len();
        for (job, inspection) in jobs.iter().zip(inspections) {
            count(tally, job, &inspection, &self.world, &crashed_at);
        }
        let duration = jobs.iter().filter_map(|job| job.answered_at).max().map_or(began.elapsed(), |last| last - began);
        Ok(Round { crashes: crashed_at.len(), duration, boundaries })
    }

    pub(super) async fn finish(mut self) -> Report {
        self.server.kill().await;
        self.report.refusals = self.world.refusals();
        self.report
    }
}

/// The drill's server, not yet started.
pub(super) fn subject_in(world: &World, database_url: Option<&str>) -> Result<Server> {
    let server = Server::new(std::env::current_exe()?).with_arguments(&[subject::COMMAND]).with_env(world.env());
    Ok(server.with_env(database_url.map(|url| ("DATABASE_URL", url))))
}

pub(super) async fn start(server: &mut Server) -> Result<()> {
    // For a moment, a client's own end of a connection may have the port.
    for _ in 0..3 {
        if server.try_start().await {
            return Ok(());
        }
    }
    Err(Error::other(format!("the server did not start:\n{}", server.log())))
}

/// Waits for every answer and then for the server to fall quiet, so that a late repeat is counted too.
async fn play(person: Person<'_>, jobs: &mut [Job], loses_lease: bool) -> (Vec<Inspection>, Vec<Boundary>) {
    let gate = loses_lease.then(|| person.world.hold_next_response());
    let take_over = async {
        if let Some(gate) = &gate {
            gate.reached().await;
            person.call::<Value>("lose-lease", &json!({})).await;
        }
    };
    let answers = join_all(jobs.iter_mut().map(|job| job.see_through(person)));
    let _ = timeout(STUCK_AFTER, async { tokio::join!(answers, take_over) }).await;
    if let Some(gate) = gate {
        gate.open();
        sleep(ZOMBIE_TIME).await;
    }

    (join_all(jobs.iter().map(|job| inspect(person, job))).await, person.call("arm", &json!({})).await)
}

/// What the database says of a job, once the server has fallen quiet.
pub(super) async fn inspect(person: Person<'_>, job: &Job) -> Inspection {
    let deadline = job.answered_at.map(|_| Instant::now() + STUCK_AFTER);
    loop {
        let inspection: Inspection = person.call("inspect", &json!({"job": job.id})).await;
        if inspection.pending == 0 || deadline.is_none_or(|deadline| deadline < Instant::now()) {
            return inspection;
        }
        sleep(Duration::from_millis(5)).await;
    }
}

pub(super) fn count(tally: &mut Tally, job: &Job, inspection: &Inspection, world: &World, crashed_at: &[Instant]) {
    let (effects, expected) = (world.effects_of(&job.id) + inspection.rows, job.scenario.effects());
    tally.effects_repeated += effects.saturating_sub(expected);
    tally.effects_lost += expected.saturating_sub(effects);
    tally.replies_repeated += job.slack_replies(world).max(inspection.runs).saturating_sub(1);
    tally.questions += job.questions;
    match job.answered_at {
        Some(answered_at) if inspection.pending == 0 => {
            tally.finished += 1;
            tally.resumes.extend(crashed_at.iter().rfind(|&&at| at < answered_at).map(|&at| answered_at - at));
        }
        None if inspection.runs == 0 && job.scenario != Scenario::Direct => tally.messages_lost += 1,
        _ => tally.stuck += 1,
    }
}
