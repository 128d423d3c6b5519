//! Measures a server that has the routes and settings of `notes serve`, and checks every answer. Linux only.
//!
//! ```sh
//! cargo build --release --bins --example bench
//! target/release/examples/bench target/release/notes serve
//! ```

use std::{
    net::TcpListener,
    process::Stdio,
    time::{Duration, Instant},
};

use clap::{Parser, ValueEnum};
use futures::{StreamExt, stream};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use switchboard_engine::new_id;
use switchboard_testkit::{
    client::{Answer, Events},
    model::{FakeModel, Reply},
    platform::slack::FakeSlack,
    server::{OWNER, PASSWORD, SETUP_TOKEN},
    wait::eventually,
};

const DELTAS: usize = 200;

#[derive(Parser)]
struct Options {
    /// Requests under way at once
    #[arg(long, default_value_t = 32)]
    clients: usize,
    /// Turns and Slack events to measure; actions get ten times as many
    #[arg(long, default_value_t = 2_000)]
    count: usize,
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "turn,read,write,slack")]
    only: Vec<Load>,
    /// The server's command. It gets this process's environment too
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Load {
    /// A message in a new thread; the model calls `add-note`, then streams 200 deltas
    Turn,
    Read,
    Write,
    /// The same turn, from a signed event to the posted reply
    Slack,
}

struct Subject {
    url: String,
    pid: u32,
    http: reqwest::Client,
    cookie: String,
    slack: FakeSlack,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let options = Options::parse();
    let model = FakeModel::start(|request| match request.last_results().len() {
        0 => Reply::call("add-note", json!({"text": "buy milk"})),
        _ => Reply::deltas(["word "; DELTAS]),
    });
    let (model, slack, data) =
        (model.await.without_recording(), FakeSlack::start().await, tempfile::tempdir().unwrap());
    slack.add_user("U1", OWNER);
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();

    let mut command = tokio::process::Command::new(&options.command[0]);
    command.args(&options.command[1..]).envs(model.env()).envs(slack.env()).env("DATA_DIR", data.path());
    command.envs([("PORT", port.as_str()), ("SETUP_TOKEN", SETUP_TOKEN)]).stdout(Stdio::null()).kill_on_drop(true);
    let (url, http) = (format!("http://127.0.0.1:{port}"), reqwest::Client::builder().no_proxy().build().unwrap());
    let (started, server) = (Instant::now(), command.spawn().unwrap());
    let mut subject = Subject { url, pid: server.id().unwrap(), http, cookie: String::new(), slack };
    eventually("the server", async || subject.request(Method::GET, "/health").send().await.ok()).await;
    println!("first answer after {:.0?}, on an empty database; {} MB idle", started.elapsed(), subject.megabytes());
    subject.sign_in().await;

    for &load in &options.only {
        let count = options.count * if matches!(load, Load::Read | Load::Write) { 10 } else { 1 };
        subject.drive(load, count / 10, options.clients).await;
        let (cpu, began) = (subject.cpu(), Instant::now());
        let mut waits = subject.drive(load, count, options.clients).await;
        let (cpu, rate) = ((subject.cpu() - cpu) / count as u32, count as f64 / began.elapsed().as_secs_f64());
        waits.sort();
        let (p50, p99, memory) = (waits[count / 2], waits[count * 99 / 100], subject.megabytes());
        println!("{load:?}: {cpu:.2?} of CPU each, {rate:.0} a second, p50 {p50:.1?}, p99 {p99:.1?}, {memory} MB");
    }
}

impl Subject {
    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/_agent-native{path}", self.url)).header("cookie", &self.cookie)
    }

    async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    /// A peer may have no sign-in, or several cookies.
    async fn sign_in(&mut self) {
        let credentials = json!({"email": OWNER, "password": PASSWORD, "token": SETUP_TOKEN});
        self.post("/auth/register", credentials.clone()).await;
        let headers = self.post("/auth/login", credentials).await.headers;
        let cookies = headers.get_all("set-cookie").iter().filter_map(|line| line.to_str().ok()?.split(';').next());
        self.cookie = cookies.collect::<Vec<_>>().join("; ");
    }

    /// Returns how long each request waited: for its whole answer, or for Slack its acknowledgement.
    async fn drive(&self, load: Load, count: usize, clients: usize) -> Vec<Duration> {
        let (replied, replies) = tokio::sync::broadcast::channel(4 * clients);
        self.slack.on_post(move |_, post| {
            let is_whole = post.text.matches("word").count() == DELTAS;
            drop(is_whole.then(|| replied.send(post.chat)));
            async { true }
        });
        let one = async |_| {
            let began = Instant::now();
            match load {
                Load::Turn => {
                    let body = json!({"message": "Note that we need milk", "threadId": new_id(), "turnId": new_id()});
                    let events = Events::of(self.request(Method::POST, "/agent-chat").json(&body)).await;
                    assert_eq!(events.finished().await.text(), "word ".repeat(DELTAS));
                }
                Load::Read => {
                    assert!(
                        Answer::to(self.request(Method::GET, "/actions/list-notes")).await.ok()["notes"].is_array()
                    );
                }
                Load::Write => {
                    assert!(self.post("/actions/add-note", json!({"text": "milk"})).await.ok()["id"].is_i64())
                }
                Load::Slack => {
                    let (channel, mut replies) = (format!("C{}", new_id().to_uppercase()), replies.resubscribe());
                    let event = self.slack.mention("U1", &channel, None, "Note that we need milk");
                    self.slack.send(&self.url, &event).await.ok();
                    let acknowledged = began.elapsed();
                    while replies.recv().await.expect("every reply") != channel {}
                    return acknowledged;
                }
            }
            began.elapsed()
        };
        stream::iter(0..count).map(one).buffer_unordered(clients).collect().await
    }

    /// User and system time. Linux reports it in hundredths of a second.
    fn cpu(&self) -> Duration {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.pid)).unwrap();
        let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2).map(|it| it.parse::<u64>().unwrap());
        Duration::from_millis(10 * ticks.sum::<u64>())
    }

    fn megabytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap();
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
    }
}
