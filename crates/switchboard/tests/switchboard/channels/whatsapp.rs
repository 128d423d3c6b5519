//! What is particular to WhatsApp.

use serde_json::{Value, json};
use switchboard_testkit::{
    model::Part,
    platform::{
        Fault, Moment,
        whatsapp::{FakeWhatsApp, VERIFY_TOKEN},
    },
    wait::eventually,
};

use super::{
    PNG, echo,
    surfaces::{Office, Who, link_token},
};
use crate::support::{notes, switchboard};

impl Office<FakeWhatsApp> {
    async fn send(&self, payload: Value) {
        self.fake.send(self.server.url(), &payload).await.ok();
    }

    async fn send_digest(&self) {
        let destination = json!({"name": "Ada", "platform": "whatsapp", "destination": Who::Owner.phone()});
        let saved = self.owner.action("upsert-destination", destination).await.ok();
        self.owner
            .action("send-platform-message", json!({"destinationId": saved["id"], "text": "Good\n\nmorning"}))
            .await
            .ok();
    }
}

#[tokio::test]
async fn the_handshake_wants_the_token_and_a_batch_is_read_whole() {
    let model = echo().await;
    let office = Office::<FakeWhatsApp>::open(notes(), &model).await;
    let shake = async |token: &str| {
        let path =
            format!("/integrations/whatsapp/webhook?hub.mode=subscribe&hub.verify_token={token}&hub.challenge=abc");
        office.server.anonymous().get(&path).await
    };
    assert_eq!(shake(VERIFY_TOKEN).await.ok(), "abc");
    shake("wrong").await.assert_error(403, "WHATSAPP_VERIFY_TOKEN");

    let (fake, phone) = (&office.fake, Who::Owner.phone());
    let mut for_another_number = fake.text(&phone, "elsewhere");
    for_another_number["entry"][0]["changes"][0]["value"]["metadata"]["phone_number_id"] = "77".into();
    let mut photo = fake.add_file("photo.png", PNG);
    photo["caption"] = "two".into();
    let reaction = fake.message(&phone, "reaction", json!({"emoji": "👍"}));
    let entries = [fake.text(&phone, "one"), for_another_number, reaction, fake.message(&phone, "image", photo)];
    office.send(json!({"entry": entries.map(|mut batch| batch["entry"][0].take())})).await;
    fake.wait_for_text("Re: two").await;
    assert_eq!(office.replies(), ["Re: one", "Re: two"]);
    assert!(matches!(model.requests()[1].last_message().parts[0], Part::File { .. }));
}

#[tokio::test]
async fn someone_who_hides_their_number_is_answered_by_their_id() {
    let model = echo().await;
    let office = Office::<FakeWhatsApp>::open(notes(), &model).await;
    office.send(office.fake.text("US.1349", &format!("/link {}", link_token(&office.owner, "whatsapp").await))).await;
    office.send(office.fake.text("US.1349", "hello")).await;
    assert_eq!(office.fake.wait_for_text("Re: hello").await.raw["recipient"], "US.1349");
}

#[tokio::test]
async fn receipts_settle_what_became_of_a_send() {
    let model = echo().await;
    let office = Office::<FakeWhatsApp>::open(notes(), &model).await;
    office.fake.fail_next(Fault::Drop(Moment::After));
    let dropped = office.ask("one").await;
    office.delivery("unknown", "Re: one").await;
    office.send(FakeWhatsApp::receipt(&dropped, None)).await;
    eventually("the doubt to end", async || office.deliveries().await.is_empty().then_some(())).await;

    // This receipt overtakes the answer to the send.
    let hold = office.fake.hold_next(Moment::After);
    office.send(FakeWhatsApp::receipt(&office.ask("two").await, Some(131_047))).await;
    office.delivery("failed", "Re: two").await;
    hold.release();
    office.ask("three").await;
    let cause = office.delivery("failed", "Re: two").await["error"].to_string();
    assert!(cause.contains("131047") && cause.contains("24 hours"), "{cause}");
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn after_the_window_only_a_template_arrives() {
    let model = echo().await;
    let office = Office::<FakeWhatsApp>::open(switchboard(), &model).await;
    office.fake.close_window(&Who::Owner.phone());
    office.send_digest().await;
    assert!(office.delivery("failed", "morning").await["error"].to_string().contains("WHATSAPP_TEMPLATE"));

    let settings = json!({"platform": "whatsapp", "settings": {"WHATSAPP_TEMPLATE": "update:de"}});
    office.owner.action("save-messaging-settings", settings).await.ok();
    office.send_digest().await;
    let template = office.fake.wait_for_text("Good morning").await.raw["template"].clone();
    assert_eq!((&template["name"], &template["language"]["code"]), (&json!("update"), &json!("de")));

    office.send(FakeWhatsApp::receipt(&office.ask("late").await, Some(131_047))).await;
    let again = office.fake.wait_for_posts(4).await.remove(3);
    assert_eq!((&*again.text, &again.raw["type"]), ("Re: late", &json!("template")));
}
