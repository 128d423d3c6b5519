//! Measures each response of a model, whether it ends, fails or is dropped.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use futures::{StreamExt, stream::BoxStream};
use opentelemetry::{
    Array, KeyValue, Value,
    trace::{SpanId, SpanKind},
};
use switchboard_model::{Chunk, Model, ModelError, Request, Stop, Usage};

use super::{
    metrics,
    traces::{self, Span, Trace},
};

/// `model`, with its responses reported as part of a run.
pub(crate) fn observed(model: Arc<dyn Model>, run_id: &str, trace: Option<Trace>) -> Arc<dyn Model> {
    let trace = trace.filter(Trace::is_sampled).map(|trace| (trace, traces::run_span(run_id)));
    if trace.is_none() && metrics::get().is_none() { model } else { Arc::new(Observed { model, trace }) }
}

struct Observed {
    model: Arc<dyn Model>,
    /// With the run's span.
    trace: Option<(Trace, SpanId)>,
}

/// One request, which is reported when its stream is dropped.
struct Probe<'a> {
    of: &'a Observed,
    started: Instant,
    first_chunk: Option<Duration>,
    ending: Result<(&'static str, Usage), &'static str>,
}

impl Model for Observed {
    fn id(&self) -> &str {
        self.model.id()
    }

    fn context_window(&self) -> u64 {
        self.model.context_window()
    }

    fn respond<'a>(&'a self, request: Request<'a>) -> BoxStream<'a, Result<Chunk, ModelError>> {
        let mut probe = Probe { of: self, started: Instant::now(), first_chunk: None, ending: Err("cancelled") };
        self.model.respond(request).inspect(move |chunk| probe.see(chunk)).boxed()
    }
}

impl Probe<'_> {
    fn see(&mut self, chunk: &Result<Chunk, ModelError>) {
        if chunk.is_ok() && self.first_chunk.is_none() {
            self.first_chunk = Some(self.started.elapsed());
        }
        self.ending = match chunk {
            Ok(Chunk::Text(_)) => return,
            Ok(Chunk::Done(response)) => {
                let reason = match response.stop {
                    Stop::Complete if response.blocks.iter().any(|block| block.as_call().is_some()) => "tool_call",
                    Stop::Complete => "stop",
                    Stop::Length => "length",
                    Stop::Refusal => "content_filter",
                };
                Ok((reason, response.usage))
            }
            Err(ModelError::Busy { .. }) => Err("busy"),
            Err(ModelError::Interrupted { .. }) => Err("interrupted"),
            Err(ModelError::Overflow(_)) => Err("overflow"),
            Err(ModelError::Refused(_)) => Err("refused"),
        };
    }
}

impl Drop for Probe<'_> {
    fn drop(&mut self) {
        let (id, took) = (self.of.id(), self.started.elapsed());
        if let Some(metrics) = metrics::get() {
            metrics.count_response(id, self.ending.map(|(_, usage)| usage), took, self.first_chunk);
        }
        let Some((trace, run)) = self.of.trace else { return };
        let (provider, name) = id.split_once('/').unwrap_or((id, id));
        let mut attributes = vec![
            KeyValue::new(
                "gen_ai.provider.name",
                if provider == "gemini" { "gcp.gemini" } else { provider }.to_owned(),
            ),
            KeyValue::new("gen_ai.request.model", name.to_owned()),
        ];
        if let Ok((reason, usage)) = self.ending {
            attributes.extend([
                KeyValue::new("gen_ai.response.finish_reasons", Value::Array(Array::String(vec![reason.into()]))),
                KeyValue::new("gen_ai.usage.input_tokens", usage.input as i64),
                KeyValue::new("gen_ai.usage.cache_read.input_tokens", usage.cached as i64),
                KeyValue::new("gen_ai.usage.output_tokens", usage.output as i64),
            ]);
        }
        let now = SystemTime::now();
        trace.export(Span {
            operation: "chat",
            subject: name,
            kind: SpanKind::Client,
            id: fastrand::u64(1..).into(),
            parent: Some(run),
            times: (now - took, now),
            error: self.ending.err(),
            attributes,
        });
    }
}
