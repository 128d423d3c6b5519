//! The tools that are the endpoint's own.

use std::sync::{Arc, LazyLock};

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, Serialize};
use switchboard_engine::NoInput;

use super::{
    AppSummary,
    tasks::{Ask, Poll, Task},
    ui::{self, Open, Opened},
    visit::Visit,
};
use crate::oauth::Scope;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    ListApps,
    Ask,
    Status,
    Open,
    Search,
    CallRead,
    Call,
}

pub(super) struct Builtin {
    pub(super) kind: Kind,
    pub(super) scope: Scope,
    tool: Tool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Apps {
    pub(super) apps: Vec<ListedApp>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ListedApp {
    #[serde(flatten)]
    pub(super) app: AppSummary,
    /// Why it cannot be used now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) problem: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Search {
    /// Keywords. With none, every tool matches.
    #[serde(default)]
    pub(super) query: String,
    /// Only this app's tools.
    pub(super) app: Option<String>,
    /// How many, up to 50. The default is 10.
    pub(super) limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Matches {
    #[schemars(with = "Vec<JsonObject>")]
    pub(super) tools: Vec<Tool>,
    /// How many matched in all.
    #[schemars(with = "serde_json::Number")]
    pub(super) total: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Indirect {
    /// As tool-search gave it.
    pub(super) name: String,
    #[serde(default)]
    pub(super) arguments: JsonObject,
}

static ALL: LazyLock<[Builtin; 7]> = LazyLock::new(|| {
    let ask = "Hands a request to an app's own agent, and returns its answer. If the status is not completed, follow \
               it with ask_app_status.";
    let status = "Gets the state or the result of a task: a request to ask_app, or a call that waited for approval.";
    let search = "Finds the apps' tools by keywords, with their input schemas, including those that are not listed.";
    [
        Builtin::new::<NoInput>(Kind::ListApps, Scope::Read, ("list_apps", "List apps"), "Lists the apps in reach.")
            .returning::<Apps>(),
        Builtin::new::<Ask>(Kind::Ask, Scope::Write, ("ask_app", "Ask an app"), ask).returning::<Task>().drawn(),
        Builtin::new::<Poll>(Kind::Status, Scope::Read, ("ask_app_status", "Check a task"), status)
            .returning::<Task>()
            .drawn(),
        Builtin::new::<Open>(
            Kind::Open,
            Scope::Apps,
            ("open_app", "Open an app"),
            "Shows an app's page, with a link to it.",
        )
        .returning::<Opened>()
        .drawn(),
        Builtin::new::<Search>(Kind::Search, Scope::Read, ("tool-search", "Find tools"), search).returning::<Matches>(),
        Builtin::new::<Indirect>(
            Kind::CallRead,
            Scope::Read,
            ("call_read_tool", "Call a read-only tool"),
            "Calls a read-only tool that tool-search found.",
        )
        .drawn(),
        Builtin::new::<Indirect>(
            Kind::Call,
            Scope::Write,
            ("call_tool", "Call a tool"),
            "Calls any tool that tool-search found.",
        )
        .drawn(),
    ]
});

impl Builtin {
    /// Those of this endpoint. An app's own has only what its agent and its gated actions need.
    pub(super) fn at(visit: &Visit) -> impl Iterator<Item = &'static Self> {
        let is_gateway = visit.is_gateway();
        ALL.iter().filter(move |it| is_gateway || matches!(it.kind, Kind::Ask | Kind::Status))
    }

    pub(super) fn name(&self) -> &str {
        &self.tool.name
    }

    pub(super) fn tool(&self, visit: &Visit) -> Tool {
        let mut tool = self.tool.clone();
        tool.meta.take_if(|_| !visit.scopes.has(Scope::Apps));
        tool
    }

    fn new<I: JsonSchema>(kind: Kind, scope: Scope, (name, title): (&'static str, &str), about: &'static str) -> Self {
        let mut tool = Tool::new(name, about, schema::<I>(SchemaSettings::default().for_deserialize()));
        let (is_read, mut hints) = (scope != Scope::Write, ToolAnnotations::default());
        (hints.read_only_hint, hints.idempotent_hint) = (Some(is_read), Some(is_read));
        (hints.destructive_hint, hints.open_world_hint) = (Some(!is_read), Some(!is_read || kind == Kind::CallRead));
        (tool.title, tool.annotations) = (Some(title.into()), Some(hints));
        Self { kind, scope, tool }
    }

    fn returning<O: JsonSchema>(mut self) -> Self {
        self.tool.output_schema = Some(Arc::new(schema::<O>(SchemaSettings::default().for_serialize())));
        self
    }

    fn drawn(mut self) -> Self {
        self.tool.meta = Some(ui::link(ui::VIEW));
        self
    }
}

fn schema<T: JsonSchema>(mut settings: SchemaSettings) -> JsonObject {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().ensure_object().clone();
    schema.retain(|keyword, _| keyword != "title" && keyword != "description");
    schema.entry("properties").or_insert(JsonObject::new().into());
    schema
}
