//! The stored rows. Every edit adds one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Context, Paging, Result};
use switchboard_store::{Json, Name, Store, Target, sql};

use super::{Scope, path::Kind};

/// A scope, and whose it is.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place<'a> {
    /// The scope.
    pub(crate) scope: Scope,
    /// Empty for the workspace; else the id of the app, or of the person.
    pub(crate) holder: &'a str,
}

/// A resource as one edit left it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Version {
    /// Its scope.
    pub(crate) scope: Scope,
    /// Its path.
    pub(crate) path: String,
    /// Counts its edits.
    pub(crate) version: i64,
    /// For the workspace: the apps that receive it, or null for all.
    #[schemars(with = "Option<Vec<String>>")]
    pub(crate) apps: Option<Json<Vec<String>>>,
    /// Its line in an index.
    pub(crate) summary: String,
    /// An admin wrote it, or approved it, in person.
    pub(crate) vouched: bool,
    /// The address of the person who made the edit.
    pub(crate) author: String,
    /// Their agent made it for them.
    pub(crate) by_agent: bool,
    /// When.
    pub(crate) updated_at: i64,
    /// This edit deleted it.
    pub(crate) deleted: bool,
    /// Its text, where that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) content: Option<String>,
}

/// A query for [`Version`].
macro_rules! versions {
    ($content:literal, $($condition:literal),+) => {
        concat!(
            "SELECT r.scope, r.path, r.version, r.apps, r.summary, r.vouched, p.email, r.by_agent, r.at, r.deleted, ",
            $content,
            " FROM resources r JOIN people p ON p.id = r.author WHERE ",
            $($condition),+
        )
    };
}

/// The same, for the three places of the app `$1` and the person `$2`, with only the texts that a turn starts with.
macro_rules! versions_in_reach {
    ($condition:literal) => {
        versions!(
            "CASE WHEN r.prompt_bytes > 0 OR r.path LIKE 'agents/%' OR r.path LIKE 'mcp-servers/%' THEN r.content END",
            "r.scope IN ('workspace', 'shared', 'personal') AND r.holder IN ('', $1, $2)
             AND r.holder = CASE r.scope WHEN 'shared' THEN $1 WHEN 'personal' THEN $2 ELSE '' END AND NOT r.deleted AND ",
            $condition
        )
    };
}

impl<'a> Place<'a> {
    /// The place that `scope` means for this call's app and requester.
    pub(crate) fn of(cx: &'a Context, scope: Scope) -> Self {
        Self::new(scope, cx.app(), &cx.requester().id)
    }

    pub(crate) fn new(scope: Scope, app: &'a str, person_id: &'a str) -> Self {
        let holder = match scope {
            Scope::Workspace => "",
            Scope::Shared => app,
            Scope::Personal => person_id,
        };
        Self { scope, holder }
    }

    /// The file at `path`, with its text, unless it was deleted.
    pub(crate) async fn current(self, from: impl Into<Target<'_>>, path: &str) -> Result<Option<Version>> {
        Ok(self.latest(from, path).await?.filter(|it| !it.deleted))
    }

    /// The last version at `path`, with its text. It may be a deletion. The caller checks who may see it.
    pub(crate) async fn latest(self, from: impl Into<Target<'_>>, path: &str) -> Result<Option<Version>> {
        let query = versions!("r.content", "r.scope = $1 AND r.holder = $2 AND r.path = $3 AND r.until IS NULL");
        Ok(sql!(query, Name(self.scope), self.holder, path).optional(from).await?)
    }

    /// The last version of every path, without texts. Some may be deletions.
    pub(crate) async fn list(self, store: &Store) -> Result<Vec<Version>> {
        let query =
            versions!("CAST(NULL AS TEXT)", "r.scope = $1 AND r.holder = $2 AND r.until IS NULL ORDER BY r.path");
        Ok(sql!(query, Name(self.scope), self.holder).slow().all(store).await?)
    }

    pub(super) async fn version(
        self,
        from: impl Into<Target<'_>>,
        path: &str,
        version: i64,
    ) -> Result<Option<Version>> {
        let query = versions!("r.content", "r.scope = $1 AND r.holder = $2 AND r.path = $3 AND r.version = $4");
        Ok(sql!(query, Name(self.scope), self.holder, path, version).optional(from).await?)
    }

    pub(super) async fn history(self, store: &Store, path: &str, paging: &Paging) -> Result<Vec<Version>> {
        let query = versions!(
            "CAST(NULL AS TEXT)",
            "r.scope = $1 AND r.holder = $2 AND r.path = $3 AND r.version < $4 ORDER BY r.version DESC LIMIT $5"
        );
        let (before, _) = paging.before()?;
        Ok(sql!(query, Name(self.scope), self.holder, path, before, paging.rows()).all(store).await?)
    }
}

/// What an app and a person have, now or at an earlier revision.
pub(crate) async fn in_reach(
    store: &Store,
    app: &str,
    person: Option<&str>,
    revision: Option<i64>,
) -> Result<Vec<Version>> {
    let (now, then) =
        (versions_in_reach!("r.until IS NULL"), versions_in_reach!("r.since <= $3 AND COALESCE(r.until > $3, TRUE)"));
    let mut versions: Vec<Version> = match &revision {
        None => sql!(now, app, person).all(store).await?,
        Some(revision) => sql!(then, app, person, *revision).slow().all(store).await?,
    };
    versions.retain(|version| version.reaches(app));
    Ok(versions)
}

/// Whether a later revision has changed anything that [`in_reach`] reads.
pub(super) async fn changed_after(store: &Store, app: &str, person: Option<&str>, revision: i64) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT 1 FROM resources WHERE holder IN ('', $1, $2) AND since > $3)";
    Ok(sql!(query, app, person, revision).one(store).await?)
}

impl Version {
    pub(super) fn kind(&self) -> Kind<'_> {
        Kind::of(&self.path)
    }

    pub(super) fn text(&self) -> &str {
        self.content.as_deref().unwrap_or_default()
    }

    pub(crate) fn reaches(&self, app: &str) -> bool {
        !self.deleted && self.apps.as_ref().is_none_or(|Json(apps)| apps.iter().any(|it| it == app))
    }
}
