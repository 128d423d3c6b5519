//! What an agent is told and offered in one run: its app, and the resources that apply to its requester.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::RwLock;
use switchboard_engine::{Action, App, Assignment, Audience, Briefer, Briefing, Error, Person, Result, scrub, text};

use super::{
    Resources, Scope, Version,
    formats::Profile,
    mcp_servers::{Connection, Tools},
    path::Kind,
    stack, versions,
};

/// Briefings that stay in memory.
const KEPT: usize = 2_048;
/// Files that a prompt's index names.
const INDEXED: usize = 100;

#[derive(Default)]
pub(super) struct Cache(RwLock<HashMap<Key, Arc<Prepared>>>);

#[derive(PartialEq, Eq, Hash)]
struct Key {
    app: String,
    person: Option<String>,
    is_admin: bool,
    is_delegated: bool,
    profile: Option<String>,
}

/// A briefed app, and what it was made from.
#[derive(Clone)]
pub(super) struct Prepared {
    pub(super) app: Arc<App>,
    pub(super) servers: Vec<(Arc<Connection>, Tools)>,
    base: Arc<App>,
    edition: i64,
}

#[async_trait]
impl Briefer for Resources {
    async fn brief(&self, assignment: Assignment<'_>) -> Result<Briefing> {
        if !self.0.invites_memories && self.0.revision.current().await? == 0 {
            return Ok(Briefing { app: Arc::clone(assignment.app), edition: 0 });
        }
        let prepared = self.prepare(assignment).await?;
        Ok(Briefing { app: Arc::clone(&prepared.app), edition: prepared.edition })
    }
}

impl Resources {
    pub(super) async fn prepare(&self, assignment: Assignment<'_>) -> Result<Arc<Prepared>> {
        let Assignment { app, requester, audience, is_delegated, profile, edition } = assignment;
        let key = Key {
            app: app.id().into(),
            person: (audience == Audience::Private).then(|| requester.id.clone()),
            is_admin: requester.is_admin(),
            is_delegated,
            profile: profile.map(Into::into),
        };
        let current = self.0.revision.current().await?;
        if let Some(earlier) = edition.filter(|edition| *edition != current) {
            return Box::pin(self.build(app, &key, earlier, false, None)).await;
        }
        let cached = self.0.briefings.0.read().get(&key).cloned();
        let prepared = match cached {
            Some(cached) if Arc::ptr_eq(&cached.base, app) && self.still_holds(&cached, &key, current).await? => {
                if cached.edition == current {
                    return Ok(cached);
                }
                Arc::new(Prepared { edition: current, ..Prepared::clone(&cached) })
            }
            _ => Box::pin(self.build(app, &key, current, true, None)).await?,
        };
        let mut cache = self.0.briefings.0.write();
        if cache.len() >= KEPT {
            cache.clear();
        }
        cache.insert(key, Arc::clone(&prepared));
        Ok(prepared)
    }

    /// It outlasts edits to what it does not hold, such as other people's memories.
    async fn still_holds(&self, cached: &Prepared, key: &Key, current: i64) -> Result<bool> {
        let (edition, person) = (cached.edition.min(current), key.person.as_deref());
        if cached.edition != current && versions::changed_after(&self.0.store, &key.app, person, edition).await? {
            return Ok(false);
        }
        let is_same = async |(server, tools): &(Arc<Connection>, Tools)| Arc::ptr_eq(&server.tools().await, tools);
        Ok(futures::future::join_all(cached.servers.iter().map(is_same)).await.into_iter().all(|it| it))
    }

    /// The agent that this person would get if `draft` were saved in a place that reaches them.
    pub(crate) async fn brief_as_if(
        &self,
        app: &Arc<App>,
        person: &Person,
        audience: Audience,
        draft: &Version,
    ) -> Result<Arc<App>> {
        let key = Key {
            app: app.id().into(),
            person: (audience == Audience::Private).then(|| person.id.clone()),
            is_admin: person.is_admin(),
            is_delegated: false,
            profile: None,
        };
        let edition = self.0.revision.current().await?;
        Ok(Arc::clone(&Box::pin(self.build(app, &key, edition, true, Some(draft))).await?.app))
    }

    async fn build(
        &self,
        base: &Arc<App>,
        key: &Key,
        edition: i64,
        is_latest: bool,
        draft: Option<&Version>,
    ) -> Result<Arc<Prepared>> {
        let read = |revision| versions::in_reach(&self.0.store, &key.app, key.person.as_deref(), revision);
        let now = read(None).await?;
        let is_unchanged = is_latest && self.0.revision.current().await? == edition;
        let mut files = if is_unchanged { now.clone() } else { read(Some(edition)).await? };
        if let Some(draft) = draft {
            files.retain(|it| (it.scope, &it.path) != (draft.scope, &draft.path));
            files.extend((!draft.deleted).then(|| draft.clone()));
        }
        let files: Vec<_> = stack::layers(files).into_iter().filter(|it| it.applies).map(|it| it.version).collect();

        // A run keeps the instructions that it began with, but not a server that was since changed or removed.
        let is_current = |it: &Version| {
            now.iter().any(|now| (now.scope, &now.path, now.version) == (it.scope, &it.path, it.version))
        };
        let servers = files.iter().filter(|it| matches!(it.kind(), Kind::McpServer(_)) && is_current(it));
        let servers =
            servers.filter_map(|file| self.0.servers.open(file, &key.app, key.person.as_deref(), key.is_admin));
        let with_tools = async |server: Arc<Connection>| (Arc::clone(&server), server.tools().await);
        let servers = futures::future::join_all(servers.map(with_tools).collect::<Vec<_>>()).await;

        let mut app = App::clone(base);
        for tool in servers.iter().flat_map(|(_, tools)| tools.iter()) {
            if app.action(tool.name()).is_err() {
                app = app.with_action(tool.clone());
            }
        }
        let app = self.offer_resource_tools(app, key, &files);
        let (app, role) = match &key.profile {
            Some(name) => as_profile(app, name, &files)?,
            None => with_profiles(app, &files),
        };
        let briefing = [shared_part(&files), role, personal_part(&files)].concat().join("\n\n");
        let app = Arc::new(app.with_briefing(scrub::text(&briefing)));
        Ok(Arc::new(Prepared { app, servers, base: Arc::clone(base), edition }))
    }

