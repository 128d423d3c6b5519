//! Listing and answering approvals and unknown outcomes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::{Action, Answer, Context, Decider, Paging, Preview, QuestionKind, Result};
use switchboard_store::{Json, Name, sql};

use super::ById;

pub(super) fn actions() -> [Action; 5] {
    let decide = |answer| move |cx, input: ById| answer_question(cx, input.id, answer);
    [
        Action::read(
            "list-dispatch-approvals",
            "Lists approvals: your own, and for an admin everyone's",
            list_approvals,
        ),
        Action::read("list-unknown-outcomes", "Lists calls that may or may not have happened", list_outcomes),
        Action::transactional("approve-dispatch-change", "Lets a waiting call run, once", decide(Answer::Approved)),
        Action::transactional("reject-dispatch-change", "Denies a waiting call", decide(Answer::Rejected)),
        Action::transactional("resolve-outcome", "Says what to do about a call of unknown outcome", resolve_outcome),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListQuestions {
    /// Only those of this run and its children.
    run_id: Option<String>,
    /// Only those with this status.
    status: Option<QuestionStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum QuestionStatus {
    Pending,
    Approved,
    Rejected,
    Happened,
    Retry,
    Skip,
    Expired,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ListedQuestion {
    id: String,
    status: QuestionStatus,
    app: String,
    tool: String,
    /// Left out of a question that is put to someone else. An admin can open its run, which is audited.
    #[schemars(with = "Option<Value>")]
    input: Option<Json<Value>>,
    /// What the call would change, if its action says.
    #[schemars(with = "Option<Preview>")]
    preview: Option<Json<Preview>>,
    /// You made the request, and the policy leaves it to another admin.
    needs_another_admin: bool,
    decider: Decider,
    /// The address of the person that the call is for.
    requester: String,
    run_id: String,
    thread_id: Option<String>,
    created_at: i64,
    expires_at: Option<i64>,
    /// The address of the person who answered.
    answered_by: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Approvals {
    approvals: Vec<ListedQuestion>,
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Outcomes {
    outcomes: Vec<ListedQuestion>,
    next_cursor: Option<String>,
}

async fn list_approvals(cx: Context, input: ListQuestions) -> Result<Approvals> {
    let (approvals, next_cursor) = list(&cx, QuestionKind::Approval, &input).await?;
    Ok(Approvals { approvals, next_cursor })
}

async fn list_outcomes(cx: Context, input: ListQuestions) -> Result<Outcomes> {
    let (outcomes, next_cursor) = list(&cx, QuestionKind::Outcome, &input).await?;
    Ok(Outcomes { outcomes, next_cursor })
}

/// A query for [`ListedQuestion`]. `$leading` repeats the filter that an index serves.
macro_rules! questions_where {
    ($leading:literal) => {
        concat!(
            "SELECT q.id, COALESCE(q.answer, 'pending'), q.app, q.tool,
                    CASE WHEN q.requester = $2 OR q.decider = 'admin' THEN q.input END,
                    q.preview, q.excludes_requester AND q.requester = $2
                        AND EXISTS (SELECT 1 FROM people o WHERE o.active AND o.role <> 'member' AND o.id <> $2),
                    q.decider, p.email, r.root_id, q.thread_id, q.created_at, q.expires_at, a.email
             FROM questions q JOIN people p ON p.id = q.requester JOIN runs r ON r.id = q.run_id
                  LEFT JOIN people a ON a.id = q.answered_by
             WHERE ", $leading, " AND (q.requester = $2 OR $3) AND (q.created_at, q.id) < ($4, $5)
               AND COALESCE(q.answer, 'pending') = COALESCE($6, q.answer, 'pending') AND (r.root_id = $8 OR $8 IS NULL)
             ORDER BY q.created_at DESC, q.id DESC LIMIT $7"
        )
    };
}

async fn list(
    cx: &Context,
    kind: QuestionKind,
    input: &ListQuestions,
) -> Result<(Vec<ListedQuestion>, Option<String>)> {
    let (person, (before, id)) = (cx.requester(), input.paging.before()?);
    let query = match input {
        // Written so, the kind cannot draw the planner to its own index.
        ListQuestions { run_id: Some(_), .. } => questions_where!(
            "q.kind || '' = $1 AND q.run_id IN (SELECT $8 UNION ALL SELECT id FROM runs WHERE root_id = $8 AND parent_id IS NOT NULL)"
        ),
        _ if !person.is_admin() => questions_where!("q.kind = $1 AND q.requester = $2"),
        ListQuestions { status: Some(QuestionStatus::Pending), .. } => {
            questions_where!("q.kind = $1 AND q.answer IS NULL")
        }
        _ => questions_where!("q.kind = $1"),
    };
    let (kind, status, rows) = (Name(kind), input.status.map(Name), input.paging.rows());
    let is_admin = person.is_admin();
    let query = sql!(query, kind, person.id, is_admin, before, id, status, rows, input.run_id);
    let mut questions = query.slow().all::<ListedQuestion>(cx.store()).await?;
    let next_cursor = input.paging.cut(&mut questions, |last| (last.created_at, &last.id));
    Ok((questions, next_cursor))
}

#[derive(Deserialize, JsonSchema)]
struct ResolveOutcome {
    /// The id of the question, or of the call that it is about.
    id: String,
    decision: Decision,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Happened,
    Retry,
    Skip,
}

#[derive(Serialize, JsonSchema)]
struct Answered {
    id: String,
    status: Answer,
}

async fn resolve_outcome(cx: Context, input: ResolveOutcome) -> Result<Answered> {
    let answer = match input.decision {
        Decision::Happened => Answer::Happened,
        Decision::Retry => Answer::Retry,
        Decision::Skip => Answer::Skip,
    };
    answer_question(cx, input.id, answer).await
}

async fn answer_question(cx: Context, id: String, status: Answer) -> Result<Answered> {
    cx.engine().answer(&mut *cx.tx().await?, cx.requester(), &id, status).await?;
    Ok(Answered { id, status })
}
