use switchboard_testkit::sink::Sink;

use super::*;

/// A file of `actions/` with these fields.
fn action(fields: &str) -> String {
    let imports = "import { defineAction, Refusal } from 'switchboard-agent/action'; import { z } from 'zod';";
    format!("{imports}\nexport default defineAction({{ description: 'Does it', {fields} }});")
}

fn posting_to(sink: &Sink, declarations: &str) -> String {
    let post = "method: 'POST', headers: { 'content-type': 'application/json' }";
    let run = format!(
        "await fetch('{}', {{ {post}, body: JSON.stringify({{ key: ctx.idempotencyKey, pid: process.pid }}) }})",
        sink.url()
    );
    action(&format!("{declarations} async run(_, ctx) {{ {run}; return process.env.CRM_KEY?.length ?? 0 }}"))
}

#[tokio::test]
async fn actions_run_with_nothing_installed_and_say_what_went_wrong() {
    let server = workspace(&[
        ("apps/crm/lib/shape.ts", "export enum Kind { Lead = 'lead' }\r\nexport const twice = (n: number): number => n * 2;".into()),
        (
            "apps/crm/actions/look.ts",
            format!("\u{feff}import {{ Kind, twice }} from '../lib/shape';\n{}", action(
                "readOnly: true, schema: z.object({ n: z.number().refine((n) => n !== 13, 'unlucky').default(1) }),
                 run({ n }, ctx) { console.log('looking'); return [twice(n), Kind.Lead, ctx.requester.email, ctx.surface] }",
            )),
        ),
        ("apps/crm/actions/refuse.ts", action("run() { throw new Refusal('no such lead', 'not_found') }")),
        ("apps/crm/actions/fail.ts", action("run() { throw new Error('half done') }")),
        ("apps/crm/actions/crash.ts", action("run() { process.exit(7) }")),
        ("apps/crm/actions/pay.ts", action("schema: z.object({ sum: z.number() }), needsApproval: ({ sum }) => sum > 100, run() {}")),
        ("apps/crm/actions/purge.ts", action("role: 'admin', run: () => 'purged'")),
        ("apps/crm/actions/typo.ts", "export default {".into()),
        ("apps/crm/actions/ported.ts", action("authorize: () => false, run() {}")),
        ("apps/crm/actions/invite-user.ts", action("run: () => 'mine'")),
        ("apps/crm/actions/_helper.ts", "throw 1".into()),
        ("apps/dispatch/actions/ping.ts", action("readOnly: true, run: () => 'pong'")),
    ]);
    let (server, owner) = start(server).await;
    let crm = owner.in_app("crm");
    assert_eq!(crm.get("/actions/look?n=4").await.ok(), json!([8, "lead", "owner@example.test", "http"]));
    assert_eq!(owner.action("ping", json!({})).await.ok(), "pong");
    crm.action("look", json!({"n": "4"})).await.assert_error(400, "\"n\"");
    crm.action("look", json!({"n": 13})).await.assert_error(400, "\"n\": unlucky");
    crm.action("refuse", json!({})).await.assert_error(404, "no such lead");
    crm.action("fail", json!({})).await.assert_error(502, "half done");
    assert_eq!(crm.action("pay", json!({"sum": 5})).await.ok(), Value::Null);
    assert_eq!(crm.action("pay", json!({"sum": 500})).await.status, 202);
    let member = server.invite(&owner, "member@example.test", "member").await;
    member.in_app("crm").action("purge", json!({})).await.assert_error(403, "admin");
    until_problem(&owner, "crm", "typo: ").await;
    until_problem(&owner, "crm", "ported: defineAction has no option").await;
    until_problem(&owner, "crm", "invite-user: the server has an action of this name").await;
    assert!(server.log().lines().any(|line| line.contains("looking") && line.contains("crm")));

    crm.action("crash", json!({})).await.assert_error(502, "exit status: 7");
    assert_eq!(crm.action("look", json!({})).await.ok()[0], 2);

    let types = server.run(&["types", "--app", "crm"], "").await;
    assert!(types.stdout.contains("sum: number") && !types.stdout.contains("typo"), "{types:?}");
}

