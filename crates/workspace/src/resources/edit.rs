//! Every change to a resource: who may make it, what it would do, and its write.

use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Approver, Audience, Context, Error, Preview, Result, Review, egress, scrub};
use switchboard_store::{Json, Name, Tx, sql};

use super::{
    Place, Resources, Scope, Version,
    formats::{self, McpServerFile},
    front_matter::Document,
    path::{self, Kind},
};
use crate::{jobs, policy, saved_text};

const FILE_BYTES: usize = 256 << 10;
/// For each app, each person, and the workspace: its files, and the bytes of those that are in every turn.
const FILES: i64 = 1_000;
const PROMPT_BYTES: i64 = 64 << 10;

/// A change to one resource, in the app and for the person of the call that makes it.
#[derive(Debug, Clone)]
pub(crate) struct Edit {
    /// Its scope.
    pub(crate) scope: Scope,
    /// Its path.
    pub(crate) path: String,
    /// What becomes of its text.
    pub(crate) change: Change,
    /// The version that the edit started from, or 0 for a new file. Any other is then a conflict.
    pub(crate) version: Option<i64>,
    /// For the workspace: who receives it. By default, whoever last did, even if it was since deleted; or else all apps.
    pub(crate) reach: Option<Reach>,
}

/// What becomes of a resource's text.
#[derive(Debug, Clone)]
pub(crate) enum Change {
    /// It is replaced, or created.
    Write(String),
    /// It is replaced if there is a text, and else kept. The resource must exist.
    Update(Option<String>),
    /// It gets more lines, or is created.
    Append(String),
    /// It is as it was in this version.
    Restore(i64),
    /// A job is turned on or off, and nothing else in it changes.
    Enable(bool),
    /// It is deleted. Its versions stay.
    Delete,
}

/// The apps that receive a workspace resource.
#[derive(Debug, Clone)]
pub(crate) enum Reach {
    /// Every app, and any that is added.
    All,
    /// Those with these ids.
    Selected(Vec<String>),
}

/// The version that an edit made.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Saved {
    /// Its path, as it is stored.
    pub(crate) path: String,
    /// Its scope.
    pub(crate) scope: Scope,
    /// Its number.
    pub(crate) version: i64,
}

/// An edit that is allowed and well formed.
struct Plan<'a> {
    place: Place<'a>,
    path: String,
    last_version: i64,
    before: Option<Version>,
    after: Option<String>,
    apps: Option<Vec<String>>,
    summary: String,
    approver: Approver,
}

impl Resources {
    /// What `edit` would do, and who must approve it: for [`Action::reviewed`](switchboard_engine::Action::reviewed).
    pub(crate) async fn review(&self, cx: &Context, tx: &mut Tx, edit: &Edit) -> Result<Review> {
        self.review_in(cx, tx, Place::of(cx, edit.scope), edit).await
    }

    /// The caller checks that the requester may reach `place`.
    pub(crate) async fn review_in(&self, cx: &Context, tx: &mut Tx, place: Place<'_>, edit: &Edit) -> Result<Review> {
        let plan = self.plan(cx, tx, place, edit).await?;
        let preview = Preview { title: plan.title(), before: plan.before.and_then(|it| it.content), after: plan.after };
        Ok(Review { preview, approver: plan.approver })
    }

    /// Makes `edit`, unless it needs an approval that the call does not have.
    pub(crate) async fn apply(&self, cx: &Context, tx: &mut Tx, edit: &Edit) -> Result<Saved> {
        self.apply_in(cx, tx, Place::of(cx, edit.scope), edit).await
    }

    /// The caller checks that the requester may reach `place`.
    pub(crate) async fn apply_in(&self, cx: &Context, tx: &mut Tx, place: Place<'_>, edit: &Edit) -> Result<Saved> {
        let plan = self.plan(cx, tx, place, edit).await?;
        if plan.approver != Approver::Nobody && !cx.is_approved() {
            return Err(Error::forbidden(format!("a change to {} needs approval", plan.path)));
        }
        let Plan { place, path, after, .. } = &plan;
        let (scope, version, revision) = (Name(place.scope), plan.last_version + 1, self.0.revision.raise(tx).await?);
        let query = "UPDATE resources SET until = $4 WHERE scope = $1 AND holder = $2 AND path = $3 AND until IS NULL";
        sql!(query, scope, place.holder, path, revision).execute(tx).await?;
        sql!(
            "INSERT INTO resources (scope, holder, path, version, since, apps, summary, prompt_bytes, vouched, author,
                                    by_agent, at, deleted, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, {now}, $12, $13)",
            scope,
            place.holder,
            path,
            version,
            revision,
            plan.apps.as_ref().map(Json),
            plan.summary,
            plan.prompt_bytes(),
            cx.is_approved() && plan.approver != Approver::Requester || cx.is_in_person() && cx.requester().is_admin(),
            cx.requester().id,
            !cx.is_in_person(),
            after.is_none(),
            after.as_deref().unwrap_or_default()
        )
        .execute(tx)
        .await?;
        if Kind::of(path) == Kind::Job {
            jobs::follow_file(cx, tx, *place, path, after.as_deref()).await?;
        }
        Ok(Saved { scope: place.scope, path: plan.path, version })
    }

    async fn plan<'a>(&self, cx: &Context, tx: &mut Tx, place: Place<'a>, edit: &Edit) -> Result<Plan<'a>> {
        let path = path::normalize(&edit.path)?;
        self.0.revision.lock(tx).await?;
        let latest = place.latest(&mut *tx, &path).await?;
        let last_version = latest.as_ref().map_or(0, |it| it.version);
        let (after, summary, approver) = (None, String::new(), Approver::Nobody);
        let apps = match &edit.reach {
            Some(Reach::Selected(ids)) => Some(selected_apps(cx, ids)?),
            Some(Reach::All) => None,
            None => latest.as_ref().and_then(|it| Some(it.apps.clone()?.0)),
        };
        let before = latest.filter(|it| !it.deleted);
        let mut plan = Plan { place, path, last_version, before, after, apps, summary, approver };

        let finish = async {
            plan.authorize(cx, tx, &edit.change).await?;
            plan.check_version(edit.version)?;
            plan.change(tx, &edit.change).await?;
            plan.approver = plan.find_approver(cx, tx, &edit.change).await?;
            plan.check_content(cx)?;
            plan.check_room(tx).await
        };
        finish.await.map_err(|error| error.context(&plan.path))?;
        Ok(plan)
    }
}

