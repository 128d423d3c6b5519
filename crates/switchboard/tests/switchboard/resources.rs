use serde_json::{Value, json};
use switchboard_testkit::{
    client::Client,
    database::Database,
    model::{FakeModel, Gate, Reply, Request},
    on_both_databases,
    platform::slack::FakeSlack,
    server::{OWNER, Server},
};

use crate::support::switchboard;

/// A workspace with two apps, an owner and a member.
pub(crate) struct Team {
    pub(crate) server: Server,
    pub(crate) model: FakeModel,
    pub(crate) owner: Client,
    pub(crate) member: Client,
}

/// Makes the call that a message such as `resource-read {"path": "x"}` spells out, and answers with its result. It answers
/// any other message with its instructions.
pub(crate) fn obedient(request: &Request) -> Reply {
    let text = request.last_user_text().lines().last().unwrap_or_default().to_owned();
    let call = text.split_once(' ').and_then(|(tool, input)| Some((tool, serde_json::from_str::<Value>(input).ok()?)));
    match (request.last_results().first(), call) {
        (Some(result), _) => Reply::text(&result.content),
        (None, Some((tool, input))) => Reply::call(tool, input),
        (None, None) => Reply::text(&request.system),
    }
}

impl Team {
    pub(crate) async fn on(database: &Database) -> Self {
        Self::with(database, FakeModel::start(obedient).await).await
    }

    pub(crate) async fn with(database: &Database, model: FakeModel) -> Self {
        let server =
            switchboard().with_file("apps/crm/AGENTS.md", "You keep the CRM.").with_file("apps/docs/AGENTS.md", "");
        let server = server.with_env(model.env()).with_env([("DATABASE_URL", database.url()), ("LOG_LEVEL", "trace")]);
        let server = server.with_env([("SECRETS_ENCRYPTION_KEY", "1".repeat(64))]).started().await;
        let owner = server.owner().await;
        let member = server.invite(&owner, "member@example.test", "member").await;
        Self { server, model, owner, member }
    }
}

pub(crate) async fn answer(person: &Client, message: &str) -> String {
    person.say(message).await.finished().await.text()
}

pub(crate) async fn by_agent(person: &Client, tool: &str, input: Value) -> String {
    answer(person, &format!("{tool} {input}")).await
}

/// The same for a call that must wait for this person, who approves it.
pub(crate) async fn approved(person: &Client, tool: &str, input: Value) {
    let mut run = person.say(&format!("{tool} {input}")).await;
    person.action("approve-dispatch-change", json!({"id": run.until("approval_required").await["id"]})).await.ok();
    run.finished().await;
}

pub(crate) async fn write(person: &Client, scope: &str, path: &str, content: &str) -> Value {
    let action = if scope == "all" { "create-workspace-resource" } else { "resource-write" };
    person.action(action, json!({"path": path, "content": content, "scope": scope})).await.ok()
}

pub(crate) async fn read(person: &Client, path: &str) -> Value {
    person.action("resource-read", json!({"path": path})).await.body["content"].take()
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let places: Vec<_> =
        parts.iter().map(|part| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}"))).collect();
    assert!(places.is_sorted(), "{parts:?} are out of order in {text}");
}

