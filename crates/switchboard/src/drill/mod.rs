//! `switchboard drill`: kills the real server again and again, and counts what was repeated or lost.
//!
//! The drill plays everything around the server: a model that asks for its write again after every interruption, a
//! service that counts effects, Slack, and a person who answers questions truthfully. So each job must end with exactly
//! one effect and one reply.

mod cluster;
mod job;
mod report;
mod stage;
pub(crate) mod subject;
mod world;

use std::{process::ExitCode, time::Duration};

use clap::Args;
use cluster::Cluster;
use job::Scenario;
use report::Report;
use stage::{Fault, Stage};
use switchboard_engine::{Result, new_id};
use switchboard_store::postgres::Address;
use switchboard_testkit::database::PostgresServer;

/// Crashes at random moments, when their number is not given.
const RANDOM_CRASHES: usize = 50;
/// The same, with several nodes.
const CLUSTER_FAULTS: usize = 20;
/// Jobs that are under way together for those, on each node.
const CROWD: usize = 5;

#[derive(Args)]
pub(crate) struct Drill {
    /// How many times to kill the server [default: at every boundary, and at 50 random moments; with --nodes, 20]
    #[arg(long)]
    crashes: Option<usize>,
    /// Chooses the boundaries and the moments [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Use PostgreSQL: a scratch schema at URL, or without one a scratch server made with this machine's `initdb`
    #[arg(long, value_name = "URL")]
    postgres: Option<Option<String>>,
    /// Put this many nodes under load, then kill them, freeze them, and restart a scratch database
    #[arg(long, requires = "postgres", value_parser = clap::value_parser!(u8).range(2..=9))]
    nodes: Option<u8>,
}

impl Drill {
    pub(crate) async fn run(self) -> Result<ExitCode> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        let report = match &self.postgres {
            None => self.run_on(None, seed).await?,
            Some(None) => {
                let mut scratch = PostgresServer::start();
                self.run_on_postgres(&scratch.url("postgres"), Some(&mut scratch), seed).await?
            }
            Some(Some(url)) => self.run_on_postgres(url, None, seed).await?,
        };
        let database = if self.postgres.is_some() { "PostgreSQL" } else { "SQLite" };
        let nodes = self.nodes.map(|nodes| format!(" with {nodes} nodes")).unwrap_or_default();
        println!("Crash drill on {database}{nodes}, seed {seed}\n\n{report}");
        Ok(if report.has_passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn run_on_postgres(&self, url: &str, scratch: Option<&mut PostgresServer>, seed: u64) -> Result<Report> {
        let (address, schema) = (Address::parse(url)?, format!("drill_{}", new_id()));
        address.connect().await?.batch_execute(&format!("CREATE SCHEMA {schema}")).await?;
        let url = format!("{url}{}options=-csearch_path%3D{schema}", if url.contains('?') { '&' } else { '?' });
        let report = async {
            let Some(nodes) = self.nodes else { return self.run_on(Some(&url), seed).await };
            Cluster::start(nodes.into(), &url, scratch, seed).await?.drill(self.crashes.unwrap_or(CLUSTER_FAULTS)).await
        };
        let report = report.await;
        address.connect().await?.batch_execute(&format!("DROP SCHEMA {schema} CASCADE")).await?;
        report
    }

    async fn run_on(&self, database_url: Option<&str>, seed: u64) -> Result<Report> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut stage = Stage::set_up(database_url).await?;

        // A round without a fault shows which boundaries a scenario has.
        let mut boundaries = Vec::new();
        for scenario in Scenario::ALL {
            let passed = stage.round(scenario.name(), &[scenario], Fault::None).await?.boundaries;
            boundaries.extend(passed.into_iter().zip(1..).map(|(boundary, number)| (scenario, number, boundary)));
        }
        let crashes = self.crashes.unwrap_or(boundaries.len() + RANDOM_CRASHES);
        // A short drill cannot try them all, and those beside an effect matter most.
        random.shuffle(&mut boundaries);
        boundaries.sort_by_key(|(.., boundary)| !boundary.is_beside_effect());
        boundaries.truncate(self.crashes.map_or(usize::MAX, |crashes| crashes * 3 / 4));
        for (scenario, number, _) in boundaries {
            stage.round(scenario.name(), &[scenario], Fault::CrashAtBoundary(number)).await?;
            stage.report.show_progress(crashes);
        }

        for scenario in [Scenario::Undeclared, Scenario::Transactional] {
            stage.round("lost lease", &[scenario], Fault::LoseLease).await?;
        }

        let name = "random moments";
        let mut window = Duration::MAX;
        while stage.report.crashes() < crashes {
            let crowd: Vec<_> = (0..CROWD).map(|_| Scenario::ALL[random.usize(..Scenario::ALL.len())]).collect();
            // Sometimes a second crash, during the resume. A third without progress would rightly fail a run.
            let count =
                if window == Duration::MAX { 0 } else { random.usize(1..=2).min(crashes - stage.report.crashes()) };
            let delays = (0..count).map(|_| window.mul_f64(random.f64())).collect();
            let round = stage.round(name, &crowd, Fault::CrashAfter(delays)).await?;
            window = if round.crashes == 0 { round.duration } else { window };
            stage.report.show_progress(crashes);
        }
        Ok(stage.finish().await)
    }
}
