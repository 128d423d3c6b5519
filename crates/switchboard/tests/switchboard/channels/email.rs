//! What is particular to mail.

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair},
};
use base64::prelude::*;
use serde_json::json;
use switchboard_testkit::{
    client::Answer,
    model::{FakeModel, Reply},
    platform::{
        Fault, Moment,
        mail::{AGENT, FakeResend, FakeSendGrid, Mail},
        now,
    },
    server::OWNER,
    wait::eventually,
};

use super::{
    echo,
    surfaces::{BySmtp, MEMBER, MailSurface, Office, Who},
};
use crate::support::{notes, switchboard};

macro_rules! by_every_provider {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use super::*;

            #[tokio::test]
            async fn resend() {
                $test::<FakeResend>().await;
            }

            #[tokio::test]
            async fn sendgrid() {
                $test::<FakeSendGrid>().await;
            }

            #[tokio::test]
            async fn raw_and_smtp() {
                $test::<BySmtp>().await;
            }
        }
    )*};
}

by_every_provider![
    a_reply_is_threaded_and_has_text_and_html,
    mail_that_is_unproved_or_automatic_gets_no_run_and_no_answer,
    any_character_set_html_and_attachments_are_read,
    a_copied_agent_answers_everyone_only_when_it_is_addressed,
];

async fn a_reply_is_threaded_and_has_text_and_html<S: MailSurface>() {
    let model = FakeModel::script([
        Reply::text("**Twelve**, see [this](https://example.test/a).\n.\nÜber"),
        Reply::text("Two"),
        Reply::text("Three"),
    ])
    .await;
    let mut office = Office::<S>::open(notes(), &model).await;
    let first = Mail::new("Owner@Example.test", "How many?")
        .header("Subject", "=?utf-8?q?Gr=C3=BC=C3=9Fe=0D=0ABcc:_x@evil.test?=");
    office.post(first.clone().header("Reply-To", "thief@evil.test")).await;
    let reply = office.fake.wait_for_posts(1).await.remove(0);
    assert_eq!((&*reply.chat, reply.thread.as_ref()), (OWNER, Some(&first.id)));
    assert_eq!(reply.raw["subject"], "Re: Grüße Bcc: x@evil.test");
    assert_eq!(reply.text, "Twelve, see this (https://example.test/a).\n.\nÜber");
    assert!(reply.raw["html"].as_str().unwrap().starts_with("<p><strong>Twelve</strong>, see <a href="));

    office.restart_when_idle().await;
    let second = Mail::new(OWNER, "And then?\n\nOn Mon, 4 Jan 2027, Agent wrote:\n> OLD WORDS").replying_to(&reply.id);
    office.post(second.clone()).await;
    let references = office.fake.wait_for_text("Two").await.raw["headers"]["References"].clone();
    assert_eq!(references, format!("<{}> <{}>", reply.id, second.id));
    office.post(Mail::new(OWNER, "Also").replying_to(&second.id)).await;
    office.fake.wait_for_text("Three").await;
    let last = model.requests().remove(2);
    assert!(last.user_texts().len() == 3 && !last.mentions("OLD WORDS"));
}

async fn mail_that_is_unproved_or_automatic_gets_no_run_and_no_answer<S: MailSurface>() {
    let model = echo().await;
    let office =
        Office::<S>::open(notes().with_env([("EMAIL_ALLOWED_DOMAINS", "example.test, switchboard.test")]), &model)
            .await;
    let mail = || Mail::new(OWNER, "do it");
    let forged_results = "mx.test; dkim=pass header.d=example.test; dmarc=pass header.from=example.test";
    let mut two_senders = Mail { signer: Some("example.test".into()), ..Mail::new("intern@example.test", "do it") };
    two_senders.headers.push(("From".into(), OWNER.into()));
    for ignored in [
        Mail::new(AGENT, "do it"),
        Mail::new("someone@elsewhere.test", "do it"),
        two_senders,
        mail().header("Auto-Submitted", "auto-replied"),
        mail().header("Precedence", "bulk"),
        mail().header("List-Id", "<all.example.test>"),
        mail().header("To", "someone@elsewhere.test"),
        Mail { return_path: String::new(), ..mail() },
        Mail { signer: Some("evil.test".into()), ..mail() },
        Mail { signer: None, ..mail() }.header("Authentication-Results", forged_results),
    ] {
        office.post(ignored).await;
    }
    office.ask("real").await;
    assert_eq!((office.fake.posts().len(), model.requests().len()), (1, 1));
    assert!(office.server.log().contains("no DKIM or DMARC pass"));
}