on_both_databases! {
    async fn the_narrower_scope_wins_but_no_personal_file_cancels_an_instruction(database) {
        let team = Team::on(&database).await;
        let (owner, member) = (&team.owner.in_app("crm"), &team.member.in_app("crm"));
        for (person, scope) in [(&team.owner, "all"), (owner, "shared"), (member, "personal")] {
            write(person, scope, "context/tone.md", &format!("Tone of {scope}")).await;
            write(person, scope, "AGENTS.md", &format!("Agents of {scope}")).await;
            write(person, scope, "instructions/rules.md", &format!("Rules of {scope}")).await;
        }
        let only_docs = json!({"path": "instructions/docs.md", "content": "Only docs", "scope": "selected", "apps": ["docs"]});
        team.owner.action("create-workspace-resource", only_docs).await.ok();

        let tones = [read(&team.owner, "context/tone.md").await, read(owner, "context/tone.md").await, read(member, "context/tone.md").await];
        assert_eq!(tones, ["Tone of all", "Tone of shared", "Tone of personal"]);
        let prompt = answer(member, "hi").await;
        assert_in_order(&prompt, &["You keep the CRM", "Agents of all", "Agents of shared", "Rules of shared", "Agents of personal"]);
        assert!(prompt.contains("context/tone.md: Tone of personal") && !prompt.contains("Rules of all") && !prompt.contains("Only docs"));
        let context = member.action("get-app-context", json!({})).await.ok();
        assert_eq!(prompt.split("\n\nToday is").next().unwrap(), context["instructions"]);
        assert_eq!(json!(team.model.requests()[0].tool_names()), context["tools"]);
        assert_in_order(&answer(&member.in_app("docs"), "hi").await, &["Only docs", "Rules of all", "Rules of personal"]);
        assert!(!answer(owner, "hi").await.contains("of personal"));

        let theirs = json!({"path": "context/tone.md", "appId": "crm", "person": "member@example.test"});
        let layers = team.owner.action("resource-effective", theirs).await.ok()["layers"].take();
        let layers: Vec<_> = layers.as_array().unwrap().iter().map(|it| json!([it["applies"], it["content"]])).collect();
        assert_eq!(json!(layers), json!([[false, "Tone of all"], [false, "Tone of shared"], [true, null]]));
        for (action, scope) in [("resource-write", "shared"), ("create-workspace-resource", "all")] {
            let mine = json!({"path": "instructions/rules.md", "content": "None", "scope": scope});
            team.member.action(action, mine).await.assert_error(403, "only an admin");
        }
    }

    async fn every_edit_is_a_version_and_a_stale_one_is_a_conflict(database) {
        let Team { server: _server, member, .. } = Team::on(&database).await;
        let edit = async |content, version| member.action("resource-write", json!({"path": "a.md", "content": content, "version": version})).await;
        edit("one", 0).await.ok();
        let (first, second) = tokio::join!(edit("two", 1), edit("two", 1));
        assert_eq!([first.status.min(second.status), first.status.max(second.status)], [200, 409]);
        member.action("resource-delete", json!({"path": "a.md"})).await.ok();
        edit("three", 2).await.assert_error(409, "was deleted");
        assert_eq!(member.action("list-deleted-resources", json!({})).await.ok()["resources"][0]["path"], "a.md");
        member.action("resource-restore", json!({"path": "a.md", "scope": "personal", "toVersion": 1})).await.ok();
        assert_eq!(read(&member, "a.md").await, "one");
        let history = member.action("resource-history", json!({"path": "a.md", "scope": "personal"})).await.ok();
        assert_eq!(history["versions"].as_array().unwrap().len(), 4);
    }

    async fn a_resumed_run_keeps_the_instructions_that_it_began_with(database) {
        let gate = Gate::new();
        let first = Reply::call("resource-write", json!({"path": "memory/MEMORY.md", "content": "Likes tea", "append": true}));
        let model = FakeModel::script([first, Reply::text("cut").hold(&gate), Reply::text("Saved"), Reply::text("Tea")]).await;
        let mut team = Team::with(&database, model).await;
        write(&team.member, "personal", "memory/MEMORY.md", "Lives in Oslo\n").await;
        let run = team.member.say("remember").await;
        gate.reached().await;
        team.server.crash_and_restart().await;
        team.member.watch(&run.run_id, 0).await.finished().await;
        answer(&team.member, "what do I like?").await;

        let requests = team.model.requests();
        assert_eq!((&requests[2].system, &requests[2].tools), (&requests[0].system, &requests[0].tools));
        assert!(requests[3].system.contains("<memory>\nLives in Oslo\nLikes tea\n</memory>"));
    }
}

#[tokio::test]
async fn an_empty_workspace_adds_one_tool_and_the_starter_pack_overwrites_nothing() {
    let database = Database::sqlite();
    let Team { server: _server, model, owner, .. } = Team::on(&database).await;
    assert!(answer(&owner.in_app("crm"), "hi").await.starts_with("You keep the CRM.\n\nToday is"));
    assert_eq!(
        model.requests()[0].tool_names().iter().filter(|it| it.contains("resource")).collect::<Vec<_>>(),
        [&"resource-write"]
    );

    write(&owner, "all", "context/brand.md", "Ours").await;
    let restore = async || owner.action("restore-starter-workspace-resources", json!({})).await.ok()["restored"].take();
    assert_eq!((restore().await.as_array().unwrap().len(), restore().await), (4, json!([])));
    assert_eq!(read(&owner, "context/brand.md").await, "Ours");
    let prompt = answer(&owner, "hi").await;
    assert!(
        prompt.contains("Never invent") && prompt.contains("SKILL.md: Use when") && !prompt.contains("Lead with"),
        "{prompt}"
    );
    assert!(
        by_agent(&owner, "resource-read", json!({"path": "skills/company-voice/SKILL.md"})).await.contains("Lead with")
    );
}

