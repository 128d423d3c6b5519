//! Slack's Events API.

use serde_json::{Value, json};
use switchboard_testkit::{
    client::Answer,
    model::{FakeModel, Gate, Reply},
    platform::{
        Fault, Moment, now,
        slack::{BOT, FakeSlack},
    },
    server::OWNER,
};

use super::{echo, said, surfaces::Office};
use crate::support::{notes, switchboard};

/// A server on Slack, where `U1` is its owner.
pub(super) type Team = Office<FakeSlack>;

impl Team {
    pub(super) async fn send(&self, payload: &Value) {
        self.fake.send(self.server.url(), payload).await.ok();
    }

    pub(super) async fn dm(&self, text: &str) {
        self.send(&self.fake.direct_message("U1", text)).await;
    }
}

pub(super) fn ts(payload: &Value) -> &str {
    payload["event"]["ts"].as_str().unwrap()
}

#[tokio::test]
async fn dispatch_has_the_analytics_app_answer_a_direct_message() {
    let model = FakeModel::start(|request| match (request.has_tool("call-agent"), request.last_results().first()) {
        (true, None) => Reply::call("call-agent", json!({"agent": "analytics", "message": said(request)})),
        (true, Some(result)) => Reply::text(result.json()["answer"].as_str().unwrap()),
        (false, None) => Reply::call("run-query", json!({"sql": "SELECT 6 * 7 AS signups"})),
        (false, Some(result)) => Reply::text(format!("There were **{}** signups.", result.json()["rows"][0][0])),
    })
    .await;
    let server = switchboard().with_file("apps/analytics/app.toml", "description = \"Signups\"\nsql = \"sqlite:a.db\"");
    let team = Team::open(server.with_file("apps/analytics/a.db", ""), &model).await;

    team.dm("summarize last week's signups").await;
    let reply = team.fake.wait_for_posts(1).await.remove(0);
    assert_eq!((&*reply.chat, reply.thread, &*reply.text), ("DU1", None, "There were *42* signups."));
    let threads = team.owner.get("/agent-chat/threads").await.ok();
    assert_eq!(threads["threads"][0]["surface"], "slack");
}

#[tokio::test]
async fn only_a_fresh_signed_request_is_heard() {
    let model = echo().await;
    let team = Team::open(notes(), &model).await;
    let (url, event) = (team.server.url(), team.fake.direct_message("U1", "forged").to_string());

    let challenge = json!({"type": "url_verification", "challenge": "abc"});
    assert_eq!(team.fake.send(url, &challenge).await.ok(), "abc");
    Answer::to(FakeSlack::signed(url, event.clone(), now() - 310)).await.assert_error(401, "stale");
    Answer::to(FakeSlack::signed(url, "{}".into(), now()).body(event)).await.assert_error(401, "SLACK_SIGNING_SECRET");
    team.server.anonymous().post("/integrations/slack/webhook", challenge).await.assert_error(401, "not signed");
    Answer::to(FakeSlack::signed(url, "{".into(), now())).await.assert_error(400, "not valid JSON");

    team.dm("real").await;
    assert_eq!(team.fake.wait_for_posts(1).await[0].text, "Re: real");
}

#[tokio::test]
async fn only_people_who_address_the_bot_from_an_allowed_team_are_answered() {
    let model = echo().await;
    let team = Team::open(notes().with_env([("SLACK_ALLOWED_TEAM_IDS", "T9, T0TEAM")]), &model).await;
    let slack = &team.fake;
    for ignored in [
        slack.message("U1", "DU1", "from a bot", json!({"bot_id": "B7"})),
        slack.message(BOT, "DU1", "from itself", json!({})),
        slack.message("U1", "DU1", "an edit", json!({"subtype": "message_changed"})),
        slack.message("U1", "C1", "chatter", json!({})),
        slack.message("U1", "C1", "skip", json!({"thread_ts": "1.000001"})),
        FakeSlack::event(json!({"type": "reaction_added", "user": "U1"})),
        json!({"type": "app_rate_limited"}),
    ] {
        team.send(&ignored).await;
    }
    let mut foreign = slack.direct_message("U1", "from elsewhere");
    foreign["team_id"] = "T2".into();
    slack.send(team.server.url(), &foreign).await.assert_error(403, "SLACK_ALLOWED_TEAM_IDS");

    team.dm("hello").await;
    slack.wait_for_text("Re: hello").await;
    assert_eq!((slack.posts().len(), model.requests().len()), (1, 1));
}

