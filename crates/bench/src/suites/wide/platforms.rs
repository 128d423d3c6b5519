//! The standard turn on the other platforms, against the strict fakes.

use reqwest::RequestBuilder;
use serde_json::json;
use switchboard_testkit::platform::{
    Moment, Record,
    mail::{FakeResend, FakeSendGrid, Mail},
    now,
    telegram::FakeTelegram,
    whatsapp::FakeWhatsApp,
};
use tokio::sync::{Mutex, mpsc};

use crate::{
    Bench,
    calls::{self, PATIENCE},
    fakes::{MESSAGE, STANDARD_ANSWER},
    measure::{Cost, drive},
    subject::{Subject, beside},
};

const PEOPLE: usize = 10;
/// The hourly limit on one sender's mail.
const MESSAGES_EACH: usize = 20;

fn email(person: usize) -> String {
    format!("person{person}@example.test")
}

pub(crate) async fn run(bench: &Bench) {
    let telegram = FakeTelegram::start().await;
    let write = |url: &str, person, text: &str| {
        FakeTelegram::request(url, &telegram.message(person as i64 + 1, person as i64 + 1, json!({"text": text})))
    };
    converse(bench, "Telegram", &telegram, telegram.env(), write).await;

    let whatsapp = FakeWhatsApp::start().await;
    let write =
        |url: &str, person, text: &str| FakeWhatsApp::request(url, &whatsapp.text(&format!("1555{person:07}"), text));
    converse(bench, "WhatsApp", &whatsapp, whatsapp.env(), write).await;

    let resend = FakeResend::start().await;
    let write = |url: &str, person, text: &str| {
        FakeResend::request(url, &resend.receive(Mail::new(&email(person), text), true), now())
    };
    converse(bench, "Mail by Resend", &resend, resend.env(), write).await;

    let sendgrid = FakeSendGrid::start().await;
    let write = |url: &str, person, text: &str| {
        FakeSendGrid::request(url, FakeSendGrid::form(&Mail::new(&email(person), text), true))
    };
    converse(bench, "Mail by SendGrid", &sendgrid, sendgrid.env(), write).await;
}

async fn converse(
    bench: &Bench,
    platform: &str,
    record: &Record,
    env: Vec<(String, String)>,
    write: impl Fn(&str, usize, &str) -> RequestBuilder,
) {
    let mut subject = Subject::new(bench, vec![beside("notes"), "serve".into()]).await;
    subject.env.extend(env);
    subject.start_empty().await;
    let (posted, posts) = mpsc::unbounded_channel();
    record.on_post(move |moment, post| {
        let _ = (moment == Moment::After).then(|| posted.send(post.text));
        async { true }
    });
    let posts = Mutex::new(posts);
    let ask = async |person, text: &str| {
        calls::body(write(&subject.owner.url, person, text), 200).await;
        tokio::time::timeout(PATIENCE, posts.lock().await.recv()).await.ok().flatten().expect("a reply")
    };

    let people = bench.scaled(PEOPLE);
    for person in 0..people {
        let member = subject.owner.invite(&email(person)).await;
        if !platform.starts_with("Mail") {
            let link = member.action("create-link-token", json!({"platform": platform.to_lowercase()})).await;
            ask(person, &format!("/link {}", link["token"].as_str().expect("a token"))).await;
        }
    }
    let turn = async |index| {
        let reply = ask(index % people, MESSAGE).await;
        assert!(reply.split_whitespace().eq(STANDARD_ANSWER.split_whitespace()), "{reply}");
    };
    let cost = Cost::of(&subject, drive(0..people * bench.scaled(MESSAGES_EACH), 1, turn)).await;
    cost.print(&format!("{platform}: event to reply"));
    assert_eq!(record.refusals(), [""; 0]);
    subject.stop().await;
}
