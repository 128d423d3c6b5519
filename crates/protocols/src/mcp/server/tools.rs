//! Listing, finding and calling tools.

use std::sync::Arc;

use rmcp::model::{CallToolResult, Tool};
use serde_json::{Value, json};
use switchboard_engine::{App, Called, Error, Keywords, Result, parse_input, text};
use tokio_util::sync::CancellationToken;

use super::{
    AppSummary,
    builtin::{Apps, Builtin, Indirect, Kind, ListedApp, Matches, Search},
    results,
    shelf::{Entry, gateway_name},
    visit::Visit,
};
use crate::{mcp::client::Progress, oauth::Scope};

/// The apps' tools that the gateway lists outright.
const LISTED: usize = 40;

/// What comes with a call, beside its name and input.
pub(super) struct Call<'a> {
    pub(super) key: Option<&'a str>,
    pub(super) progress: Option<Progress>,
    /// The client has stopped waiting. What was begun goes on.
    pub(super) abandoned: &'a CancellationToken,
}

impl Visit {
    /// Whether this person's role and token allow a tool.
    fn allows(&self, entry: &Entry) -> bool {
        entry.action.role() <= self.person.role && self.scopes.has(entry.scope())
    }

    fn offered(&self, apps: &[Arc<App>]) -> Vec<Arc<Entry>> {
        let mut entries = Vec::new();
        for app in apps {
            entries.extend(self.server.shelves.of(app).entries.values().filter(|entry| self.allows(entry)).cloned());
        }
        entries
    }

    pub(super) async fn list_tools(&self) -> Vec<Tool> {
        let mut offered = self.offered(&self.started_apps().await);
        let count = offered.len();
        offered.retain(|entry| entry.action.is_listed());
        let mut listed = if self.is_gateway() { self.shortlist(offered) } else { offered };
        let has_unlisted = listed.len() < count;
        // An action of the same name wins, at an app's own endpoint.
        let builtins = Builtin::at(self).filter(|it| self.scopes.has(it.scope) && self.find(it.name()).is_none());
        let builtins = builtins.filter(|it| has_unlisted || !matches!(it.kind, Kind::Call | Kind::CallRead));
        listed.retain(|entry| entry.is_for_models() || self.scopes.has(Scope::Apps));
        builtins.map(|it| it.tool(self)).chain(listed.iter().map(|entry| entry.tool(self))).collect()
    }

    /// Tells Dispatch's tools, and the copies of them that every app has, from the apps' own.
    fn is_dispatchs(&self) -> impl Fn(&Arc<Entry>) -> bool {
        let dispatch = self.engine().app(self.home()).ok();
        move |entry| {
            dispatch.as_ref().and_then(|it| it.action(entry.action.name()).ok()).is_some_and(|it| it.is(&entry.action))
        }
    }

    /// The apps' own tools if they fit, and then Dispatch's if they fit too.
    fn shortlist(&self, offered: Vec<Arc<Entry>>) -> Vec<Arc<Entry>> {
        let (mut shared, mut listed): (Vec<_>, Vec<_>) = offered.into_iter().partition(self.is_dispatchs());
        shared.retain(|entry| entry.app == self.home());
        if listed.len() > LISTED {
            return Vec::new();
        }
        if listed.len() + shared.len() <= LISTED {
            listed.append(&mut shared);
        }
        listed
    }

    /// The app's tool that this name stands for here.
    pub(super) fn find(&self, name: &str) -> Option<Arc<Entry>> {
        let on_shelf = |app: &Arc<App>, name: &str| self.server.shelves.of(app).entries.get(name).cloned();
        match &self.only_app {
            Some(id) => on_shelf(&self.app(id).ok()?, &gateway_name(id, name)),
            None => self.apps().iter().find_map(|app| on_shelf(app, name)),
        }
    }

    /// An upstream's view knows that server's tools by their plain names, which work as long as they mean one thing.
    fn find_for_view(&self, name: &str) -> Option<Arc<Entry>> {
        let shelves = self.apps().into_iter().map(|app| (self.server.shelves.of(&app), app));
        let with_views = shelves.filter(|(shelf, _)| shelf.entries.values().any(|entry| entry.upstream_ui().is_some()));
        let mut found: Vec<_> =
            with_views.filter_map(|(shelf, app)| shelf.entries.get(&gateway_name(app.id(), name)).cloned()).collect();
        found.pop().filter(|_| found.is_empty())
    }

    /// Waits for an app that is still starting, and says why if the name is of one that is down or out of reach.
    async fn resolve(&self, name: &str) -> Result<Arc<Entry>> {
        if let Some(entry) = self.find(name).or_else(|| self.find_for_view(name)) {
            return Ok(entry);
        }
        if let Some(id) = self.only_app.as_deref().or_else(|| Some(name.split_once("__")?.0)) {
            self.started_app(id).await?.check_ready()?;
        }
        let hint = if self.is_gateway() { "; tool-search finds tools" } else { "" };
        self.find(name)
            .ok_or_else(|| Error::not_found(format!("there is no tool {:?}{hint}", text::shorten(name, 100))))
    }