#[tokio::test]
async fn one_post_that_comes_as_several_events_gets_one_reply() {
    let model = echo().await;
    let mut team = Team::open(notes(), &model).await;
    let first = team.fake.message("U1", "C1", &format!("<@{BOT}> one"), json!({}));
    let in_thread = json!({"thread_ts": ts(&first)});
    let second = team.fake.message("U1", "C1", &format!("<@{BOT}> two"), in_thread);
    let events = [first.clone(), FakeSlack::as_mention(&first), FakeSlack::as_mention(&second), second];
    for event in &events {
        team.send(event).await;
    }
    team.fake.wait_for_posts(2).await;
    team.server.crash_and_restart().await;
    for event in &events {
        team.send(event).await;
    }

    team.send(&team.fake.mention("U1", "C1", Some(ts(&first)), "three")).await;
    team.fake.wait_for_text("three").await;
    assert_eq!(team.fake.texts(), ["Re: one", "Re: two", "Re: three"]);
    assert_eq!(team.fake.posts_in("C1", Some(ts(&first))).len(), 3);
}

#[tokio::test]
async fn top_level_direct_messages_are_one_conversation_answered_in_order() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = FakeModel::start(move |request| Reply::text(format!("Re: {}", said(request))).hold(&held)).await;
    let team = Team::open(notes(), &model).await;
    team.dm("A").await;
    gate.reached().await;
    team.dm("B").await;
    team.dm("C").await;
    assert_eq!(team.fake.wait_for_call("reactions.add", 3).await["name"], "eyes");
    assert_eq!(model.requests().len(), 1);

    gate.open();
    team.fake.wait_for_posts(3).await;
    team.fake.wait_for_call("reactions.remove", 3).await;
    assert_eq!(team.fake.texts(), ["Re: A", "Re: B", "Re: C"]);
    assert_eq!(model.requests()[2].user_texts(), ["A", "B", "C"]);

    team.send(&team.fake.message("U1", "DU1", "D", json!({"thread_ts": "1.000001"}))).await;
    assert_eq!(team.fake.wait_for_text("Re: D").await.thread.unwrap(), "1.000001");
    assert_eq!(model.requests()[3].user_texts(), ["D"]);
}

