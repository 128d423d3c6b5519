//! A server behind a host that freezes it whenever no request is open.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{body::Body, extract::Request, response::Response};
use futures::StreamExt;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use switchboard_testkit::{
    client::{Client, http},
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    platform::slack::FakeSlack,
    server::{OWNER, SETUP_TOKEN, Server},
    sink::Sink,
    wait::eventually,
};

use crate::{
    jobs::{JOB, fall_due},
    resources::write,
    support::{notes, notes_with},
};

const SECRET: &str = "only-the-scheduler-knows";

#[derive(Default)]
struct Instance {
    target: Option<(Pid, String)>,
    open_requests: usize,
}

/// Passes requests on. Like Lambda, it can keep a response back until it is whole.
#[derive(Clone)]
struct Host {
    url: String,
    instance: Arc<Mutex<Instance>>,
    tasks: Arc<AtomicUsize>,
}

struct OpenRequest(Arc<Mutex<Instance>>);

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut instance = self.0.lock();
        instance.open_requests -= 1;
        if instance.open_requests == 0 {
            let _ = kill_process(instance.target.as_ref().unwrap().0, Signal::STOP);
        }
    }
}

impl Host {
    async fn run(server: Server, buffers: bool) -> (Self, Server) {
        let (listener, url) = switchboard_testkit::bind().await;
        let host = Self { url, instance: Arc::default(), tasks: Arc::default() };
        let proxy = host.clone();
        let routes = axum::Router::new().fallback(async move |request: Request| proxy.pass_on(request, buffers).await);
        tokio::spawn(axum::serve(listener, routes).into_future());
        let mut server = server.with_env([("REQUEST_DRIVEN", "true"), ("TASK_SECRET", SECRET), ("APP_URL", &host.url)]);
        host.start(&mut server).await;
        (host, server)
    }

    async fn start(&self, server: &mut Server) {
        server.start().await;
        server.signal(Signal::STOP);
        self.instance.lock().target = Some((server.pid().unwrap(), server.url().into()));
    }

    async fn pass_on(&self, request: Request, buffers: bool) -> Response {
        let url = {
            let mut instance = self.instance.lock();
            instance.open_requests += 1;
            let (pid, url) = instance.target.clone().unwrap();
            let _ = kill_process(pid, Signal::CONT);
            url
        };
        let (open, (head, body)) = (OpenRequest(Arc::clone(&self.instance)), request.into_parts());
        self.tasks.fetch_add(usize::from(head.uri.path().ends_with("process-task")), Ordering::Relaxed);
        let request = http().request(head.method, format!("{url}{}", head.uri)).headers(head.headers);
        let answer = request.body(axum::body::to_bytes(body, usize::MAX).await.unwrap()).send().await.unwrap();
        let mut response = Response::builder().status(answer.status());
        *response.headers_mut().unwrap() = answer.headers().clone();
        response.headers_mut().unwrap().remove("transfer-encoding");
        let body = match buffers {
            true => Body::from(answer.bytes().await.unwrap()),
            false => Body::from_stream(answer.bytes_stream().inspect(move |_| _ = &open)),
        };
        response.body(body).unwrap()
    }

    async fn owner(&self) -> Client {
        Client::new(&self.url).register(OWNER, SETUP_TOKEN).await
    }

    async fn falls_asleep(&self) {
        eventually("the last request to end", async || (self.instance.lock().open_requests == 0).then_some(())).await;
    }

    async fn schedule(&self) {
        let scheduler = Client::new(&self.url).with_header("authorization", format!("Bearer {SECRET}"));
        assert_eq!(scheduler.post("/integrations/process-task", json!({})).await.ok(), json!({"status": "ok"}));
    }

    fn tasks(&self) -> usize {
        self.tasks.load(Ordering::Relaxed)
    }
}

fn send(to: &str) -> Reply {
    Reply::call("send-email", json!({"to": to, "body": "Hello"}))
}

async fn slack() -> FakeSlack {
    let slack = FakeSlack::start().await;
    slack.add_user("U1", OWNER);
    slack
}

