//! The actions that change a resource. Each turns its input into an [`Edit`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use switchboard_engine::{Action, Context, Error, Result};

use super::{Change, Edit, Reach, Resources, Saved, Scope, path};

const WRITE: &str = "Saves a file. To remember something, append it to memory/MEMORY.md; a correction for everyone, to \
    LEARNINGS.md. A recurring task is jobs/NAME.md: front matter with schedule (cron) and timezone, then its prompt";

pub(super) fn app_actions(resources: &Resources) -> Vec<Action> {
    vec![
        editing(resources, "resource-write", WRITE, Write::into_edit, |saved| saved),
        editing(resources, "resource-delete", "Deletes a file", Delete::into_edit, |saved| saved),
        editing(resources, "resource-restore", "Brings back an earlier version", Restore::into_edit, |saved| saved)
            .hidden(),
    ]
}

pub(super) fn workspace_actions(resources: &Resources) -> Vec<Action> {
    let with_id = |saved: Saved| SavedWithId { id: saved.path.clone(), saved };
    vec![
        editing(resources, "create-workspace-resource", "Adds a file for every app", Create::into_edit, with_id),
        editing(resources, "update-workspace-resource", "Changes a file of the workspace", Update::into_edit, with_id),
        editing(
            resources,
            "delete-workspace-resource",
            "Deletes a file of the workspace",
            Named::into_deletion,
            with_id,
        ),
    ]
}

fn editing<I, O>(
    resources: &Resources,
    name: &str,
    about: &str,
    read: fn(I) -> Result<Edit>,
    answer: fn(Saved) -> O,
) -> Action
where
    I: DeserializeOwned + JsonSchema + Send + 'static,
    O: Serialize + JsonSchema + 'static,
{
    let (applier, reviewer) = (resources.clone(), resources.clone());
    let apply = move |cx: Context, input| {
        let resources = applier.clone();
        async move { resources.apply(&cx, &mut *cx.tx().await?, &read(input)?).await.map(answer) }
    };
    Action::transactional(name, about, apply).unlisted().reviewed(move |cx, tx, input| {
        let resources = reviewer.clone();
        Box::pin(async move { resources.review(cx, tx, &read(input)?).await })
    })
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OwnScope {
    Personal,
    Shared,
}

fn in_own_scope(scope: Option<OwnScope>, path: String, change: Change, version: Option<i64>) -> Result<Edit> {
    let path = path::normalize(&path)?;
    let scope = match scope {
        Some(OwnScope::Shared) => Scope::Shared,
        None if path == path::LEARNINGS => Scope::Shared,
        _ => Scope::Personal,
    };
    Ok(Edit { scope, path, change, version, reach: None })
}

// These two go into prompts, so their fields have no descriptions. docs/resources.md explains them.
#[derive(Deserialize, JsonSchema)]
struct Write {
    path: String,
    content: String,
    append: Option<bool>,
    scope: Option<OwnScope>,
    version: Option<i64>,
}

impl Write {
    fn into_edit(self) -> Result<Edit> {
        let change = if self.append == Some(true) { Change::Append } else { Change::Write };
        in_own_scope(self.scope, self.path, change(self.content), self.version)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Delete {
    path: String,
    scope: Option<OwnScope>,
    version: Option<i64>,
}

impl Delete {
    fn into_edit(self) -> Result<Edit> {
        in_own_scope(self.scope, self.path, Change::Delete, self.version)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Restore {
    path: String,
    scope: Scope,
    /// The version to bring back.
    to_version: i64,
    /// The version that you last saw. Any other is a conflict.
    version: Option<i64>,
}

impl Restore {
    fn into_edit(self) -> Result<Edit> {
        let Self { path, scope, to_version, version } = self;
        Ok(Edit { scope, path, change: Change::Restore(to_version), version, reach: None })
    }
}

/// A workspace resource's id is its path.
#[derive(Serialize, JsonSchema)]
struct SavedWithId {
    id: String,
    #[serde(flatten)]
    saved: Saved,
}

#[derive(Deserialize, JsonSchema)]
struct Receivers {
    scope: Option<Breadth>,
    /// With `selected`: the apps' ids.
    #[serde(alias = "appIds")]
    apps: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Breadth {
    All,
    Selected,
}

impl Receivers {
    fn into_reach(self) -> Result<Option<Reach>> {
        match (self.scope, self.apps) {
            (Some(Breadth::All), Some(apps)) if !apps.is_empty() => {
                Err(Error::invalid("\"apps\" goes with the scope \"selected\""))
            }
            (Some(Breadth::All), _) => Ok(Some(Reach::All)),
            (None, None) => Ok(None),
            (_, apps) => Ok(Some(Reach::Selected(apps.unwrap_or_default()))),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct Create {
    path: String,
    content: String,
    #[serde(flatten)]
    receivers: Receivers,
}

impl Create {
    fn into_edit(self) -> Result<Edit> {
        let (change, reach) = (Change::Write(self.content), self.receivers.into_reach()?.or(Some(Reach::All)));
        Ok(Edit { scope: Scope::Workspace, path: self.path, change, version: Some(0), reach })
    }
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    #[serde(alias = "id")]
    path: Option<String>,
    version: Option<i64>,
}

impl Named {
    fn into_edit(self, change: Change, reach: Option<Reach>) -> Result<Edit> {
        let path = self.path.ok_or_else(|| Error::invalid("invalid input: \"path\" is a required property"))?;
        Ok(Edit { scope: Scope::Workspace, path, change, version: self.version, reach })
    }

    fn into_deletion(self) -> Result<Edit> {
        self.into_edit(Change::Delete, None)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    #[serde(flatten)]
    named: Named,
    content: Option<String>,
    #[serde(flatten)]
    receivers: Receivers,
}

impl Update {
    fn into_edit(self) -> Result<Edit> {
        self.named.into_edit(Change::Update(self.content), self.receivers.into_reach()?)
    }
}
