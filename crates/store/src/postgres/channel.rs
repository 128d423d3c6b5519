//! `LISTEN` and `NOTIFY`.

use std::future::poll_fn;

use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client};

use super::Address;
use crate::Result;

/// Messages that wait to be received. Later ones are dropped.
const BACKLOG: usize = 4_096;

/// Sends short messages to the other processes that have opened the same channel. Nothing is stored, so one can be lost.
pub struct Channel {
    client: Client,
    name: String,
}

impl Channel {
    /// The most bytes in one message.
    pub const MESSAGE_BYTES: usize = 7_999;

    pub(crate) async fn open(address: &Address, name: &str) -> Result<(Self, mpsc::Receiver<String>)> {
        let (client, mut connection) = address.config.connect(address.tls.clone()).await?;
        let (deliver, received) = mpsc::channel(BACKLOG);
        let (tell_pid, own_pid) = tokio::sync::watch::channel(0);
        tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(message) = message
                    && message.process_id() != *own_pid.borrow()
                {
                    let _ = deliver.try_send(message.payload().into());
                }
            }
        });
        tell_pid.send_replace(client.query_one("SELECT pg_backend_pid()", &[]).await?.get(0));
        // A listener that is frozen for long is cut off, or PostgreSQL would keep every message for it.
        let settings = "SET synchronous_commit = off; SET tcp_user_timeout = '30s'";
        client.batch_execute(&format!("{settings}; LISTEN \"{}\"", name.replace('"', "\"\""))).await?;
        Ok((Self { client, name: name.into() }, received))
    }

    /// This has a connection of its own: a transaction that notifies commits alone, which would undo group commit.
    pub async fn send(&self, messages: &[String]) -> Result<()> {
        let statement = "SELECT pg_notify($1, message) FROM unnest($2::TEXT[]) AS message";
        self.client.execute(statement, &[&self.name, &messages]).await?;
        Ok(())
    }
}
