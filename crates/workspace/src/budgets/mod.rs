//! Daily token limits, checked before each response of a model. A run counts on the day, in UTC, that it began.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, ModelSource, NoInput, Paging, Person, Result, Role, first_id_at};
use switchboard_model::Model;
use switchboard_store::{Schema, Store, Tx, sql};
use tokio::sync::Mutex;

use crate::{people::OPERATOR, runs::DAY};

pub(crate) const SCHEMA: Schema = Schema { name: "budgets", migrations: &[include_str!("001.sql")] };

const WORKSPACE: &str = "workspace";
const EACH_PERSON: &str = "each-person";

/// Up to this many runs in a day, each check counts anew.
const ALWAYS_COUNTED: u32 = 1_000;
/// For each run beyond those, a count is used this much longer. So counting takes a fixed share of a core.
const REUSE_PER_RUN: Duration = Duration::from_micros(20);

/// Gives out models only to those who are within their limits.
pub struct Budgeted {
    store: Store,
    models: Arc<dyn ModelSource>,
    /// The last count, and until when it is used.
    counted: Mutex<Option<(Arc<Used>, Instant)>>,
}

/// One day's tokens.
struct Used {
    day_start: i64,
    by_person: HashMap<String, i64>,
    runs: u32,
}

#[async_trait]
impl ModelSource for Budgeted {
    async fn model(&self, requester: &Person) -> Result<Arc<dyn Model>> {
        self.check(requester).await?;
        self.models.model(requester).await
    }

    async fn named_model(&self, requester: &Person, name: &str) -> Result<Arc<dyn Model>> {
        self.check(requester).await?;
        self.models.named_model(requester, name).await
    }
}

impl Budgeted {
    /// Guards `models` with the limits in `store`.
    pub fn new(store: Store, models: Arc<dyn ModelSource>) -> Self {
        Self { store, models, counted: Mutex::default() }
    }

    async fn used(&self) -> Result<Arc<Used>> {
        let (asked, mut counted) = (Instant::now(), self.counted.lock().await);
        if let Some((used, _)) =
            counted.as_ref().filter(|(used, until)| asked < *until && used.day_start == day_start())
        {
            return Ok(Arc::clone(used));
        }
        let (began, used) = (Instant::now(), Arc::new(used_today(&self.store).await?));
        *counted = Some((Arc::clone(&used), began + REUSE_PER_RUN * used.runs.saturating_sub(ALWAYS_COUNTED)));
        Ok(used)
    }

    /// With no limits, this is one indexed read.
    async fn check(&self, person: &Person) -> Result<()> {
        let (workspace, own) = limits(&self.store, &person.id).await?;
        if workspace.or(own).is_none() {
            return Ok(());
        }
        let used = &self.used().await?.by_person;
        let reached = |whose: &str, limit: i64| {
            Err(Error::too_many(format!(
                "{whose} daily limit of {limit} tokens is used up; it starts again at midnight UTC, or an admin can raise it"
            )))
        };
        match (workspace, own) {
            (_, Some(limit)) if used.get(&person.id).unwrap_or(&0) >= &limit => reached("your", limit),
            (Some(limit), _) if used.values().sum::<i64>() >= limit => reached("the workspace's", limit),
            _ => Ok(()),
        }
    }
}

/// The workspace's limit, and the one that applies to this person.
async fn limits(store: &Store, person_id: &str) -> Result<(Option<i64>, Option<i64>)> {
    let query = "SELECT subject, daily_tokens FROM budgets WHERE subject IN ($1, $2, $3)";
    let rows: Vec<(String, i64)> = sql!(query, WORKSPACE, EACH_PERSON, person_id).all(store).await?;
    let of = |subject: &str| rows.iter().find(|row| row.0 == subject).map(|row| row.1);
    Ok((of(WORKSPACE), of(person_id).or(of(EACH_PERSON))))
}

fn day_start() -> i64 {
    jiff::Timestamp::now().as_millisecond() / DAY * DAY
}

async fn used_today(store: &Store) -> Result<Used> {
    let query = "SELECT person, CAST(SUM(tokens) AS BIGINT), COUNT(*) FROM (
                     SELECT requester AS person, input_tokens + output_tokens AS tokens FROM runs WHERE id >= $1
                     UNION ALL SELECT person, tokens FROM deleted_tokens WHERE day_start = $2) today
                 GROUP BY person";
    let start = day_start();
    let rows: Vec<(String, i64, u32)> = sql!(query, first_id_at(start), start).slow().all(store).await?;
    let runs = rows.iter().map(|(.., runs)| runs).sum();
    Ok(Used {
        day_start: start,
        by_person: rows.into_iter().map(|(person, tokens, _)| (person, tokens)).collect(),
        runs,
    })
}

