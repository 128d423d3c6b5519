//! An agent, with its instructions and its actions.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use sha2::{Digest, Sha256};
use switchboard_model::Tool;

use crate::{Action, Error, Processor, Result, action::Origin, processor::AnyProcessor};

/// An agent, with its instructions and its actions.
pub struct App {
    id: String,
    name: String,
    description: String,
    instructions: String,
    actions: BTreeMap<String, Action>,
    pub(crate) processors: Vec<Arc<dyn AnyProcessor>>,
    /// One for each role, outside the chat and in it.
    toolsets: [[OnceLock<Toolset>; 2]; 3],
}

/// The tools that a model is offered on one person's behalf.
pub(crate) struct Toolset {
    pub(crate) tools: Vec<Tool>,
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
            actions: BTreeMap::new(),
            processors: Vec::new(),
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

    /// Adds an action.
    ///
    /// # Panics
    /// If the app has one of that name.
    pub fn with_action(mut self, action: Action) -> Self {
        if let Some(earlier) = self.actions.insert(action.name().into(), action) {
            panic!("the app {} has two actions named {}", self.id, earlier.name());
        }
        self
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

    /// Its actions, in the order of their names.
    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.actions.values()
    }

    /// The action of this name.
    pub fn action(&self, name: &str) -> Result<&Action> {
        self.actions.get(name).ok_or_else(|| Error::not_found(format!("{} has no action {name:?}", self.id)))
    }

    pub(crate) fn toolset(&self, origin: &Origin) -> &Toolset {
        let (role, in_chat) = (origin.requester.role, origin.surface == "chat");
        self.toolsets[role as usize][usize::from(in_chat)].get_or_init(|| {
            let offered = self.actions().filter(|action| action.is_tool() && action.role() <= role);
            let offered = offered.filter(|action| in_chat || !action.0.chat_only);
            let tools: Vec<_> = offered.map(Action::as_tool).collect();
            let json = serde_json::to_vec(&tools).expect("tools are JSON");
            Toolset { tools, digest: Sha256::digest(&json).into(), bytes: json.len() }
        })
    }
}