#[tokio::test]
async fn a_process_gets_its_own_secrets_and_a_rotation_spares_calls_in_flight() {
    let sink = Sink::start().await;
    let server = workspace(&[
        ("apps/crm/app.toml", "secrets = ['CRM_KEY']\nenv = { REGION = 'eu' }".into()),
        ("apps/crm/actions/post.ts", posting_to(&sink, "")),
        (
            "apps/crm/actions/env.ts",
            action(
                "readOnly: true, run: () => ({ names: Object.keys(process.env).sort(), length: process.env.CRM_KEY.length })",
            ),
        ),
    ]);
    let (_server, owner) = start(server.with_env([("ANTHROPIC_API_KEY", "the-servers-own")])).await;
    let crm = owner.in_app("crm");
    let create = async |name, value| {
        owner.action("create-vault-secret", json!({"credentialKey": name, "value": value})).await.ok()
    };
    until_problem(&owner, "crm", "the vault has no CRM_KEY").await;
    create("OTHER_KEY", "another-value").await;
    create("SLACK_APP_TOKEN", "also-the-servers").await;
    let key = create("CRM_KEY", "eleven-long").await;
    until_healthy(&owner, "crm").await;
    assert_eq!(crm.action("env", json!({})).await.ok()["names"], json!(["APP_DATA_DIR", "CRM_KEY", "PATH", "REGION"]));

    sink.hold(true);
    let rotation = async {
        sink.wait_for(1).await;
        owner.action("update-vault-secret", json!({"id": key["id"], "value": "now-fifteen-long"})).await.ok();
        let length = crm.action("env", json!({})).await.ok()["length"].clone();
        sink.hold(false);
        length
    };
    let (in_flight, after) = tokio::join!(crm.action("post", json!({})), rotation);
    assert_eq!((in_flight.ok(), after), (json!(11), json!(16)));
    let old = rustix::process::Pid::from_raw(sink.received()[0]["pid"].as_i64().unwrap() as i32).unwrap();
    eventually("the old process to end", async || rustix::process::test_kill_process(old).err()).await;

    owner.action("sync-vault-to-app", json!({"appId": "crm"})).await.ok();
    let names = crm.action("env", json!({})).await.ok()["names"].clone();
    assert_eq!(names, json!(["APP_DATA_DIR", "CRM_KEY", "OTHER_KEY", "PATH", "REGION"]));
}

#[tokio::test]
async fn after_a_crash_a_run_waits_for_the_process_and_repeats_only_what_is_idempotent() {
    for (declarations, posts) in [("idempotent: true,", 2), ("", 1)] {
        let sink = Sink::start().await;
        let model = router("crm", |request| match request.results().last() {
            None => Reply::call("post", json!({})),
            Some(result) => Reply::text(&result.content),
        })
        .await;
        let server = workspace(&[("apps/crm/actions/post.ts", posting_to(&sink, declarations))]);
        let (mut server, owner) = start(server.with_env(model.env())).await;
        sink.hold(true);
        let run_id = owner.say("Post it").await.run_id;
        sink.wait_for(1).await;
        server.kill().await;
        sink.hold(false);
        server.start().await;

        let text = owner.watch(&run_id, 0).await.finished().await.text();
        let received = sink.received();
        assert_eq!((received.len(), text.contains("is unknown")), (posts, posts == 1), "{text}");
        assert_eq!(received[0]["key"], received[posts - 1]["key"]);
    }
}

#[tokio::test]
async fn under_dev_a_change_is_loaded_and_a_mistake_can_be_put_right() {
    let returning = |value: &str| action(&format!("readOnly: true, run: () => {value}"));
    let server = workspace(&[("apps/crm/actions/version.ts", returning("1"))]).with_arguments(&["serve", "--dev"]);
    let (server, owner) = start(server).await;
    let crm = owner.in_app("crm");
    assert_eq!(crm.action("version", json!({})).await.ok(), 1);
    save(&server, "apps/crm/actions/version.ts", &returning("22"));
    assert_eq!(crm.action("version", json!({})).await.ok(), 22);
    save(&server, "apps/crm/actions/added.ts", &returning("("));
    until_problem(&owner, "crm", "added: ").await;
    save(&server, "apps/crm/actions/added.ts", &returning("333"));
    until_healthy(&owner, "crm").await;
    assert_eq!(crm.action("added", json!({})).await.ok(), 333);
}
