//! Links, rights, budgets, and one history across platforms.

use serde_json::{Value, json};
use switchboard_testkit::{
    client::{Answer, Client},
    database::Database,
    model::{FakeModel, Reply},
    on_both_databases,
    platform::{
        mail::{FakeResend, Mail},
        slack::FakeSlack,
        telegram::FakeTelegram,
    },
    server::OWNER,
};

use super::{
    echo, said,
    slack::ts,
    surfaces::{MEMBER, Office, Who, link_token},
};
use crate::support::{notes, switchboard};

/// Makes the call in `call NAME JSON` and answers with its result. Echoes anything else.
pub(super) async fn obedient() -> FakeModel {
    FakeModel::start(|request| {
        match (said(request).splitn(3, ' ').collect::<Vec<_>>().as_slice(), request.last_results().first()) {
            (_, Some(result)) => Reply::text(format!("Result: `{}`", result.content)),
            (["call", name, input], None) => Reply::call(*name, serde_json::from_str(input).unwrap()),
            _ => Reply::text(format!("Re: {}", said(request))),
        }
    })
    .await
}

async fn threads(person: &Client) -> Vec<Value> {
    person.get("/agent-chat/threads").await.ok()["threads"].as_array().unwrap().clone()
}

async fn dispatch_on_slack(database: &Database, model: &FakeModel, more: Vec<(String, String)>) -> Office<FakeSlack> {
    Office::open(switchboard().with_env([("DATABASE_URL", database.url())]).with_env(more), model).await
}