fn selected_apps(cx: &Context, ids: &[String]) -> Result<Vec<String>> {
    let mut ids = ids.iter().map(|id| cx.engine().app(id).map(|_| id.clone())).collect::<Result<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    Ok(ids)
}

impl Plan<'_> {
    async fn authorize(&self, cx: &Context, tx: &mut Tx, change: &Change) -> Result<()> {
        let (kind, is_admin) = (Kind::of(&self.path), cx.requester().is_admin());
        let is_blind = !matches!(kind, Kind::McpServer(_) | Kind::Job) && matches!(change, Change::Append(_))
            || matches!(change, Change::Enable(false))
            || self.before.is_none() && matches!(change, Change::Write(_) | Change::Append(_));
        // A preview shows the stored text to the requester and to whoever can read the conversation.
        let previews_server = matches!(kind, Kind::McpServer(_)) && self.last_version > 0;
        match self.place.scope {
            Scope::Personal if cx.audience() == Audience::Shared && !is_blind => Err(super::kept_private()),
            Scope::Personal => Ok(()),
            _ if self.path.starts_with("memory/") => {
                Err(Error::invalid("memory is personal; share a lesson in LEARNINGS.md"))
            }
            // Under the policy a member may ask, since an admin will decide.
            Scope::Workspace if !is_admin && policy::approver(tx).await? == Approver::Nobody => {
                Err(Error::forbidden("only an admin can change the workspace's resources"))
            }
            Scope::Shared if !is_admin && kind.steers() => Err(Error::forbidden(
                "only an admin can share instructions, profiles and MCP servers; save it as personal",
            )),
            Scope::Shared if !is_admin && self.hides_workspaces(tx).await? => Err(Error::forbidden(
                "the workspace has this file, so only an admin can share another; save it as personal, or rename it",
            )),
            _ if previews_server && (!is_admin || cx.audience() == Audience::Shared) => {
                Err(Error::forbidden("it may hold credentials, so only an admin can change it, in private"))
            }
            _ if kind == Kind::Job => {
                jobs::check_editor(
                    cx,
                    tx,
                    self.place,
                    &self.path,
                    matches!(change, Change::Delete | Change::Enable(false)),
                )
                .await
            }
            _ => Ok(()),
        }
    }

    fn check_version(&self, expected: Option<i64>) -> Result<()> {
        match (expected, &self.before) {
            (Some(0), Some(_)) => Err(Error::conflict("it already exists; read it, and edit that version")),
            (Some(1..), None) if self.last_version > 0 => Err(Error::conflict("it was deleted since you read it")),
            (Some(expected), before) if expected != before.as_ref().map_or(0, |it| it.version) => Err(Error::conflict(
                format!("you edited version {expected}, and it is at version {}; read it again", self.last_version),
            )),
            _ => Ok(()),
        }
    }

    async fn change(&mut self, tx: &mut Tx, change: &Change) -> Result<()> {
        let before = self.before.as_ref().map(Version::text);
        self.after = match (change, before) {
            (Change::Update(_) | Change::Enable(_) | Change::Delete, None) => {
                return Err(Error::not_found("there is no such file in this scope"));
            }
            (Change::Delete, _) => None,
            (Change::Enable(is_on), Some(before)) => Some(Document::split(before)?.with("enabled", is_on)),
            (Change::Update(None), _) => before.map(Into::into),
            (Change::Append(more), Some(before)) if !before.trim().is_empty() => {
                Some(format!("{}\n{}", before.trim_end(), saved_text::normalize(more)))
            }
            (Change::Write(text) | Change::Update(Some(text)) | Change::Append(text), _) => {
                Some(saved_text::normalize(text))
            }
            (Change::Restore(version), _) => {
                let earlier = self.place.version(tx, &self.path, *version).await?.filter(|it| !it.deleted);
                let earlier =
                    earlier.ok_or_else(|| Error::not_found(format!("it has no text in version {version}")))?;
                earlier.content
            }
        };
        Ok(())
    }

    async fn find_approver(&self, cx: &Context, tx: &mut Tx, change: &Change) -> Result<Approver> {
        let is_admin = cx.requester().is_admin();
        let reaches_all = self.apps.is_none() || self.before.as_ref().is_some_and(|it| it.apps.is_none());
        if self.place.scope == Scope::Workspace && (reaches_all || !is_admin) {
            match policy::approver(tx).await? {
                Approver::Nobody => {}
                approver => return Ok(approver),
            }
        }
        if cx.is_in_person() {
            return Ok(Approver::Nobody);
        }
        // What an agent writes is a model's text, and a mail may have talked it into that.
        Ok(match Kind::of(&self.path) {
            Kind::McpServer(_) if is_admin && self.after.is_some() => Approver::Admin,
            Kind::Job if !matches!(change, Change::Delete | Change::Enable(false)) => Approver::Requester,
            _ if self.after.is_some() && self.hides_workspaces(tx).await? => Approver::Admin,
            _ => Approver::Nobody,
        })
    }

    /// Whether it is of a kind that anyone may share, and would take the place of a file that only admins may write.
    async fn hides_workspaces(&self, tx: &mut Tx) -> Result<bool> {
        let kind = Kind::of(&self.path);
        if self.place.scope != Scope::Shared || kind.steers() || kind.adds_up() {
            return Ok(false);
        }
        let wider = Place { scope: Scope::Workspace, holder: "" }.latest(tx, &self.path).await?;
        Ok(wider.is_some_and(|it| it.reaches(self.place.holder)))
    }

    fn check_content(&mut self, cx: &Context) -> Result<()> {
        let (Some(content), kind) = (&self.after, Kind::of(&self.path)) else { return Ok(()) };
        if content.len() > FILE_BYTES {
            return Err(Error::too_large(format!("a file can have {} KB", FILE_BYTES >> 10)));
        }
        if content.contains('\0') {
            return Err(Error::invalid("it is not UTF-8 text; save it as UTF-8"));
        }
        if let Some((name, at)) = scrub::find(content) {
            let line = content[..at].matches('\n').count() + 1;
            return Err(Error::invalid(format!(
                "line {line} holds the value of the secret {name}; write ${{keys.{name}}}"
            )));
        }
        self.summary = formats::summarize(kind, content)?;
        if matches!(kind, Kind::McpServer(_)) && !cx.requester().is_admin() && self.approver == Approver::Nobody {
            let server = McpServerFile::parse(content)?;
            if server.names_keys() {
                return Err(Error::forbidden("${keys.NAME} works only in a file that an admin wrote or approved"));
            }
            egress::public_client(&server.url)?;
        }
        Ok(())
    }

    async fn check_room(&self, tx: &mut Tx) -> Result<()> {
        let query = "SELECT COUNT(*), CAST(COALESCE(SUM(prompt_bytes), 0) AS BIGINT) FROM resources
                     WHERE scope = $1 AND holder = $2 AND path <> $3 AND until IS NULL AND NOT deleted";
        let (files, bytes): (i64, i64) =
            sql!(query, Name(self.place.scope), self.place.holder, self.path).one(tx).await?;
        if files >= FILES {
            return Err(Error::too_large(format!("this scope has its limit of {FILES} files; delete one first")));
        }
        if bytes + self.prompt_bytes() > PROMPT_BYTES {
            let limit = PROMPT_BYTES >> 10;
            return Err(Error::too_large(format!(
                "the files that go into every turn can total {limit} KB in each scope; move details to context/"
            )));
        }
        Ok(())
    }

    fn prompt_bytes(&self) -> i64 {
        self.after.as_ref().filter(|_| Kind::of(&self.path).is_in_every_turn()).map_or(0, |it| it.len() as i64)
    }

    fn title(&self) -> String {
        let reach = |apps: Option<&Vec<String>>| match (self.place.scope, apps) {
            (Scope::Personal, _) => "one person".into(),
            (Scope::Shared, _) => format!("everyone in {}", self.place.holder),
            (Scope::Workspace, None) => "all apps".into(),
            (Scope::Workspace, Some(apps)) if apps.is_empty() => "no app".into(),
            (Scope::Workspace, Some(apps)) => apps.join(", "),
        };
        let (path, now) = (&self.path, reach(self.apps.as_ref()));
        match self.before.as_ref().map(|it| reach(it.apps.as_ref().map(|Json(apps)| apps))) {
            None => format!("Create {path} for {now}"),
            Some(was) if self.after.is_none() => format!("Delete {path} for {was}"),
            Some(was) if was == now => format!("Change {path} for {now}"),
            Some(was) => format!("Change {path}, and give it to {now} in place of {was}"),
        }
    }
}
