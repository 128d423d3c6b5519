//! An agent, with its instructions and its actions.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use sha2::{Digest, Sha256};
use switchboard_model::Tool;

use crate::{Action, Error, Keywords, Processor, RemoteAgent, Result, action::Origin, processor::AnyProcessor};

/// An agent, with its instructions and its actions.
#[derive(Clone)]
pub struct App {
    id: String,
    name: String,
    description: String,
    instructions: String,
    pub(crate) briefing: String,
    pub(crate) profiles: Vec<String>,
    pub(crate) model: Option<String>,
    suggestions: Vec<String>,
    actions: BTreeMap<String, Action>,
    pub(crate) processors: Vec<Arc<dyn AnyProcessor>>,
    readiness: Readiness,
    problem: Option<String>,
    page: Option<String>,
    remote: Option<Arc<dyn RemoteAgent>>,
    extensions: http::Extensions,
    /// One for each role, outside the chat and in it.
    toolsets: [[OnceLock<Toolset>; 2]; 3],
}

/// Whether an app has its actions yet.
#[derive(Debug, Clone, PartialEq)]
pub enum Readiness {
    /// It has.
    Ready,
    /// They are being fetched. Its runs and calls wait for that.
    Starting,
    /// They could not be fetched, for this cause. Its runs fail with it.
    Down(String),
}

/// The tools that a model is offered on one person's behalf.
#[derive(Clone)]
pub(crate) struct Toolset {
    /// In the order of their names.
    pub(crate) tools: Vec<Tool>,
    pub(crate) keywords: OnceLock<Keywords>,
    /// The digest and the size of their JSON.
    pub(crate) digest: [u8; 32],
    pub(crate) bytes: usize,
}