on_both_databases! {
    async fn a_fact_told_in_a_direct_message_is_known_in_private_elsewhere_and_nowhere_else(database) {
        let (model, mail) = (echo().await, FakeResend::start().await);
        let office = dispatch_on_slack(&database, &model, mail.env()).await;
        let (slack, url, member) = (&office.fake, office.server.url(), office.add_member().await);
        let times_told = || model.requests().last().unwrap().user_texts().concat().matches("They: my locker is 4711").count();
        office.ask("my locker is 4711").await;
        slack.send(url, &slack.mention("U1", "C1", None, "said in a channel")).await.ok();
        slack.wait_for_text("said in a channel").await;
        assert!(!model.requests()[1].mentions("4711"));

        let question = Mail::new(OWNER, "which locker?");
        mail.send(url, question.clone()).await.ok();
        mail.wait_for_posts(1).await;
        assert!(times_told() == 1 && !model.requests()[2].mentions("said in a channel"));
        mail.send(url, Mail::new(OWNER, "again?").replying_to(&question.id)).await.ok();
        mail.wait_for_posts(2).await;
        assert_eq!(times_told(), 1);
        office.owner.say("and on the web?").await.finished().await;
        assert_eq!(times_told(), 1);

        mail.send(url, Mail::new(OWNER, "with a copy").header("Cc", MEMBER)).await.ok();
        mail.wait_for_posts(3).await;
        assert_eq!(times_told(), 0);
        member.say("someone else").await.finished().await;
        assert_eq!(times_told(), 0);
    }

    async fn private_history_can_be_searched_in_private_only(database) {
        let model = obedient().await;
        let office = dispatch_on_slack(&database, &model, Vec::new()).await;
        let member = office.add_member().await;
        office.owner.say(&format!("{} The Ölwechsel is on Friday", "padding ".repeat(300))).await.finished().await;
        let search = r#"call search-history {"query": "friday ÖLWECHSEL"}"#;

        office.write(Who::Owner, search).await;
        assert!(office.fake.wait_for_text("Result").await.text.contains("The Ölwechsel is on Friday"));
        assert!(model.requests()[1].has_tool("search-history") && !model.requests()[1].has_tool("send-platform-message"));
        office.fake.send(office.server.url(), &office.fake.mention("U1", "C1", None, search)).await.ok();
        office.fake.wait_for_text("only in private").await;
        assert_eq!(member.action("search-history", json!({"query": "friday"})).await.ok(), json!({"exchanges": []}));
    }

    async fn everyone_who_wrote_in_a_thread_can_read_it_and_go_on_with_it_on_the_web(database) {
        let model = echo().await;
        let office = dispatch_on_slack(&database, &model, Vec::new()).await;
        let (slack, url, member) = (&office.fake, office.server.url(), office.add_member().await);
        office.ask("private").await;
        let first = slack.mention("U1", "C1", None, "one");
        slack.send(url, &first).await.ok();
        slack.wait_for_text("Re: one").await;
        assert!(threads(&member).await.is_empty());
        slack.send(url, &slack.mention("U2", "C1", Some(ts(&first)), "two")).await.ok();
        slack.wait_for_text("Re: two").await;

        let (own, shared) = (threads(&office.owner).await, threads(&member).await);
        assert_eq!((own.len(), &shared[..], &shared[0]["surface"]), (2, &own[..1], &json!("slack")));
        let chat = member.chat(json!({"message": "three", "threadId": shared[0]["id"]})).await.finished().await;
        assert_eq!((chat.text(), model.requests()[3].user_texts().len()), ("Re: three".into(), 3));
        let view = member.get(&format!("/agent-chat/threads/{}", chat.thread_id)).await.ok();
        assert_eq!(view["runs"].as_array().unwrap().len(), 3);

        // What one of them says on the web is private to them.
        let view = office.owner.get(&format!("/agent-chat/threads/{}", chat.thread_id)).await.ok();
        assert_eq!(view["runs"].as_array().unwrap().len(), 2);
        assert_eq!(office.owner.get(&format!("/agent-chat/runs/{}/events", chat.run_id)).await.status, 404);
        office.owner.chat(json!({"message": "four", "threadId": chat.thread_id})).await.finished().await;
        assert!(!model.requests()[4].mentions("three"));

        let go_on = json!({"message": "more", "threadId": own[1]["id"]});
        assert_eq!(member.post("/agent-chat", go_on.clone()).await.status, 400);
        office.owner.chat(go_on).await.finished().await;
        assert!(model.requests()[5].mentions("Re: private"));
        assert_eq!(slack.posts().len(), 3);
    }

    async fn a_link_works_once_gives_the_rights_of_its_maker_and_can_be_removed(database) {
        let model = obedient().await;
        let office = Office::<FakeTelegram>::open(switchboard().with_env([("DATABASE_URL", database.url())]), &model).await;
        let member = office.server.invite(&office.owner, MEMBER, "member").await;
        member.action("create-link-token", json!({"platform": "fax"})).await.assert_error(400, "the platforms are");
        let (token, for_slack) = (link_token(&member, "telegram").await, link_token(&member, "slack").await);
        office.write(Who::Member, &format!("/link {for_slack}")).await;
        office.write(Who::Member, &format!("Link {token}")).await;
        office.fake.wait_for_text(MEMBER).await;
        office.write(Who::Stranger, &format!("/link {token}")).await;
        office.fake.wait_for_posts(4).await;
        assert_eq!(office.replies().iter().filter(|reply| reply.contains("wrong, used or expired")).count(), 2);

        office.write(Who::Member, r#"call upsert-destination {"name": "x", "platform": "telegram", "destination": "2"}"#).await;
        assert!(office.fake.wait_for_text("Result").await.text.contains("Error"));

        let links = member.get("/actions/list-links").await.ok();
        assert_eq!((links["links"].as_array().unwrap().len(), &links["links"][0]["name"]), (1, &json!("User 2")));
        let link = json!({"platform": "telegram", "sender": "2"});
        office.owner.action("remove-link", link.clone()).await.assert_error(404, "no link");
        member.action("remove-link", link).await.ok();
        office.write(Who::Member, "still me?").await;
        office.fake.wait_for_text("don't know who you are").await;
    }

    async fn a_budget_ends_a_loop_with_another_bot_and_an_admin_is_told_once(database) {
        let model = echo().await;
        let settings = [("DATABASE_URL", database.url()), ("CHANNEL_MESSAGES_PER_HOUR", "3")];
        let office = Office::<FakeSlack>::open(notes().with_env(settings), &model).await;
        office.add_member().await;
        office.ask("hello").await;
        for round in 0..3 {
            office.write(Who::Member, &format!("ping {round}")).await;
            office.fake.wait_for_text(&format!("Re: ping {round}")).await;
        }
        for text in ["ping", "ping", "link 0123456789abcdef0123456789abcdef"] {
            office.write(Who::Member, text).await;
        }
        office.fake.wait_for_text("expired").await;
        office.ask("still here").await;
        let told: Vec<_> = office.fake.posts().into_iter().filter(|post| post.text.contains("over 3 messages")).collect();
        assert_eq!((told.len(), told.iter().filter(|post| post.chat == "DU1").count(), model.requests().len()), (2, 1, 5));
        assert!(office.status().await["lastError"].as_str().unwrap().contains(MEMBER));
    }

    async fn an_approval_asked_in_slack_can_be_given_on_the_web_after_a_restart(database) {
        let model = obedient().await;
        let mut office = dispatch_on_slack(&database, &model, Vec::new()).await;
        let call = r#"call upsert-destination {"name": "Ops", "platform": "slack", "destination": "C1"}"#;
        let mention = office.fake.mention("U1", "C1", None, call);
        Answer::to(FakeSlack::request(office.server.url(), &mention)).await.ok();
        office.fake.wait_for_text("approval").await;
        office.server.crash_and_restart().await;

        let waiting = office.owner.get("/actions/list-dispatch-approvals").await.ok();
        office.owner.action("approve-dispatch-change", json!({"id": waiting["approvals"][0]["id"]})).await.ok();
        assert_eq!(office.fake.wait_for_text("Result").await.thread.as_deref(), Some(ts(&mention)));
        assert_eq!(office.fake.posts().len(), 2);
    }
}
