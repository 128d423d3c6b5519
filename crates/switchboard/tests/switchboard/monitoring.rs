//! Logs, metrics, traces and probes, as an operator's tools read them.

use std::sync::Arc;

use axum::{Router, http::HeaderMap, routing::post};
use bytes::Bytes;
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value},
};
use parking_lot::Mutex;
use prost::Message;
use rustix::process::Signal;
use serde_json::{Value, json};
use switchboard_testkit::{
    database::{Database, PostgresServer},
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    platform::{Fault, mail::FakeSendGrid, mail::Mail},
    server::{OWNER, Server},
    sink::Sink,
    wait::eventually,
};

use crate::support::{notes, notes_with, switchboard};

const TOKEN: &str = "for-prometheus-alone";

/// An OTLP/HTTP collector. It keeps each span as one flat object, with its own and its resource's attributes.
#[derive(Clone, Default)]
struct Collector {
    url: String,
    spans: Arc<Mutex<Vec<Value>>>,
}

impl Collector {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let collector = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let own = collector.clone();
        let take = move |headers: HeaderMap, body: Bytes| async move {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            assert_eq!(headers["authorization"], "Bearer for-the-collector");
            own.keep(ExportTraceServiceRequest::decode(body).unwrap());
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/v1/traces", post(take))).into_future());
        collector
    }

    fn keep(&self, request: ExportTraceServiceRequest) {
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        for batch in request.resource_spans {
            for span in batch.scope_spans.iter().flat_map(|scope| &scope.spans) {
                let mut kept = json!({
                    "name": span.name, "trace": hex(&span.trace_id), "id": hex(&span.span_id), "parent": hex(&span.parent_span_id),
                    "start": span.start_time_unix_nano, "status": span.status.as_ref().map(|it| it.code),
                });
                for KeyValue { key, value, .. } in
                    batch.resource.iter().flat_map(|it| &it.attributes).chain(&span.attributes)
                {
                    kept[key] = match value.clone().unwrap().value.unwrap() {
                        any_value::Value::StringValue(text) => text.into(),
                        any_value::Value::IntValue(number) => number.into(),
                        other => format!("{other:?}").into(),
                    };
                }
                self.spans.lock().push(kept);
            }
        }
    }

    /// Half of it is in `.env`, which the SDK does not read by itself.
    fn connect(&self, server: Server) -> Server {
        let file = format!(
            "OTEL_EXPORTER_OTLP_ENDPOINT={}/\nOTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20for-the-collector",
            self.url
        );
        server.with_file(".env", file).with_env([("OTEL_BSP_SCHEDULE_DELAY", "20")])
    }

    async fn wait_for(&self, count: usize) -> Vec<Value> {
        eventually("spans", async || Some(self.spans.lock().clone()).filter(|spans| spans.len() >= count)).await
    }
}

/// The names of the spans below `parent`, in the order they began, each with its own in brackets.
fn tree(spans: &[Value], parent: &Value) -> String {
    let mut children: Vec<_> = spans.iter().filter(|span| span["parent"] == *parent).collect();
    // Times from the ledger are whole milliseconds by another clock, so only like is ordered with like.
    children.sort_by_key(|span| (span["gen_ai.operation.name"].to_string(), span["start"].as_u64()));
    let describe = |span: &&Value| format!("{}[{}]", span["name"].as_str().unwrap(), tree(spans, &span["id"]));
    children.iter().map(describe).collect::<Vec<_>>().join(", ").replace("[]", "")
}

fn named<'a>(spans: &'a [Value], name: &str) -> &'a Value {
    spans.iter().find(|span| span["name"] == name).expect(name)
}

async fn scrape(server: &Server) -> String {
    let prometheus = server.anonymous().with_header("authorization", format!("Bearer {TOKEN}"));
    prometheus.get("/metrics").await.ok().as_str().unwrap().into()
}

