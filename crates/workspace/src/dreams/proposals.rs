//! Reading proposals. One is its person's alone until they offer it to the admins, who then see the change and its
//! sources, but no word from a private thread and nothing else that the model wrote about one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Replayed, Result, Status};
use switchboard_store::{Json, Name, Target, Tx, sql};

use super::{ById, candidates::Voice, patch};
use crate::resources::{Place, Scope, path::Kind};

pub(super) fn actions() -> Vec<Action> {
    vec![
        Action::read("list-dream-proposals", "Lists your proposals and, for an admin, those that were offered", list),
        Action::read("preview-dream-proposal", "Shows a proposal's change, evidence and replays", preview),
    ]
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ProposalStatus {
    Pending,
    Applied,
    Rejected,
    Reverted,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListedProposal {
    pub(super) id: String,
    pub(super) status: ProposalStatus,
    pub(super) scope: Scope,
    pub(super) path: String,
    /// The app, for a file that is shared in one.
    app: Option<String>,
    /// The address of the person whose runs it came from.
    person: String,
    pub(super) is_own: bool,
    /// Left out of someone else's, as is the reason.
    lesson: Option<String>,
    reason: Option<String>,
    offered: bool,
    /// A person changed its text after it was replayed.
    edited: bool,
    decided_by: Option<String>,
    created_at: i64,
}

/// A query for [`ListedProposal`] as the person `$1` may see it, who is an admin if `$2`, and for more columns after it.
macro_rules! proposals {
    ($more:literal, $condition:literal) => {
        concat!(
            "SELECT p.id, p.status, p.scope, p.path, CASE WHEN p.scope = 'shared' THEN p.holder END, o.email,
                    p.person = $1, CASE WHEN p.person = $1 THEN p.lesson END, CASE WHEN p.person = $1 THEN p.reason END,
                    p.offered, p.edited, d.email, p.created_at",
            $more,
            " FROM dream_proposals p JOIN people o ON o.id = p.person LEFT JOIN people d ON d.id = p.decided_by
              WHERE (p.person = $1 OR p.offered AND $2) AND ",
            $condition
        )
    };
}

#[derive(Deserialize)]
pub(super) struct Proposal {
    pub(super) listed: ListedProposal,
    holder: String,
    pub(super) version: i64,
    pub(super) old_text: Option<String>,
    pub(super) new_text: Option<String>,
}

/// A proposal's target as it is now.
pub(super) struct Current {
    /// 0, if there is no file.
    pub(super) version: i64,
    pub(super) text: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Evidence {
    run_id: String,
    thread_id: String,
    app: String,
    pub(super) surface: String,
    /// How its run ended.
    pub(super) status: Status,
    created_at: i64,
    voice: Voice,
    /// It came from a platform or a tool, or from an agent that had read one.
    outside: bool,
    /// Left out, if it is from someone else's private thread.
    quote: Option<String>,
}

impl Proposal {
    async fn find(cx: &Context, from: impl Into<Target<'_>>, id: &str) -> Result<Self> {
        let (query, person) =
            (proposals!(", p.holder, p.version, p.old_text, p.new_text", "p.id = $3"), cx.requester());
        let found = sql!(query, person.id, person.is_admin(), id).optional(from).await?;
        found.ok_or_else(|| Error::not_found(format!("you have no proposal {id:?}")))
    }

    /// Locks it, and refuses unless it has this status.
    pub(super) async fn lock(cx: &Context, tx: &mut Tx, id: &str, status: ProposalStatus) -> Result<Self> {
        sql!("SELECT 1 FROM dream_proposals WHERE id = $1 {for_update}", id).optional::<i64>(&mut *tx).await?;
        let proposal = Self::find(cx, tx, id).await?;
        let state = match proposal.listed.status {
            found if found == status => return Ok(proposal),
            ProposalStatus::Pending => "has not been applied",
            ProposalStatus::Applied => "was already applied",
            ProposalStatus::Rejected => "was rejected",
            ProposalStatus::Reverted => "was reverted",
        };
        Err(Error::conflict(format!("this proposal {state}")))
    }

    pub(super) fn place(&self) -> Place<'_> {
        Place { scope: self.listed.scope, holder: &self.holder }
    }

    pub(super) async fn current(&self, from: impl Into<Target<'_>>) -> Result<Current> {
        let file = self.place().current(from, &self.listed.path).await?;
        Ok(file.map_or(Current { version: 0, text: None }, |it| Current { version: it.version, text: it.content }))
    }

    /// The text that the change would give now, unless the lines that it touches have changed.
    pub(super) fn carried_to(&self, current: &Current) -> Option<Option<String>> {
        patch::carry(self.old_text.as_deref(), self.new_text.as_deref(), current.text.as_deref())
    }

    pub(super) async fn evidence(&self, from: impl Into<Target<'_>>) -> Result<Vec<Evidence>> {
        let query = "SELECT r.id, r.thread_id, r.app, r.surface, r.status, r.created_at, e.voice, e.outside,
                            CASE WHEN $2 OR r.audience = 'shared' AND e.voice = 'person' THEN e.quote END
                     FROM dream_evidence e JOIN runs r ON r.id = e.run_id WHERE e.proposal_id = $1 ORDER BY e.position";
        Ok(sql!(query, self.listed.id, self.listed.is_own).all(from).await?)
    }
}

/// What a reviewer should weigh before they trust the evidence.
pub(super) fn cautions(evidence: &[Evidence]) -> Vec<&'static str> {
    let Some(first) = evidence.first() else { return vec!["The threads that it cited were deleted."] };
    let cautions = [
        (evidence.iter().all(|it| it.status != Status::Done), "Every run that it cites failed or was stopped."),
        (evidence.iter().all(|it| it.outside), "All of its evidence came from outside, where others can write."),
        (evidence.iter().all(|it| it.thread_id == first.thread_id), "It rests on one thread."),
    ];
    cautions.into_iter().filter_map(|(holds, caution)| holds.then_some(caution)).collect()
}

pub(super) async fn of_dream(cx: &Context, dream_id: &str) -> Result<Vec<ListedProposal>> {
    let query = proposals!("", "p.dream_id = $3 ORDER BY p.id");
    Ok(sql!(query, cx.requester().id, false, dream_id).all(cx.store()).await?)
}

#[derive(Deserialize, JsonSchema)]
struct List {
    /// Only those with this status.
    status: Option<ProposalStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    proposals: Vec<ListedProposal>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, List { status, paging }: List) -> Result<Page> {
    let (person, status, (before, id)) = (cx.requester(), status.map(Name), paging.before()?);
    let query = proposals!(
        "",
        "p.status = COALESCE($3, p.status) AND (p.created_at, p.id) < ($4, $5)
         ORDER BY p.created_at DESC, p.id DESC LIMIT $6"
    );
    let mut proposals: Vec<ListedProposal> =
        sql!(query, person.id, person.is_admin(), status, before, id, paging.rows()).slow().all(cx.store()).await?;
    let next_cursor = paging.cut(&mut proposals, |last| (last.created_at, &last.id));
    Ok(Page { proposals, next_cursor })
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Replay {
    run_id: String,
    request: String,
    /// The recorded answer, or what ended the run.
    before: String,
    /// Null until it has been played.
    #[schemars(with = "Option<Replayed>")]
    after: Option<Json<Replayed>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Sheet {
    #[serde(flatten)]
    listed: ListedProposal,
    /// The target before the change, and after it. Null is no file.
    current: Option<String>,
    proposed: Option<String>,
    /// The target's version now.
    version: i64,
    /// The target has changed since the proposal was made. The texts above then start from it as it is now, if they can.
    target_changed: bool,
    /// The lines that the proposal touches have changed, so it cannot be applied as it is.
    outdated: bool,
    /// You cannot apply it, and can offer it to the admins.
    needs_admin: bool,
    awaits_approval: bool,
    cautions: Vec<&'static str>,
    evidence: Vec<Evidence>,
    /// Empty for someone else's.
    replays: Vec<Replay>,
}

async fn preview(cx: Context, ById { id }: ById) -> Result<Sheet> {
    let store = cx.store();
    let proposal = Proposal::find(&cx, store, &id).await?;
    let (now, evidence) = (proposal.current(store).await?, proposal.evidence(store).await?);
    let target_changed = proposal.listed.status == ProposalStatus::Pending && now.version != proposal.version;
    let carried = proposal.carried_to(&now).filter(|_| target_changed);
    let outdated = target_changed && carried.is_none();
    let Proposal { listed, old_text, new_text, .. } = proposal;
    let (current, proposed) = carried.map_or((old_text, new_text), |carried| (now.text, carried));

    let query = "SELECT run_id, request, recorded_answer, result FROM dream_replays WHERE proposal_id = $1 AND $2
                 ORDER BY run_id";
    let replays = sql!(query, id, listed.is_own).all(store).await?;
    let query = "SELECT 1 FROM questions WHERE answer IS NULL AND tool LIKE '%-dream-proposal' AND input LIKE $1";
    let awaits_approval = sql!(query, format!("%{id}%")).slow().optional::<i64>(store).await?.is_some();
    let is_for_admins =
        listed.scope == Scope::Workspace || listed.scope == Scope::Shared && Kind::of(&listed.path).steers();
    Ok(Sheet {
        listed,
        current,
        proposed,
        version: now.version,
        target_changed,
        outdated,
        needs_admin: is_for_admins && !cx.requester().is_admin(),
        awaits_approval,
        cautions: cautions(&evidence),
        evidence,
        replays,
    })
}
