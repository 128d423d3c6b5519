//! What a person does with a proposal. Applying and reverting are edits of a resource, under the same rules as any.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Result, Review, Status, scrub};
use switchboard_store::{Name, Tx, sql};

use super::{
    ById, patch,
    proposals::{self, Current, Proposal, ProposalStatus},
};
use crate::{
    policy,
    resources::{Change, Edit, Resources, Scope},
    saved_text,
};

pub(super) fn actions(resources: &Resources) -> Vec<Action> {
    vec![
        changing(resources, "apply-dream-proposal", "Applies a proposal, as it is or edited", ProposalStatus::Applied),
        changing(resources, "revert-dream-proposal", "Undoes a proposal that was applied", ProposalStatus::Reverted),
        Action::transactional("reject-dream-proposal", "Turns a proposal down, for later passes too", reject),
        Action::transactional("offer-dream-proposal", "Shows a shared proposal to the admins, to decide", offer),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Decision {
    id: String,
    /// The file's whole text, in place of the proposed one.
    #[schemars(length(max = 262_144))]
    content: Option<String>,
    /// The target's version that you reviewed. By default, the one that the proposal was made for.
    version: Option<i64>,
}

#[derive(Serialize, JsonSchema)]
struct Decided {
    id: String,
    status: ProposalStatus,
}

/// A locked proposal, and what is to become of its target.
struct Plan {
    proposal: Proposal,
    current: Current,
    text: Option<String>,
    is_edited: bool,
}

fn changing(resources: &Resources, name: &str, about: &str, status: ProposalStatus) -> Action {
    let (applier, reviewer) = (resources.clone(), resources.clone());
    let change = move |cx: Context, decision: Decision| {
        let resources = applier.clone();
        async move {
            let mut tx = cx.tx().await?;
            let plan = Plan::toward(status, &cx, &mut tx, decision).await?;
            resources.apply_in(&cx, &mut tx, plan.proposal.place(), &plan.edit()).await?;
            if status == ProposalStatus::Applied {
                plan.remember(&mut tx).await?;
            }
            close(&cx, &mut tx, plan.proposal, status).await
        }
    };
    Action::transactional(name, about, change).reviewed(move |cx, tx, decision| {
        let resources = reviewer.clone();
        Box::pin(async move { Plan::toward(status, cx, tx, decision).await?.review(&resources, cx, tx).await })
    })
}

impl Plan {
    async fn toward(status: ProposalStatus, cx: &Context, tx: &mut Tx, decision: Decision) -> Result<Self> {
        let is_revert = status == ProposalStatus::Reverted;
        let from = if is_revert { ProposalStatus::Applied } else { ProposalStatus::Pending };
        let proposal = Proposal::lock(cx, tx, &decision.id, from).await?;
        let (current, path) = (proposal.current(tx).await?, &proposal.listed.path);
        let moved_on =
            || Error::conflict(format!("the lines of {path} that this changes were edited since; edit the file"));
        if is_revert {
            let undone =
                patch::carry(proposal.new_text.as_deref(), proposal.old_text.as_deref(), current.text.as_deref());
            return Ok(Self { text: undone.ok_or_else(moved_on)?, proposal, current, is_edited: false });
        }
        if decision.version.unwrap_or(proposal.version) != current.version {
            return Err(Error::conflict(format!(
                "{path} has changed since this was proposed or shown; review it again"
            )));
        }
        let proposed = proposal.carried_to(&current);
        let written =
            decision.content.map(|text| Some(saved_text::normalize(&text)).filter(|it| !it.trim().is_empty()));
        let is_edited = written.is_some() && written != proposed;
        Ok(Self { text: written.or(proposed).ok_or_else(moved_on)?, proposal, current, is_edited })
    }

    fn edit(&self) -> Edit {
        let (scope, path) = (self.proposal.listed.scope, self.proposal.listed.path.clone());
        let change = self.text.clone().map_or(Change::Delete, Change::Write);
        Edit { scope, path, change, version: Some(self.current.version), reach: None }
    }

    /// The approver is told where the evidence came from and how it ended, but none of its words.
    async fn review(&self, resources: &Resources, cx: &Context, tx: &mut Tx) -> Result<Review> {
        let mut review = resources.review_in(cx, tx, self.proposal.place(), &self.edit()).await?;
        if self.proposal.listed.scope != Scope::Personal {
            review.approver = policy::approver(tx).await?;
        }
        let evidence = self.proposal.evidence(tx).await?;
        let ending = |status| match status {
            Status::Done => "answered",
            Status::Failed => "failed",
            _ => "stopped",
        };
        let sources: Vec<_> = evidence.iter().map(|it| format!("{} ({})", it.surface, ending(it.status))).collect();
        let origin = match self.proposal.listed.status {
            ProposalStatus::Applied => "to revert a dream".into(),
            _ => {
                format!("from a dream that cites: {}. {}", sources.join(", "), proposals::cautions(&evidence).join(" "))
            }
        };
        review.preview.title = format!("{}, {}", review.preview.title, origin.trim_end());
        Ok(review)
    }

    /// From here on the proposal is this change, which is what a revert undoes.
    async fn remember(&self, tx: &mut Tx) -> Result<()> {
        let query = "UPDATE dream_proposals SET version = $2, old_text = $3, new_text = $4, edited = edited OR $5
                     WHERE id = $1";
        let Self { proposal, current, text, is_edited } = self;
        sql!(query, proposal.listed.id, current.version, current.text, text, is_edited).execute(tx).await?;
        Ok(())
    }
}

async fn close(cx: &Context, tx: &mut Tx, proposal: Proposal, status: ProposalStatus) -> Result<Decided> {
    let (id, name) = (proposal.listed.id, Name(status));
    let query = "UPDATE dream_proposals SET status = $2, decided_by = $3 WHERE id = $1";
    sql!(query, id, name, cx.requester().id).execute(tx).await?;
    Ok(Decided { id, status })
}

async fn reject(cx: Context, ById { id }: ById) -> Result<Decided> {
    let mut tx = cx.tx().await?;
    let proposal = Proposal::lock(&cx, &mut tx, &id, ProposalStatus::Pending).await?;
    close(&cx, &mut tx, proposal, ProposalStatus::Rejected).await
}

/// Once only, so that the text cannot be swapped while an admin reads it.
async fn offer(cx: Context, decision: Decision) -> Result<Decided> {
    let mut tx = cx.tx().await?;
    let plan = Plan::toward(ProposalStatus::Applied, &cx, &mut tx, decision).await?;
    if plan.proposal.listed.scope == Scope::Personal {
        return Err(Error::invalid("a change to a personal file is yours alone to decide"));
    }
    if let Some((name, _)) = plan.text.as_deref().and_then(scrub::find) {
        return Err(Error::invalid(format!("the text holds the value of the secret {name}")));
    }
    let id = plan.proposal.listed.id.clone();
    if sql!("UPDATE dream_proposals SET offered = TRUE WHERE id = $1 AND NOT offered", id).execute(&mut tx).await? == 0
    {
        return Err(Error::conflict("this proposal was already offered"));
    }
    plan.remember(&mut tx).await?;
    Ok(Decided { id, status: ProposalStatus::Pending })
}