/// Waits until a scrape has each of these samples.
async fn until_samples(server: &Server, samples: &[&str]) {
    for sample in samples {
        let line = format!("\nswitchboard_{sample}\n");
        eventually(sample, async || scrape(server).await.contains(&line).then_some(())).await;
    }
}

#[tokio::test]
async fn one_trace_spans_a_local_child_a_remote_agent_and_a_resume_on_another_node() {
    let (collector, database, gate) = (Collector::start().await, Database::postgres().await, Gate::new());
    let (far_database, sink, held) = (Database::sqlite(), Sink::start().await, gate.clone());
    let model = FakeModel::start(move |request| match (request.has_tool("call-agent"), request.results().len()) {
        (true, 0) => Reply::call("call-agent", json!({"agent": "helper", "message": "CANARY"})).usage(70, 20, 5),
        (true, 1) => Reply::call("call-agent", json!({"agent": "notes", "message": "CANARY"})).hold(&held),
        (false, 0) if request.has_tool("add-note") => Reply::call("add-note", json!({"wrong": "CANARY"})),
        _ => Reply::text("CANARY"),
    })
    .await;
    let shared = |server| collector.connect(server).with_env([("A2A_SECRET", "known-to-both")]);
    let far = shared(notes_with(&far_database, &model, &sink)).with_env([("OTEL_SERVICE_NAME", "far")]).started().await;
    far.owner().await;
    let node = |name: &str| {
        let server = shared(switchboard()).with_env(model.env()).with_file("apps/helper/AGENTS.md", "Help.");
        let server = server.with_file("apps/notes/app.toml", format!("a2a = '{}'", far.url()));
        let server = server.with_env([("OTEL_RESOURCE_ATTRIBUTES", format!("service.instance.id={name}"))]);
        server.with_env([("DATABASE_URL", database.url()), ("SECRETS_ENCRYPTION_KEY", &"1".repeat(64))]).started()
    };
    let mut first = node("first").await;
    let run_id = first.owner().await.say("CANARY").await.run_id;
    gate.reached().await;
    collector.wait_for(4).await;
    first.kill().await;
    gate.open();
    let _second = node("second").await;

    let spans = collector.wait_for(12).await;
    assert_eq!(
        tree(&spans, &json!("")).replace(" fake-model", ""),
        "invoke_agent dispatch[chat, chat, chat, execute_tool call-agent[invoke_agent helper[chat]], \
         execute_tool call-agent[invoke_agent notes[chat, chat, execute_tool add-note]]]"
    );
    assert!(spans.iter().all(|span| span["trace"] == run_id) && !json!(spans).to_string().contains("CANARY"));
    let [root, chat, remote, failed] =
        ["invoke_agent dispatch", "chat fake-model", "invoke_agent notes", "execute_tool add-note"]
            .map(|it| named(&spans, it));
    assert_eq!(json!([root["service.instance.id"], root["switchboard.run.interruptions"]]), json!(["second", 1]));
    assert_eq!(
        json!([chat["service.instance.id"], chat["service.name"], remote["service.name"]]),
        json!(["first", "switchboard", "far"])
    );
    let usage =
        ["input_tokens", "cache_read.input_tokens", "output_tokens"].map(|it| &chat[format!("gen_ai.usage.{it}")]);
    assert_eq!(json!(usage), json!([70, 20, 5]));
    assert_eq!(
        json!([failed["status"], failed["error.type"], failed["gen_ai.tool.name"]]),
        json!([2, "failed", "add-note"])
    );
}