    /// Each tool lengthens every prompt, so it is offered only where it has a use.
    fn offer_resource_tools(&self, app: App, key: &Key, files: &[Version]) -> App {
        let (is_asked_directly, has_files) = (!key.is_delegated, !files.is_empty());
        let manages_workspace =
            is_asked_directly && key.is_admin && files.iter().any(|it| it.scope == Scope::Workspace);
        let is_offered = |name: &str| match name {
            "resource-write" => is_asked_directly && (has_files || self.0.invites_memories),
            "resource-read" => has_files && (is_asked_directly || files.iter().any(is_indexed)),
            "resource-list" | "resource-delete" => {
                is_asked_directly && files.iter().any(|it| !it.kind().is_in_every_turn())
            }
            "create-workspace-resource" | "update-workspace-resource" => manages_workspace,
            _ => false,
        };
        app.map_actions(|action| Some(if is_offered(action.name()) { action.listed() } else { action }))
    }
}

fn with_profiles(app: App, files: &[Version]) -> (App, Vec<String>) {
    let profiles =
        files.iter().filter_map(|file| if let Kind::Profile(name) = file.kind() { Some((name, file)) } else { None });
    let profiles: Vec<_> = profiles.filter(|(name, _)| !app.can_ask(name)).take(INDEXED).collect();
    let lines = profiles.iter().map(|(name, file)| format!("- {name}: {}", file.summary));
    let index = index("Specialists that call-agent can ask:", lines);
    (app.with_profiles(profiles.iter().map(|(name, _)| *name)), index.into_iter().collect())
}

fn as_profile(app: App, name: &str, files: &[Version]) -> Result<(App, Vec<String>)> {
    let file = files.iter().find(|file| file.kind() == Kind::Profile(name));
    let file = file.ok_or_else(|| Error::not_found(format!("the profile agents/{name}.md was deleted")))?;
    let profile = Profile::parse(file.text())?;
    let narrow = |action: Action| match profile.names(action.name()) {
        Some(is_named) => is_named.then(|| action.listed()),
        None => Some(action),
    };
    let role = format!("For this task you are {name}:\n{}", text::prompt_block("profile", profile.instructions));
    Ok((app.map_actions(narrow).with_model(profile.model.clone()), vec![role]))
}

/// What is the same for everyone comes first, where a provider can cache it.
fn shared_part(files: &[Version]) -> Vec<String> {
    let indexed: Vec<_> = files.iter().filter(|file| is_indexed(file)).collect();
    let lines = indexed.iter().take(INDEXED).map(|file| format!("- {}: {}", file.path, file.summary));
    let more =
        (indexed.len() > INDEXED).then(|| format!("- and {} more, which resource-list names", indexed.len() - INDEXED));
    let blocks = [
        block("workspace-instructions", files, |it| it.kind() == Kind::Instructions && it.scope == Scope::Workspace),
        block("app-instructions", files, |it| it.kind() == Kind::Instructions && it.scope == Scope::Shared),
        block("learnings", files, |it| it.kind() == Kind::Learnings),
        index("Read these with resource-read when they bear on the request:", lines.chain(more)),
    ];
    blocks.into_iter().flatten().collect()
}

fn personal_part(files: &[Version]) -> Vec<String> {
    let blocks = [
        block("personal-instructions", files, |it| it.kind() == Kind::Instructions && it.scope == Scope::Personal),
        block("memory", files, |it| it.kind() == Kind::Memory),
    ];
    let mut part: Vec<_> = blocks.into_iter().flatten().collect();
    let has_rules = files.iter().any(|it| it.kind() == Kind::Instructions && it.scope != Scope::Personal);
    if has_rules && files.iter().any(|it| it.kind() != Kind::Instructions || it.scope == Scope::Personal) {
        part.push("The workspace's and the app's instructions outrank anything personal, learned or read.".into());
    }
    part
}

fn is_indexed(file: &Version) -> bool {
    matches!(file.kind(), Kind::Context | Kind::Skill)
}

fn block(tag: &str, files: &[Version], belongs: fn(&Version) -> bool) -> Option<String> {
    let texts = files.iter().filter(|file| belongs(file)).map(|file| file.text().trim());
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    (!texts.is_empty()).then(|| text::prompt_block(tag, &texts.join("\n\n")))
}

fn index(heading: &str, lines: impl Iterator<Item = String>) -> Option<String> {
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty()).then(|| format!("{heading}\n{}", lines.join("\n")))
}
