use serde_json::{Value, json};
use switchboard_store::{Location, Store, sql};
use switchboard_testkit::{
    client::Client,
    database::Database,
    model::{FakeModel, Gate, Reply},
    on_both_databases,
    wait::eventually,
};

use crate::{
    resources::{Team, approved, by_agent, write},
    support::switchboard,
};

/// Due once in four years, so that only a test makes it fire.
pub(crate) const JOB: &str = "---\nschedule: 0 9 29 2 *\ntimezone: Europe/Oslo\n---\nWrite the digest";

/// Puts the next firing years in the past, as after a long downtime.
pub(crate) async fn fall_due(database: &Database) {
    let store = Store::open(&Location::parse(database.url(), "".as_ref()).unwrap()).await.unwrap();
    let mut tx = store.begin().await.unwrap();
    sql!("UPDATE jobs SET next_at = 1 WHERE next_at IS NOT NULL").execute(&mut tx).await.unwrap();
    tx.commit().await.unwrap();
}

async fn job_once(person: &Client, condition: impl Fn(&Value) -> bool) -> Value {
    let job = async || person.action("list-jobs", json!({})).await.ok()["jobs"][0].clone();
    eventually("the job's state", async || Some(job().await).filter(&condition)).await
}

async fn runs(person: &Client) -> usize {
    person.get("/agent-chat/threads").await.ok()["threads"].as_array().unwrap().len()
}

on_both_databases! {
    async fn after_downtime_it_catches_up_once_as_its_creator_and_never_overlaps(database) {
        let gate = Gate::new();
        let held = gate.clone();
        let mut team = Team::with(&database, FakeModel::start(move |_| Reply::text("The digest").hold(&held)).await).await;
        let member = team.member.in_app("crm");
        write(&member, "personal", "memory/MEMORY.md", "Reads Norwegian").await;
        write(&member, "personal", "jobs/digest.md", JOB).await;
        let planned = job_once(&member, |_| true).await;

        team.server.kill().await;
        fall_due(&database).await;
        team.server.start().await;
        gate.reached().await;
        assert!(team.model.requests()[0].mentions("Reads Norwegian") && team.model.requests()[0].mentions("You keep the CRM"));
        assert_eq!(job_once(&member, |_| true).await["nextRunAt"], planned["nextRunAt"]);
        member.action("run-job", json!({"id": planned["id"]})).await.assert_error(409, "has not ended");

        team.server.kill().await;
        fall_due(&database).await;
        team.server.start().await;
        job_once(&member, |job| job["lastError"] == "A firing was skipped: the job's last run has not ended").await;
        gate.open();
        job_once(&member, |job| job["lastRun"]["status"] == "done").await;
        assert_eq!(runs(&member).await, 1);
    }
}

#[tokio::test]
async fn nodes_that_start_together_fire_it_once() {
    let database = Database::postgres().await;
    let mut team = Team::on(&database).await;
    write(&team.member, "personal", "jobs/digest.md", JOB).await;
    team.server.kill().await;
    fall_due(&database).await;
    let other = || switchboard().with_env(team.model.env()).with_env([("DATABASE_URL", database.url())]).started();
    let _nodes = tokio::join!(other(), other(), team.server.start());
    let job = job_once(&team.member, |job| job["lastRun"]["status"] == "done").await;
    assert_eq!((runs(&team.member).await, &job["lastError"]), (1, &Value::Null));
}

#[tokio::test]
async fn the_agent_manages_a_job_and_nobody_else_puts_words_in_it() {
    let database = Database::sqlite();
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    let file = |content: &str| json!({"path": "jobs/digest.md", "scope": "shared", "content": content});
    assert!(by_agent(&member, "resource-write", file("Every day")).await.contains("line 1: schedule is missing"));
    approved(&member, "resource-write", file(&JOB.replace("timezone", "enabled: false\ntimezone"))).await;
    let job = job_once(&owner, |_| true).await;
    assert_eq!((&job["creator"], &job["nextRunAt"]), (&json!("member@example.test"), &Value::Null));
    assert!(job["inWords"].as_str().unwrap().starts_with("At 09:00"), "{job}");

    owner.action("resource-write", file(JOB)).await.assert_error(403, "runs as member@example.test");
    owner.action("run-job", json!({"id": job["id"]})).await.assert_error(404, "only its creator");
    member.action("run-job", json!({"id": "jobs/digest.md"})).await.ok();
    job_once(&member, |job| job["lastRun"]["status"] == "done").await;
    let switch = |enabled| json!({"id": job["id"], "enabled": enabled});
    let by_path = |enabled| json!({"id": "jobs/digest.md", "enabled": enabled});
    owner.action("set-job-enabled", by_path(false)).await.assert_error(404, "you have no job");
    member.action("set-job-enabled", by_path(true)).await.ok();
    job_once(&member, |job| job["nextRunAt"].is_number()).await;
    owner.action("set-job-enabled", switch(false)).await.ok();
    owner.action("set-job-enabled", switch(true)).await.assert_error(404, "you have no job");
    job_once(&member, |job| job["enabled"] == false && job["creator"] == "member@example.test").await;
    owner.action("resource-delete", file("")).await.ok();
    job_once(&member, Value::is_null).await;
}

#[tokio::test]
async fn a_job_that_an_agent_writes_or_resumes_waits_for_the_person_it_would_run_as() {
    let database = Database::sqlite();
    let Team { server: _server, model: _model, owner, member } = Team::on(&database).await;
    let file = json!({"path": "jobs/digest.md", "content": JOB});
    let mut run = member.say(&format!("resource-write {file}")).await;
    let question = json!({"id": run.until("approval_required").await["id"]});
    assert_ne!(owner.action("approve-dispatch-change", question.clone()).await.status, 200);
    member.action("reject-dispatch-change", question).await.ok();
    run.finished().await;
    job_once(&member, Value::is_null).await;

    approved(&member, "resource-write", file).await;
    let id = job_once(&member, |job| job["enabled"] == true).await["id"].take();
    by_agent(&member, "set-job-enabled", json!({"id": id, "enabled": false})).await;
    job_once(&member, |job| job["enabled"] == false).await;
    approved(&member, "set-job-enabled", json!({"id": id, "enabled": true})).await;
    job_once(&member, |job| job["enabled"] == true).await;
}
