//! Connecting a platform from the console, and destinations.

use serde_json::json;
use switchboard_testkit::{
    on_both_databases,
    platform::slack::{APP_TOKEN, BOT_TOKEN, FakeSlack, SIGNING_SECRET},
    server::OWNER,
};

use super::{echo, surfaces::Office};
use crate::support::{notes, switchboard};

#[tokio::test]
async fn a_platform_is_connected_and_disconnected_with_no_restart() {
    let (model, slack) = (echo().await, FakeSlack::start().await);
    slack.add_user("U1", OWNER);
    let server = notes().with_env(model.env()).with_env(slack.env().into_iter().take(1)).started().await;
    let owner = server.owner().await;
    let save = async |settings| {
        owner.action("save-messaging-settings", json!({"platform": "slack", "settings": settings})).await
    };
    let test = async || {
        owner.action("test-messaging-platform", json!({"platform": "slack"})).await.ok()["message"].to_string()
    };
    let dm = async |text| slack.send(server.url(), &slack.direct_message("U1", text)).await;
    dm("too early").await.assert_error(503, "not connected");

    save(json!({"SLACK_BOT_TOKEN": "xoxb-mistyped"})).await.ok();
    assert!(test().await.contains("invalid_auth"));
    save(json!({"SLACK_BOT_TOKEN": format!(" {BOT_TOKEN}\n"), "SLACK_APP_TOKEN": APP_TOKEN})).await.ok();
    assert!(test().await.contains("Connected to Example as @switchboard, by Socket Mode"));
    dm("unverifiable").await.assert_error(403, "SLACK_SIGNING_SECRET");
    slack.send_by_socket(&slack.direct_message("U1", "by socket")).await;
    slack.refresh_socket();
    slack.send_by_socket(&slack.direct_message("U1", "by the next")).await;

    save(json!({"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": SIGNING_SECRET, "SLACK_ALLOWED_TEAM_IDS": "T0TEAM"}))
        .await
        .ok();
    dm("by webhook").await.ok();
    slack.wait_for_posts(3).await;
    assert_eq!(slack.texts(), ["Re: by socket", "Re: by the next", "Re: by webhook"]);

    let listed = owner.get("/actions/list-messaging-platforms").await.ok();
    let status = &listed["platforms"][0];
    assert_eq!(status["webhookUrl"], format!("{}/_agent-native/integrations/slack/webhook", server.url()));
    assert_eq!((&status["settings"][0]["isSet"], &status["settings"][3]["value"]), (&json!(true), &json!("T0TEAM")));
    assert!(status["settings"][0]["value"].is_null() && !listed.to_string().contains(BOT_TOKEN));

    save(json!({"SLACK_API_URL": server.url()})).await.assert_error(400, "has no setting");
    save(json!({"SLACK_BOT_TOKEN": ""})).await.ok();
    dm("too late").await.assert_error(503, "not connected");
}

#[tokio::test]
async fn settings_that_cannot_work_are_refused_or_shown() {
    let server = notes().with_env([("WHATSAPP_ACCESS_TOKEN", "token-from-the-operator")]).started().await;
    let owner = server.owner().await;
    let save = async |platform, settings| {
        owner.action("save-messaging-settings", json!({"platform": platform, "settings": settings})).await
    };
    save("email", json!({"EMAIL_AGENT_ADDRESS": "a@example.test"})).await.assert_error(400, "SMTP_URL");
    save("email", json!({"EMAIL_AGENT_ADDRESS": "agent", "RESEND_API_KEY": "re_1234"}))
        .await
        .assert_error(400, "one address");
    save("telegram", json!({"TELEGRAM_BOT_TOKEN": "1:a/../b"})).await.assert_error(400, "must look like");
    save("whatsapp", json!({"WHATSAPP_ACCESS_TOKEN": "another"})).await.assert_error(409, "environment");

    let listed = owner.get("/actions/list-messaging-platforms").await.ok()["platforms"].take();
    assert_eq!(listed[1]["settings"][0]["isSet"], false);
    assert_eq!(listed[3]["problem"], "WhatsApp also needs WHATSAPP_PHONE_NUMBER_ID");
}

#[tokio::test]
async fn the_slack_manifest_suits_the_address_of_the_server() {
    let server = switchboard().with_env([("APP_URL", "https://agent.example.test")]).started().await;
    let owner = server.owner().await;
    let settings = owner.get("/actions/get-slack-manifest").await.ok()["settings"].take();
    assert_eq!(
        settings["interactivity"]["request_url"],
        "https://agent.example.test/_agent-native/integrations/slack/webhook"
    );
    let settings = owner.get("/actions/get-slack-manifest?socketMode=true").await.ok()["settings"].take();
    assert!(settings["socket_mode_enabled"] == true && !settings.to_string().contains("request_url"));
}

on_both_databases! {
    async fn destinations_fall_under_the_policy_and_are_the_only_places_to_send(database) {
        let model = echo().await;
        let office = Office::<FakeSlack>::open(switchboard().with_env([("DATABASE_URL", database.url())]), &model).await;
        let (owner, admin) = (&office.owner, office.server.invite(&office.owner, "admin@example.test", "admin").await);
        let save = async |place| owner.action("upsert-destination", json!({"name": "Ops", "platform": "slack", "destination": place})).await;
        let send = async |to| owner.action("send-platform-message", json!({"destinationId": to, "text": "Hi <!channel>"})).await;
        save("#ops").await.assert_error(400, "channel's id");
        let id = save("C1").await.ok()["id"].take();
        owner.action("set-dispatch-approval-policy", json!({"enabled": true})).await.ok();

        let pending = save("C2").await;
        assert_eq!(pending.status, 202);
        assert_eq!(owner.get("/actions/list-destinations").await.ok()["destinations"][0]["destination"], "C1");
        admin.action("approve-dispatch-change", json!({"id": pending.body["approvalId"]})).await.ok();
        owner.watch(pending.body["runId"].as_str().unwrap(), 0).await.finished().await;

        office.fake.add_channel("C2");
        send(json!("C2")).await.assert_error(404, "no destination");
        send(id.clone()).await.ok();
        let post = office.fake.wait_for_posts(1).await.remove(0);
        assert_eq!((&*post.chat, &*post.text), ("C2", "Hi &lt;!channel&gt;"));
        assert_eq!(owner.action("delete-destination", json!({"id": id})).await.status, 202);
        owner.say("hello").await.finished().await;
        assert!(model.requests()[0].has_tool("send-platform-message"));
    }
}
