//! A run's last commit: its ending, its reply, and the wake-up of whatever waited for it.

use switchboard_store::sql;

use super::{claim::Claim, write::INTERRUPTED};
use crate::{
    Answer, Error, Result, Status,
    ledger::{Event, Outcome},
    notice, question,
    queue::{self, RunKind},
    search,
};

/// How a run ends.
pub(super) enum Ending {
    /// With the last response, and perhaps a word on why that is not whole.
    Answered(Option<&'static str>),
    Failed(String),
    Tripped(String),
    Stopped,
}

pub(super) async fn finish(claim: &mut Claim, ending: Ending) -> Result<()> {
    claim.cancel_remote_tasks().await;
    close_calls(claim);
    let answer = match (&ending, claim.last_response()) {
        (Ending::Answered(_), Some(response)) => response.text(),
        _ => String::new(),
    };
    let notices = notices(claim, &ending);
    // Nobody is told that an approval expired, when it was they who stopped the run.
    let open_questions = claim.open_questions();
    for (question, _) in &open_questions {
        claim.stage_answer(question, Answer::Expired);
    }
    if !notices.is_empty() {
        claim.stage(Event::Notice(format!("\n\n{notices}")));
    }
    let (status, event, lead) = match &ending {
        Ending::Answered(_) => (Status::Done, None, answer),
        Ending::Failed(error) => (Status::Failed, Some(Event::Failed(error.clone())), notice::failed(error)),
        Ending::Tripped(reason) => (Status::Stopped, Some(Event::Tripped(reason.clone())), notice::tripped(reason)),
        Ending::Stopped => (Status::Stopped, None, notice::STOPPED.into()),
    };
    event.into_iter().chain([Event::Ended(status)]).for_each(|event| claim.stage(event));

    let said =
        claim.own_events().filter_map(|it| if let Event::Response(it) = it { Some(it.text() + " ") } else { None });
    let (run, said) = (&claim.run, said.collect::<String>());
    let mut tx = claim.engine().store().begin().await?;
    if run.kind == RunKind::Child {
        // Stop locks a tree from its root down, and so must a child that is about to wake its parent.
        sql!("SELECT 1 FROM runs WHERE id = $1 {for_update}", run.root_id).one::<i64>(&mut tx).await?;
    } else if run.kind == RunKind::Turn {
        // Locks the thread, so that a message sent now is either seen here or sees that the thread is free.
        sql!("UPDATE threads SET updated_at = {now} WHERE id = $1", run.thread_id).execute(&mut tx).await?;
    }
    claim.write(&mut tx).await?;
    let error = if let Ending::Failed(why) | Ending::Tripped(why) = &ending { Some(why.as_str()) } else { None };
    queue::finish(claim.engine(), &mut tx, run, status, error).await?;
    if !open_questions.is_empty() {
        question::expire(&mut tx, &run.id, i64::MAX).await?;
    }
    if run.kind != RunKind::Child {
        let journal = claim.journal();
        for entry in journal.entries.iter().filter(|it| it.is_in_doubt() && it.resolution != Some(Answer::Skip)) {
            question::Row::standing(entry).insert(&mut tx, run, claim.last_seq()).await?;
        }
        search::index::ending(&mut tx, run, &said, error).await?;
        claim.post(&mut tx, &format!("{lead}\n\n{notices}"), None).await?;
    }
    if let Ending::Failed(error) = &ending {
        tracing::warn!(error, "the run failed");
    }
    claim.commit(tx).await
}

/// Every call that has started gets an outcome.
fn close_calls(claim: &mut Claim) {
    let journal = claim.journal();
    let started = journal.unfinished(&claim.run.id).filter(|entry| entry.tries > 0);
    let started: Vec<_> = started.map(|entry| (entry.id.clone(), entry.deadline.is_some())).collect();
    for (id, is_write) in started {
        let cut_short = || Outcome::Failed(Error::other("the run ended before this call did"));
        claim.stage_outcome(&id, if is_write { Outcome::Unknown(INTERRUPTED.into()) } else { cut_short() });
    }
}

/// What the server adds, whatever the model said. A root speaks for its children, and for doubts from before a Retry.
fn notices(claim: &Claim, ending: &Ending) -> String {
    let mut notices = Vec::new();
    if let Ending::Answered(Some(caveat)) = ending {
        notices.push((*caveat).into());
    }
    if claim.run.kind != RunKind::Child {
        let journal = claim.journal();
        let relevant =
            journal.entries.iter().filter(|entry| entry.is_in_doubt() || entry.id.starts_with(&claim.run.id));
        notices.extend(relevant.filter_map(notice::about));
    }
    notices.join("\n\n")
}
