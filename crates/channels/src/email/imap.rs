//! Reading any mailbox. Nothing in it is changed: a cursor, committed with each mail, says how far the server has read.

use std::{fmt::Debug, time::Duration};

use async_imap::{Client, types::Fetch};
use futures::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{
    Origin,
    mail::Mail,
    server::{Security, Server},
};
use crate::{
    inbox::Intake,
    platform::{Attempt, Failure},
};

const TIMEOUT: Duration = Duration::from_secs(120);
/// How often to look even with `IDLE`, which also keeps the connection alive; and without it.
const RENEW: Duration = Duration::from_mins(2);
const POLL: Duration = Duration::from_secs(15);
/// With no cursor, unread mail of this age is answered. Older mail was not written to this agent.
const BACKLOG: SignedDuration = SignedDuration::from_hours(1);
/// The first 32 MB. What is cut off is the end of an attachment that is too large anyway.
const WHOLE_MAIL: &str = "(UID INTERNALDATE BODY.PEEK[]<0.33554432>)";

trait Stream: AsyncRead + AsyncWrite + Debug + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Debug + Send + Unpin> Stream for T {}
type Session = async_imap::Session<Box<dyn Stream>>;

/// The open folder.
pub(super) struct Folder {
    session: Session,
    /// Numbers are good only for as long as this stays the same.
    validity: u32,
    last_uid: u32,
}

pub(super) async fn open(server: &Server) -> Attempt<Folder> {
    let mut stream: Box<dyn Stream> = Box::new(step(TcpStream::connect((&*server.host, server.port))).await?);
    if server.security == Security::StartTls {
        let mut client = Client::new(stream);
        step(client.run_command_and_check_ok("STARTTLS", None)).await?;
        stream = client.into_inner();
    }
    if server.security != Security::None {
        let name = server.host.clone().try_into().map_err(|_| Failure::Refused("IMAP_URL has no valid host".into()))?;
        stream = Box::new(step(server.connector()?.connect(name, stream)).await?);
    }
    let (name, password) = server.login.clone().ok_or_else(|| Failure::Refused("IMAP_URL has no password".into()))?;
    let mut client = Client::new(stream);
    if server.security != Security::StartTls {
        step(client.read_response()).await?;
    }
    let mut session = step(async { client.login(name, password).await.map_err(|(error, _)| error) }).await?;
    let folder = step(session.examine(if server.path.is_empty() { "INBOX" } else { &server.path })).await?;
    let last_uid = match folder.uid_next {
        Some(next) => next.saturating_sub(1),
        None => step(session.uid_search("ALL")).await?.into_iter().max().unwrap_or(0),
    };
    Ok(Folder { session, validity: folder.uid_validity.unwrap_or(0), last_uid })
}

/// Listens until the connection fails.
pub(super) async fn listen(server: &Server, intake: &Intake) -> Attempt<()> {
    let Folder { mut session, validity, last_uid } = open(server).await?;
    let can_idle = step(session.capabilities()).await?.has_str("IDLE");
    let user = server.login.as_ref().map_or("", |(user, _)| user);
    let name = format!("imap:{user}@{}/{}:{validity}", server.host, server.path);
    let mut cursor = match intake.cursor(&name).await? {
        Some(cursor) => cursor,
        None => take_backlog(&mut session, intake, &name, last_uid).await?,
    };
    let notices = session.unsolicited_responses.clone();
    loop {
        while notices.try_recv().is_ok() {}
        // A range that ends in a star always holds the last mail, however old.
        for uid in search(&mut session, &format!("UID {}:*", cursor + 1)).await? {
            if uid > cursor {
                intake.accept_up_to(events(&fetch(&mut session, uid).await?), &name, uid).await?;
                cursor = uid;
            }
        }
        if !can_idle {
            tokio::time::sleep(POLL).await;
            step(session.noop()).await?;
            continue;
        }
        let mut idle = session.idle();
        step(idle.init()).await?;
        if notices.is_empty() {
            let (news, _interrupt) = idle.wait();
            let _ = tokio::time::timeout(RENEW, news).await;
        }
        session = step(idle.done()).await?;
    }
}

async fn take_backlog(session: &mut Session, intake: &Intake, name: &str, last_uid: u32) -> Attempt<u32> {
    let restored_at = crate::restored::time(intake.channels.store()).await?;
    let oldest = restored_at.max(Timestamp::now() - BACKLOG);
    // A search goes by whole days, in the server's own zone.
    let day = (oldest - SignedDuration::from_hours(24)).strftime("%d-%b-%Y").to_string();
    for uid in search(session, &format!("UNSEEN SINCE {day}")).await? {
        let mut mails = fetch(session, uid).await?;
        mails.retain(|mail| mail.internal_date().is_some_and(|date| date.timestamp() >= oldest.as_second()));
        intake.accept(events(&mails)).await?;
    }
    intake.accept_up_to(Vec::new(), name, last_uid).await?;
    Ok(last_uid)
}

async fn search(session: &mut Session, query: &str) -> Attempt<Vec<u32>> {
    let mut uids = Vec::from_iter(step(session.uid_search(query)).await?);
    uids.sort_unstable();
    Ok(uids)
}

async fn fetch(session: &mut Session, uid: u32) -> Attempt<Vec<Fetch>> {
    step(async { session.uid_fetch(uid.to_string(), WHOLE_MAIL).await?.try_collect().await }).await
}

fn events(mails: &[Fetch]) -> Vec<crate::platform::Event> {
    mails
        .iter()
        .filter_map(Fetch::body)
        .filter_map(|raw| Mail::parse(raw).into_event(Origin::Mailbox.label(raw)))
        .collect()
}

async fn step<T, E: std::fmt::Display>(step: impl Future<Output = Result<T, E>>) -> Attempt<T> {
    let result = tokio::time::timeout(TIMEOUT, step).await.map_err(|_| "no answer".to_owned());
    let result = result.and_then(|result| result.map_err(|error| error.to_string()));
    result.map_err(|cause| Failure::Unavailable(format!("the IMAP server failed: {cause}")))
}
