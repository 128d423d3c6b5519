//! Every platform's fake behind one trait, so that one suite tests them all.

use std::ops::Deref;

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use switchboard_testkit::{
    client::{Answer, Client},
    model::FakeModel,
    platform::{
        Post, Record,
        mail::{FakeResend, FakeSendGrid, FakeSmtp, Mail},
        now,
        slack::FakeSlack,
        telegram::FakeTelegram,
        whatsapp::FakeWhatsApp,
    },
    server::{OWNER, Server},
    wait::eventually,
};

pub(super) const MEMBER: &str = "member@example.test";

#[derive(Clone, Copy)]
pub(super) enum Who {
    Owner = 1,
    Member,
    Stranger,
}

impl Who {
    fn email(self) -> &'static str {
        [OWNER, MEMBER, "stranger@elsewhere.test"][self as usize - 1]
    }

    pub(super) fn phone(self) -> String {
        format!("1555000000{}", self as u8)
    }
}

pub(super) trait Surface: Deref<Target = Record> + Sized {
    const PLATFORM: &str;
    /// Whether it has a key or a look-up.
    const SETTLES_DOUBT: bool = false;

    async fn start() -> Self;
    fn settings(&self) -> Vec<(String, String)>;
    /// The webhook of a private message. One person's are all one conversation.
    fn write(&self, url: &str, who: Who, text: &str) -> RequestBuilder;
    /// The webhook of an answer to a question, in the platform's own way.
    fn choose(&self, url: &str, who: Who, question: &Post, label: &str) -> RequestBuilder;
    /// The owner, as a destination.
    fn destination() -> String;
}

impl Surface for FakeSlack {
    const PLATFORM: &str = "slack";
    const SETTLES_DOUBT: bool = true;

    async fn start() -> Self {
        let slack = Self::start().await;
        for who in [Who::Owner, Who::Member, Who::Stranger] {
            slack.add_user(&format!("U{}", who as u8), who.email());
        }
        slack
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.env()
    }

    fn write(&self, url: &str, who: Who, text: &str) -> RequestBuilder {
        Self::request(url, &self.direct_message(&format!("U{}", who as u8), text))
    }

    fn choose(&self, url: &str, who: Who, question: &Post, label: &str) -> RequestBuilder {
        Self::request(url, &self.click(&format!("U{}", who as u8), question, label))
    }

    fn destination() -> String {
        "DU1".into()
    }
}

impl Surface for FakeTelegram {
    const PLATFORM: &str = "telegram";

    async fn start() -> Self {
        Self::start().await
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.env()
    }

    fn write(&self, url: &str, who: Who, text: &str) -> RequestBuilder {
        Self::request(url, &self.message(who as i64, who as i64, json!({"text": text})))
    }

    fn choose(&self, url: &str, who: Who, question: &Post, label: &str) -> RequestBuilder {
        Self::request(url, &self.click(who as i64, question, label))
    }

    fn destination() -> String {
        "1".into()
    }
}

impl Surface for FakeWhatsApp {
    const PLATFORM: &str = "whatsapp";

    async fn start() -> Self {
        Self::start().await
    }

    fn settings(&self) -> Vec<(String, String)> {
        self.env()
    }

    fn write(&self, url: &str, who: Who, text: &str) -> RequestBuilder {
        Self::request(url, &self.text(&who.phone(), text))
    }

    fn choose(&self, url: &str, who: Who, question: &Post, label: &str) -> RequestBuilder {
        Self::request(url, &self.click(&who.phone(), question, label))
    }

    fn destination() -> String {
        "+1 (555) 000-0001".into()
    }
}

/// Mail that comes by SendGrid and leaves by SMTP.
pub(super) struct BySmtp(FakeSendGrid, FakeSmtp);

impl Deref for BySmtp {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.1
    }
}

macro_rules! mail_surface {
    ($type:ty, $settles:literal, $start:expr, |$it:ident| $settings:expr, |$url:ident, $mail:ident| $post:expr) => {
        impl Surface for $type {
            const PLATFORM: &str = "email";
            const SETTLES_DOUBT: bool = $settles;

            async fn start() -> Self {
                $start
            }

            fn settings(&self) -> Vec<(String, String)> {
                let $it = self;
                $settings
            }

            fn write(&self, url: &str, who: Who, text: &str) -> RequestBuilder {
                self.post(url, Mail::new(who.email(), text).header("References", "<first@client.test>"))
            }

            fn choose(&self, url: &str, who: Who, question: &Post, label: &str) -> RequestBuilder {
                let text = format!("{label}\n\nOn Monday, the agent wrote:\n> Reply approve or deny.");
                self.post(url, Mail::new(who.email(), &text).replying_to(&question.id))
            }

            fn destination() -> String {
                OWNER.into()
            }
        }

        impl MailSurface for $type {
            fn post(&self, $url: &str, $mail: Mail) -> RequestBuilder {
                #[allow(unused_variables)]
                let $it = self;
                $post
            }
        }
    };
}

