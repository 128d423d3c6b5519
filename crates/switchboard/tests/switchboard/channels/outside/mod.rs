//! Our fakes share our reading of each protocol, so the platforms are also tried against programs written by others.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use switchboard_testkit::{
    client::{Answer, http},
    model::{FakeModel, Reply},
    platform::{
        mail::{AGENT, Mail},
        slack::{FakeSlack, SIGNING_SECRET},
    },
    server::OWNER,
    wait::eventually,
};

use super::{dkim::Dns, echo, surfaces::link_token};
use crate::support::{notes, switchboard};

fn tools(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn free_ports<const N: usize>() -> [String; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|it| it.local_addr().unwrap().port().to_string())
}

/// A program that ends when its input closes.
struct Partner(Child);

impl Drop for Partner {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn start(command: &mut Command) -> Partner {
    let mut child = Partner(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stdout.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "started"), "{command:?} did not start");
    child
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn mail_comes_from_dovecot_and_leaves_by_mailpit() {
    let (folder, ports) = (tempfile::tempdir().unwrap(), free_ports::<4>());
    let script = ["-c", include_str!("mail-servers.sh"), "mail-servers.sh"];
    let _servers = start(Command::new("bash").args(script).arg(tools("mailpit")).arg(folder.path()).args(&ports));
    for port in &ports {
        eventually("a mail server", async || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).ok()).await;
    }
    let [imap, imaps, smtp, web] = ports;
    let dns = Dns::start().await;
    let deliver = |mail: &Mail| {
        let [written, delivered] = ["tmp", "new"].map(|name| folder.path().join("mail").join(name).join(&mail.id));
        std::fs::write(&written, dns.signed(mail, "example.test"))
            .and_then(|()| std::fs::rename(written, &delivered))
            .unwrap();
        delivered
    };
    let mailpit = async |path: &str| Answer::to(http().get(format!("http://127.0.0.1:{web}/api/v1/{path}"))).await.ok();
    let sent = async |count: u64| {
        eventually("a reply", async || (mailpit("messages").await["total"] == count).then_some(())).await
    };

    let old = std::fs::File::open(deliver(&Mail::new(OWNER, "from before the agent"))).unwrap();
    old.set_modified(std::time::SystemTime::now() - std::time::Duration::from_hours(3)).unwrap();
    let model = echo().await;
    let mut server = notes().with_env(model.env()).with_env([("EMAIL_DNS_SERVER", &dns.address)]).started().await;
    let owner = server.owner().await;
    let first = Mail::new(OWNER, "héllo").attach("plan.txt", "the plan");
    deliver(&first);
    let url = |scheme: &str, port: &str, options: &str| format!("{scheme}://{AGENT}:p%2Fw@127.0.0.1:{port}{options}");
    let connect = async |imap_url: String| {
        let settings = json!({
            "EMAIL_AGENT_ADDRESS": AGENT,
            "IMAP_URL": imap_url, "SMTP_URL": url("smtp", &smtp, "?tls=required"),
        });
        owner.action("save-messaging-settings", json!({"platform": "email", "settings": settings})).await.ok();
        owner.action("test-messaging-platform", json!({"platform": "email"})).await.ok()
    };
    assert!(connect(url("imaps", &imaps, "")).await["message"].to_string().contains("certificate"));
    server.set_env("SSL_CERT_FILE", folder.path().join("cert.pem").to_str().unwrap());
    server.crash_and_restart().await;

    sent(1).await;
    let (reply, headers) = (mailpit("message/latest").await, mailpit("message/latest/headers").await);
    assert_eq!((reply["Text"].as_str().unwrap().trim(), &reply["To"][0]["Address"]), ("Re: héllo", &json!(OWNER)));
    assert_eq!(
        (&headers["In-Reply-To"][0], &headers["Auto-Submitted"][0]),
        (&json!(format!("<{}>", first.id)), &json!("auto-replied"))
    );
    assert!(reply["HTML"].as_str().unwrap().contains("<p>") && model.requests()[0].mentions("the plan"));

    deliver(&Mail::new(OWNER, "while it idles").replying_to(reply["MessageID"].as_str().unwrap()));
    sent(2).await;
    assert_eq!(model.requests()[1].user_texts().len(), 2);
    server.kill().await;
    deliver(&Mail::new(OWNER, "while it is down"));
    server.start().await;
    sent(3).await;
    for (options, total) in [("?tls=required", 4), ("", 5)] {
        assert_eq!(connect(url("imap", &imap, options)).await["ok"], true);
        deliver(&Mail::new(OWNER, "on another connection"));
        sent(total).await;
    }
    assert_eq!(model.requests().len(), 5);

