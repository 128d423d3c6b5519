//! Spans whose ids are derived from those of runs and calls.
//!
//! A run may wait for a day and end on another node, so no span is held open. Whichever node commits the end of a run or
//! a call exports its whole span, and its children have long known its id.

use std::{collections::HashMap, sync::OnceLock, time::SystemTime};

use opentelemetry::{
    Context, InstrumentationScope, KeyValue,
    propagation::TextMapPropagator,
    trace::{SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState},
};
use opentelemetry_sdk::{
    propagation::TraceContextPropagator,
    trace::{Sampler, SamplingDecision, ShouldSample, SpanData, SpanProcessor},
};
use sha2::{Digest, Sha256};

use crate::ledger::{Event, Record};

static TRACER: OnceLock<Tracer> = OnceLock::new();

struct Tracer {
    processor: Box<dyn SpanProcessor>,
    sampler: Sampler,
    scope: InstrumentationScope,
}

/// From now on, gives `processor` the spans of the traces that `sampler` picks. A process does this once.
pub fn start_tracing(processor: impl SpanProcessor + 'static, sampler: Sampler) {
    let scope = InstrumentationScope::builder("switchboard").with_version(env!("CARGO_PKG_VERSION")).build();
    assert!(TRACER.set(Tracer { processor: Box::new(processor), sampler, scope }).is_ok(), "a process has one tracer");
}

/// Blocks until the spans that wait have been exported, or for five seconds.
pub fn stop_tracing() {
    if let Some(Err(error)) = TRACER.get().map(|tracer| tracer.processor.shutdown()) {
        tracing::warn!(%error, "the last spans were not exported");
    }
}

pub(super) fn is_on() -> bool {
    TRACER.get().is_some()
}

/// A caller's `traceparent` as a run keeps it, if it is valid and tracing is on.
pub(crate) fn adopted(traceparent: Option<&str>) -> Option<String> {
    let caller = extract(traceparent.filter(|_| is_on())?)?;
    let span = caller.span();
    Some(header(span.span_context().trace_id(), span.span_context().span_id(), span.span_context().is_sampled()))
}

/// The trace of one tree of runs.
#[derive(Clone, Copy)]
pub(crate) struct Trace {
    tracer: &'static Tracer,
    id: TraceId,
    /// The span elsewhere that began it.
    caller: Option<SpanId>,
    is_sampled: bool,
}

/// A span that has ended. It holds nothing that a person, a model or a tool said.
pub(super) struct Span<'a> {
    pub(super) operation: &'static str,
    pub(super) subject: &'a str,
    pub(super) kind: SpanKind,
    pub(super) id: SpanId,
    /// None for the root's.
    pub(super) parent: Option<SpanId>,
    pub(super) times: (SystemTime, SystemTime),
    pub(super) error: Option<&'static str>,
    pub(super) attributes: Vec<KeyValue>,
}

impl Trace {
    /// The caller's trace if the root's input names one, and else the one with the root's id. `None` if tracing is off.
    pub(crate) fn of(root_id: &str, records: &[Record]) -> Option<Self> {
        let tracer = TRACER.get()?;
        let caller = match records.iter().find(|record| record.run_id == root_id).map(|record| &record.event) {
            Some(Event::Input(input)) => input.traceparent.as_deref().and_then(extract),
            _ => None,
        };
        let remote = caller.as_ref().map(|caller| caller.span().span_context().clone());
        let id = remote.as_ref().map(SpanContext::trace_id).or_else(|| TraceId::from_hex(root_id).ok())?;
        // The sampler reads the low 64 bits, of which a UUID fixes the first two. The low 56 are random in any trace id.
        let random = TraceId::from(u128::from_be_bytes(id.to_bytes()) << 8);
        let sampled = tracer.sampler.should_sample(caller.as_ref(), random, "", &SpanKind::Internal, &[], &[]);
        let is_sampled = sampled.decision == SamplingDecision::RecordAndSample;
        Some(Self { tracer, id, caller: remote.map(|span| span.span_id()), is_sampled })
    }

    pub(super) fn is_sampled(&self) -> bool {
        self.is_sampled
    }

    /// The `traceparent` that puts another server's work below this call.
    pub(crate) fn below_call(self, call_id: &str) -> String {
        header(self.id, call_span(call_id), self.is_sampled)
    }

    pub(super) fn export(&self, span: Span<'_>) {
        let Span { operation, subject, kind, id, parent, times: (start, end), error, mut attributes } = span;
        attributes.push(KeyValue::new("gen_ai.operation.name", operation));
        attributes.extend(error.map(|error| KeyValue::new("error.type", error)));
        self.tracer.processor.on_end(SpanData {
            span_context: SpanContext::new(self.id, id, TraceFlags::SAMPLED, false, TraceState::NONE),
            parent_span_id: parent.or(self.caller).unwrap_or(SpanId::INVALID),
            parent_span_is_remote: parent.is_none() && self.caller.is_some(),
            span_kind: kind,
            name: format!("{operation} {subject}").into(),
            start_time: start,
            end_time: end.max(start),
            attributes,
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: error.map_or(Status::Unset, Status::error),
            instrumentation_scope: self.tracer.scope.clone(),
        });
    }
}

pub(super) fn run_span(run_id: &str) -> SpanId {
    derive("run", run_id)
}

pub(super) fn call_span(call_id: &str) -> SpanId {
    derive("call", call_id)
}

fn derive(kind: &str, id: &str) -> SpanId {
    let digest = Sha256::new().chain_update(kind).chain_update(id).finalize();
    SpanId::from_bytes(digest[..8].try_into().expect("eight bytes"))
}

fn extract(traceparent: &str) -> Option<Context> {
    let headers = HashMap::from([("traceparent".to_owned(), traceparent.to_owned())]);
    Some(TraceContextPropagator::new().extract_with_context(&Context::new(), &headers)).filter(Context::has_active_span)
}

fn header(trace: TraceId, span: SpanId, is_sampled: bool) -> String {
    format!("00-{trace}-{span}-0{}", u8::from(is_sampled))
}
