//! Sending through any mail server.

use std::time::Duration;

use mail_send::{
    SmtpClient, SmtpClientBuilder,
    mail_builder::{MessageBuilder, headers::raw::Raw},
    smtp::message::Parameters,
};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{
    compose::Composed,
    mail::domain_of,
    server::{Security, Server},
};
use crate::platform::{Attempt, Failure};

const TIMEOUT: Duration = Duration::from_secs(30);

/// Signs in and sends `mail`. With none, it only signs in.
pub(super) async fn send(server: &Server, own_address: &str, mail: Option<&Composed<'_>>) -> Attempt<()> {
    let host = if server.host.contains(':') { format!("[{}]", server.host) } else { server.host.clone() };
    let mut builder = SmtpClientBuilder::new_with_tls_connector(host, server.port, server.connector()?);
    builder = builder.implicit_tls(server.security == Security::Tls).helo_host(domain_of(own_address)).timeout(TIMEOUT);
    if let Some(login) = server.login.clone() {
        builder = builder.credentials(login);
    }
    let unreachable = |error| Failure::Unavailable(describe(&error));
    match server.security {
        Security::None => converse(builder.connect_plain().await.map_err(unreachable)?, mail).await,
        _ => converse(builder.connect().await.map_err(unreachable)?, mail).await,
    }
}

async fn converse(
    mut client: SmtpClient<impl AsyncRead + AsyncWrite + Unpin>,
    mail: Option<&Composed<'_>>,
) -> Attempt<()> {
    if let Some(mail) = mail {
        let (none, early) = (Parameters::new(), |error| failure(&error, Failure::Unavailable));
        client.mail_from(&mail.mailbox.from_address, &none).await.map_err(early)?;
        client.rcpt_to(&mail.to, &none).await.map_err(early)?;
        for address in &mail.cc {
            // One dead address among the copies must not cost everyone the answer.
            match client.rcpt_to(address, &none).await.map_err(early) {
                Err(Failure::Refused(cause)) => tracing::warn!("a copy of a mail was refused: {cause}"),
                result => result?,
            }
        }
        client.data(as_mime(mail)?).await.map_err(|error| failure(&error, Failure::Unknown))?;
    }
    let _ = tokio::time::timeout(Duration::from_secs(1), client.quit()).await;
    Ok(())
}

/// A reply says that the mail was not taken. `when_silent` is what no reply means at this step.
fn failure(error: &mail_send::Error, when_silent: fn(String) -> Failure) -> Failure {
    match error {
        mail_send::Error::UnexpectedReply(reply) if reply.code >= 500 => Failure::Refused(describe(error)),
        mail_send::Error::UnexpectedReply(_) => Failure::Unavailable(describe(error)),
        _ => when_silent(describe(error)),
    }
}

fn describe(error: &mail_send::Error) -> String {
    match error {
        mail_send::Error::UnexpectedReply(reply) => {
            format!("the SMTP server answered {} {}", reply.code, reply.message)
        }
        mail_send::Error::AuthenticationFailed(_) => "the SMTP server refused the login; check SMTP_URL".into(),
        error => format!("the connection to the SMTP server failed: {error}"),
    }
}

fn as_mime(mail: &Composed<'_>) -> Attempt<Vec<u8>> {
    let (address, builder) = (mail.mailbox.from_address.as_str(), MessageBuilder::new());
    let mut builder = match mail.mailbox.from_name.as_deref() {
        Some(name) => builder.from((name, address)),
        None => builder.from(address),
    };
    builder = builder.to(&*mail.to).reply_to(&*mail.mailbox.address).subject(&*mail.subject).message_id(&*mail.id);
    if !mail.cc.is_empty() {
        builder = builder.cc(mail.cc.clone());
    }
    if let Some(parent) = mail.references.last() {
        builder = builder.in_reply_to(parent.as_str()).references(&mail.references[..]);
    }
    let builder =
        builder.header("Auto-Submitted", Raw::new(mail.auto_submitted())).text_body(&mail.text).html_body(&mail.html);
    builder.write_to_vec().map_err(|error| Failure::Refused(format!("cannot write the mail: {error}")))
}
