//! What the nodes on one PostgreSQL database tell each other.
//!
//! A signal only makes a node look sooner. The truth is in the tables, which nodes also poll, so one may be lost.

use std::{
    collections::HashSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use serde::{Deserialize, Serialize};
use switchboard_store::{postgres::Channel, sql};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{Change, Engine, Result, secret};

/// Signals are gathered for this long, which also gives this node the first chance at its own work.
const GATHER: Duration = Duration::from_millis(15);
const BACKLOG: usize = 16_384;
const RECONNECT: Duration = Duration::from_millis(500);
/// Bytes of text in one signal. As JSON it can be six times as long, and must still fit in a message.
pub(crate) const TEXT_BYTES: usize = 1_200;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Signal {
    /// A run may be due. A node that has just connected says this too, so that the others know it is there.
    Work,
    Stop(String),
    Changed(Change),
    Activity(Arc<str>),
    /// This root's ledger now reaches the position `last`.
    Committed {
        root: String,
        last: i64,
    },
    /// A viewer wants this root's text as it streams, and has `offset` bytes of the response that follows `start`.
    Watch {
        root: String,
        start: i64,
        offset: usize,
    },
    Text {
        root: String,
        start: i64,
        offset: usize,
        text: String,
    },
}

/// The other nodes.
#[derive(Clone, Default)]
pub(crate) struct Peers(Arc<(AtomicBool, OnceLock<mpsc::Sender<Signal>>)>);

impl Peers {
    /// A node that is alone pays nothing.
    pub(crate) fn tell(&self, signal: impl FnOnce() -> Signal) {
        if let (true, Some(outgoing)) = (self.0.0.load(Ordering::Relaxed), self.0.1.get()) {
            let _ = outgoing.try_send(signal());
        }
    }

    pub(crate) fn set_present(&self, are_present: bool) {
        self.0.0.store(are_present, Ordering::Relaxed);
    }
}

/// Exchanges signals for as long as the result is held.
pub(crate) async fn join(engine: &Engine) -> Result<AbortOnDropHandle<()>> {
    let mut tx = engine.store().begin().await?;
    let query = "INSERT INTO cluster (id, channel) VALUES (1, $1)
                 ON CONFLICT (id) DO UPDATE SET channel = cluster.channel RETURNING channel";
    let name: String = sql!(query, secret::new_secret()[..48]).one(&mut tx).await?;
    tx.commit().await?;

    let (sender, mut outgoing) = mpsc::channel(BACKLOG);
    let _ = engine.0.peers.0.1.set(sender);
    let (engine, mut opened) = (engine.clone(), engine.store().channel(&name).await);
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            if let Ok((channel, mut incoming)) = opened {
                tokio::select! {
                    _ = speak(&channel, &mut outgoing) => {}
                    () = listen(&engine, &mut incoming) => {}
                }
            }
            tokio::time::sleep(RECONNECT).await;
            opened = engine.store().channel(&name).await;
            if opened.is_ok() {
                // Writes may have been missed meanwhile.
                let _ = engine.0.changes.send(Change::default());
            }
        }
    })))
}

async fn speak(channel: &Channel, outgoing: &mut mpsc::Receiver<Signal>) -> Result<()> {
    let mut signals = vec![Signal::Work];
    loop {
        channel.send(&pack(&signals)).await?;
        signals = Vec::from_iter(outgoing.recv().await);
        tokio::time::sleep(GATHER).await;
        signals.extend(std::iter::from_fn(|| outgoing.try_recv().ok()).take(BACKLOG));
    }
}

/// One line for each distinct signal, in as few messages as hold them.
fn pack(signals: &[Signal]) -> Vec<String> {
    let (mut seen, mut messages) = (HashSet::new(), Vec::<String>::new());
    for signal in signals.iter().filter(|signal| seen.insert(*signal)) {
        let line = serde_json::to_string(signal).expect("a signal is JSON");
        match messages.last_mut() {
            Some(last) if last.len() + line.len() < Channel::MESSAGE_BYTES => last.extend(["\n", &line]),
            _ if line.len() <= Channel::MESSAGE_BYTES => messages.push(line),
            _ => {}
        }
    }
    messages
}

async fn listen(engine: &Engine, incoming: &mut mpsc::Receiver<String>) {
    let Engine(shared) = engine;
    while let Some(message) = incoming.recv().await {
        shared.peers.set_present(true);
        // A later release may have signals that this one does not know.
        for signal in message.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match signal {
                Signal::Work => shared.slots.nudge(),
                Signal::Stop(root) => shared.slots.stop(&root),
                Signal::Changed(change) => drop(shared.changes.send(change)),
                Signal::Activity(person) => drop(shared.activity.send(person)),
                Signal::Committed { root, last } => shared.live.if_held(&root, |feed| feed.advance(last)),
                Signal::Watch { root, start, offset } => shared.live.if_held(&root, |feed| feed.relay(start, offset)),
                Signal::Text { root, start, offset, text } => {
                    shared.live.if_held(&root, |feed| feed.splice(start, offset, &text));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_each_distinct_signal_in_order_and_within_the_size_of_a_message() {
        let mut random = fastrand::Rng::with_seed(11);
        let text = |offset, random: &mut fastrand::Rng| Signal::Text {
            root: "f".repeat(32),
            start: i64::MAX,
            offset,
            text: ["\u{1}", "\n", "a"][random.usize(..3)].repeat(random.usize(..2 * TEXT_BYTES).min(TEXT_BYTES)),
        };
        let signals: Vec<_> = (0..200).flat_map(|offset| [Signal::Work, text(offset, &mut random)]).collect();
        let messages = pack(&signals);
        assert!(messages.iter().all(|message| message.len() <= Channel::MESSAGE_BYTES));
        let unpacked = messages.iter().flat_map(|it| it.lines()).map(|line| serde_json::from_str(line).unwrap());
        let distinct = signals.into_iter().enumerate().filter(|(index, _)| index % 2 == 1 || *index == 0);
        assert_eq!(unpacked.collect::<Vec<Signal>>(), distinct.map(|(_, signal)| signal).collect::<Vec<_>>());
    }
}
