//! Which app may have which secret.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, NoInput, Result, new_id};
use switchboard_store::{Name, Tx, sql};

use super::{Vault, audit::Entry, manage::Id, secrets::Mode};

pub(super) fn actions(vault: &Vault) -> Vec<Action> {
    vec![
        Action::read("get-vault-access-settings", "Says whether apps need grants", vault.handler(get_mode)),
        Action::transactional("set-vault-access-settings", "Sets whether apps need grants", vault.handler(set_mode)),
        Action::transactional("create-vault-grant", "Lets an app use a secret", vault.handler(create_grant)),
        Action::transactional("revoke-vault-grant", "Ends a grant", vault.handler(revoke_grant)),
        Action::transactional("sync-vault-to-app", "Releases to an app all that it may have", vault.handler(sync)),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Access {
    mode: Mode,
}

async fn get_mode(vault: Vault, _: Context, _: NoInput) -> Result<Access> {
    Ok(Access { mode: vault.current().await?.mode })
}

async fn set_mode(vault: Vault, cx: Context, input: Access) -> Result<Access> {
    let mut tx = cx.tx().await?;
    vault.0.revision.raise(&mut tx).await?;
    sql!("UPDATE vault_access SET mode = $1", Name(input.mode)).execute(&mut tx).await?;
    let detail = if input.mode == Mode::Manual { "manual" } else { "all-apps" };
    Entry::by(&cx, "access-changed").saying(detail).record(&mut tx).await?;
    Ok(input)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CreateGrant {
    secret_id: String,
    app_id: String,
}

async fn create_grant(vault: Vault, cx: Context, input: CreateGrant) -> Result<Id> {
    Ok(Id { id: grant(&vault, &cx, &mut *cx.tx().await?, &input.secret_id, &input.app_id).await? })
}

impl Vault {
    /// Saves a secret, and grants and releases it to one app.
    pub(crate) async fn save_for_app(
        &self,
        cx: &Context,
        tx: &mut Tx,
        app: &str,
        name: &str,
        value: &str,
    ) -> Result<()> {
        let id = self.save(cx, tx, name, value).await?;
        grant(self, cx, tx, &id, app).await?;
        sql!("INSERT INTO vault_releases (secret, app) VALUES ($1, $2) ON CONFLICT DO NOTHING", id, app)
            .execute(tx)
            .await?;
        Ok(())
    }

    /// Ends an app's grant of a secret, and its release.
    pub(crate) async fn withdraw_from_app(&self, tx: &mut Tx, app: &str, name: &str) -> Result<()> {
        let id = self.id_of(tx, name).await?;
        sql!("DELETE FROM vault_grants WHERE secret = $1 AND app = $2", id, app).execute(tx).await?;
        sql!("DELETE FROM vault_releases WHERE secret = $1 AND app = $2", id, app).execute(tx).await?;
        Ok(())
    }
}

/// Granting twice gives the same grant.
pub(super) async fn grant(vault: &Vault, cx: &Context, tx: &mut Tx, secret_id: &str, app: &str) -> Result<String> {
    cx.engine().app(app)?;
    let name = vault.name_of(tx, secret_id).await?;
    let query = "INSERT INTO vault_grants (id, secret, app) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
    if sql!(query, new_id(), secret_id, app).execute(tx).await? > 0 {
        Entry::by(cx, "granted").of(&name).for_app(app).record(tx).await?;
    }
    Ok(sql!("SELECT id FROM vault_grants WHERE secret = $1 AND app = $2", secret_id, app).one(tx).await?)
}

/// Names a grant by its id, or by its secret and its app.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RevokeGrant {
    #[serde(alias = "grantId")]
    id: Option<String>,
    secret_id: Option<String>,
    app_id: Option<String>,
}

async fn revoke_grant(vault: Vault, cx: Context, input: RevokeGrant) -> Result<Id> {
    let mut tx = cx.tx().await?;
    vault.0.revision.lock(&mut tx).await?;
    let query = "DELETE FROM vault_grants WHERE id = $1 OR secret = $2 AND app = $3 RETURNING id, secret, app";
    let revoked = sql!(query, input.id, input.secret_id, input.app_id).optional(&mut tx).await?;
    let missing = || Error::not_found("there is no such grant; give its \"id\", or \"secretId\" and \"appId\"");
    let (id, secret, app): (String, String, String) = revoked.ok_or_else(missing)?;
    let name = vault.name_of(&mut tx, &secret).await?;
    Entry::by(&cx, "revoked").of(&name).for_app(&app).record(&mut tx).await?;
    Ok(Id { id })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct SyncTo {
    app_id: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Synced {
    app_id: String,
    /// The names of the secrets that it now has.
    keys: Vec<String>,
}

/// Access is checked again at each delivery, so a release never outlives its grant.
async fn sync(vault: Vault, cx: Context, SyncTo { app_id }: SyncTo) -> Result<Synced> {
    cx.engine().app(&app_id)?;
    let secrets = vault.current().await?;
    let (mut tx, mut keys) = (cx.tx().await?, Vec::new());
    vault.0.revision.raise(&mut tx).await?;
    sql!("DELETE FROM vault_releases WHERE app = $1", app_id).execute(&mut tx).await?;
    for (name, _) in secrets.saved.iter().filter(|(_, secret)| secret.can_be_released_to(&app_id, secrets.mode)) {
        let query = "INSERT INTO vault_releases (secret, app) SELECT id, $2 FROM vault_secrets WHERE name = $1";
        sql!(query, name, app_id).execute(&mut tx).await?;
        Entry::by(&cx, "synced").of(name).for_app(&app_id).record(&mut tx).await?;
        keys.push(name.clone());
    }
    if keys.is_empty() {
        Entry::by(&cx, "synced").for_app(&app_id).saying("nothing to release").record(&mut tx).await?;
    }
    Ok(Synced { app_id, keys })
}