#[tokio::test]
async fn an_address_that_slack_does_not_vouch_for_makes_a_stranger() {
    let model = echo().await;
    let team = Team::open(notes(), &model).await;
    let doubts = [
        json!({"is_restricted": true}),
        json!({"is_stranger": true}),
        json!({"team_id": "T2"}),
        json!({"is_email_confirmed": false}),
        json!({"profile": {"email": "nobody@example.test"}}),
    ];
    for (index, fields) in doubts.iter().enumerate() {
        team.fake.add_user_with(&format!("UX{index}"), OWNER, fields.clone());
        team.send(&team.fake.direct_message(&format!("UX{index}"), "let me in")).await;
    }
    let hints = team.fake.wait_for_posts(doubts.len()).await;
    assert!(hints.iter().all(|hint| hint.text.contains("link TOKEN")));
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn markdown_renders_and_pings_nobody() {
    let answer =
        "**Hi** <!here> and <@U1>, see [docs](https://example.test/a).\n\n| Plan | N |\n|---|---|\n| Pro | 12 |";
    let model = FakeModel::script([Reply::text(answer)]).await;
    let team = Team::open(notes(), &model).await;
    team.dm("report").await;
    let reply = team.fake.wait_for_posts(1).await.remove(0);
    let rendered = "*Hi* &lt;!here&gt; and &lt;@U1&gt;, see <https://example.test/a|docs>.\n\n```\nPlan  N\n----  --\nPro   12\n```";
    assert!(reply.text.starts_with(rendered), "{}", reply.text);
    assert_eq!((&reply.raw["unfurl_links"], &reply.raw["unfurl_media"]), (&json!(false), &json!(false)));
}

#[tokio::test]
async fn an_answer_of_ok_false_is_not_a_delivery() {
    let model = echo().await;
    let team = Team::open(notes(), &model).await;
    team.fake.break_method("chat.postMessage", Some("service_unavailable"));
    team.dm("one").await;
    team.fake.wait_for_call("chat.postMessage", 2).await;
    team.fake.break_method("chat.postMessage", None);
    team.fake.wait_for_text("Re: one").await;

    team.fake.fail_next(Fault::Reject);
    team.dm("two").await;
    team.dm("three").await;
    team.fake.wait_for_text("Re: three").await;
    assert_eq!(team.fake.texts(), ["Re: one", "Re: three"]);
    assert!(team.server.log().contains("is_archived"));
}

#[tokio::test]
async fn a_mention_brings_the_earlier_messages_of_its_thread() {
    let model = echo().await;
    let team = Team::open(notes(), &model).await;
    let root = team.fake.message("U2", "C1", "the deploy failed", json!({}));
    for number in 0..20 {
        team.fake.message("U2", "C1", &format!("detail {number}"), json!({"thread_ts": ts(&root)}));
    }
    team.send(&team.fake.mention("U1", "C1", Some(ts(&root)), "why?")).await;
    team.fake.wait_for_text("Re: why?").await;
    assert!(model.requests()[0].mentions("User U2: the deploy failed\nUser U2: detail 0"));
    assert!(model.requests()[0].mentions("detail 19\n</context>"));
}

#[tokio::test]
async fn a_slow_answer_shows_a_status_and_streams_into_one_message() {
    let (first, second) = (Gate::new(), Gate::new());
    let reply = Reply::deltas(["Start <", "!here> **bold** ", "end"]).hold_after(1, &first).hold_after(2, &second);
    let model = FakeModel::script([reply]).await;
    let team = Team::open(notes(), &model).await;
    team.send(&team.fake.mention("U1", "C1", None, "go")).await;

    assert_eq!(team.fake.wait_for_call("assistant.threads.setStatus", 1).await["status"], "is thinking…");
    team.fake.wait_until(|posts| posts.len() == 1).await;
    first.open();
    let draft = team.fake.wait_until(|posts| posts[0].text.contains("bold")).await.remove(0);
    assert!(draft.is_draft && !draft.text.contains("<!"));
    second.open();
    team.fake.wait_for_posts(1).await;
    assert_eq!(team.fake.texts(), ["Start &lt;!here&gt; *bold* end"]);
    assert_eq!(team.fake.wait_for_call("assistant.threads.setStatus", 2).await["status"], "");
}

#[tokio::test]
async fn an_answer_that_ends_while_its_first_post_is_in_flight_is_one_message() {
    let gate = Gate::new();
    let model = FakeModel::script([Reply::text("all of it").hold_after(1, &gate)]).await;
    let team = Team::open(notes(), &model).await;
    let mut hold = team.fake.hold_next(Moment::Before);
    team.send(&team.fake.mention("U1", "C1", None, "go")).await;
    hold.reached().await;
    gate.open();
    team.fake.wait_for_call("assistant.threads.setStatus", 2).await;

    hold.release();
    team.fake.wait_for_posts(1).await;
    assert_eq!(team.fake.texts(), ["all of it"]);
}

#[tokio::test]
async fn a_workspace_that_cannot_stream_gets_a_plain_post() {
    let gate = Gate::new();
    let model = FakeModel::script([Reply::text("all of it").hold_after(1, &gate)]).await;
    let team = Team::open(notes(), &model).await;
    team.fake.break_method("chat.startStream", Some("not_allowed_token_type"));
    team.send(&team.fake.mention("U1", "C1", None, "go")).await;
    team.fake.wait_for_call("chat.startStream", 1).await;
    gate.open();
    team.fake.wait_for_posts(1).await;
    assert_eq!(team.fake.texts(), ["all of it"]);
}

#[tokio::test]
async fn files_are_fetched_from_slack_and_from_nowhere_else() {
    let (model, elsewhere) = (echo().await, FakeSlack::start().await);
    let team = Team::open(notes(), &model).await;
    let foreign = elsewhere.add_file("drive.txt", "foreign words");
    let files = json!({"subtype": "file_share", "files": [team.fake.add_file("plan.txt", "the plan"), foreign]});
    team.send(&team.fake.message("U1", "DU1", "read these", files)).await;
    team.fake.wait_for_text("Re: read these").await;
    assert!(team.fake.texts()[0].starts_with("I couldn't read `drive.txt`: it is not stored in Slack"));
    assert!(model.requests()[0].mentions("the plan") && !model.requests()[0].mentions("foreign words"));
}

#[tokio::test]
async fn a_chart_becomes_its_rows_with_a_link_to_the_thread() {
    let model = FakeModel::script([
        Reply::call("call-agent", json!({"agent": "analytics", "message": "by plan"})),
        Reply::call("run-query", json!({"sql": "SELECT 'a|b' AS plan, 12 AS n UNION ALL SELECT 'free', 30"})),
        Reply::text("Mostly free."),
        Reply::text("Mostly free."),
    ])
    .await;
    let server = switchboard().with_file("apps/analytics/app.toml", "sql = \"sqlite:a.db\"");
    let team = Team::open(server.with_file("apps/analytics/a.db", ""), &model).await;
    team.dm("signups by plan").await;
    let reply = team.fake.wait_for_posts(1).await.remove(0).text;
    let (text, link) = reply.split_once(&format!("<{}/console/chat/", team.server.url())).unwrap();
    assert_eq!(text, "Mostly free.\n\n```\nplan  n\n----  --\na|b   12\nfree  30\n```\n\n");
    let thread = link.strip_suffix("|See the chart on the web>").unwrap();
    assert_eq!(team.owner.get(&format!("/agent-chat/threads/{thread}")).await.ok()["title"], "signups by plan");
}
