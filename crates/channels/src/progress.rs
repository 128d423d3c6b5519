//! Shows that the agent is at work, and streams its answer where a platform can. Nothing depends on it: whatever fails
//! here, the outbox still sends the whole answer.

use std::time::Duration;

use switchboard_engine::{ChatEventKind, Result, Submitted};
use switchboard_store::sql;
use tokio::{sync::watch, time::sleep};

use crate::{
    Channels,
    outbox::State,
    platform::{Address, Platform},
};

/// An answer that comes sooner needs no sign.
const QUIET: Duration = Duration::from_millis(300);
/// The pause between additions to a draft.
const BEAT: Duration = Duration::from_secs(1);
/// Bytes of a draft. The final answer brings the rest.
const DRAFT_BYTES: usize = 10_000;
/// How long a run is followed.
const LIMIT: Duration = Duration::from_mins(15);

/// Follows a run until it ends or asks a question.
pub(crate) async fn show(channels: Channels, address: Address, submitted: Submitted) {
    let Ok(connection) = channels.0.connections.get(&address.platform).await else { return };
    let (platform, (writer, text)) = (&*connection.platform, watch::channel(String::new()));
    let streaming = async {
        if platform.can_stream(&address) {
            let _ = stream(&channels, platform, &address, &submitted.run_id, text.clone()).await;
        }
    };
    let following = tokio::time::timeout(LIMIT, follow(&channels, &submitted, writer));
    let _ = tokio::join!(following, streaming, think(platform, &address, text.clone()));
}

/// Gathers the run's text. Dropping `text` tells the others that the run is over.
async fn follow(channels: &Channels, submitted: &Submitted, text: watch::Sender<String>) {
    let (mut viewer, mut is_void) = (channels.0.engine.follow(submitted), false);
    while let Ok(Some(events)) = viewer.next().await {
        for event in events {
            let piece = match event.kind {
                ChatEventKind::Text { text } => text,
                ChatEventKind::ToolStart(_) if !text.borrow().is_empty() && !text.borrow().ends_with('\n') => {
                    "\n\n".into()
                }
                ChatEventKind::ApprovalRequired { .. } | ChatEventKind::OutcomeUnknown { .. } => return,
                kind => {
                    is_void |= kind == ChatEventKind::Clear;
                    continue;
                }
            };
            if !is_void && text.borrow().len() + piece.len() <= DRAFT_BYTES {
                text.send_modify(|text| text.push_str(&piece));
            } else {
                is_void = true;
            }
        }
    }
}

/// Waits for `pause`, and returns whether the run is still going.
async fn goes_on_after(pause: Duration, text: &mut watch::Receiver<String>) -> bool {
    tokio::select! {
        () = sleep(pause) => true,
        () = async { while text.changed().await.is_ok() {} } => false,
    }
}

async fn think(platform: &dyn Platform, address: &Address, mut text: watch::Receiver<String>) {
    let (mut pause, mut is_shown) = (QUIET, false);
    while goes_on_after(pause, &mut text).await {
        let Ok(again) = platform.show_thinking(address, true).await else { break };
        (pause, is_shown) = (again.unwrap_or(LIMIT), true);
    }
    if is_shown {
        let _ = platform.show_thinking(address, false).await;
    }
}

async fn stream(
    channels: &Channels,
    platform: &dyn Platform,
    address: &Address,
    run_id: &str,
    mut text: watch::Receiver<String>,
) -> Result<()> {
    if text.wait_for(|text| !text.trim().is_empty()).await.is_err() || !goes_on_after(QUIET, &mut text).await {
        return Ok(());
    }
    let start = text.borrow().clone();
    let mut tx = channels.store().begin().await?;
    let Some(mark) = channels.0.outbox.draft(&mut tx, address, run_id, &start).await? else { return Ok(()) };
    tx.commit().await?;

    let mut shown = start.len();
    while goes_on_after(BEAT, &mut text).await {
        let query = "SELECT state, remote_id FROM outbox WHERE mark = $1";
        let more = text.borrow()[shown..].to_owned();
        match sql!(query, mark).one::<(State, Option<String>)>(channels.store()).await? {
            (_, Some(draft_id)) if !more.trim().is_empty() => {
                platform.extend_draft(&draft_id, &more).await?;
                shown += more.len();
            }
            (State::Failed | State::Unknown, _) => break,
            _ => {}
        }
    }
    Ok(())
}