async fn any_character_set_html_and_attachments_are_read<S: MailSurface>() {
    let model = echo().await;
    let office = Office::<S>::open(notes(), &model).await;
    let encoded = |charset, body: &[u8]| Mail { charset, body: body.into(), ..Mail::new(OWNER, "") };
    let html = "<html><head><style>p{}</style></head><div>first</div><div>a &amp; b</div>\
                <div>On Mon, 4 Jan 2027, Agent wrote:</div><blockquote>OLD WORDS</blockquote>";
    for (mail, words) in [
        (encoded("windows-1252", b"caf\xe9 \x80"), "Re: café €"),
        (encoded("shift_jis", b"\x93\xfa\x96\x7b"), "Re: 日本"),
        (Mail { is_html: true, ..Mail::new(OWNER, html) }, "Re: a & b"),
        (Mail::new(OWNER, "").header("Subject", "only a subject"), "Re: only a subject"),
        (
            Mail::new(OWNER, "read these").attach("plan.txt", "the plan").attach("a.zip", *b"PK\x03\x04\0"),
            "Re: read these",
        ),
    ] {
        office.post(mail).await;
        office.fake.wait_for_text(words).await;
    }
    office.fake.wait_for_text("couldn't read a.zip").await;
    assert!(model.requests()[4].mentions("the plan") && !model.requests()[2].mentions("OLD WORDS"));
}

async fn a_copied_agent_answers_everyone_only_when_it_is_addressed<S: MailSurface>() {
    let model = echo().await;
    let office = Office::<S>::open(notes().with_env([("EMAIL_ALLOWED_DOMAINS", "example.test")]), &model).await;
    let private = Mail::new(OWNER, "my PIN is SECRET");
    office.post(private.clone()).await;
    office.fake.wait_for_posts(1).await;

    let copied = |text| {
        let mail =
            Mail::new(OWNER, text).replying_to(&private.id).header("To", format!("{MEMBER}, outsider@elsewhere.test"));
        mail.header("Cc", format!("Agent <{AGENT}>, nobody@example.test, {OWNER}"))
    };
    office.post(copied("The travel agent was slow today.")).await;
    office.post(copied("Hi Agent, sum this up\n\nOn 4 Jan 2027, Bob wrote:\n> the launch slipped")).await;
    let reply = office.fake.wait_for_text("sum this up").await;
    assert_eq!((&*reply.chat, &reply.raw["cc"][0]), (OWNER, &json!(MEMBER)));
    assert!(!reply.raw.to_string().contains("outsider"));
    let requests = model.requests();
    assert!(requests.len() == 2 && requests[1].mentions("the launch slipped") && !requests[1].mentions("SECRET"));
}

#[tokio::test]
async fn deliveries_hide_the_text_of_answers_to_others() {
    let model = echo().await;
    let office = Office::<FakeSendGrid>::open(switchboard(), &model).await;
    office.add_member().await;
    let shared = Mail::new(MEMBER, "between us").header("Cc", "colleague@example.test");
    for (mail, count) in [(Mail::new(MEMBER, "in private"), 1), (shared, 2)] {
        office.fake.fail_next(Fault::Reject);
        office.post(mail).await;
        eventually("a failed delivery", async || (office.deliveries().await.len() == count).then_some(())).await;
    }
    let deliveries = office.deliveries().await;
    assert!(deliveries.iter().all(|it| it["requester"] == MEMBER && it["text"] == ""), "{deliveries:?}");
}

#[tokio::test]
async fn twenty_mails_an_hour_are_answered() {
    let model = echo().await;
    let office = Office::<FakeSendGrid>::open(notes(), &model).await;
    for number in 0..23 {
        office.post(Mail::new(OWNER, &format!("mail {number}"))).await;
    }
    office.write(Who::Owner, "link 0123456789abcdef0123456789abcdef").await;
    office.fake.wait_for_text("expired").await;
    let replies = office.fake.wait_for_posts(22).await;
    assert_eq!(
        (model.requests().len(), replies.iter().filter(|it| it.text.contains("over 20 messages")).count()),
        (20, 1)
    );
}

#[tokio::test]
async fn resend_is_read_from_its_parts_too_and_a_dropped_send_arrives_once() {
    let model = echo().await;
    let office = Office::<FakeResend>::open(notes(), &model).await;
    let announce = async |event, time| Answer::to(FakeResend::request(office.server.url(), &event, time)).await;
    let forged = Mail { signer: None, ..Mail::new(OWNER, "forged") }
        .header("Authentication-Results", "mx.test; dkim=pass header.d=example.test");
    announce(office.fake.receive(forged, false), now()).await.ok();
    announce(office.fake.receive(Mail::new(OWNER, "stale"), false), now() - 310).await.assert_error(401, "stale");
    announce(json!({"type": "email.delivered", "data": {"email_id": "1"}}), now()).await.ok();

    office.fake.fail_next(Fault::Drop(Moment::After));
    announce(office.fake.receive(Mail::new(OWNER, "hello").attach("plan.txt", "the plan"), false), now()).await.ok();
    office.fake.wait_for_call("send", 2).await;
    eventually("the doubt to end", async || office.deliveries().await.is_empty().then_some(())).await;
    assert_eq!(office.replies(), ["Re: hello"]);
    assert!(model.requests()[0].mentions("the plan"));
}

