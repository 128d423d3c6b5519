//! The actions that show resources.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Assignment, Audience, Context, Error, NoInput, Paging, Person, Result};

use super::{
    Place, Resources, Scope, Version,
    mcp_servers::ServerStatus,
    path::{self, Kind},
    stack::{self, Layer},
    versions,
};

pub(super) fn actions(resources: &Resources) -> Vec<Action> {
    let resources = resources.clone();
    let context = move |cx, input| app_context(resources.clone(), cx, input);
    vec![
        Action::read("resource-list", "Lists the saved files", list).unlisted(),
        Action::read("resource-read", "Reads a saved file", read).unlisted(),
        Action::read("resource-effective", "Shows each scope's version of a path, and which apply", effective)
            .unlisted(),
        Action::read("resource-history", "Lists a file's versions, newest first", history).hidden(),
        Action::read("list-deleted-resources", "Lists the files that can be brought back", list_deleted).hidden(),
        Action::read("get-app-context", "Shows exactly what this app's agent receives for you", context).hidden(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Listing<T> {
    resources: Vec<T>,
}

/// A file that an app has for a person.
#[derive(Serialize, JsonSchema)]
pub struct ListedResource {
    path: String,
    scope: Scope,
    version: i64,
    summary: String,
    /// No other scope's takes its place.
    applies: bool,
}

impl From<Layer> for ListedResource {
    fn from(Layer { version: Version { path, scope, version, summary, .. }, applies }: Layer) -> Self {
        Self { path, scope, version, summary, applies }
    }
}

async fn list(cx: Context, _: NoInput) -> Result<Listing<ListedResource>> {
    Ok(Listing { resources: listed(&cx, super::reader(&cx)).await? })
}

async fn listed(cx: &Context, person: Option<&str>) -> Result<Vec<ListedResource>> {
    let versions = versions::in_reach(cx.store(), cx.app(), person, None).await?;
    Ok(stack::layers(versions).into_iter().map(Into::into).collect())
}

async fn list_deleted(cx: Context, _: NoInput) -> Result<Listing<Version>> {
    let mut resources = Vec::new();
    for scope in [Scope::Workspace, Scope::Shared, Scope::Personal] {
        resources.extend(Place::of(&cx, scope).list(cx.store()).await?.into_iter().filter(|it| it.deleted));
    }
    Ok(Listing { resources })
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    path: String,
    scope: Option<Scope>,
    version: Option<i64>,
}

/// A file, with its text.
#[derive(Serialize, JsonSchema)]
pub struct ResourceFile {
    path: String,
    scope: Scope,
    version: i64,
    content: String,
}

async fn read(cx: Context, input: Read) -> Result<ResourceFile> {
    let path = path::normalize(&input.path)?;
    let found = match (input.scope, input.version) {
        (Some(scope), Some(version)) => readable(&cx, scope)?.version(cx.store(), &path, version).await?,
        (Some(scope), None) => readable(&cx, scope)?.latest(cx.store(), &path).await?,
        (None, None) => {
            let layers = at_path(&cx, cx.app(), super::reader(&cx), &path).await?;
            layers.into_iter().rfind(|layer| layer.applies).map(|layer| layer.version)
        }
        (None, Some(_)) => return Err(Error::invalid("\"version\" needs \"scope\", since each scope counts its own")),
    };
    // An agent reads only what its app was given. A person can open any app anyway.
    let found = found.filter(|it| it.reaches(cx.app()) || cx.is_in_person() && !it.deleted);
    let found = found.ok_or_else(|| Error::not_found(format!("there is no file {path}")))?;
    if is_withheld(&cx, &found) {
        return Err(Error::forbidden(format!("{path} may hold credentials, so only an admin can open it, in person")));
    }
    Ok(ResourceFile { path, scope: found.scope, version: found.version, content: found.content.unwrap_or_default() })
}

fn readable(cx: &Context, scope: Scope) -> Result<Place<'_>> {
    if scope == Scope::Personal && super::reader(cx).is_none() {
        Err(super::kept_private())
    } else {
        Ok(Place::of(cx, scope))
    }
}

fn is_withheld(cx: &Context, version: &Version) -> bool {
    let may_open = cx.is_in_person() && (cx.requester().is_admin() || version.scope == Scope::Personal);
    matches!(version.kind(), Kind::McpServer(_)) && !may_open
}

async fn at_path(cx: &Context, app: &str, person: Option<&str>, path: &str) -> Result<Vec<Layer>> {
    let mut versions = Vec::new();
    for (scope, holder) in [(Scope::Workspace, Some("")), (Scope::Shared, Some(app)), (Scope::Personal, person)] {
        if let Some(holder) = holder {
            versions.extend(Place { scope, holder }.latest(cx.store(), path).await?.filter(|it| it.reaches(app)));
        }
    }
    Ok(stack::layers(versions))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Effective {
    path: String,
    /// By default, this app.
    app_id: Option<String>,
    /// Someone's address, for an admin. By default, you. The text of another person's own file is not shown.
    person: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Stack {
    path: String,
    /// The narrowest scope whose version applies.
    scope: Option<Scope>,
    /// The widest first.
    layers: Vec<Layer>,
}

async fn effective(cx: Context, input: Effective) -> Result<Stack> {
    let path = path::normalize(&input.path)?;
    let app = cx.engine().app(input.app_id.as_deref().filter(|_| cx.is_in_person()).unwrap_or(cx.app()))?;
    let other = match input.person.filter(|email| !email.trim().eq_ignore_ascii_case(&cx.requester().email)) {
        None => None,
        Some(_) if !(cx.requester().is_admin() && cx.is_in_person()) => {
            return Err(Error::forbidden("only an admin can look at another person's stack"));
        }
        Some(email) => {
            let person = Person::active_by_email(cx.store(), &email).await?;
            Some(person.ok_or_else(|| Error::not_found(format!("nobody here has the address {email}")))?.id)
        }
    };
    let mut layers = at_path(&cx, app.id(), other.as_deref().or(super::reader(&cx)), &path).await?;
    for Layer { version, .. } in &mut layers {
        if is_withheld(&cx, version) || other.is_some() && version.scope == Scope::Personal {
            (version.content, version.summary) = (None, String::new());
        }
    }
    Ok(Stack { path, scope: layers.iter().rfind(|layer| layer.applies).map(|layer| layer.version.scope), layers })
}

#[derive(Deserialize, JsonSchema)]
struct History {
    path: String,
    scope: Scope,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Versions {
    versions: Vec<Version>,
    next_cursor: Option<String>,
}

async fn history(cx: Context, History { path, scope, paging }: History) -> Result<Versions> {
    let mut versions = readable(&cx, scope)?.history(cx.store(), &path::normalize(&path)?, &paging).await?;
    let next_cursor = paging.cut(&mut versions, |last| (last.version, ""));
    Ok(Versions { versions, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct ForAudience {
    /// By default, a private conversation.
    audience: Option<Audience>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AppContext {
    /// The system prompt, but for the date.
    instructions: String,
    /// The tools that it is offered in the chat.
    tools: Vec<String>,
    resources: Vec<ListedResource>,
    mcp_servers: Vec<ServerStatus>,
}

async fn app_context(resources: Resources, cx: Context, input: ForAudience) -> Result<AppContext> {
    let (requester, audience) = (cx.requester(), input.audience.unwrap_or(Audience::Private));
    let app = cx.engine().app(cx.app())?;
    let assignment = Assignment { app: &app, requester, audience, is_delegated: false, profile: None, edition: None };
    let prepared = resources.prepare(assignment).await?;
    let tools = prepared.app.actions().filter(|action| action.is_listed() && action.role() <= requester.role);
    Ok(AppContext {
        instructions: prepared.app.system_prompt(),
        tools: tools.map(|action| action.name().into()).collect(),
        resources: listed(&cx, (audience == Audience::Private).then_some(&requester.id)).await?,
        mcp_servers: prepared.servers.iter().map(|(server, _)| server.status()).collect(),
    })
}