on_both_databases! {
    async fn a_webhook_a_chat_and_a_call_are_each_seen_through_with_no_scheduler(database) {
        let (sink, slack) = (Sink::start().await, slack().await);
        let script = [send("ada"), Reply::error(529), Reply::text("Sent."), send("bo"), Reply::text("Sent again.")];
        let model = FakeModel::script(script).await;
        let buffers = database.url().starts_with("sqlite");
        let (host, _server) = Host::run(notes_with(&database, &model, &sink).with_env(slack.env()), buffers).await;
        let owner = host.owner().await;
        assert_eq!(host.tasks(), 0);

        slack.send(&host.url, &slack.direct_message("U1", "Tell Ada")).await.ok();
        slack.wait_for_text("Sent.").await;
        host.falls_asleep().await;
        assert_eq!(owner.say("Tell Bo").await.finished().await.text(), "Sent again.");
        host.falls_asleep().await;
        owner.action("send-email", json!({"to": "cy", "body": "Hello"})).await.ok();
        host.falls_asleep().await;
        assert_eq!((sink.received().len(), slack.posts().len(), host.tasks()), (3, 1, 3));
    }

    async fn a_long_run_goes_on_from_request_to_request_and_repeats_nothing(database) {
        let (sink, slack, gate) = (Sink::start().await, slack().await, Gate::new());
        let model = FakeModel::script([send("ada"), send("bo").hold(&gate), Reply::text("Both sent.")]).await;
        let server = notes_with(&database, &model, &sink).with_env(slack.env()).with_env([("TASK_TIME_LIMIT", "1")]);
        let (host, _server) = Host::run(server, false).await;
        host.owner().await;

        slack.send(&host.url, &slack.direct_message("U1", "Tell both")).await.ok();
        eventually("a third request", async || (host.tasks() >= 3).then_some(())).await;
        gate.open();
        slack.wait_for_text("Both sent.").await;
        host.falls_asleep().await;
        assert_eq!((sink.received().len(), model.requests().len()), (2, 3));
        assert!(!model.requests()[2].mentions("<resume>"));
    }

    async fn the_scheduler_sweeps_up_a_stuck_run_and_a_due_job(database) {
        let (sink, gate) = (Sink::start().await, Gate::new());
        let model = FakeModel::script([send("ada"), Reply::text("Lost").hold(&gate), Reply::text("Sent."), Reply::text("The digest")]).await;
        let (host, mut server) = Host::run(notes_with(&database, &model, &sink), false).await;
        let owner = host.owner().await;
        write(&owner, "personal", "jobs/digest.md", JOB).await;

        let run_id = owner.say("Tell Ada").await.run_id;
        gate.reached().await;
        server.kill().await;
        host.falls_asleep().await;
        host.start(&mut server).await;
        host.schedule().await;
        assert_eq!(owner.watch(&run_id, 0).await.finished().await.text(), "Sent.");

        host.falls_asleep().await;
        fall_due(&database).await;
        host.schedule().await;
        assert_eq!(owner.action("list-jobs", json!({})).await.ok()["jobs"][0]["lastRun"]["status"], "done");
        assert_eq!(sink.received().len(), 1);
    }
}

/// The request that follows goes to another instance, as it always does on Lambda.
#[tokio::test(flavor = "multi_thread")]
async fn at_the_time_limit_a_run_stops_at_a_commit_and_another_instance_goes_on() {
    let (database, sink, gate) = (Database::postgres().await, Sink::start().await, Gate::new());
    let model = FakeModel::script([send("ada").hold(&gate), Reply::text("Sent.")]).await;
    let (host, _next) = Host::run(notes_with(&database, &model, &sink), false).await;
    let settings = [("REQUEST_DRIVEN", "true"), ("TASK_SECRET", SECRET), ("TASK_TIME_LIMIT", "1")];
    let nowhere = Sink::start().await;
    let taker = notes_with(&database, &model, &sink).with_env(settings).with_env([("APP_URL", nowhere.url())]);
    let taker = taker.started().await;
    let first =
        notes_with(&database, &model, &sink).with_env(settings).with_env([("APP_URL", &host.url)]).started().await;
    let owner = taker.owner().await;
    let run_id = owner.say("Tell Ada").await.run_id;

    let scheduler = first.anonymous().with_header("authorization", format!("Bearer {SECRET}"));
    let limit_passes = async {
        eventually("the next request", async || (host.tasks() == 1).then_some(())).await;
        host.falls_asleep().await;
        gate.open();
    };
    tokio::join!(scheduler.post("/integrations/process-task", json!({})), limit_passes).0.ok();

    assert_eq!(owner.watch(&run_id, 0).await.finished().await.text(), "Sent.");
    assert_eq!((sink.received().len(), model.requests().len(), host.tasks()), (1, 2, 2));
}

#[tokio::test]
async fn the_route_wants_the_secret_and_the_mode_wants_its_settings() {
    let nowhere = Sink::start().await;
    let on = [("REQUEST_DRIVEN", "true"), ("APP_URL", nowhere.url()), ("TASK_SECRET", SECRET)];
    let server = notes().with_env(on).started().await;
    for token in ["", "wrong", &SECRET[1..], &format!("{}.00", switchboard_testkit::platform::now())] {
        let caller = server.anonymous().with_header("authorization", format!("Bearer {token}"));
        caller.post("/integrations/process-task", json!({})).await.assert_error(401, "TASK_SECRET");
    }
    for (name, value) in [("APP_URL", ""), ("TASK_SECRET", "short"), ("REQUEST_DRIVEN", "maybe")] {
        let ran = notes().with_env(on).with_env([(name, value)]).run(&["serve"], "").await;
        assert!(ran.code == Some(1) && ran.stderr.contains(name), "{ran:?}");
    }
}
