//! Tests a proposal on a turn that it cites, before anyone is asked to accept it.

use serde::Deserialize;
use serde_json::json;
use switchboard_engine::{Audience, Rehearsal, Replayed, Result, Setback, Shift, scrub};
use switchboard_model::Call;
use switchboard_store::{Json, Tx, sql};

use super::settings::DreamSettings;
use crate::resources::{
    Place, Resources, Scope, Version, formats,
    path::{self, Kind},
};

#[derive(Deserialize)]
struct Due {
    proposal_id: String,
    scope: Scope,
    holder: String,
    path: String,
    new_text: Option<String>,
    run_id: String,
    app: String,
    audience: Audience,
}

/// Plays the pass's next replay, if it has one left, and returns its uncommitted result with the proposal's path. Every
/// proposal gets one before any gets a second, since the budget may run out.
pub(super) async fn next(
    resources: &Resources,
    shift: &mut Shift,
    settings: &DreamSettings,
) -> Result<Option<(Tx, String)>, Setback> {
    let query = "SELECT p.id, p.scope, p.holder, p.path, p.new_text, r.id, r.app, r.audience
                 FROM dream_proposals p JOIN dream_replays d ON d.proposal_id = p.id JOIN runs r ON r.id = d.run_id
                 WHERE p.dream_id = $1 AND d.result IS NULL
                 ORDER BY (SELECT COUNT(result) FROM dream_replays WHERE proposal_id = p.id), p.id, r.id LIMIT 1";
    let Some(due) = sql!(query, shift.run_id).optional::<Due>(shift.engine.store()).await? else { return Ok(None) };
    let result = Json(due.play(resources, shift, settings.token_budget.into()).await?);
    let mut tx = shift.engine.store().begin().await?;
    let query = "UPDATE dream_replays SET result = $3 WHERE proposal_id = $1 AND run_id = $2";
    sql!(query, due.proposal_id, due.run_id, result).execute(&mut tx).await?;
    Ok(Some((tx, due.path)))
}

impl Due {
    async fn play(&self, resources: &Resources, shift: &mut Shift, token_budget: u64) -> Result<Replayed, Setback> {
        let app = shift.engine.app(&self.app).ok().filter(|app| app.check_ready().is_ok() && app.remote().is_none());
        let Some(app) = app else {
            return Ok(Replayed::default().stop(format!("The agent of {} does not run here now.", self.app)));
        };
        let draft = self.draft(shift).await?;
        let is_in_reach = Place::new(self.scope, &self.app, &shift.requester.id).holder == self.holder
            && (self.scope != Scope::Personal || self.audience == Audience::Private)
            && (draft.deleted || draft.reaches(&self.app));
        if !is_in_reach {
            return Ok(
                Replayed::default().stop("The file does not reach this conversation, so it would change nothing.")
            );
        }

        let agent = resources.brief_as_if(&app, &shift.requester, self.audience, &draft).await?;
        let overlay = |call: &Call| {
            let read = path::normalize(call.input["path"].as_str().filter(|_| call.name == "resource-read")?).ok()?;
            (read == self.path).then(|| json!({"path": read, "content": self.new_text}).to_string())
        };
        let rehearsal = Rehearsal { run_id: &self.run_id, agent: &agent, overlay: &overlay, token_budget };
        let replayed = shift.replay(rehearsal).await?;
        Ok(Replayed { answer: replayed.answer.map(|answer| scrub::text(&answer).into_owned()), ..replayed })
    }

    /// The version that applying the proposal would save.
    async fn draft(&self, shift: &Shift) -> Result<Version> {
        let place = Place { scope: self.scope, holder: &self.holder };
        let current = place.latest(shift.engine.store(), &self.path).await?;
        let summary = self.new_text.as_ref().map(|text| formats::summarize(Kind::of(&self.path), text)).transpose()?;
        Ok(Version {
            scope: self.scope,
            path: self.path.clone(),
            version: 0,
            apps: current.and_then(|it| it.apps),
            summary: summary.unwrap_or_default(),
            vouched: shift.requester.is_admin(),
            author: shift.requester.email.clone(),
            by_agent: true,
            updated_at: 0,
            deleted: self.new_text.is_none(),
            content: self.new_text.clone(),
        })
    }
}
