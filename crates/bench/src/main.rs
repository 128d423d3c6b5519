//! Drives a server, checks every answer, and prints what each cost. docs/performance.md has the method. Linux only.

mod calls;
mod database;
mod fakes;
mod measure;
mod process;
mod seed;
mod subject;
mod suites;

use std::{path::PathBuf, time::Duration};

use clap::{Parser, ValueEnum};
use switchboard_testkit::database::PostgresServer;

use crate::fakes::{Model, Slack};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures a server that has the routes and settings of `notes serve`, and checks every answer.
#[derive(Parser)]
struct Options {
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "start,turn,read,write,mcp,slack,streams,waiting,growth")]
    only: Vec<Suite>,
    /// Measures each feature through each interface: the suites from `features` on
    #[arg(long, conflicts_with_all = ["only", "command"])]
    wide: bool,
    /// Gives the server a scratch PostgreSQL, and counts its CPU too
    #[arg(long)]
    postgres: bool,
    /// Requests under way at once
    #[arg(long, default_value_t = 32)]
    clients: usize,
    /// Turns and Slack events to measure. Actions and MCP calls get ten times as many
    #[arg(long, default_value_t = 2_000)]
    count: usize,
    /// Turns that stream at once
    #[arg(long, default_value_t = 2_000)]
    streams: usize,
    /// Runs that wait
    #[arg(long, default_value_t = 100_000)]
    waiting: usize,
    /// Stored turns, to compare with a thousand
    #[arg(long, default_value_t = 1_000_000)]
    stored: usize,
    /// How long a request that has no count is repeated. Idle CPU is watched ten times as long
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// How long the mixed load lasts
    #[arg(long, default_value_t = 20.0)]
    minutes: f64,
    /// Multiplies the sizes of the wide suites
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Keeps each server's folder, with its log and SQLite file, in this one
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// For a peer: the bearer token of its MCP endpoint
    #[arg(long)]
    token: Option<String>,
    /// For a peer: a path below /_agent-native to post to after signing in
    #[arg(long, value_name = "PATH")]
    prepare: Vec<String>,
    /// The server's command, which runs in a scratch folder. By default, the `notes` beside this program
    #[arg(last = true)]
    command: Vec<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Suite {
    /// Start to first answer, and idle memory
    Start,
    /// The standard turn, and the bytes that it stores
    Turn,
    /// A read action
    Read,
    /// A write action
    Write,
    /// The read action, over MCP
    Mcp,
    /// The standard turn, from a signed Slack event to the posted reply
    Slack,
    /// Memory while many turns stream at once
    Streams,
    /// Memory and idle CPU while many runs wait
    Waiting,
    /// A turn, lists, searches and a restart, with few stored turns and with many
    Growth,
    /// Memory under a long mixed load
    Mixed,
    /// A small workspace, through HTTP, chat, MCP, A2A, the commands and the console
    Features,
    /// Telegram, WhatsApp and mail
    Platforms,
    /// TypeScript actions, a result of 10 MB, and 2,000 tools
    Apps,
    /// A thread of 1,000 turns
    Thread,
    /// 5,000 resources
    Resources,
    /// Reports and dreams, over 100,000 turns
    History,
}

const WIDE: &[Suite] =
    &[Suite::Features, Suite::Platforms, Suite::Apps, Suite::Thread, Suite::Resources, Suite::History];

/// What the suites share. Each starts a server of its own, on an empty database.
struct Bench {
    options: Options,
    model: Model,
    slack: Slack,
    postgres: Option<PostgresServer>,
}

impl Bench {
    fn span(&self) -> Duration {
        Duration::from_secs_f64(self.options.seconds)
    }

    fn scaled(&self, size: usize) -> usize {
        (size as f64 * self.options.scale).ceil() as usize
    }
}

/// One thread, so that the driver and its fakes never take more than a core from the server.
#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let postgres = options.postgres.then(PostgresServer::start);
    let bench = Bench { options, model: Model::start(), slack: Slack::start(), postgres };
    measure::heading();
    for &suite in if bench.options.wide { WIDE } else { &bench.options.only } {
        match suite {
            Suite::Start => suites::loads::start(&bench).await,
            Suite::Turn => suites::loads::turn(&bench).await,
            Suite::Read => suites::loads::read(&bench).await,
            Suite::Write => suites::loads::write(&bench).await,
            Suite::Mcp => suites::loads::mcp(&bench).await,
            Suite::Slack => suites::loads::slack(&bench).await,
            Suite::Streams => suites::memory::streams(&bench).await,
            Suite::Waiting => suites::memory::waiting(&bench).await,
            Suite::Growth => suites::growth::run(&bench).await,
            Suite::Mixed => suites::memory::mixed(&bench).await,
            Suite::Features => suites::wide::features::run(&bench).await,
            Suite::Platforms => suites::wide::platforms::run(&bench).await,
            Suite::Apps => suites::wide::apps::run(&bench).await,
            Suite::Thread => suites::wide::thread::run(&bench).await,
            Suite::Resources => suites::wide::resources::run(&bench).await,
            Suite::History => suites::wide::history::run(&bench).await,
        }
    }
}
