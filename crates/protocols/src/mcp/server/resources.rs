//! The workspace's context and skills, the views, and what upstream servers offer.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use rmcp::{
    ServiceError,
    model::{ErrorCode, ReadResourceRequestParams, Resource, ResourceContents, ResourceTemplate},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use switchboard_engine::{App, Called, Error, Result, scrub};
use tokio::time::timeout;

use super::{
    address::{self, Address},
    ui,
    visit::{LIST_PATIENCE, Visit},
};
use crate::{
    mcp::client::{McpClient, Session},
    oauth::Scope,
};

/// The folders of the workspace's files that clients are shown. Memories and instructions are for our own agents.
const FOLDERS: [&str; 2] = ["context/", "skills/"];
/// Pages read of one upstream's list.
pub(super) const PAGES: usize = 50;
const READ_PATIENCE: Duration = Duration::from_secs(30);

/// One of the workspace's files.
#[derive(Deserialize)]
pub(super) struct File {
    pub(super) path: String,
    pub(super) summary: String,
    /// No narrower scope replaces it.
    applies: bool,
}

fn is_shown(path: &str) -> bool {
    FOLDERS.iter().any(|folder| path.starts_with(folder)) && !path.split(['/', '\\']).any(|segment| segment == "..")
}

fn mime_type_of(path: &str) -> Option<String> {
    Some(if path.ends_with(".md") { "text/markdown" } else { "text/plain" }.into())
}

/// Asks an app's upstream server for something other than a tool's result. Like one, the answer is scrubbed of secrets.
pub(super) async fn ask_upstream<T: Serialize + DeserializeOwned, F: Future<Output = Result<T, ServiceError>>>(
    app: &App,
    ask: impl FnOnce(Arc<Session>) -> F,
) -> Result<T> {
    let client =
        app.extension::<McpClient>().ok_or_else(|| Error::not_found(format!("{} has no such thing", app.id())))?;
    let answer = async {
        ask(client.session().await?).await.map_err(|error| match error {
            ServiceError::McpError(error) if error.code != ErrorCode::INTERNAL_ERROR => {
                Error::not_found(scrub::text(&error.message))
            }
            other => Error::unavailable(scrub::text(&other.to_string())),
        })
    };
    let silent = |_| Error::unavailable(format!("{} did not answer within {READ_PATIENCE:?}", app.id()));
    let mut answer = json!(timeout(READ_PATIENCE, answer).await.map_err(silent)??);
    scrub::json(&mut answer);
    Ok(serde_json::from_value(answer)?)
}

impl Visit {
    /// One list from every upstream in reach, each item with its app. One that fails or is slow is left out.
    pub(super) async fn gather<T: Serialize + DeserializeOwned, F: Future<Output = Result<Vec<T>, ServiceError>>>(
        &self,
        list: impl Fn(Arc<Session>) -> F,
    ) -> Vec<(Arc<App>, T)> {
        let apps = self.started_apps().await;
        let lists = join_all(apps.iter().map(|app| timeout(LIST_PATIENCE, ask_upstream(app, &list)))).await;
        let items = |(app, list): (&Arc<App>, Result<Result<Vec<T>>, _>)| {
            list.into_iter().flatten().flatten().map(|item| (Arc::clone(app), item)).collect::<Vec<_>>()
        };
        apps.iter().zip(lists).flat_map(items).collect()
    }

    /// The context and skills that the endpoint's app would give this person.
    pub(super) async fn files(&self) -> Result<Vec<File>> {
        let Some(mut listed) = self.read_workspace("resource-list", json!({})).await? else { return Ok(Vec::new()) };
        let files: Vec<File> = serde_json::from_value(listed["resources"].take())?;
        Ok(files.into_iter().filter(|file| file.applies && is_shown(&file.path)).collect())
    }

    pub(super) async fn read_file(&self, path: &str) -> Result<String> {
        let file =
            if is_shown(path) { self.read_workspace("resource-read", json!({"path": path})).await? } else { None };
        let content = file.as_ref().and_then(|file| file["content"].as_str());
        content.map(Into::into).ok_or_else(|| Error::not_found(format!("there is no context or skill {path:?}")))
    }

    /// A server need not have the workspace's files.
    async fn read_workspace(&self, action: &str, input: Value) -> Result<Option<Value>> {
        if self.engine().app(self.home())?.action(action).is_err() {
            return Ok(None);
        }
        Ok(match self.invoke(self.home(), action, input, None).await? {
            Called::Done(result) => Some(result),
            Called::Pending { .. } => None,
        })
    }

    pub(super) async fn list_resources(&self) -> Result<Vec<Resource>> {
        let mut resources = Vec::new();
        for File { path, summary, .. } in self.files().await? {
            let mut resource = Resource::new(address::of_file(&path), &path);
            (resource.description, resource.mime_type) = (Some(summary), mime_type_of(&path));
            resources.push(resource);
        }
        let mut view = Resource::new(ui::VIEW, "view");
        (view.description, view.mime_type) =
            (Some("Shows a table, a chart or an app".into()), Some(ui::MIME_TYPE.into()));
        resources.push(view);
        let list =
            |it: Arc<Session>| async move { Ok(it.peer().list_all_resources_with_max_pages(PAGES).await?.items) };
        for (app, mut resource) in self.gather(list).await {
            self.relocate(app.id(), &mut resource.uri);
            resources.push(resource);
        }
        resources.retain(|resource| self.scopes.has(Scope::Apps) || !resource.uri.starts_with("ui://"));
        Ok(resources)
    }

    pub(super) async fn list_templates(&self) -> Vec<ResourceTemplate> {
        let list = |it: Arc<Session>| async move {
            Ok(it.peer().list_all_resource_templates_with_max_pages(PAGES).await?.items)
        };
        let relocated = |(app, mut template): (Arc<App>, ResourceTemplate)| {
            self.relocate(app.id(), &mut template.uri_template);
            template
        };
        self.gather(list).await.into_iter().map(relocated).collect()
    }

    pub(super) async fn read_resource(&self, uri: &str) -> Result<Vec<ResourceContents>> {
        let address = self.locate(uri);
        let app = match address {
            Some(Address::Upstream { app, .. } | Address::ActionView { app, .. }) if self.app(app).is_ok() => app,
            _ => self.home(),
        };
        self.audited(app, "resources/read", &json!({"uri": uri}), self.read_at(uri, address).await).await
    }

    async fn read_at(&self, uri: &str, address: Option<Address<'_>>) -> Result<Vec<ResourceContents>> {
        if uri.starts_with("ui://") {
            self.require(Scope::Apps)?;
        }
        Ok(match address.ok_or_else(|| Error::not_found("there is no such resource"))? {
            Address::View => vec![self.view().await?],
            Address::ActionView { app, action } => vec![self.action_view(uri, app, action)?],
            Address::File(path) => {
                let (text, mime_type) = (self.read_file(&path).await?, mime_type_of(&path));
                vec![ResourceContents::TextResourceContents { uri: uri.into(), mime_type, text, meta: None }]
            }
            Address::Upstream { app, uri } => {
                let read = |it: Arc<Session>| async move {
                    it.peer().read_resource(ReadResourceRequestParams::new(uri)).await
                };
                let mut contents = ask_upstream(&*self.started_app(app).await?, read).await?.contents;
                contents.iter_mut().for_each(|it| self.relocate_contents(app, it));
                contents
            }
        })
    }
}
