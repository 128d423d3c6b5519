//! Asking an app's agent.

use serde_json::{Value, json};
use switchboard_testkit::{
    client::Events,
    model::{FakeModel, Gate, Reply},
    wait::eventually,
};

use super::{Mcp, select_apps, workspace};

/// Dispatch passes a message to the app that it names, which runs a query.
async fn analysts() -> FakeModel {
    FakeModel::start(|request| match (request.last_results().first(), request.has_tool("run-query")) {
        (None, true) => Reply::call("run-query", json!({"sql": "SELECT app, n FROM t"})),
        (None, false) => {
            let agent = if request.last_user_text().ends_with("stock") { "stock" } else { "sales" };
            Reply::call("call-agent", json!({"agent": agent, "message": "Count"}))
        }
        (Some(_), _) if request.mentions("may reach") => Reply::text("Out of reach."),
        (Some(_), _) => Reply::text("Two rows."),
    })
    .await
}

#[tokio::test]
async fn ask_app_reports_progress_and_answers_with_the_chart() {
    let model = analysts().await;
    let server = workspace().with_env(model.env()).started().await;
    let mcp = Mcp::of(&server, &server.owner().await).await;
    let call =
        json!({"name": "ask_app", "arguments": {"app": "sales", "message": "Count"}, "_meta": {"progressToken": "p"}});
    let mut events = Events::of(mcp.request("tools/call", call)).await;
    while events.next().await.is_some() {}

    let (answer, reports) = events.seen.split_last().unwrap();
    assert!(!reports.is_empty() && reports.iter().all(|it| it["params"]["progressToken"] == "p"), "{reports:?}");
    let task = &answer["result"]["structuredContent"];
    assert_eq!((&task["status"], &task["response"]), (&json!("completed"), &json!("Two rows.")));
    assert_eq!(task["data"]["rows"], json!([["sales", 1], ["other", 2]]));

    mcp.call("ask_app", json!({"app": "sales", "message": "Again", "threadId": task["threadId"]})).await;
    assert!(model.requests().last().unwrap().mentions("Two rows."));
}

#[tokio::test]
async fn a_slow_request_returns_a_handle_that_outlives_the_server() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("At last.").hold(&held)).await;
    let mut server = workspace().with_env(model.env()).started().await;
    let owner = server.owner().await;
    let mcp = Mcp::of(&server, &owner).await;
    let task = mcp.call("ask_app", json!({"app": "sales", "message": "Think", "maxWaitMs": 1})).await;
    assert_eq!(task["status"], "working");
    assert!(task["next"].as_str().unwrap().contains("ask_app_status"));

    model.wait_for_requests(1).await;
    server.crash_and_restart().await;
    gate.open();
    let handle = json!({"taskId": task["taskId"]});
    assert_eq!(mcp.call("ask_app_status", handle.clone()).await["response"], "At last.");

    let other = Mcp::of(&server, &server.invite(&owner, "ada@example.test", "admin").await).await;
    assert!(other.refusal("ask_app_status", handle.clone()).await.contains("no task"));
    assert!(mcp.in_app("stock").refusal("ask_app_status", handle).await.contains("no app"));
    let chat = owner.in_app("sales").say("Between us").await.finished().await;
    assert!(mcp.refusal("ask_app_status", json!({"taskId": chat.run_id})).await.contains("no task"));
    let into_chat = json!({"app": "sales", "message": "What did I say?", "threadId": chat.thread_id});
    assert!(mcp.refusal("ask_app", into_chat).await.contains("threadId"));
}

#[tokio::test]
async fn dispatch_is_no_way_into_an_app_that_was_not_granted() {
    let model = analysts().await;
    let server = workspace().with_env(model.env()).started().await;
    let owner = server.owner().await;
    select_apps(&owner, &["dispatch", "sales"]).await;
    let mcp = Mcp::of(&server, &owner).await;
    assert_eq!(mcp.call("ask_app", json!({"message": "Ask stock"})).await["response"], "Out of reach.");
    assert!(model.requests().iter().all(|request| !request.has_tool("run-query")));
    assert_eq!(mcp.call("ask_app", json!({"message": "Ask sales"})).await["data"]["rows"][0][0], "sales");
}

#[tokio::test]
async fn a_job_is_no_way_into_an_app_that_was_not_granted() {
    let model = FakeModel::start(|request| match request.results().first() {
        None if request.has_tool("call-agent") => {
            Reply::call("call-agent", json!({"agent": "stock", "message": "Count"}))
        }
        _ => Reply::text("Done."),
    })
    .await;
    let server = workspace().with_env(model.env()).started().await;
    let owner = server.owner().await;
    select_apps(&owner, &["dispatch", "sales"]).await;
    let mcp = Mcp::of(&server, &owner).await;
    let job = |name| json!({"path": format!("jobs/{name}.md"), "content": "---\nschedule: 0 9 29 2 *\n---\nAsk stock"});
    let delegation = async |started: Value| {
        owner.watch(started["runId"].as_str().unwrap(), 0).await.finished().await.of_type("tool_done")[0].to_string()
    };
    let in_person = async |name| owner.action("run-job", json!({"id": job(name)["path"]})).await.ok();

    mcp.try_call("dispatch__resource-write", job("theirs")).await.ok();
    let approvals = owner.action("list-dispatch-approvals", json!({})).await.ok();
    owner.action("approve-dispatch-change", json!({"id": approvals["approvals"][0]["id"]})).await.ok();
    eventually("the job", async || owner.action("list-jobs", json!({})).await.ok()["jobs"].get(0).map(drop)).await;
    assert!(delegation(in_person("theirs").await).await.contains("may reach"));

    owner.action("resource-write", job("mine")).await.ok();
    assert!(delegation(mcp.call("dispatch__run-job", json!({"id": "jobs/mine.md"})).await).await.contains("may reach"));
    assert!(delegation(in_person("mine").await).await.contains("Done."));
    owner.in_app("stock").action("resource-write", job("there")).await.ok();
    assert!(mcp.refusal("dispatch__run-job", json!({"id": "jobs/there.md"})).await.contains("may not reach"));
}
