//! Each person's bounds on a pass, and the job that repeats it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use switchboard_engine::{Action, Context, Error, NoInput, Result};
use switchboard_store::{Json, Target, Tx, sql};

use super::ROUTINE;
use crate::{
    jobs::JobFile,
    resources::{Change, Edit, Place, Resources, Saved, Scope},
};

pub(super) const JOB: &str = "jobs/dream.md";

pub(super) fn actions(resources: &Resources) -> Vec<Action> {
    let resources = resources.clone();
    let ensure = move |cx, _: NoInput| ensure_job(resources.clone(), cx);
    vec![
        Action::read("get-dream-settings", "Shows the bounds and the schedule of your dream passes", get),
        Action::transactional("set-dream-settings", "Changes the settings that it is given", set),
        Action::transactional("ensure-dream-job", "Makes your recurring dream job match your settings", ensure),
    ]
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DreamSettings {
    pub(super) days: u32,
    pub(super) max_candidates: u32,
    pub(super) token_budget: u32,
    schedule: String,
    timezone: String,
    enabled: bool,
}

impl Default for DreamSettings {
    fn default() -> Self {
        let (schedule, timezone) = ("0 3 * * 1".into(), "UTC".into());
        Self { days: 30, max_candidates: 20, token_budget: 60_000, schedule, timezone, enabled: true }
    }
}

impl DreamSettings {
    pub(super) async fn of(from: impl Into<Target<'_>>, person: &str) -> Result<Self> {
        let saved = sql!("SELECT settings FROM dream_settings WHERE person = $1", person).optional(from).await?;
        Ok(saved.map_or_else(Self::default, |Json(settings)| settings))
    }

    /// The same, with the person's row locked until `tx` ends.
    pub(super) async fn lock(tx: &mut Tx, person: &str) -> Result<Self> {
        let query = "INSERT INTO dream_settings (person, settings) VALUES ($1, $2)
                     ON CONFLICT (person) DO UPDATE SET settings = dream_settings.settings RETURNING settings";
        let defaults = Json(Self::default());
        Ok(sql!(query, person, defaults).one::<Json<Self>>(tx).await?.0)
    }

    /// A JSON string is a YAML one, and cannot end the front matter.
    fn job_file(&self) -> String {
        let (schedule, timezone, enabled) = (json!(self.schedule), json!(self.timezone), self.enabled);
        format!(
            "---\nschedule: {schedule}\ntimezone: {timezone}\nenabled: {enabled}\nroutine: {ROUTINE}\n---\n\
             Reviews your recent runs and proposes changes. It applies none.\n"
        )
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Shown {
    #[serde(flatten)]
    settings: DreamSettings,
    /// When your dream job fires next, if you have one and it is on.
    next_run_at: Option<i64>,
}

async fn get(cx: Context, _: NoInput) -> Result<Shown> {
    let person = &cx.requester().id;
    let query = "SELECT next_at FROM jobs WHERE scope = 'personal' AND holder = $1 AND path = $2";
    let next_run_at = sql!(query, person, JOB).optional::<Option<i64>>(cx.store()).await?.flatten();
    Ok(Shown { settings: DreamSettings::of(cx.store(), person).await?, next_run_at })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Changes {
    /// How far back a pass looks.
    #[schemars(range(min = 1, max = 365))]
    days: Option<u32>,
    /// How many runs its model reads.
    #[schemars(range(min = 1, max = 100))]
    max_candidates: Option<u32>,
    /// Tokens in and out, replays included.
    #[schemars(range(min = 2_000, max = 2_000_000))]
    token_budget: Option<u32>,
    /// Five cron fields.
    #[schemars(length(max = 200))]
    schedule: Option<String>,
    #[schemars(length(max = 100))]
    timezone: Option<String>,
    /// Whether the job is on.
    enabled: Option<bool>,
}

async fn set(cx: Context, changes: Changes) -> Result<DreamSettings> {
    let (mut tx, person) = (cx.tx().await?, &cx.requester().id);
    let saved = DreamSettings::lock(&mut tx, person).await?;
    let settings = DreamSettings {
        days: changes.days.unwrap_or(saved.days),
        max_candidates: changes.max_candidates.unwrap_or(saved.max_candidates),
        token_budget: changes.token_budget.unwrap_or(saved.token_budget),
        schedule: changes.schedule.unwrap_or(saved.schedule),
        timezone: changes.timezone.unwrap_or(saved.timezone),
        enabled: changes.enabled.unwrap_or(saved.enabled),
    };
    if let Err(error) = JobFile::parse(&settings.job_file()) {
        // The person wrote no file, so a line number would mean nothing to them.
        let message = error.to_string();
        return Err(Error::invalid(message.split_once(": ").map_or(&*message, |(_, cause)| cause)));
    }
    let stored = Json(&settings);
    sql!("UPDATE dream_settings SET settings = $2 WHERE person = $1", person, stored).execute(&mut tx).await?;
    Ok(settings)
}

async fn ensure_job(resources: Resources, cx: Context) -> Result<Saved> {
    let (mut tx, scope) = (cx.tx().await?, Scope::Personal);
    let wanted = DreamSettings::of(&mut tx, &cx.requester().id).await?.job_file();
    if let Some(file) = Place::of(&cx, scope).current(&mut tx, JOB).await? {
        let text = file.content.unwrap_or_default();
        if text.trim() == wanted.trim() {
            return Ok(Saved { path: file.path, scope, version: file.version });
        }
        if JobFile::parse(&text)?.routine.as_deref() != Some(ROUTINE) {
            return Err(Error::conflict(format!("you have another job at {JOB}; move or delete it first")));
        }
    }
    let edit = Edit { scope, path: JOB.into(), change: Change::Write(wanted), version: None, reach: None };
    resources.apply(&cx, &mut tx, &edit).await
}
