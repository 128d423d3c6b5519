//! An app's actions as MCP tools. They are described once for each version of the app, not for each request.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock, Weak},
};

use parking_lot::RwLock;
use rmcp::model::{JsonObject, MetaObject, Tool, ToolAnnotations};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use switchboard_engine::{Action, App, Keywords};

use super::{address, ui, visit::Visit};
use crate::oauth::Scope;

/// The shelf of each app, by its id.
#[derive(Default)]
pub(super) struct Shelves(RwLock<BTreeMap<String, Stocked>>);

/// A shelf, and the version of the app that it was made from.
type Stocked = (Weak<App>, Arc<Shelf>);

/// One app's tools.
pub(super) struct Shelf {
    /// By their names at the gateway.
    pub(super) entries: BTreeMap<String, Arc<Entry>>,
    keywords: OnceLock<Keywords>,
}

impl Shelf {
    pub(super) fn keywords(&self) -> &Keywords {
        self.keywords.get_or_init(|| Keywords::of(self.entries.values().map(|it| (&*it.name, it.action.description()))))
    }
}

pub(super) struct Entry {
    pub(super) app: String,
    app_name: String,
    pub(super) action: Action,
    /// Its name at the gateway.
    pub(super) name: String,
    /// At the app's own endpoint, and at the gateway.
    described: [OnceLock<Tool>; 2],
}

impl Shelves {
    pub(super) fn of(&self, app: &Arc<App>) -> Arc<Shelf> {
        if let Some((_, shelf)) = self.0.read().get(app.id()).filter(|(of, _)| of.as_ptr() == Arc::as_ptr(app)) {
            return Arc::clone(shelf);
        }
        // `ask_app` stands in for `call-agent`, and a client has no tab for the chat's own tools to act on.
        let offered = app.actions().filter(|it| it.is_tool() && !it.is_chat_only() && it.name() != Action::CALL_AGENT);
        let entry = |action: &Action| {
            let name = gateway_name(app.id(), action.name());
            let (app_name, described) = (app.name().into(), Default::default());
            (name.clone(), Arc::new(Entry { app: app.id().into(), app_name, action: action.clone(), name, described }))
        };
        let shelf = Arc::new(Shelf { entries: offered.map(entry).collect(), keywords: OnceLock::new() });
        let mut shelves = self.0.write();
        shelves.retain(|_, (of, _)| of.strong_count() > 0);
        shelves.insert(app.id().into(), (Arc::downgrade(app), Arc::clone(&shelf)));
        shelf
    }
}

/// `<app>__<action>`. A name that would be too long or ambiguous ends in a digest of the two, so it too depends on
/// nothing else in the workspace.
pub(super) fn gateway_name(app: &str, action: &str) -> String {
    let name = format!("{app}__{action}");
    if Action::is_portable_name(&name) && !app.contains("__") && !app.ends_with('_') {
        return name;
    }
    let plain = name.chars().skip_while(|it| !it.is_ascii_alphabetic());
    let start: String = plain.filter(|it| it.is_ascii_alphanumeric() || "_-".contains(*it)).take(55).collect();
    format!("{start}_{}", hex::encode(&Sha256::digest(format!("{app}/{action}"))[..4]))
}

impl Entry {
    pub(super) fn scope(&self) -> Scope {
        if self.action.is_read() { Scope::Read } else { Scope::Write }
    }

    /// How the server that it comes from describes it, if that is an MCP server.
    fn upstream(&self) -> Option<&Tool> {
        self.action.extension()
    }

    /// Whether a model may see it. An upstream can keep a tool for its own view.
    pub(super) fn is_for_models(&self) -> bool {
        let visibility = self.upstream_ui().and_then(|ui| ui["visibility"].as_array());
        visibility.is_none_or(|who| who.contains(&json!("model")))
    }

    pub(super) fn upstream_ui(&self) -> Option<&Value> {
        self.upstream()?.meta.as_ref()?.0.get("ui").filter(|ui| ui.is_object())
    }

    /// The tool, as this caller is shown it.
    pub(super) fn tool(&self, visit: &Visit) -> Tool {
        let at_gateway = visit.is_gateway();
        let mut tool = self.described[usize::from(at_gateway)].get_or_init(|| self.describe(at_gateway)).clone();
        tool.meta.take_if(|_| !visit.scopes.has(Scope::Apps));
        tool
    }

    fn describe(&self, at_gateway: bool) -> Tool {
        let Self { action, app_name, .. } = self;
        let mut input = action.input_schema().as_object().cloned().unwrap_or_default();
        input.insert("type".into(), "object".into());
        let name = if at_gateway { &self.name } else { action.name() };
        let mut tool = Tool::new(name.to_owned(), action.description().to_owned(), input);
        let title = self.upstream().and_then(|it| it.title.as_deref()).unwrap_or(action.name());
        tool.title = Some(if at_gateway { format!("{app_name}: {title}") } else { title.into() });
        tool.output_schema = self.output_schema().cloned().map(Arc::new);
        tool.annotations = Some(self.annotations());
        tool.meta = self.ui(at_gateway);
        tool
    }

    /// A client refuses a result that breaks this schema, so it is given only where every result will keep it: not for a
    /// call that may answer that it waits, nor for a service that is known only by its description.
    fn output_schema(&self) -> Option<&JsonObject> {
        let is_promised = self.action.is_typed() || self.upstream().is_some();
        let schema = self.action.output_schema();
        schema.as_object().filter(|_| is_promised && !self.action.may_wait() && schema["type"] == "object")
    }

    /// What an action does not declare is stated at its worst.
    fn annotations(&self) -> ToolAnnotations {
        let mut hints = self.upstream().and_then(|it| it.annotations.clone()).unwrap_or_default();
        let is_read = self.action.is_read();
        hints.read_only_hint = Some(is_read);
        hints.destructive_hint.get_or_insert(!is_read);
        hints.idempotent_hint.get_or_insert(is_read);
        hints.open_world_hint.get_or_insert(true);
        hints
    }

    fn ui(&self, at_gateway: bool) -> Option<MetaObject> {
        if self.action.ui().is_some() {
            return Some(ui::link(&address::of_action_ui(&self.app, self.action.name())));
        }
        let Some(mut ui) = self.upstream_ui().cloned() else {
            return ui::may_be_data(self.action.output_schema()).then(|| ui::link(ui::VIEW));
        };
        if let Some(Value::String(uri)) = ui.get_mut("resourceUri").filter(|_| at_gateway) {
            *uri = address::at_gateway(&self.app, uri);
        }
        Some(ui::meta(ui))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_pair_has_a_portable_name_of_its_own() {
        let (long, longer) = ("x".repeat(63), "x".repeat(64));
        let apps = ["a", "a_", "a__b", "9", "é", &long];
        let actions = ["b", "_b", "c", "b__c", &long, &longer];
        let names: HashSet<_> = apps.iter().flat_map(|app| actions.map(|action| gateway_name(app, action))).collect();
        assert_eq!(names.len(), apps.len() * actions.len());
        assert!(names.iter().all(|name| Action::is_portable_name(name)), "{names:?}");
        assert_eq!(gateway_name("mail", "send-email"), "mail__send-email");
    }
}
