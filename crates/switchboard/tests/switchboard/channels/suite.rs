//! What every platform must do.

use serde_json::json;
use switchboard_testkit::{
    client::Answer,
    model::{FakeModel, Gate, Reply},
    platform::{
        Fault, Moment,
        mail::{FakeResend, FakeSendGrid},
        slack::FakeSlack,
        telegram::FakeTelegram,
        whatsapp::FakeWhatsApp,
    },
};

use super::{
    echo, said,
    surfaces::{BySmtp, Office, Surface, Who},
};
use crate::support::{notes, switchboard};

macro_rules! on_every_platform {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;
            on_every_platform!(@ $test: slack FakeSlack, telegram FakeTelegram, whatsapp FakeWhatsApp,
                resend FakeResend, sendgrid FakeSendGrid, smtp BySmtp);
        }
    )*};
    (@ $test:ident: $($name:ident $surface:ty),*) => {$(
        #[tokio::test]
        async fn $name() {
            $test::<$surface>().await;
        }
    )*};
}

on_every_platform![
    a_message_is_answered_once_however_often_it_comes,
    a_crash_at_any_step_loses_no_message_and_repeats_no_reply,
    a_long_reply_arrives_whole_and_in_order_through_a_rate_limit,
    a_stranger_gets_one_hint_and_reaches_no_model,
    a_failure_is_told_and_a_failed_delivery_can_be_sent_again,
    only_the_right_person_can_approve_and_then_the_agent_can_send_there,
];

async fn a_message_is_answered_once_however_often_it_comes<S: Surface>() {
    let model = echo().await;
    let mut office = Office::<S>::open(notes(), &model).await;
    let webhook = office.fake.write(office.server.url(), Who::Owner, "héllo 日本");
    let again = async || Answer::to(webhook.try_clone().unwrap()).await.ok();
    tokio::join!(again(), again());
    office.fake.wait_for_text("héllo").await;
    office.ask("second").await;
    office.restart_when_idle().await;
    again().await;

    office.ask("third").await;
    assert_eq!(office.replies(), ["Re: héllo 日本", "Re: second", "Re: third"]);
    assert_eq!(model.requests()[2].user_texts().len(), 3);
    assert!(office.status().await["lastMessageAt"].is_i64());
    let report = office.owner.action("test-messaging-platform", json!({"platform": S::PLATFORM})).await.ok();
    assert_eq!(report["ok"], S::PLATFORM != "telegram", "{report}");

    let (client, unsigned) = webhook.build_split();
    let mut unsigned = unsigned.unwrap();
    *unsigned.headers_mut() = Default::default();
    assert_eq!(client.execute(unsigned).await.unwrap().status(), 401);
}

async fn a_crash_at_any_step_loses_no_message_and_repeats_no_reply<S: Surface>() {
    let (acknowledged, thinking) = (Gate::new(), Gate::new());
    let gates = (acknowledged.clone(), thinking.clone());
    let model = FakeModel::start(move |request| match &*said(request) {
        "acknowledged" => Reply::text("Re: acknowledged").hold(&gates.0),
        "thinking" => Reply::text("Re: thinking").hold_after(1, &gates.1),
        text => Reply::text(format!("Re: {text}")),
    })
    .await;
    let mut office = Office::<S>::open(notes(), &model).await;
    for (step, gate) in [("acknowledged", acknowledged), ("thinking", thinking)] {
        office.write(Who::Owner, step).await;
        if step == "thinking" {
            gate.reached().await;
        }
        office.server.kill().await;
        gate.open();
        office.server.start().await;
        office.fake.wait_for_text(step).await;
    }
    for (step, moment) in [("lost", Moment::Before), ("landed", Moment::After)] {
        let mut hold = office.fake.hold_next(moment);
        office.write(Who::Owner, step).await;
        hold.reached().await;
        office.server.kill().await;
        drop(hold);
        office.server.start().await;
        if !S::SETTLES_DOUBT {
            let unknown = office.delivery("unknown", step).await;
            if moment == Moment::Before {
                office.owner.action("resend-delivery", json!({"id": unknown["id"]})).await.ok();
            }
        }
        office.fake.wait_for_text(step).await;
    }
    office.ask("last").await;
    assert_eq!(
        office.replies(),
        ["acknowledged", "thinking", "lost", "landed", "last"].map(|step| format!("Re: {step}"))
    );
}