#[tokio::test]
async fn sendgrid_can_prove_itself_by_a_signature() {
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
    let public_key = BASE64_STANDARD.encode(key.public_key().as_der().unwrap().as_ref());
    let model = echo().await;
    let office =
        Office::<FakeSendGrid>::open(notes().with_env([("SENDGRID_WEBHOOK_PUBLIC_KEY", public_key)]), &model).await;
    let form = FakeSendGrid::form(&Mail::new(OWNER, "signed"), true);
    let signature = BASE64_STANDARD.encode(key.sign(&SystemRandom::new(), &[b"1700", &form[..]].concat()).unwrap());
    let send = |time: &str| {
        let request = FakeSendGrid::bare_request(office.server.url(), form.clone());
        let request = request.header("x-twilio-email-event-webhook-timestamp", time);
        Answer::to(request.header("x-twilio-email-event-webhook-signature", &signature))
    };
    send("1701").await.assert_error(401, "SENDGRID_WEBHOOK_PUBLIC_KEY");
    send("1700").await.ok();
    office.fake.wait_for_text("Re: signed").await;
}

#[tokio::test]
async fn a_reply_to_a_digest_brings_the_digest_to_its_recipient() {
    let model = echo().await;
    let mut office = Office::<BySmtp>::open(switchboard(), &model).await;
    office
        .owner
        .action("upsert-destination", json!({"name": "Me", "platform": "email", "destination": OWNER}))
        .await
        .ok();
    office
        .owner
        .action("send-platform-message", json!({"destinationId": "Me", "text": "# Monday\n\nSignups fell."}))
        .await
        .ok();
    let digest = office.fake.wait_for_posts(1).await.remove(0);
    assert_eq!(digest.raw["subject"], "Monday");
    office.restart_when_idle().await;

    office.post(Mail::new(OWNER, "Why?").replying_to(&digest.id)).await;
    office.fake.wait_for_text("Re: Why?").await;
    assert!(model.requests()[0].mentions("Signups fell."));

    office.add_member().await;
    office.post(Mail::new(MEMBER, "What?\n\nOn 4 Jan 2027, Agent wrote:\n> Monday").replying_to(&digest.id)).await;
    office.fake.wait_for_text("Re: What?").await;
    assert!(model.requests()[1].mentions("Monday") && !model.requests()[1].mentions("Signups fell."));
}

#[tokio::test]
async fn knowing_a_message_id_gives_no_way_into_a_shared_thread() {
    let model = echo().await;
    let office = Office::<FakeSendGrid>::open(switchboard(), &model).await;
    let member = office.add_member().await;
    let (colleague, mut replies) = ("colleague@example.test", 0);
    office.server.invite(&office.owner, colleague, "member").await;
    let mut ask = async |from, cc: &str, parent: &str, text| {
        let mail = Mail::new(from, text).header("Cc", cc).replying_to(parent);
        office.post(mail.clone()).await;
        replies += 1;
        office.fake.wait_for_posts(replies).await;
        (mail.id, model.requests().pop().unwrap())
    };
    // The member gets in first, with an id from before the agent was on the thread, and names the others as readers.
    let everyone = format!("{OWNER}, {colleague}");
    ask(MEMBER, &everyone, "early@client.test", "me first").await;
    let (id, request) = ask(OWNER, colleague, "early@client.test", "the SECRET plan").await;
    assert!(!request.mentions("me first"));
    assert!(!ask(MEMBER, &everyone, &id, "let me in").await.1.mentions("SECRET"));
    let (id, request) = ask(colleague, OWNER, &id, "go on").await;
    assert!(request.mentions("SECRET") && !request.mentions("let me in"));
    for thread in member.get("/agent-chat/threads").await.ok()["threads"].as_array().unwrap() {
        let thread = member.get(&format!("/agent-chat/threads/{}", thread["id"].as_str().unwrap())).await.ok();
        assert!(!thread.to_string().contains("SECRET"));
    }

    let (id, _) = ask(OWNER, &format!("{colleague}, {MEMBER}"), &id, "adding someone").await;
    assert!(ask(MEMBER, &everyone, &id, "thanks").await.1.mentions("SECRET"));
}

#[tokio::test]
async fn a_mail_that_resend_cannot_give_whole_is_read_from_its_parts_or_its_sender_is_told() {
    let model = echo().await;
    let office = Office::<FakeResend>::open(notes(), &model).await;
    office.fake.refuse_downloads();
    office.ask("in parts").await;

    for (id, from) in [("97", "stranger@elsewhere.test"), ("98", "Owner <owner@example.test>"), ("99", OWNER)] {
        let lost = json!({"type": "email.received", "data": {"email_id": id, "from": from}});
        Answer::to(FakeResend::request(office.server.url(), &lost, now())).await.ok();
    }
    eventually("three losses", async || (office.server.log().matches("was dropped").count() == 3).then_some(())).await;
    assert_eq!(office.fake.wait_for_text("could not read").await.chat, OWNER);
    office.ask("later").await;
    assert_eq!(office.replies().len(), 3);
}