#[tokio::test]
async fn a_callers_trace_is_joined_or_left_out_as_it_asks_and_a_ratio_samples_the_rest() {
    let (collector, model) = (Collector::start().await, FakeModel::start(|_| Reply::text("Hi")).await);
    let sampling = [("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"), ("OTEL_TRACES_SAMPLER_ARG", "0.5")];
    // Only the shutdown exports.
    let server = collector.connect(notes()).with_env(sampling).with_env([("OTEL_BSP_SCHEDULE_DELAY", "600000")]);
    let mut server = server.with_env(model.env()).started().await;
    let owner = server.owner().await;
    let (sampled, unsampled, parent) = ("a".repeat(32), "b".repeat(32), "c".repeat(16));
    for header in [format!("00-{sampled}-{parent}-01"), format!("00-{unsampled}-{parent}-00")] {
        owner.with_header("traceparent", header).say("Hello").await.finished().await;
    }
    for _ in 0..40 {
        owner.with_header("traceparent", "nonsense").say("Hello").await.finished().await;
    }
    server.signal(Signal::TERM);
    assert!(server.exited().await.success());

    let spans = collector.spans.lock().clone();
    assert_eq!(tree(&spans, &json!(parent)), "invoke_agent notes[chat fake-model]");
    assert_eq!(spans[0]["trace"], sampled);
    let roots = spans.iter().filter(|span| span["parent"] == "").count();
    assert!((1..40).contains(&roots) && spans.len() == 2 + roots * 2, "{roots} of {}", spans.len());
}

