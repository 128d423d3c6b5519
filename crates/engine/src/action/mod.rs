//! Whatever can be done is an action: one definition is an agent's tool, an HTTP route and a command.

mod context;
mod schema;

use std::{borrow::Cow, sync::Arc, time::Duration};

pub use context::{Context, TxGuard};
pub(crate) use context::{Origin, TxSlot};
use futures::{FutureExt, future::BoxFuture};
use schema::Schema;
pub use schema::{input_from_pairs, parse_input};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use switchboard_model::Tool;
use switchboard_store::Tx;

use crate::{Decider, Error, Result, Review, Role, review::Reviewer};

/// An async function with typed input and output, and what it declares about itself.
///
/// ```
/// # use switchboard_engine::{Action, Context, Result};
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Greet {
///     /// Who to greet.
///     name: String,
/// }
///
/// async fn greet(cx: Context, input: Greet) -> Result<String> {
///     Ok(format!("Hello {}, from {}", input.name, cx.requester().email))
/// }
///
/// let action = Action::read("greet", "Greets someone", greet);
/// ```
#[derive(Clone)]
pub struct Action(pub(crate) Arc<Definition>);

#[derive(Clone)]
pub(crate) struct Definition {
    name: String,
    description: String,
    pub(crate) input: Schema,
    output: Schema,
    role: Role,
    hidden: bool,
    pub(crate) chat_only: bool,
    unlisted: bool,
    pub(crate) sensitive: bool,
    audited_fields: &'static [&'static str],
    pub(crate) effect: Effect,
    pub(crate) timeout: Duration,
    pub(crate) gate: Option<(Decider, Handler<bool>)>,
    pub(crate) reviewer: Option<Reviewer>,
    pub(crate) handler: Handler<Value>,
    /// Its schemas came from another program, not from its types.
    is_foreign: bool,
    ui: Option<Arc<str>>,
    extensions: http::Extensions,
}

/// What an action does to the world, which decides what follows an unknown outcome.
#[derive(Clone)]
pub(crate) enum Effect {
    None,
    Transactional,
    Idempotent,
    Checkable(Handler<Option<Value>>),
    Undeclared,
    /// The run loop starts a child run, whose own calls are journalled.
    Delegation,
}

pub(crate) type Handler<T> = Arc<dyn Fn(Context, Value) -> BoxFuture<'static, Result<T>> + Send + Sync>;

/// The input of an action that needs none.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct NoInput {}

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident => $effect:ident, $seconds:literal;)*) => {$(
        $(#[$doc])*
        pub fn $name<I, O, F>(
            name: &str,
            description: impl Into<String>,
            handler: impl Fn(Context, I) -> F + Send + Sync + 'static,
        ) -> Self
        where
            I: DeserializeOwned + JsonSchema,
            O: Serialize + JsonSchema + 'static,
            F: Future<Output = Result<O>> + Send + 'static,
        {
            let handler = erase(handler, |output| Ok(serde_json::to_value(output)?));
            let schemas = (Schema::of_input::<I>(), Schema::of_output::<O>());
            Self::new(name, description.into(), schemas, Effect::$effect, handler).timeout(Duration::from_secs($seconds))
        }
    )*};
}

impl Action {
    /// The name of the action that delegates.
    pub const CALL_AGENT: &str = "call-agent";

    constructors! {
        /// An action with no effect. Reads run in parallel, and again after an interruption.
        read => None, 60;
        /// An action with an effect. After an unknown outcome it is not run again without a person's word, unless it is
        /// [`idempotent`](Self::idempotent) or [`checkable`](Self::checkable).
        write => Undeclared, 60;
        /// A write whose whole effect is in [`Context::tx`]. It commits with its result, so its outcome is never unknown.
        transactional => Transactional, 5;
    }

    /// A write that another program defines, such as an MCP tool. A name or a schema that cannot be used is refused.
    pub fn from_schemas<F>(
        name: &str,
        description: impl Into<String>,
        (input, output): (Value, Value),
        handler: impl Fn(Context, Value) -> F + Send + Sync + 'static,
    ) -> Result<Self>
    where
        F: Future<Output = Result<Value>> + Send + 'static,
    {
        if !Self::is_portable_name(name) {
            return Err(Error::invalid(format!("{name:?} cannot be the name of an action")));
        }
        let input = Schema::from(input);
        input.validator()?;
        let handler: Handler<Value> = Arc::new(move |cx, input| handler(cx, input).boxed());
        let action = Self::new(name, description.into(), (input, output.into()), Effect::Undeclared, handler);
        Ok(action.with(|action| action.is_foreign = true).timeout(Duration::from_secs(60)))
    }