#[tokio::test]
async fn a_file_is_read_as_people_save_it_or_refused_with_its_line() {
    let database = Database::sqlite();
    let Team { server: _server, model: _model, owner, .. } = Team::on(&database).await;
    write(
        &owner,
        "all",
        "skills/pdf/skill.md",
        "\u{feff}--- \r\ndescription: Use when: a PDF is asked for \r\n---\r\nSteps",
    )
    .await;
    assert!(answer(&owner, "hi").await.contains("- skills/pdf/SKILL.md: Use when: a PDF is asked for\n"));
    for (path, content, status, words) in [
        ("skills/a/SKILL.md", "Steps", 400, "needs front matter with a description"),
        ("context/a.md", "---\ntitle: a\ntags: [b\n---", 400, "context/a.md: line "),
        ("agents/a.md", "---\nmodel: big\n---", 400, "line 2: a model is named provider/model"),
        ("agents/a.md", "---\n\ntool: a\n---", 400, "line 3: in the front matter, unknown field `tool`"),
        ("mcp-servers/a.json", "{\r\n\"url\": \"a\",\r\n}", 400, "line 3: trailing comma"),
        ("mcp-servers/a.json", "{\n\"command\": \"npx\"}", 400, "line 2: \"url\" is missing"),
        ("AGENTS.md", &"a".repeat(70_000), 413, "64 KB"),
        ("../a.md", "", 400, "cannot be a path"),
    ] {
        owner.action("resource-write", json!({"path": path, "content": content})).await.assert_error(status, words);
    }
    assert_eq!(owner.action("resource-list", json!({})).await.ok()["resources"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_profile_has_its_own_model_and_only_its_own_tools() {
    let database = Database::sqlite();
    let Team { server: _server, model, owner, .. } = Team::on(&database).await;
    write(&owner, "all", "AGENTS.md", "Be kind").await;
    let profile = "---\ndescription: Checks facts\nmodel: anthropic/small\ntools: resource-read\n---\nDoubt everything";
    write(&owner, "all", "agents/checker.md", profile).await;
    let task = format!("resource-write {}", json!({"path": "a.md", "content": "x"}));
    let said = by_agent(&owner.in_app("crm"), "call-agent", json!({"agent": "checker", "message": task})).await;
    assert!(said.contains("there is no tool"), "{said}");

    let requests = model.requests();
    assert!(requests[0].system.contains("- checker: Checks facts"));
    assert_eq!((requests[1].model.as_str(), requests[1].tool_names()), ("small", vec!["resource-read"]));
    assert_in_order(&requests[1].system, &["Be kind", "Doubt everything"]);
}

#[tokio::test]
async fn nothing_personal_enters_a_shared_conversation() {
    let (model, slack) = (FakeModel::start(obedient).await, FakeSlack::start().await);
    let server = switchboard().with_env(model.env()).with_env(slack.env()).started().await;
    let owner = server.owner().await;
    slack.add_user("U1", OWNER);
    slack.add_channel("C1");
    for path in ["memory/MEMORY.md", "AGENTS.md", "context/plans.md"] {
        write(&owner, "personal", path, "Is job hunting").await;
    }
    for (call, outcome) in [
        (r#"resource-read {"path": "memory/MEMORY.md"}"#, "there is no file"),
        (r#"resource-read {"path": "AGENTS.md", "scope": "personal"}"#, "cannot be read or rewritten"),
        (r#"resource-effective {"path": "context/plans.md"}"#, "layers"),
        ("resource-list {}", "resources"),
        (r#"resource-write {"path": "memory/MEMORY.md", "content": "Likes tea", "append": true}"#, "version"),
    ] {
        slack.send(server.url(), &slack.mention("U1", "C1", None, call)).await.ok();
        slack.wait_for_text(outcome).await;
    }
    assert!(model.requests().iter().all(|request| !request.mentions("job hunting")));
    assert!(answer(&owner, "hi").await.contains("Is job hunting\nLikes tea"));
}

#[tokio::test]
async fn only_an_admins_shared_file_takes_the_place_of_the_workspaces() {
    let database = Database::sqlite();
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    let text = |whose| format!("---\ndescription: Written by {whose}\n---\nText");
    for path in ["context/prices.md", "skills/refund/SKILL.md"] {
        write(&member, "shared", path, &text("a member")).await;
        write(&owner, "all", path, &text("the workspace")).await;
        assert_eq!(read(&member, path).await, text("the workspace"));
        assert!(!answer(&owner, "hi").await.contains("a member"));

        let file = json!({"path": path, "scope": "shared", "content": text("an agent")});
        member.action("resource-write", file.clone()).await.assert_error(403, "the workspace has this file");
        approved(&owner, "resource-write", file).await;
        assert_eq!(read(&member, path).await, text("an agent"));
        member
            .action("resource-delete", json!({"path": path, "scope": "shared"}))
            .await
            .assert_error(403, "only an admin");
    }
    write(&owner, "all", "LEARNINGS.md", "Learned by all").await;
    by_agent(&member, "resource-write", json!({"path": "LEARNINGS.md", "content": "Learned here", "append": true}))
        .await;
    assert_in_order(&answer(&owner, "hi").await, &["Learned by all", "Learned here"]);
}
