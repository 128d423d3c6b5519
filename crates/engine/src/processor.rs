//! Hooks that watch a run, and can stop it.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use switchboard_model::Call;

/// A processor's reason for stopping a run. The person is shown it.
#[derive(Debug, Clone, PartialEq)]
pub struct Tripwire(pub String);

/// Whether a run may go on.
pub type Verdict = Result<(), Tripwire>;

/// Watches an app's runs. Every hook lets the run go on unless you write it.
///
/// ```
/// # use switchboard_engine::{Processor, Tripwire, Verdict};
/// struct NoKeys;
///
/// impl Processor for NoKeys {
///     /// The text so far, since a key can span two pieces.
///     type State = String;
///
///     fn on_text(&self, seen: &mut String, piece: &str) -> Verdict {
///         seen.push_str(piece);
///         if seen.contains("sk-live-") { Err(Tripwire("the answer held a key".into())) } else { Ok(()) }
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Processor: Send + Sync + 'static {
    /// What it remembers during one run. It is committed with each response, so it survives a restart and forgets a
    /// response that broke off.
    type State: Default + Serialize + DeserializeOwned + Send;

    /// Sees each piece of text before the person does.
    fn on_text(&self, state: &mut Self::State, piece: &str) -> Verdict {
        Ok(())
    }

    /// Sees a response's calls before any of them runs.
    fn on_calls(&self, state: &mut Self::State, calls: &[&Call]) -> impl Future<Output = Verdict> + Send {
        async { Ok(()) }
    }

    /// Sees the final answer before it is committed or delivered. Whoever watched the stream has seen it, and is told to
    /// discard it.
    fn on_result(&self, state: &mut Self::State, answer: &str) -> impl Future<Output = Verdict> + Send {
        async { Ok(()) }
    }
}

pub(crate) trait AnyProcessor: Send + Sync {
    /// Takes up from `saved`, or starts afresh if that is missing or from another version of the processor.
    fn resume(self: Arc<Self>, saved: Option<&Value>) -> Box<dyn Processing>;
}

/// A processor with its state for one run.
#[async_trait]
pub(crate) trait Processing: Send {
    fn on_text(&mut self, piece: &str) -> Verdict;
    async fn on_calls(&mut self, calls: &[&Call]) -> Verdict;
    async fn on_result(&mut self, answer: &str) -> Verdict;
    fn save(&self) -> serde_json::Result<Value>;
}

struct WithState<P: Processor>(Arc<P>, P::State);

impl<P: Processor> AnyProcessor for P {
    fn resume(self: Arc<Self>, saved: Option<&Value>) -> Box<dyn Processing> {
        let state = saved.and_then(|saved| serde::Deserialize::deserialize(saved).ok());
        Box::new(WithState(self, state.unwrap_or_default()))
    }
}

#[async_trait]
impl<P: Processor> Processing for WithState<P> {
    fn on_text(&mut self, piece: &str) -> Verdict {
        self.0.on_text(&mut self.1, piece)
    }

    async fn on_calls(&mut self, calls: &[&Call]) -> Verdict {
        self.0.on_calls(&mut self.1, calls).await
    }

    async fn on_result(&mut self, answer: &str) -> Verdict {
        self.0.on_result(&mut self.1, answer).await
    }

    fn save(&self) -> serde_json::Result<Value> {
        serde_json::to_value(&self.1)
    }
}