pub(super) trait MailSurface: Surface {
    fn post(&self, url: &str, mail: Mail) -> RequestBuilder;
}

mail_surface!(FakeResend, true, Self::start().await, |it| it.env(), |url, mail| Self::request(
    url,
    &it.receive(mail, true),
    now()
));
mail_surface!(FakeSendGrid, false, Self::start().await, |it| it.env(), |url, mail| Self::request(
    url,
    Self::form(&mail, false)
));
mail_surface!(
    BySmtp,
    false,
    Self(FakeSendGrid::start().await, FakeSmtp::start().await),
    |it| [it.0.env(), it.1.env()].concat(),
    |url, mail| FakeSendGrid::request(url, FakeSendGrid::form(&mail, true))
);

/// A server on one platform, where its owner is known.
pub(super) struct Office<S: Surface> {
    pub(super) fake: S,
    pub(super) server: Server,
    pub(super) owner: Client,
}

impl<S: Surface> Office<S> {
    pub(super) async fn open(server: Server, model: &FakeModel) -> Self {
        let fake = S::start().await;
        let server = server.with_env(model.env()).with_env(fake.settings()).started().await;
        let office = Self { owner: server.owner().await, fake, server };
        office.link(&office.owner, Who::Owner).await;
        office
    }

    pub(super) async fn add_member(&self) -> Client {
        let member = self.server.invite(&self.owner, MEMBER, "member").await;
        self.link(&member, Who::Member).await;
        member
    }

    /// Slack and mail need no link.
    async fn link(&self, person: &Client, who: Who) {
        if matches!(S::PLATFORM, "telegram" | "whatsapp") {
            self.write(who, &format!("/link {}", link_token(person, S::PLATFORM).await)).await;
            self.fake.wait_for_text(who.email()).await;
        }
    }

    pub(super) async fn write(&self, who: Who, text: &str) {
        Answer::to(self.fake.write(self.server.url(), who, text)).await.ok();
    }

    pub(super) async fn ask(&self, text: &str) -> Post {
        self.write(Who::Owner, text).await;
        self.fake.wait_for_text(&format!("Re: {text}")).await
    }

    /// Stops the server in good order, which records every send in flight, and starts it again.
    pub(super) async fn restart_when_idle(&mut self) {
        self.server.signal(rustix::process::Signal::TERM);
        self.server.exited().await;
        self.server.start().await;
    }

    /// The text of every post but those that confirm a link.
    pub(super) fn replies(&self) -> Vec<String> {
        self.fake.texts().into_iter().filter(|text| !text.starts_with("Linked")).collect()
    }

    /// Waits until the console lists a delivery with this status and these words.
    pub(super) async fn delivery(&self, status: &str, words: &str) -> Value {
        let fits = |it: &&Value| it["status"] == status && it["text"].as_str().unwrap().contains(words);
        eventually(&format!("a delivery that is {status}"), async || self.deliveries().await.iter().find(fits).cloned())
            .await
    }

    pub(super) async fn deliveries(&self) -> Vec<Value> {
        self.owner.get("/actions/list-deliveries").await.ok()["deliveries"].as_array().unwrap().clone()
    }

    pub(super) async fn status(&self) -> Value {
        let all = self.owner.get("/actions/list-messaging-platforms").await.ok();
        all["platforms"].as_array().unwrap().iter().find(|it| it["name"] == S::PLATFORM).unwrap().clone()
    }
}

impl<S: MailSurface> Office<S> {
    pub(super) async fn post(&self, mail: Mail) {
        Answer::to(self.fake.post(self.server.url(), mail)).await.ok();
    }
}

impl<S: Surface> Drop for Office<S> {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || self.fake.refusals().is_empty(), "{:#?}", self.fake.refusals());
    }
}

pub(super) async fn link_token(person: &Client, platform: &str) -> String {
    person.action("create-link-token", json!({"platform": platform})).await.ok()["token"].as_str().unwrap().into()
}