    // A mail that was answered after a backup is not read again by a restore of it.
    assert_eq!(server.run(&["backup", "saved"], "").await.code, Some(0));
    server.kill().await;
    let answered = std::fs::File::open(deliver(&Mail::new(OWNER, "after the backup"))).unwrap();
    answered.set_modified(std::time::SystemTime::now() - std::time::Duration::from_mins(1)).unwrap();
    server.start().await;
    sent(6).await;
    server.kill().await;
    server.set_env("DATABASE_URL", "sqlite:restored.db");
    assert_eq!(server.run(&["restore", "saved"], "").await.code, Some(0));
    deliver(&Mail::new(OWNER, "after the restore"));
    server.start().await;
    sent(7).await;
    assert!(model.requests()[6].mentions("after the restore"));
}

#[tokio::test]
#[ignore = "run by ./test --full"]
async fn slack_and_telegram_emulators_take_what_is_sent() {
    let (folder, ports) = (tools("emulators"), free_ports::<2>());
    let install = [
        "install",
        "--no-audit",
        "--no-fund",
        "--ignore-scripts",
        "emulate@0.12.2",
        "telegram-test-api@4.2",
        "--prefix",
    ];
    assert!(Command::new("npm").args(install).arg(&folder).status().unwrap().success());
    std::fs::write(folder.join("emulators.mjs"), include_str!("emulators.mjs")).unwrap();
    let _emulators = start(Command::new("node").arg("emulators.mjs").args(&ports).current_dir(&folder));
    let [slack_url, telegram_url] = ports.map(|port| format!("http://127.0.0.1:{port}"));

    let model = FakeModel::start(|request| match (super::said(request).as_str(), request.last_results().len()) {
        ("save", 0) => {
            Reply::call("upsert-destination", json!({"name": "Me", "platform": "telegram", "destination": "1"}))
        }
        (text, _) => Reply::text(format!("**Re:** {text}")),
    })
    .await;
    let settings = [
        ("SLACK_API_URL", &*format!("{slack_url}/api")),
        ("SLACK_BOT_TOKEN", "xoxb-fake"),
        ("SLACK_SIGNING_SECRET", SIGNING_SECRET),
        // Its webhooks carry no secret, so the server polls.
        ("TELEGRAM_API_URL", &telegram_url),
        ("TELEGRAM_BOT_TOKEN", "666:token"),
    ];
    let server = switchboard().with_env(model.env()).with_env(settings).started().await;
    let owner = server.owner().await;

    // The emulator sends no events, so this one is made from what it stored.
    let slack = async |method: &str, arguments: Value| {
        Answer::to(http().post(format!("{slack_url}/api/{method}")).bearer_auth("xoxp-owner").json(&arguments))
            .await
            .ok()
    };
    let (me, channel) = (slack("auth.test", json!({})).await, "C000000001");
    let root = slack("chat.postMessage", json!({"channel": channel, "text": "the deploy failed"})).await["ts"].take();
    let asked =
        slack("chat.postMessage", json!({"channel": channel, "thread_ts": root, "text": "why?"})).await["ts"].take();
    let event = json!({"type": "app_mention", "user": me["user_id"], "channel": channel, "ts": asked, "thread_ts": root, "text": "why?"});
    let payload = json!({"type": "event_callback", "team_id": me["team_id"], "event": event});
    Answer::to(FakeSlack::request(server.url(), &payload)).await.ok();
    let third = async || {
        slack("conversations.replies", json!({"channel": channel, "ts": root})).await["messages"].get(2).cloned()
    };
    let reply = eventually("a reply in Slack", third).await;
    assert_eq!(reply["text"], "*Re:* why?");
    assert!(reply["blocks"][0]["block_id"].is_string() && model.requests()[0].mentions("the deploy failed"));

    let telegram = async |path: &str, mut fields: Value| {
        let (from, chat) = (json!({"id": 1, "first_name": "Ada"}), json!({"id": 1, "type": "private"}));
        (fields["botToken"], fields["token"], fields["chatId"]) = ("666:token".into(), "666:token".into(), 1.into());
        (fields["from"], fields["chat"], fields["message"]) = (from, chat.clone(), json!({"chat": chat}));
        Answer::to(http().post(format!("{telegram_url}/{path}")).json(&fields)).await.ok()
    };
    let sent = async |words: &str| {
        let find = async || {
            let history = telegram("getUpdatesHistory", json!({})).await["result"].take();
            let messages = history.as_array().unwrap().iter().map(|update| update["message"].clone());
            messages.filter(|it| it["parse_mode"] == "HTML").find(|it| it["text"].to_string().contains(words))
        };
        eventually(words, find).await
    };
    telegram("sendMessage", json!({"text": format!("/link {}", link_token(&owner, "telegram").await)})).await;
    telegram("sendMessage", json!({"text": "save"})).await;
    let button = sent("approval").await["reply_markup"]["inline_keyboard"][0][0].take();
    telegram("sendCallback", json!({"data": button["callback_data"]})).await;
    sent("<b>Re:</b> save").await;
}
