//! Metrics and traces. Both belong to the process, and cost one load of a static each until they are turned on.
//!
//! Runs and calls are read off the ledger as it commits, so what a crash undid is never reported.

mod metrics;
mod model;
mod traces;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use metrics::{GAUGES, Gauge, register_metrics};
pub(crate) use model::observed;
use opentelemetry::{KeyValue, trace::SpanKind};
use switchboard_model::Call;
use traces::Span;
pub(crate) use traces::{Trace, adopted};
pub use traces::{start_tracing, stop_tracing};

use crate::{
    Action, Engine, Result, Status,
    executor::audit,
    ledger::{Event, Outcome, Record},
    queue::{Run, RunKind},
};

/// Stands for a name that is not known, or that there is no room for.
const OTHER: &str = "other";

/// Reports the calls and the run that ended in `records[from..]`, which have just been committed.
pub(crate) fn committed(engine: &Engine, run: &Run, records: &[Record], from: usize) {
    for record in &records[from..] {
        match &record.event {
            Event::Finished { call, outcome } if metrics::get().is_some() || traces::is_on() => {
                call_ended(engine, run, records, (call, outcome), record.at);
            }
            Event::Ended(status) => run_ended(run, records, *status, record.at),
            _ => {}
        }
    }
}

/// Counts a direct call that needed no run.
pub(crate) fn counted<T>(app: &str, action: &str, result: Result<T>) -> Result<T> {
    if let Some(metrics) = metrics::get() {
        metrics.count_call(app, action, if result.is_ok() { audit::SUCCEEDED } else { audit::FAILED });
    }
    result
}

fn call_ended(engine: &Engine, run: &Run, records: &[Record], (id, outcome): (&str, &Outcome), at: i64) {
    let Some(Call { name, .. }) = find_call(run, records, id) else { return };
    let label = if matches!(outcome, Outcome::Blocked { .. }) { "blocked" } else { audit::label(outcome) };
    if let Some(metrics) = metrics::get() {
        // A model can make up a name, and a person can bring a server with names of its own.
        let is_known = engine.app(&run.app).is_ok_and(|app| app.action(name).is_ok());
        metrics.count_call(&run.app, if is_known { name } else { OTHER }, label);
    }
    let Some(trace) = Trace::of(&run.root_id, records).filter(Trace::is_sampled) else { return };
    let name = if Action::is_portable_name(name) { name } else { OTHER };
    let started = records.iter().find(|it| matches!(&it.event, Event::Started { call, .. } if call == id));
    trace.export(Span {
        operation: "execute_tool",
        subject: name,
        kind: SpanKind::Internal,
        id: traces::call_span(id),
        parent: Some(traces::run_span(&run.id)),
        times: (time(started.map_or(at, |it| it.at)), time(at)),
        error: matches!(outcome, Outcome::Failed(_) | Outcome::Unknown(_)).then_some(label),
        attributes: vec![
            KeyValue::new("gen_ai.tool.name", name.to_owned()),
            KeyValue::new("gen_ai.tool.call.id", id.to_owned()),
            KeyValue::new("gen_ai.tool.type", "function"),
            KeyValue::new("switchboard.call.outcome", label),
        ],
    });
}

fn find_call<'a>(run: &'a Run, records: &'a [Record], id: &str) -> Option<&'a Call> {
    records.iter().rev().filter(|record| record.run_id == run.id).find_map(|record| match &record.event {
        Event::Response(response) => response.calls(&run.id).find(|(its, _)| its == id).map(|(_, call)| call),
        _ => None,
    })
}

fn run_ended(run: &Run, records: &[Record], status: Status, at: i64) {
    let own = || records.iter().filter(|record| record.run_id == run.id);
    let Some(Record { at: began, event: Event::Input(input), .. }) = own().next() else { return };
    let interruptions = || own().filter(|record| matches!(record.event, Event::Interrupted(_))).count();
    let outcome = match status {
        Status::Failed => "failed",
        Status::Stopped => "stopped",
        _ => "done",
    };
    tracing::debug!(app = run.app, surface = run.surface, outcome, ms = at - began, "the run ended");
    if let Some(metrics) = metrics::get() {
        metrics.count_run(run, outcome, (at - began).max(0) as f64 / 1e3, interruptions());
    }
    let Some(trace) = Trace::of(&run.root_id, records).filter(Trace::is_sampled) else { return };
    let (operation, key, subject) = if matches!(run.kind, RunKind::Turn | RunKind::Child) {
        ("invoke_agent", "gen_ai.agent.name", input.profile.as_deref().unwrap_or(&run.app))
    } else {
        ("invoke_workflow", "gen_ai.workflow.name", input.routine.as_deref().unwrap_or("direct-call"))
    };
    let mut attributes = vec![
        KeyValue::new(key, subject.to_owned()),
        KeyValue::new("switchboard.app", run.app.clone()),
        KeyValue::new("switchboard.surface", run.surface.clone()),
        KeyValue::new("switchboard.run.id", run.id.clone()),
        KeyValue::new("switchboard.run.outcome", outcome),
        KeyValue::new("switchboard.run.interruptions", interruptions() as i64),
    ];
    attributes.extend(run.thread_id.clone().map(|id| KeyValue::new("gen_ai.conversation.id", id)));
    trace.export(Span {
        operation,
        subject,
        kind: SpanKind::Internal,
        id: traces::run_span(&run.id),
        // A child's id is that of the call which made it.
        parent: run.parent_id.is_some().then(|| traces::call_span(&run.id)),
        times: (time(*began), time(at)),
        error: (status == Status::Failed).then_some(outcome),
        attributes,
    });
}

fn time(milliseconds: i64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(milliseconds as u64)
}