impl App {
    /// An app that can only talk. Its id is part of its URLs.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        Self {
            name: id.clone(),
            id,
            description: String::new(),
            instructions: String::new(),
            briefing: String::new(),
            profiles: Vec::new(),
            model: None,
            suggestions: Vec::new(),
            actions: BTreeMap::new(),
            processors: Vec::new(),
            readiness: Readiness::Ready,
            problem: None,
            page: None,
            remote: None,
            extensions: http::Extensions::new(),
            toolsets: Default::default(),
        }
    }

    /// Sets the name that people see.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Says what the app is for. Other agents choose it by this.
    pub fn with_description(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Sets what its model is told.
    pub fn with_instructions(self, instructions: impl Into<String>) -> Self {
        Self { instructions: instructions.into(), ..self }
    }

    /// Sets what its model is told after its instructions.
    pub fn with_briefing(self, briefing: impl Into<String>) -> Self {
        Self { briefing: briefing.into(), ..self }
    }

    /// Gives it a model of its own, as `provider/model`.
    pub fn with_model(self, model: Option<String>) -> Self {
        Self { model, ..self }
    }

    /// Lets `call-agent` also name these. Each is a child run in this same app, which the [`Briefer`](crate::Briefer)
    /// makes into that profile.
    pub fn with_profiles<'a>(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.profiles = names.into_iter().map(Into::into).collect();
        if self.profiles.is_empty() {
            return self;
        }
        let agents: Vec<_> = self.callable_agents().chain(self.profiles.iter().map(String::as_str)).collect();
        let call_agent = Action::call_agent("Asks an app or a specialist, and returns its answer", &agents);
        self.actions.remove(Action::CALL_AGENT);
        self.with_action(call_agent)
    }

    /// Whether its `call-agent` takes this name.
    pub fn can_ask(&self, agent: &str) -> bool {
        self.callable_agents().any(|it| it == agent)
    }

    fn callable_agents(&self) -> impl Iterator<Item = &str> {
        let schema = self.actions.get(Action::CALL_AGENT).map(Action::input_schema);
        let names = schema.and_then(|schema| schema["properties"]["agent"]["enum"].as_array());
        names.into_iter().flatten().filter_map(|name| name.as_str())
    }

    /// Changes or removes each action.
    pub fn map_actions(mut self, change: impl FnMut(Action) -> Option<Action>) -> Self {
        let actions = std::mem::take(&mut self.actions).into_values().filter_map(change);
        Self { toolsets: Default::default(), ..self }.with_actions(actions)
    }

    /// All that its model is told before the conversation, but for the date.
    pub fn system_prompt(&self) -> String {
        crate::prompt::system(self, None)
    }

    /// Sets questions that it can answer, which the console offers in an empty chat.
    pub fn with_suggestions(self, suggestions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { suggestions: suggestions.into_iter().map(Into::into).collect(), ..self }
    }

    /// Adds an action.
    ///
    /// # Panics
    /// If the app has one of that name.
    pub fn with_action(mut self, action: Action) -> Self {
        if let Some(earlier) = self.actions.insert(action.name().into(), action) {
            panic!("the app {} has two actions named {}", self.id, earlier.name());
        }
        Self { toolsets: Default::default(), ..self }
    }

    /// Adds several actions.
    pub fn with_actions(self, actions: impl IntoIterator<Item = Action>) -> Self {
        actions.into_iter().fold(self, Self::with_action)
    }

    /// Adds a processor. Processors see each piece of a run in the order they were added.
    pub fn with_processor(mut self, processor: impl Processor) -> Self {
        self.processors.push(Arc::new(processor));
        self
    }

    /// Says whether it has its actions yet. Whoever installs one that is starting must replace it in bounded time.
    pub fn with_readiness(self, readiness: Readiness) -> Self {
        Self { readiness, ..self }
    }

    /// Says why it is unhealthy, if it is. That stops no call.
    pub fn with_problem(self, problem: Option<String>) -> Self {
        Self { problem, ..self }
    }

    /// Why it is unhealthy.
    pub fn problem(&self) -> Option<&str> {
        self.problem.as_deref()
    }

    /// Says where its own front end is, if it has one.
    pub fn with_page(self, page: Option<String>) -> Self {
        Self { page, ..self }
    }

    /// The path of its own front end.
    pub fn page(&self) -> Option<&str> {
        self.page.as_deref()
    }

    /// Makes it stand for an agent that runs elsewhere, to which it hands every message.
    pub fn with_remote(self, remote: Arc<dyn RemoteAgent>) -> Self {
        let relay = Action::call_agent("Asks this agent, and returns its answer", &[&self.id]);
        Self { remote: Some(remote), ..self }.with_action(relay)
    }

    /// Attaches a value that means nothing to the engine, one of each type.
    pub fn with_extension<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        self.extensions.insert(value);
        self
    }

    /// The attached value of this type.
    pub fn extension<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.extensions.get()
    }

    /// The agent that it stands for, if it runs elsewhere.
    pub fn remote(&self) -> Option<&dyn RemoteAgent> {
        self.remote.as_deref()
    }

    /// Whether its runs are this process's to work on, and not those of another on the same database.
    pub fn is_served_here(&self) -> bool {
        !self.remote().is_some_and(RemoteAgent::shares_queue)
    }

    /// Refuses, with the cause, unless it has its actions.
    pub fn check_ready(&self) -> Result<()> {
        match &self.readiness {
            Readiness::Ready => Ok(()),
            Readiness::Starting => Err(Error::unavailable(format!("{} is still starting", self.id))),
            Readiness::Down(cause) => Err(Error::unavailable(format!("{} is unavailable: {cause}", self.id))),
        }
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.readiness == Readiness::Starting
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name that people see.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// What its model is told.
    pub fn instructions(&self) -> &str {
        &self.instructions
    }

    /// Questions that it can answer.
    pub fn suggestions(&self) -> &[String] {
        &self.suggestions
    }

    /// Whether it has its actions yet.
    pub fn readiness(&self) -> &Readiness {
        &self.readiness
    }

    /// Its actions, in the order of their names.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.actions.values()
    }

    /// The action of this name.
    pub fn action(&self, name: &str) -> Result<&Action> {
        let missing = || Error::not_found(format!("{} has no action {name:?}", self.id));
        self.actions.get(name).ok_or_else(|| self.check_ready().err().unwrap_or_else(missing))
    }

    pub(crate) fn toolset(&self, origin: &Origin) -> &Toolset {
        let (role, in_chat) = (origin.requester.role, origin.surface == "chat");
        self.toolsets[role as usize][usize::from(in_chat)].get_or_init(|| {
            let offered = self.actions().filter(|action| action.is_listed() && action.role() <= role);
            let offered = offered.filter(|action| in_chat || !action.0.chat_only);
            let tools: Vec<_> = offered.map(Action::as_tool).collect();
            let json = serde_json::to_vec(&tools).expect("tools are JSON");
            Toolset { tools, keywords: OnceLock::new(), digest: Sha256::digest(&json).into(), bytes: json.len() }
        })
    }
}