/// Call it before a thread is deleted.
pub(crate) async fn keep_tokens_of(tx: &mut Tx, thread_id: &str) -> Result<()> {
    let start = day_start();
    sql!("DELETE FROM deleted_tokens WHERE day_start < $1", start).execute(tx).await?;
    let query = "INSERT INTO deleted_tokens (day_start, person, tokens)
                 SELECT $1, requester, SUM(input_tokens + output_tokens) FROM runs
                 WHERE thread_id = $2 AND id >= $3 GROUP BY requester";
    sql!(query, start, thread_id, first_id_at(start)).execute(tx).await?;
    Ok(())
}

pub(crate) fn actions() -> Vec<Action> {
    vec![
        Action::read("get-my-budget", "Shows your tokens today, and your limit", get_my_budget),
        Action::read("list-budgets", "Shows today's tokens and the limits", list_budgets).require(Role::Admin),
        Action::transactional("set-budget", "Sets or removes a daily token limit", set_budget).require(Role::Admin),
    ]
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Budget {
    used_today: i64,
    daily_tokens: Option<i64>,
}

async fn get_my_budget(cx: Context, _: NoInput) -> Result<Budget> {
    let id = &cx.requester().id;
    let used_today = used_today(cx.store()).await?.by_person.remove(id).unwrap_or(0);
    Ok(Budget { used_today, daily_tokens: limits(cx.store(), id).await?.1 })
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Budgets {
    workspace: Budget,
    /// The limit of everyone who has none of their own.
    each_person: Option<i64>,
    /// Those who have used most come first.
    people: Vec<PersonBudget>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct PersonBudget {
    email: String,
    #[serde(flatten)]
    budget: Budget,
}

async fn list_budgets(cx: Context, paging: Paging) -> Result<Budgets> {
    let (used, before) = (used_today(cx.store()).await?.by_person, paging.before()?);
    let query = "SELECT p.id, p.email, b.daily_tokens FROM people p LEFT JOIN budgets b ON b.subject = p.id
                 WHERE p.active AND p.id <> $1";
    let rows = sql!(query, OPERATOR).slow().all::<(String, String, _)>(cx.store()).await?;
    let listed = |(id, email, daily_tokens)| PersonBudget {
        email,
        budget: Budget { used_today: used.get::<String>(&id).copied().unwrap_or(0), daily_tokens },
    };
    let mut people: Vec<_> = rows.into_iter().map(listed).filter(|it| it.key() < before).collect();
    people.sort_by(|a, b| b.key().cmp(&a.key()));
    people.truncate(paging.rows() as usize);
    let next_cursor = paging.cut(&mut people, PersonBudget::key);
    let (daily_tokens, each_person) = limits(cx.store(), EACH_PERSON).await?;
    Ok(Budgets {
        workspace: Budget { used_today: used.values().sum(), daily_tokens },
        each_person,
        people,
        next_cursor,
    })
}

impl PersonBudget {
    fn key(&self) -> (i64, &str) {
        (self.budget.used_today, &self.email)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct SetBudget {
    /// `workspace`, `each-person`, or someone's address.
    subject: String,
    /// Without it, the limit is removed.
    #[schemars(range(min = 0, max = 1_000_000_000_000_i64))]
    daily_tokens: Option<i64>,
}

async fn set_budget(cx: Context, input: SetBudget) -> Result<SetBudget> {
    let mut tx = cx.tx().await?;
    let subject = match input.subject.as_str() {
        WORKSPACE | EACH_PERSON => input.subject.clone(),
        email => {
            let unknown =
                || Error::not_found(format!("{email:?} is not {WORKSPACE}, {EACH_PERSON} or anyone's address"));
            Person::active_by_email(&mut tx, email).await?.ok_or_else(unknown)?.id
        }
    };
    let upsert = "INSERT INTO budgets (subject, daily_tokens) VALUES ($1, $2)
                  ON CONFLICT (subject) DO UPDATE SET daily_tokens = $2";
    match input.daily_tokens {
        Some(tokens) => sql!(upsert, subject, tokens).execute(&mut tx).await?,
        None => sql!("DELETE FROM budgets WHERE subject = $1", subject).execute(&mut tx).await?,
    };
    Ok(input)
}
