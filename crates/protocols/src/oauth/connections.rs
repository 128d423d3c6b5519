//! The clients that people have connected.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, Paging, Result};
use switchboard_store::sql;

use super::{Scopes, redirect};

pub(super) const REVOKE: &str = "revoke-mcp-connection";

pub(super) fn actions() -> [Action; 2] {
    [
        Action::read(
            "list-mcp-connections",
            "Lists connected MCP clients: your own, and for an admin everyone's",
            list,
        ),
        Action::transactional(REVOKE, "Disconnects an MCP client, from its next call on", revoke),
    ]
}

/// The statement that ends every connection of the person whose id is `$1`.
pub const END_CONNECTIONS: &str = "DELETE FROM oauth_grants WHERE person = $1";

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Connection {
    id: String,
    client: String,
    redirects_to: String,
    /// The address of the person that it acts as.
    person: String,
    /// The one app that it is for, unless it is for the whole workspace.
    app: Option<String>,
    scopes: Vec<&'static str>,
    created_at: i64,
    /// When it last got a token. A client in use does that every hour.
    renewed_at: i64,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Connections {
    connections: Vec<Connection>,
    next_cursor: Option<String>,
}

async fn list(cx: Context, paging: Paging) -> Result<Connections> {
    let (person, (before, id)) = (cx.requester(), paging.before()?);
    let query =
        "SELECT g.id, c.name, g.redirect_uri, p.email, NULLIF(g.audience, ''), g.scope, g.created_at, g.renewed_at
                 FROM oauth_grants g JOIN oauth_clients c ON c.id = g.client JOIN people p ON p.id = g.person
                 WHERE (g.person = $1 OR $2) AND g.renewed_at IS NOT NULL AND g.expires_at > {now} AND p.active
                   AND (g.created_at, g.id) < ($3, $4)
                 ORDER BY g.created_at DESC, g.id DESC LIMIT $5";
    type Row = (String, String, String, String, Option<String>, String, i64, i64);
    let rows: Vec<Row> =
        sql!(query, person.id, person.is_admin(), before, id, paging.rows()).slow().all(cx.store()).await?;
    let connection = |(id, client, uri, person, app, scope, created_at, renewed_at): Row| {
        let (redirects_to, scopes) = (redirect::describe(&uri).0, Scopes::stored(&scope).names());
        Connection { id, client, redirects_to, person, app, scopes, created_at, renewed_at }
    };
    let mut connections = rows.into_iter().map(connection).collect();
    let next_cursor = paging.cut(&mut connections, |last: &Connection| (last.created_at, &last.id));
    Ok(Connections { connections, next_cursor })
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ById {
    id: String,
}

async fn revoke(cx: Context, input: ById) -> Result<ById> {
    let (person, query) = (cx.requester(), "DELETE FROM oauth_grants WHERE id = $1 AND (person = $2 OR $3)");
    match sql!(query, input.id, person.id, person.is_admin()).execute(&mut *cx.tx().await?).await? {
        0 => Err(Error::not_found(format!("you have no connection {:?}", input.id))),
        _ => Ok(input),
    }
}