on_both_databases! {
    async fn metrics_count_what_happened_and_take_no_label_from_a_caller(database) {
        let (sink, gate, mail) = (Sink::start().await, Gate::new(), FakeSendGrid::start().await);
        let model = FakeModel::script([
            Reply::call("send-email", json!({"to": "ada", "body": "Hi"})),
            Reply::call("CANARY", json!({})).usage(100, 40, 7),
            Reply::text("Done").usage(10, 0, 3).hold(&gate),
            Reply::error(401),
        ])
        .await;
        let server = notes_with(&database, &model, &sink).with_env(mail.env());
        let mut server = server.with_env([("METRICS_TOKEN", TOKEN), ("AGENT_CONCURRENCY", "1")]).started().await;
        let owner = server.owner().await;
        owner.get("/metrics").await.assert_error(401, "METRICS_TOKEN");
        owner.with_header("authorization", "Bearer wrong").get("/metrics").await.assert_error(401, "METRICS_TOKEN");

        sink.hold(true);
        owner.say("Tell Ada").await;
        sink.wait_for(1).await;
        server.crash_and_restart().await;
        gate.reached().await;
        mail.fail_next(Fault::Reject);
        let form = FakeSendGrid::form(&Mail::new(OWNER, "Hello"), true);
        FakeSendGrid::request(server.url(), form).send().await.unwrap();
        until_samples(&server, &["queue_depth 1.0", "runs_active 1.0", "unknown_outcomes_total 1", "database_up 1"]).await;
        eventually("an age", async || (!scrape(&server).await.contains("queue_age_seconds 0.0\n")).then_some(())).await;
        gate.open();

        owner.in_app("notes").action("list-notes", json!({})).await.ok();
        owner.action("add-note", json!({"text": "CANARY"})).await.ok();
        owner.action("CANARY", json!({})).await.assert_error(404, "");
        owner.get("/CANARY").await.assert_error(404, "");
        owner.request("CANARY".parse().unwrap(), "/health").send().await.unwrap();
        let id = format!("anthropic/{}", FakeModel::MODEL);
        until_samples(&server, &[
            r#"runs_total{app="notes",surface="chat",outcome="done"} 1"#,
            r#"runs_total{app="notes",surface="email",outcome="failed"} 1"#,
            "run_interruptions_total 1",
            r#"calls_total{app="notes",action="send-email",outcome="unknown"} 1"#,
            r#"calls_total{app="notes",action="other",outcome="failed"} 1"#,
            r#"calls_total{app="notes",action="list-notes",outcome="succeeded"} 1"#,
            r#"calls_total{app="notes",action="add-note",outcome="succeeded"} 1"#,
            &format!(r#"model_requests_total{{model="{id}",outcome="refused"}} 1"#),
            &format!(r#"model_duration_seconds_count{{model="{id}"}} 2"#),
            &format!(r#"model_tokens_total{{model="{id}",type="input"}} 110"#),
            r#"http_requests_total{method="POST",route="/_agent-native/actions/{id}",status="200"} 2"#,
            r#"http_requests_total{method="GET",route="other",status="404"} 1"#,
            "open_unknown_outcomes 1.0",
            "outbox_undelivered 1.0",
            "queue_age_seconds 0.0",
        ])
        .await;
        assert!(!scrape(&server).await.contains("CANARY"));
    }
}

#[tokio::test]
async fn a_node_lives_on_and_is_not_ready_without_its_database_or_while_it_stops() {
    let postgres = PostgresServer::start();
    let server =
        notes().with_env([("DATABASE_URL", &*postgres.url("postgres")), ("METRICS_TOKEN", TOKEN)]).started().await;
    let probe = server.anonymous();
    probe.get("/ready").await.ok();
    drop(postgres);
    let refusal = eventually("a refusal", async || Some(probe.get("/ready").await).filter(|it| it.status != 200)).await;
    refusal.assert_error(503, "the database does not answer");
    probe.get("/health").await.ok();
    until_samples(&server, &["database_up 0", "unknown_outcomes_total 0"]).await;

    let server = notes().with_env([("SHUTDOWN_DELAY", "600")]).started().await;
    let owner = server.owner().await;
    owner.get("/metrics").await.assert_error(404, "set METRICS_TOKEN");
    server.signal(Signal::TERM);
    let refusal = eventually("a refusal", async || Some(owner.get("/ready").await).filter(|it| it.status != 200)).await;
    refusal.assert_error(503, "shutting down");
    owner.action("add-note", json!({"text": "still served"})).await.ok();
}

#[tokio::test]
async fn a_log_line_names_its_run_and_holds_no_secret_however_it_was_escaped() {
    let secret = r#"pa"ss\w0rd-CANARY"#;
    for format in ["json", "text"] {
        let echo = json!({"error": {"message": format!("not {secret}, nor {}", json!(secret))}});
        let model = FakeModel::script([Reply::error_with_body(400, echo)]).await;
        let settings = [("LOG_FORMAT", format), ("LOG_LEVEL", "warn"), ("CRM_PASSWORD", secret)];
        let server = notes().with_env(model.env()).with_env(settings).started().await;
        let run_id = server.owner().await.say("Hello").await.run_id;
        let find = async || server.log().lines().find(|line| line.contains("the run failed")).map(String::from);
        let line = eventually("the failure", find).await;
        assert!(line.contains(&run_id) && line.matches("[secret CRM_PASSWORD]").count() == 2, "{line}");
        assert!(!server.log().contains("CANARY"));
        if format == "json" {
            let line: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(
                json!([line["level"], line["message"], line["run_id"]]),
                json!(["warn", "the run failed", run_id])
            );
        }
    }
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_a_collector_that_fails_stops_nothing() {
    let (collector, model) = (Collector::start().await, FakeModel::script([Reply::text("Hi")]).await);
    for (name, value) in [
        ("LOG_FORMAT", "xml"),
        ("METRICS_TOKEN", "short"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:4318"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "Authorization: x"),
        ("OTEL_TRACES_SAMPLER", "often"),
    ] {
        let ran = collector.connect(notes()).with_env([(name, value)]).run(&["serve"], "").await;
        assert!(ran.code == Some(1) && ran.stderr.contains(name), "{ran:?}");
    }
    let elsewhere = [("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/elsewhere", collector.url))];
    let server = collector.connect(notes()).with_env(model.env()).with_env(elsewhere).started().await;
    assert_eq!(server.owner().await.say("Hello").await.finished().await.text(), "Hi");
    eventually("a warning", async || server.log().contains("cannot export traces").then_some(())).await;
}
