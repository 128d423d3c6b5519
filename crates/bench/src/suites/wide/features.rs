//! A small workspace, through every interface.

use reqwest::Method;
use serde_json::json;

use super::{Office, PACE, file, helper_app};
use crate::{
    Bench,
    calls::{self, new_id},
    fakes::{STANDARD_ANSWER, Script},
    measure::{Cost, drive},
};

/// What the console's pages read, and a field of each answer.
const CONSOLE: [(&str, &str); 14] = [
    ("list-app-cards", ""),
    ("list-workspace-apps", "/apps/0"),
    ("list-runs", "/runs/0"),
    ("list-dispatch-approvals", "/approvals/0"),
    ("list-audit-log", "/entries/0"),
    ("list-people", "/people/0"),
    ("list-budgets", "/people/0"),
    ("list-vault-secrets", "/secrets/0"),
    ("list-jobs", "/jobs/0"),
    ("list-dreams", "/dreams"),
    ("list-messaging-platforms", "/platforms/0"),
    ("list-deliveries", "/deliveries"),
    ("list-mcp-app-access", "/apps/0"),
    ("get-app-context", "/instructions"),
];

pub(crate) async fn run(bench: &Bench) {
    let sql_app = [
        file("apps/sales/app.toml", r#"sql = "sqlite:sales.sql""#),
        file("apps/sales/sales.sql", "CREATE TABLE sales (day TEXT, n INTEGER); INSERT INTO sales VALUES ('Mon', 1);"),
    ];
    let office = Office::open(bench, sql_app.into_iter().chain([helper_app()])).await;
    chat(&office).await;
    protocols(&office).await;
    commands(&office).await;
    writes(&office).await;
    for (action, pointer) in CONSOLE {
        office.time_action(&format!("Console: `{action}`"), action, json!({}), pointer).await;
    }
    let run_id = office.subject.owner.action("list-runs", json!({})).await["runs"][0]["id"].take();
    office.time_action("Console: `get-run`", "get-run", json!({"id": run_id}), "/timeline/0").await;
    office.close().await;
}

async fn chat(office: &Office<'_>) {
    let (bench, owner, message) = (office.bench, &office.subject.owner, office.message(None));
    office.time_turn("Chat: an answer", "dispatch", &message).await;
    let delegation = office.message(Some(("call-agent", json!({"agent": "helper", "message": message}))));
    office.time_turn("Chat: a delegation", "dispatch", &delegation).await;
    let query = json!({"sql": "SELECT * FROM sales"});
    office.time_turn("Chat: a SQL query", "sales", &office.message(Some(("run-query", query.clone())))).await;
    office.time_action("HTTP: a SQL query", "sales/run-query", query, "/rows/0").await;
    office.time("Slack: a delegation", async |_| _ = bench.slack.ask(owner, &delegation).await).await;

    let paced = bench.model.learn(Script::answer(&STANDARD_ANSWER).paced(PACE.mul_f64(bench.options.scale)));
    let turn = async |_| owner.say(&new_id(), &paced, &STANDARD_ANSWER).await;
    let clients = bench.options.clients;
    Cost::of(&office.subject, drive(0..clients, clients, turn)).await.print("Chat: an answer with paced deltas");

    let upload = async |_| {
        let request = owner.request(Method::POST, "/agent-chat/attachments?name=notes.txt");
        assert!(calls::json(request.body("Some notes. ".repeat(10_000))).await["id"].is_string());
    };
    office.time("Chat: an upload of 120 KB", upload).await;
}

async fn protocols(office: &Office<'_>) {
    let message = office.message(None);
    office.time_mcp("MCP: the list of tools", "tools/list", json!({}), "/tools/0").await;
    office.time_tool("MCP: a SQL query", "sales__run-query", json!({"sql": "SELECT * FROM sales"}), "/rows/0").await;
    office.time_tool("MCP: `ask_app`", "ask_app", json!({"app": "helper", "message": message}), "/response").await;

    let params = || json!({"message": {"messageId": new_id(), "role": "ROLE_USER", "parts": [{"text": message}]}});
    let send = async |_| {
        let text = office.a2a("SendMessage", params()).await["task"]["artifacts"][0]["parts"][0]["text"].take();
        assert_eq!(text.as_str().map(str::trim_end), Some(STANDARD_ANSWER.trim_end()));
    };
    office.time("A2A: a message", send).await;
    let stream = async |_| {
        let last = office.a2a("SendStreamingMessage", params()).await;
        assert_eq!(last["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED");
    };
    office.time("A2A: a streamed message", stream).await;
    let list = async |_| assert!(office.a2a("ListTasks", json!({})).await["tasks"][0].is_object());
    office.time("A2A: the list of tasks", list).await;
}

/// The CPU is the server's. The command's own shows in the time.
async fn commands(office: &Office<'_>) {
    let message = office.message(None);
    for (arguments, expected) in
        [(["action", "list-workspace-apps"], "helper"), (["chat", &message], STANDARD_ANSWER.trim_end())]
    {
        let run = async |_| {
            let output = office.subject.command(&arguments).output().await.expect("a command");
            assert!(
                output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected),
                "{output:?}"
            );
        };
        office.time(&format!("Command: `{}`", arguments[0]), run).await;
    }
}

async fn writes(office: &Office<'_>) {
    let owner = &office.subject.owner;
    let secret = owner.action("create-vault-secret", json!({"credentialKey": "BENCH_KEY", "value": new_id()})).await;
    let rotate = async |_| office.act("update-vault-secret", &json!({"id": secret["id"], "value": new_id()}), "").await;
    office.time("Vault: a rotation", rotate).await;

    let job = format!("---\nschedule: 0 0 1 1 *\n---\n{}", office.message(None));
    owner.action("resource-write", json!({"path": "jobs/yearly.md", "content": job})).await;
    let fire =
        async |_| office.finished(&owner.action("run-job", json!({"id": "jobs/yearly.md"})).await["runId"]).await;
    office.time("Jobs: a run", fire).await;

    owner.action("create-workspace-resource", json!({"path": "context/rule.md", "content": "A rule"})).await;
    owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await;
    let approve = async |index| {
        let input = json!({"id": "context/rule.md", "content": format!("Rule {index}")});
        let pending =
            calls::body(owner.request(Method::POST, "/actions/update-workspace-resource").json(&input), 202).await;
        let pending: serde_json::Value = serde_json::from_slice(&pending).expect("JSON");
        owner.action("approve-dispatch-change", json!({"id": pending["approvalId"]})).await;
        office.finished(&pending["runId"]).await;
    };
    office.time("Approvals: asked, approved and applied", approve).await;
}