async fn a_long_reply_arrives_whole_and_in_order_through_a_rate_limit<S: Surface>() {
    let lines: Vec<_> = (0..250).map(|number| format!("line{number} <{number}> & 😀 more")).collect();
    let long = format!("**Report**\n\n```\n{}\n```\n\n{}", lines[..200].join("\n"), lines[200..].join("\n\n"));
    let model = FakeModel::script([Reply::deltas([long]), Reply::text("Re: next")]).await;
    let office = Office::<S>::open(notes(), &model).await;
    office.fake.fail_next(Fault::RateLimit(1));
    office.write(Who::Owner, "report").await;
    office.ask("next").await;

    let replies = office.replies();
    let numbers: Vec<_> =
        replies.iter().flat_map(|it| it.split("line").skip(1)).map(|it| it.split(' ').next().unwrap()).collect();
    assert_eq!(numbers, (0..250).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(replies.len() == 2, S::PLATFORM == "email");
    assert!(replies.iter().all(|reply| reply.matches("```").count() % 2 == 0));
    assert_eq!(replies.last().unwrap(), "Re: next");
}

async fn a_stranger_gets_one_hint_and_reaches_no_model<S: Surface>() {
    let model = echo().await;
    let office = Office::<S>::open(notes(), &model).await;
    for text in ["hello?", "anyone?", "link 0123456789abcdef0123456789abcdef"] {
        office.write(Who::Stranger, text).await;
    }
    office.fake.wait_for_text("wrong, used or expired").await;
    let replies = office.replies();
    assert!(replies.len() == 2 && replies[0].contains("link TOKEN") && replies[0].len() < 200, "{replies:?}");
    assert!(model.requests().is_empty());
}

async fn a_failure_is_told_and_a_failed_delivery_can_be_sent_again<S: Surface>() {
    let model = FakeModel::script([Reply::error(400), Reply::text("Re: two")]).await;
    let office = Office::<S>::open(notes(), &model).await;
    office.write(Who::Owner, "one").await;
    office.fake.wait_for_text("couldn't finish").await;

    office.fake.fail_next(Fault::Reject);
    office.write(Who::Owner, "two").await;
    let failed = office.delivery("failed", "Re: two").await;
    assert!(office.status().await["lastError"].as_str().unwrap().contains(failed["error"].as_str().unwrap()));
    office.owner.action("resend-delivery", json!({"id": failed["id"]})).await.ok();
    office
        .owner
        .action("resend-delivery", json!({"id": failed["id"]}))
        .await
        .assert_error(409, "only a message that failed");
    office.fake.wait_for_text("Re: two").await;
    assert_eq!(office.replies().len(), 2);
}

async fn only_the_right_person_can_approve_and_then_the_agent_can_send_there<S: Surface>() {
    let save = json!({"name": "Digest", "platform": S::PLATFORM, "destination": S::destination()});
    let model = FakeModel::start(move |request| match request.results().len() {
        0 => Reply::call("upsert-destination", save.clone()),
        1 => Reply::call("send-platform-message", json!({"destinationId": "digest", "text": "Good **morning**"})),
        _ => Reply::text("All set."),
    })
    .await;
    let mut office = Office::<S>::open(switchboard(), &model).await;
    office.add_member().await;
    office.write(Who::Owner, "set up the digest").await;
    let question = office.fake.wait_for_text("approval").await;
    office.restart_when_idle().await;
    let choose =
        async |who, label| Answer::to(office.fake.choose(office.server.url(), who, &question, label)).await.ok();

    choose(Who::Member, "Approve").await;
    office.fake.wait_for_text("only an admin can decide").await;
    assert_eq!(model.requests().len(), 1);
    choose(Who::Owner, "Approve").await;
    choose(Who::Owner, "Approve").await;
    choose(Who::Owner, "Deny").await;
    for words in ["All set.", "morning", "already answered"] {
        office.fake.wait_for_text(words).await;
    }
    let count = |words| office.replies().iter().filter(|reply| reply.contains(words)).count();
    assert_eq!((count("chose"), count("morning"), model.requests().len()), (1, 1, 3));
}