    /// Whether every provider accepts this name for a tool.
    pub fn is_portable_name(name: &str) -> bool {
        name.len() <= 64
            && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "_-".contains(it))
    }

    /// `call-agent {agent, message}`, which hands a task to one of `agents` as a child run and waits for its answer.
    pub fn call_agent(description: impl Into<String>, agents: &[&str]) -> Self {
        let input = Schema::from(json!({
            "type": "object",
            "properties": {
                "agent": {"type": "string", "enum": agents},
                "message": {"type": "string", "minLength": 1, "description": "The whole request, in plain words"},
            },
            "required": ["agent", "message"],
        }));
        let output = Schema::from(json!({
            "type": "object",
            "properties": {"answer": {"type": "string"}, "data": {}},
            "required": ["answer"],
        }));
        let handler: Handler<Value> = Arc::new(|_, _| unreachable!("the run loop delegates"));
        Self::new(Self::CALL_AGENT, description.into(), (input, output), Effect::Delegation, handler)
    }

    fn new(
        name: &str,
        description: String,
        (input, output): (Schema, Schema),
        effect: Effect,
        handler: Handler<Value>,
    ) -> Self {
        assert!(Self::is_portable_name(name), "the action name {name:?} must match [A-Za-z_][A-Za-z0-9_-]{{0,63}}");
        Self(Arc::new(Definition {
            name: name.into(),
            description,
            input,
            output,
            role: Role::Member,
            hidden: false,
            chat_only: false,
            unlisted: false,
            sensitive: false,
            audited_fields: &[],
            effect,
            timeout: Duration::ZERO,
            gate: None,
            reviewer: None,
            handler,
            is_foreign: false,
            ui: None,
            extensions: http::Extensions::new(),
        }))
    }

    /// Declares that an action made [`from_schemas`](Self::from_schemas) has no effect.
    pub fn read_only(self) -> Self {
        self.with(|action| action.effect = Effect::None)
    }

    /// Declares that this write honours [`Context::idempotency_key`], so that it can be run again with the same key.
    pub fn idempotent(self) -> Self {
        self.declare(Effect::Idempotent)
    }

    /// Declares that `look_up` can tell whether a call happened: it returns the call's result if so, and `None` if not.
    /// It is asked once the call's [`timeout`](Self::timeout) has passed, with the same input and key.
    pub fn checkable<I, O, F>(self, look_up: impl Fn(Context, I) -> F + Send + Sync + 'static) -> Self
    where
        I: DeserializeOwned,
        O: Serialize + 'static,
        F: Future<Output = Result<Option<O>>> + Send + 'static,
    {
        self.declare(Effect::Checkable(erase(look_up, |found| Ok(found.map(serde_json::to_value).transpose()?))))
    }

    /// Makes every call wait until `decider` approves it.
    pub fn needs_approval(self, decider: Decider) -> Self {
        self.needs_approval_if(decider, async |_, _: Value| Ok(true))
    }

    /// Makes a call wait for approval when `predicate` says so, or fails.
    pub fn needs_approval_if<I, F>(
        self,
        decider: Decider,
        predicate: impl Fn(Context, I) -> F + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned,
        F: Future<Output = Result<bool>> + Send + 'static,
    {
        assert!(!self.0.sensitive, "an approval records its input, so {} cannot be sensitive", self.name());
        self.with(|action| action.gate = Some((decider, erase(predicate, Ok))))
    }

    /// Has `review` say what a transactional call would change, and who must approve that. It is asked again in the
    /// call's own transaction, where it should lock what it reads: a different preview is then a conflict. An error refuses
    /// the call, and nobody is asked.
    pub fn reviewed<I: DeserializeOwned>(
        self,
        review: impl for<'a> Fn(&'a Context, &'a mut Tx, I) -> BoxFuture<'a, Result<Review>> + Send + Sync + 'static,
    ) -> Self {
        let fits = matches!(self.0.effect, Effect::Transactional) && !self.0.sensitive && self.0.gate.is_none();
        assert!(
            fits,
            "to be reviewed, {} must be transactional, not sensitive, and have no other approval",
            self.name()
        );
        let reviewer: Reviewer = Arc::new(move |cx, tx, input| match parse_input(input) {
            Ok(input) => review(cx, tx, input),
            Err(error) => std::future::ready(Err(error)).boxed(),
        });
        self.with(|action| action.reviewer = Some(reviewer))
    }

    /// Leaves it out of prompts, which keeps them short. A model that has heard of it can still call it.
    pub fn unlisted(self) -> Self {
        self.with(|action| action.unlisted = true)
    }

    /// Undoes [`unlisted`](Self::unlisted).
    pub fn listed(self) -> Self {
        self.with(|action| action.unlisted = false)
    }

    /// Keeps it from models. People and programs can still call it.
    pub fn hidden(self) -> Self {
        self.with(|action| action.hidden = true)
    }

    /// Offers it to a model only in runs that began in the chat, which keeps other prompts short.
    pub fn chat_only(self) -> Self {
        self.with(|action| action.chat_only = true)
    }

    /// Declares that its input or output holds a secret. It is hidden from models, and neither is recorded.
    pub fn sensitive(self) -> Self {
        let is_gated = self.0.gate.is_some() || self.0.reviewer.is_some();
        let needs_no_run = matches!(self.0.effect, Effect::None | Effect::Transactional) && !is_gated;
        assert!(needs_no_run, "to be sensitive, {} must be a read or transactional, with no approval", self.name());
        self.hidden().with(|action| action.sensitive = true)
    }

    /// Names the fields of a [`sensitive`](Self::sensitive) action's input that hold no secret, for the audit log.
    pub fn auditing(self, fields: &'static [&'static str]) -> Self {
        self.with(|action| action.audited_fields = fields)
    }

    /// Limits it to people with this role or a higher one, and to agents that act for them.
    pub fn require(self, role: Role) -> Self {
        self.with(|action| action.role = role)
    }

    /// Sets how long a call may take: by default a minute, or five seconds for a transactional one.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|action| action.timeout = timeout)
    }

    /// Gives it a page of its own, which an MCP Apps host shows with each result. The HTML must load nothing.
    pub fn with_ui(self, html: impl Into<Arc<str>>) -> Self {
        self.with(|action| action.ui = Some(html.into()))
    }

    /// Attaches a value that means nothing to the engine, one of each type.
    pub fn with_extension<T: Clone + Send + Sync + 'static>(self, value: T) -> Self {
        self.with(|action| drop(action.extensions.insert(value)))
    }

    fn declare(self, effect: Effect) -> Self {
        assert!(matches!(self.0.effect, Effect::Undeclared), "{} must be made with Action::write", self.name());
        self.with(|action| action.effect = effect)
    }

    fn with(mut self, change: impl FnOnce(&mut Definition)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// What it does.
    pub fn description(&self) -> &str {
        &self.0.description
    }

    /// The JSON Schema of its input.
    pub fn input_schema(&self) -> &Value {
        self.0.input.json()
    }

    /// The JSON Schema of its result.
    pub fn output_schema(&self) -> &Value {
        self.0.output.json()
    }

    /// The lowest role that may call it.
    pub fn role(&self) -> Role {
        self.0.role
    }

    /// Whether it has no effect.
    pub fn is_read(&self) -> bool {
        matches!(self.0.effect, Effect::None)
    }

    /// Whether its input or output holds a secret.
    pub fn is_sensitive(&self) -> bool {
        self.0.sensitive
    }

    /// Whether a model may call it.
    pub fn is_tool(&self) -> bool {
        !self.0.hidden
    }

    /// Whether a model is told of it.
    pub fn is_listed(&self) -> bool {
        self.is_tool() && !self.0.unlisted
    }

    /// Whether it is for a model in the chat alone.
    pub fn is_chat_only(&self) -> bool {
        self.0.chat_only
    }

    /// Whether its schemas were derived from its types, so that every result fits.
    pub fn is_typed(&self) -> bool {
        !self.0.is_foreign
    }

    /// Whether a call may have to wait for approval.
    pub fn may_wait(&self) -> bool {
        self.0.gate.is_some() || self.0.reviewer.is_some()
    }

    /// Whether the two are one definition, given to two apps.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Its own page, if it has one.
    pub fn ui(&self) -> Option<&str> {
        self.0.ui.as_deref()
    }

    /// The attached value of this type.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.extensions.get()
    }

    /// As much of an input as may be recorded.
    pub(crate) fn recordable<'a>(&self, input: &'a Value) -> Option<Cow<'a, Value>> {
        let fields = self.0.audited_fields.iter().filter_map(|&name| Some((name, input.get(name)?.clone())));
        match self.0.sensitive {
            true => (!self.0.audited_fields.is_empty()).then(|| Cow::Owned(fields.collect())),
            false => Some(Cow::Borrowed(input)),
        }
    }

    pub(crate) fn as_tool(&self) -> Tool {
        Tool { name: self.0.name.clone(), description: self.0.description.clone(), schema: self.input_schema().clone() }
    }
}

fn erase<I, O, T, F>(
    function: impl Fn(Context, I) -> F + Send + Sync + 'static,
    finish: fn(O) -> Result<T>,
) -> Handler<T>
where
    I: DeserializeOwned,
    T: Send + 'static,
    F: Future<Output = Result<O>> + Send + 'static,
    O: 'static,
{
    Arc::new(move |cx, input| match parse_input(input) {
        Ok(input) => function(cx, input).map(move |output| finish(output?)).boxed(),
        Err(error) => std::future::ready(Err(error)).boxed(),
    })
}
