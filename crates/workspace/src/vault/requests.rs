//! A member asks for a key for an app, and an admin supplies it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Result, Role, new_id, scrub, text};
use switchboard_store::{Name, Tx, sql};

use super::{
    Vault, access,
    audit::Entry,
    manage::{Details, Id, check_name},
    names,
    secrets::Mode,
};

/// Undecided requests of one person.
const PENDING: i64 = 100;

pub(super) fn actions(vault: &Vault) -> Vec<Action> {
    let approve = Action::transactional("approve-vault-request", "Supplies a requested key", vault.handler(approve));
    vec![
        Action::transactional("request-vault-secret", "Asks an admin for a key that an app needs", request).unlisted(),
        Action::read("list-vault-requests", "Lists requests for keys: your own, or for an admin all", list).hidden(),
        approve.sensitive().require(Role::Admin),
        Action::transactional("deny-vault-request", "Turns down a request for a key", deny)
            .hidden()
            .require(Role::Admin),
    ]
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum RequestStatus {
    Pending,
    Approved,
    Denied,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Request {
    /// The key's name, never its value.
    credential_key: String,
    app_id: String,
    #[serde(default)]
    #[schemars(length(max = 1000))]
    reason: String,
}

/// Asking again gives the request that is already waiting.
async fn request(cx: Context, input: Request) -> Result<Id> {
    let (name, app, person) = (check_name(&input.credential_key)?, &input.app_id, &cx.requester().id);
    cx.engine().app(app)?;
    let mut tx = cx.tx().await?;
    let query = "SELECT id, name, app FROM vault_requests WHERE requester = $1 AND status = 'pending'";
    let pending: Vec<(String, String, String)> = sql!(query, person).all(&mut tx).await?;
    if let Some((id, ..)) = pending.iter().find(|(_, its_name, its_app)| its_name == name && its_app == app) {
        return Ok(Id { id: id.clone() });
    }
    if pending.len() as i64 >= PENDING {
        return Err(Error::too_many(format!("you have {PENDING} requests waiting; ask an admin to decide them")));
    }
    let (id, reason) = (new_id(), text::one_line(&scrub::text(&input.reason), 4_000));
    let query =
        "INSERT INTO vault_requests (id, name, app, reason, requester, created_at) VALUES ($1, $2, $3, $4, $5, {now})";
    sql!(query, id, name, app, reason, person).execute(&mut tx).await?;
    Entry::by(&cx, "requested").of(name).for_app(app).record(&mut tx).await?;
    Ok(Id { id })
}

#[derive(Deserialize, JsonSchema)]
struct ListRequests {
    /// Only those with this status.
    status: Option<RequestStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    id: String,
    credential_key: String,
    app_id: String,
    reason: String,
    status: RequestStatus,
    requester: String,
    decided_by: Option<String>,
    created_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Page {
    requests: Vec<Listed>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, input: ListRequests) -> Result<Page> {
    let (person, (before, id)) = (cx.requester(), input.paging.before()?);
    let query = "SELECT r.id, r.name, r.app, r.reason, r.status, p.email, d.email, r.created_at
                 FROM vault_requests r JOIN people p ON p.id = r.requester LEFT JOIN people d ON d.id = r.decided_by
                 WHERE (r.requester = $1 OR $2) AND r.status = COALESCE($3, r.status) AND (r.created_at, r.id) < ($4, $5)
                 ORDER BY r.created_at DESC, r.id DESC LIMIT $6";
    let status = input.status.map(Name);
    let mut requests: Vec<Listed> = sql!(query, person.id, person.is_admin(), status, before, id, input.paging.rows())
        .slow()
        .all(cx.store())
        .await?;
    let next_cursor = input.paging.cut(&mut requests, |last| (last.created_at, &last.id));
    Ok(Page { requests, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
struct Approve {
    id: String,
    /// The key's value. Leave it out if the vault already has the key.
    #[serde(alias = "secretValue")]
    value: Option<String>,
    #[serde(flatten)]
    details: Details,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Approved {
    id: String,
    secret_id: String,
}

async fn approve(vault: Vault, cx: Context, input: Approve) -> Result<Approved> {
    let mut tx = cx.tx().await?;
    let (name, app) = decide(&cx, &mut tx, &input.id, RequestStatus::Approved).await?;
    let secret_id = match (vault.id_of(&mut tx, &name).await?, &input.value) {
        (Some(id), None) => id,
        (None, Some(value)) => vault.save(&cx, &mut tx, &name, value).await?,
        (None, None) => return Err(Error::invalid(format!("the vault has no {name} yet, so \"value\" is needed"))),
        (Some(_), Some(_)) => {
            return Err(Error::conflict(format!(
                "the vault already has {name}, which other apps may use; approve without a value, or rotate it first"
            )));
        }
    };
    input.details.apply(&cx, &mut tx, &name, input.value.as_deref()).await?;
    if sql!("SELECT mode FROM vault_access").one::<Mode>(&mut tx).await? == Mode::Manual || names::is_servers_own(&name)
    {
        access::grant(&vault, &cx, &mut tx, &secret_id, &app).await?;
    }
    Ok(Approved { id: input.id, secret_id })
}

async fn deny(cx: Context, input: Id) -> Result<Id> {
    decide(&cx, &mut *cx.tx().await?, &input.id, RequestStatus::Denied).await?;
    Ok(input)
}

/// Returns the name and the app that were asked for.
async fn decide(cx: &Context, tx: &mut Tx, id: &str, status: RequestStatus) -> Result<(String, String)> {
    let query = "SELECT name, app, status FROM vault_requests WHERE id = $1 {for_update}";
    let (name, app) = match sql!(query, id).optional::<(String, String, RequestStatus)>(&mut *tx).await? {
        Some((name, app, RequestStatus::Pending)) => (name, app),
        Some(_) => return Err(Error::conflict("this request was already decided")),
        None => return Err(Error::not_found("there is no request with this id")),
    };
    let query = "UPDATE vault_requests SET status = $2, decided_by = $3 WHERE id = $1";
    sql!(query, id, Name(status), cx.requester().id).execute(tx).await?;
    let event = if matches!(status, RequestStatus::Approved) { "approved" } else { "denied" };
    Entry::by(cx, event).of(&name).for_app(&app).record(tx).await?;
    Ok((name, app))
}
