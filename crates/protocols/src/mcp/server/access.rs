//! Which apps MCP clients may reach. It is read for every request, so a change holds from the next one, on every node.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, App, Context, Engine, Error, NoInput, Result, Role};
use switchboard_store::{Json, Name, Store, sql};

use crate::oauth::Site;

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Access {
    mode: Mode,
    /// Counts only with `selected-apps`.
    #[serde(default)]
    selected_app_ids: Vec<String>,
}

#[derive(Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    AllApps,
    SelectedApps,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct AppSummary {
    id: String,
    name: String,
    description: String,
}

impl AppSummary {
    pub(crate) fn of(app: &App) -> Self {
        Self { id: app.id().into(), name: app.name().into(), description: app.description().into() }
    }
}

impl Access {
    pub(crate) async fn read(store: &Store) -> Result<Self> {
        let row = sql!("SELECT mode, apps FROM mcp_access").optional(store).await?;
        Ok(row.map(|(mode, Json(selected_app_ids))| Self { mode, selected_app_ids }).unwrap_or_default())
    }

    /// The ids of the apps that may be reached, unless all may.
    pub(super) fn selected(&self) -> Option<&[String]> {
        (self.mode == Mode::SelectedApps).then_some(&self.selected_app_ids)
    }

    pub(super) fn grants(&self, id: &str) -> bool {
        self.selected().is_none_or(|ids| ids.iter().any(|selected| selected == id))
    }

    pub(crate) fn apps(&self, engine: &Engine) -> Vec<Arc<App>> {
        engine.apps().into_iter().filter(|app| self.grants(app.id())).collect()
    }
}

pub(super) fn not_granted(id: &str) -> String {
    format!("MCP clients may not reach {id}; an admin can change that in the console, under Agents")
}

/// Reading and changing which apps clients may reach. Neither is a tool.
pub fn actions(site: &Arc<Site>) -> Vec<Action> {
    let site = Arc::clone(site);
    let get = move |cx, _: NoInput| get(cx, Arc::clone(&site));
    vec![
        Action::read("list-mcp-app-access", "Gives the MCP URL, and the apps that it reaches", get).hidden(),
        Action::transactional("set-mcp-app-access", "Chooses the apps that MCP clients may reach", set)
            .require(Role::Admin)
            .hidden(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Overview {
    url: String,
    #[serde(flatten)]
    access: Access,
    apps: Vec<Reachable>,
}

#[derive(Serialize, JsonSchema)]
struct Reachable {
    #[serde(flatten)]
    app: AppSummary,
    granted: bool,
    /// Its own endpoint.
    url: String,
}

async fn get(cx: Context, site: Arc<Site>) -> Result<Overview> {
    let access = Access::read(cx.store()).await?;
    let reachable = |app: &Arc<App>| Reachable {
        app: AppSummary::of(app),
        granted: access.grants(app.id()),
        url: site.endpoint(app.id()),
    };
    Ok(Overview { url: site.endpoint(""), apps: cx.engine().apps().iter().map(reachable).collect(), access })
}

async fn set(cx: Context, mut access: Access) -> Result<Access> {
    access.selected_app_ids.sort();
    access.selected_app_ids.dedup();
    for id in &access.selected_app_ids {
        cx.engine().app(id).map_err(Error::invalid)?;
    }
    let query = "INSERT INTO mcp_access (id, mode, apps) VALUES (1, $1, $2) ON CONFLICT (id) DO UPDATE SET mode = $1, apps = $2";
    sql!(query, Name(access.mode), Json(&access.selected_app_ids)).execute(&mut *cx.tx().await?).await?;
    Ok(access)
}