    /// An error means that there is no such tool. What goes wrong in a call is in its result, for the model to read.
    pub(super) async fn call_tool(&self, name: &str, input: Value, call: &Call<'_>) -> Result<CallToolResult> {
        let result = match Builtin::at(self).find(|it| it.name() == name && self.find(name).is_none()) {
            Some(builtin) => self.call_builtin(builtin, input, call).await,
            None => match self.resolve(name).await {
                Ok(entry) => self.call_action(&entry, input, call).await,
                // The input was meant for something else, which may be something that takes a secret.
                Err(error) => return self.audited(self.home(), "tools/call", &json!({"name": name}), Err(error)).await,
            },
        };
        Ok(result.unwrap_or_else(|error| results::failure(&error)))
    }

    async fn call_builtin(&self, builtin: &Builtin, input: Value, call: &Call<'_>) -> Result<CallToolResult> {
        let app = input["app"].as_str().and_then(|id| self.app(id).ok());
        let (app, name) = (app.as_ref().map_or(self.home(), |app| app.id()), builtin.name());
        let result = match builtin.kind {
            Kind::ListApps => Ok(results::of(json!(self.list_apps()))),
            Kind::Search => self.search(&input).await.map(|found| results::of(json!(found))),
            Kind::Open => self.open_app(&input).map(|opened| results::of(json!(opened))),
            Kind::Status => self.poll(&input, call).await,
            // These are audited as what they lead to, unless they lead nowhere.
            Kind::Ask => match self.submit(&input, call).await {
                Ok(run) => return self.await_answer(run, call).await,
                Err(error) => return self.audited(app, name, &json!({"app": input["app"]}), Err(error)).await,
            },
            Kind::Call | Kind::CallRead => match self.unwrap_call(builtin, &input).await {
                Ok((entry, input)) => return self.call_action(&entry, input, call).await,
                Err(error) => return self.audited(app, name, &json!({"name": input["name"]}), Err(error)).await,
            },
        };
        self.audited(app, name, &input, result).await
    }

    async fn unwrap_call(&self, builtin: &Builtin, input: &Value) -> Result<(Arc<Entry>, Value)> {
        let Indirect { name, arguments } = parse_input(input)?;
        let entry = self.resolve(&name).await?;
        if !entry.is_for_models() {
            return Err(Error::forbidden(format!("{name} is for its app's own view")));
        }
        if builtin.kind == Kind::CallRead && !entry.action.is_read() {
            return Err(Error::invalid(format!("{name} is not read-only; use call_tool")));
        }
        Ok((entry, arguments.into()))
    }

    /// The executor audits a write that it runs. A read, a refusal and a call that waits are audited here.
    async fn call_action(&self, entry: &Entry, input: Value, call: &Call<'_>) -> Result<CallToolResult> {
        let (app, action) = (entry.app.as_str(), entry.action.name());
        let invoke = async {
            self.require(entry.scope())?;
            Progress::relaying(call.progress.clone(), self.invoke(app, action, input.clone(), call.key)).await
        };
        let result = match invoke.await {
            Ok(Called::Pending { run_id, .. }) => return self.report_waiting((app, action), &run_id, call).await,
            Ok(Called::Done(result)) => Ok(result),
            Err(error) => Err(error),
        };
        let is_unrecorded = entry.action.is_read() || result.as_ref().is_err_and(Error::is_refusal);
        let result = if is_unrecorded { self.audited(app, action, &input, result).await } else { result };
        Ok(self.result_of(app, result?))
    }

    fn list_apps(&self) -> Apps {
        let listed = |app: &Arc<App>| ListedApp {
            app: AppSummary::of(app),
            problem: app.check_ready().err().map(|error| error.to_string()),
        };
        Apps { apps: self.apps().iter().map(listed).collect() }
    }

    async fn search(&self, input: &Value) -> Result<Matches> {
        let search: Search = parse_input(input)?;
        let apps = match &search.app {
            Some(id) => vec![self.started_app(id).await?],
            None => self.started_apps().await,
        };
        let shelves: Vec<_> = apps.iter().map(|app| self.server.shelves.of(app)).collect();
        let entries: Vec<_> = shelves.iter().flat_map(|shelf| shelf.entries.values()).collect();
        let is_dispatchs = self.is_dispatchs();
        let is_copy = |entry: &Arc<Entry>| search.app.is_none() && entry.app != self.home() && is_dispatchs(entry);
        let offered: Vec<_> = entries.iter().map(|it| self.allows(it) && it.is_for_models() && !is_copy(it)).collect();
        let keywords: Vec<_> = shelves.iter().map(|shelf| shelf.keywords()).collect();
        let found = match search.query.trim() {
            "" => (0..entries.len()).filter(|&place| offered[place]).collect(),
            query => Keywords::search(&keywords, |place| offered[place], query),
        };
        let brief = |&place: &usize| {
            let mut tool = entries[place].tool(self);
            (tool.output_schema, tool.meta) = (None, None);
            tool
        };
        let limit = search.limit.unwrap_or(10).clamp(1, 50);
        Ok(Matches { tools: found.iter().take(limit).map(brief).collect(), total: found.len() })
    }
}
