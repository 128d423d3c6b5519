//! Several nodes on one database, under steady load, while one thing after another goes wrong.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use futures::future::join_all;
use rustix::process::Signal;
use switchboard_engine::{NodeOptions, Result};
use switchboard_testkit::{client::Client, database::PostgresServer, server::Server};
use tokio::{
    task::block_in_place,
    time::{sleep, timeout},
};

use super::{
    CROWD,
    job::{Job, Person, Scenario},
    report::Report,
    stage::{self, STUCK_AFTER, ZOMBIE_TIME},
    world::World,
};

/// The load runs for about this long before each fault.
const WARM_UP: Duration = Duration::from_millis(600);
/// Of this many faults, one is of each slow kind.
const CYCLE: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// `kill -9`, and a new start at once.
    Restart,
    /// `kill -9`, and no new start until the others have finished its work.
    Death,
    /// SIGSTOP, until the others have taken its runs.
    Freeze,
    /// PostgreSQL stops without a checkpoint, and comes back after up to one and a half leases.
    Outage,
}

pub(super) struct Cluster<'a> {
    world: World,
    nodes: Vec<Server>,
    client: Client,
    /// Only a scratch server is ever stopped.
    database: Option<&'a mut PostgresServer>,
    random: fastrand::Rng,
    report: Report,
}

impl<'a> Cluster<'a> {
    /// Starts the nodes together, on a database with no tables.
    pub(super) async fn start(
        size: usize,
        url: &str,
        database: Option<&'a mut PostgresServer>,
        seed: u64,
    ) -> Result<Self> {
        let world = World::start().await;
        let key = [("SECRETS_ENCRYPTION_KEY", "d".repeat(64))];
        let node = || Ok(stage::subject_in(&world, Some(url))?.with_env(key.clone()));
        let mut nodes = (0..size).map(|_| node()).collect::<Result<Vec<_>>>()?;
        join_all(nodes.iter_mut().map(stage::start)).await.into_iter().collect::<Result<()>>()?;
        let (client, random) = (nodes[0].owner().await, fastrand::Rng::with_seed(seed));
        Ok(Self { world, nodes, client, database, random, report: Report::default() })
    }

    pub(super) async fn drill(mut self, faults: usize) -> Result<Report> {
        for number in 0..faults {
            let (name, fault) = match number % CYCLE {
                1 => ("dead node", Fault::Death),
                2 => ("frozen node", Fault::Freeze),
                3 if self.database.is_some() => ("database restart", Fault::Outage),
                _ => ("node restart", Fault::Restart),
            };
            self.round(name, fault).await?;
            self.report.show_progress(faults);
        }
        join_all(self.nodes.iter_mut().map(Server::kill)).await;
        self.report.refusals = self.world.refusals();
        Ok(self.report)
    }

    async fn round(&mut self, name: &'static str, fault: Fault) -> Result<()> {
        let urls: Vec<_> = self.nodes.iter().map(|node| node.url().to_owned()).collect();
        let person = Person { world: &self.world, client: &self.client, urls: &urls };
        let (is_over, random) = (Cell::new(false), &mut self.random);
        let load = join_all((0..CROWD * urls.len()).map(|_| keep_asking(person, random.fork(), &is_over)));

        let (victim, lease) = (&mut self.nodes[random.usize(..urls.len())], NodeOptions::default().lease);
        let strike = async {
            sleep(WARM_UP.mul_f64(0.5 + random.f64())).await;
            let struck_at = Instant::now();
            let mut outcome = Ok(());
            match (fault, &mut self.database) {
                (Fault::Outage, Some(database)) => {
                    block_in_place(|| database.stop());
                    sleep(lease.mul_f64(1.5 * random.f64())).await;
                    block_in_place(|| database.start_again());
                }
                (Fault::Freeze, _) => {
                    victim.signal(Signal::STOP);
                    sleep(lease.mul_f64(1.5 + random.f64() / 2.0)).await;
                    victim.signal(Signal::CONT);
                    sleep(ZOMBIE_TIME).await;
                }
                (Fault::Death, _) => victim.kill().await,
                _ => {
                    victim.kill().await;
                    outcome = stage::start(victim).await;
                }
            }
            is_over.set(true);
            outcome.map(|()| struck_at)
        };
        let (jobs, struck_at) = tokio::join!(load, strike);

        let (tally, struck_at) = (self.report.row(name), struck_at?);
        tally.crashes += 1;
        for (began, job) in jobs.iter().flatten() {
            let cut_into = Vec::from_iter((*began < struck_at).then_some(struck_at));
            stage::count(tally, job, &stage::inspect(person, job).await, &self.world, &cut_into);
        }
        if fault == Fault::Death { stage::start(victim).await } else { Ok(()) }
    }
}

/// One job after another, each with when it began.
async fn keep_asking(person: Person<'_>, mut random: fastrand::Rng, is_over: &Cell<bool>) -> Vec<(Instant, Job)> {
    let mut jobs = Vec::new();
    while !is_over.get() {
        let (began, mut job) = (Instant::now(), Job::new(Scenario::ALL[random.usize(..Scenario::ALL.len())]));
        let _ = timeout(STUCK_AFTER * 2, job.see_through(person)).await;
        jobs.push((began, job));
    }
    jobs
}
