//! Saving, rotating, importing and deleting secrets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Context, Error, NoInput, Result, new_id, scrub, text};
use switchboard_store::{Json, Tx, sql};

use super::{
    Vault,
    audit::Entry,
    hosts, names,
    secrets::{About, Grant, Mode},
};
use crate::env_file;

const VALUE_BYTES: usize = 32 << 10;
const SECRETS: i64 = 2_000;

pub(super) fn actions(vault: &Vault) -> Vec<Action> {
    vec![
        Action::read("list-vault-secrets", "Lists the secrets, without their values", vault.handler(list)),
        Action::transactional("create-vault-secret", "Saves a new secret", vault.handler(create)).sensitive(),
        Action::transactional("update-vault-secret", "Rotates or limits a secret", vault.handler(update)).sensitive(),
        Action::transactional("delete-vault-secret", "Deletes a secret and its grants", vault.handler(delete)),
        Action::transactional("import-vault-env", "Saves the values in a .env file", vault.handler(import)).sensitive(),
    ]
}

impl Vault {
    /// Creates or rotates the secret `name`, and returns its id. The caller checks that the requester is an admin.
    pub async fn save(&self, cx: &Context, tx: &mut Tx, name: &str, value: &str) -> Result<String> {
        let id = self.seal(cx, tx, name, value).await?;
        conceal_after_commit(tx, vec![(name.into(), value.into())]);
        Ok(id)
    }

    async fn seal(&self, cx: &Context, tx: &mut Tx, name: &str, value: &str) -> Result<String> {
        let (name, value) = (check_name(name)?, value.trim());
        if value.is_empty() || value.contains('\0') {
            return Err(Error::invalid(format!("the value of {name} is blank, or is not text")));
        }
        if value.len() > VALUE_BYTES {
            return Err(Error::too_large(format!("the value of {name} is over the limit of {} KB", VALUE_BYTES >> 10)));
        }
        self.0.revision.raise(tx).await?;
        // A node with the wrong master key must not seal anything beside what it cannot open.
        let query = "SELECT name, sealed FROM vault_secrets LIMIT 1";
        if let Some((other, sealed)) = sql!(query).optional::<(String, bytes::Bytes)>(&mut *tx).await? {
            self.0.keyring.open(&other, &sealed)?;
        }
        let query = "INSERT INTO vault_secrets (id, name, sealed, created_at, updated_at) VALUES ($1, $2, $3, {now}, {now})
                     ON CONFLICT (name) DO UPDATE SET sealed = $3, version = vault_secrets.version + 1, updated_at = {now}
                     RETURNING id, version";
        let (id, version): (String, i64) =
            sql!(query, new_id(), name, self.0.keyring.seal(name, value)).one(&mut *tx).await?;
        if sql!("SELECT COUNT(*) FROM vault_secrets").one::<i64>(&mut *tx).await? > SECRETS {
            return Err(Error::too_many(format!("the vault can hold {SECRETS} secrets")));
        }
        Entry::by(cx, if version == 1 { "created" } else { "rotated" }).of(name).record(tx).await?;
        Ok(id)
    }

    /// Deletes the secret `name`, if there is one. The caller checks that the requester is an admin.
    pub async fn remove(&self, cx: &Context, tx: &mut Tx, name: &str) -> Result<()> {
        self.0.revision.raise(tx).await?;
        if sql!("DELETE FROM vault_secrets WHERE name = $1", name).execute(tx).await? > 0 {
            Entry::by(cx, "deleted").of(name).record(tx).await?;
        }
        Ok(())
    }

    /// Takes the lock, and returns the id of the secret `name`.
    pub(super) async fn id_of(&self, tx: &mut Tx, name: &str) -> Result<Option<String>> {
        self.0.revision.raise(tx).await?;
        Ok(sql!("SELECT id FROM vault_secrets WHERE name = $1", name).optional(tx).await?)
    }

    /// Takes the lock, and returns the name of the secret with this id.
    pub(super) async fn name_of(&self, tx: &mut Tx, id: &str) -> Result<String> {
        self.0.revision.raise(tx).await?;
        let name = sql!("SELECT name FROM vault_secrets WHERE id = $1", id).optional(tx).await?;
        name.ok_or_else(|| Error::not_found("there is no secret with this id; list-vault-secrets gives the ids"))
    }
}

/// So that a value is scrubbed from the moment that its caller is answered.
fn conceal_after_commit(tx: &mut Tx, saved: Vec<(String, String)>) {
    tx.after_commit(move || names::conceal_saved(saved.iter().map(|(name, value)| (name.trim(), value.trim()))));
}

/// A refusal does not repeat the name, since people paste values into the wrong field.
pub(super) fn check_name(name: &str) -> Result<&str> {
    let refuse = || {
        Error::invalid("\"credentialKey\" must be a name such as GITHUB_TOKEN, of up to 128 letters, digits, and _ . -")
    };
    Some(name.trim()).filter(|name| env_file::is_name(name)).ok_or_else(refuse)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(super) struct Id {
    pub(super) id: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(flatten)]
    about: About,
    grants: Vec<Grant>,
    synced_apps: Vec<String>,
    /// The environment sets this name too, and wins.
    overridden: bool,
    /// It is one of the server's own settings, which an app gets only by a grant.
    servers_own: bool,
    /// Its value is hidden wherever it turns up. A very short one is not, nor is a setting such as a model's name.
    scrubbed: bool,
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    mode: Mode,
    secrets: Vec<Listed>,
}

async fn list(vault: Vault, _: Context, _: NoInput) -> Result<Listing> {
    let secrets = vault.current().await?;
    let listed = secrets.saved.iter().map(|(name, secret)| Listed {
        about: secret.about.clone(),
        grants: secret.grants.clone(),
        synced_apps: secret.synced_apps.clone(),
        overridden: secrets.is_from_environment(name),
        servers_own: names::is_servers_own(name),
        scrubbed: names::is_scrubbed(name, secret.value.expose_secret()),
    });
    Ok(Listing { mode: secrets.mode, secrets: listed.collect() })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Details {
    /// What it is for.
    #[schemars(length(max = 500))]
    description: Option<String>,
    /// The only hosts that it may be sent to, such as `api.example.com` or `*.example.com`. Empty means any.
    hosts: Option<Vec<String>>,
}

impl Details {
    pub(super) async fn apply(&self, cx: &Context, tx: &mut Tx, name: &str, value: Option<&str>) -> Result<()> {
        let hosts = self.hosts.as_deref().map(hosts::normalize).transpose()?;
        let description = self.description.as_deref().map(|it| text::one_line(&scrub::text(it), 2_000));
        if description
            .as_ref()
            .zip(value)
            .is_some_and(|(it, value)| names::is_scrubbed(name, value) && it.contains(value.trim()))
        {
            return Err(Error::invalid("the description holds the value, and is not encrypted; leave the value out"));
        }
        if let Some(hosts) = &hosts {
            let query = "UPDATE vault_secrets SET hosts = $2 WHERE name = $1 AND hosts <> $2";
            if sql!(query, name, Json(hosts)).execute(tx).await? > 0 {
                let detail = if hosts.is_empty() { "any host".into() } else { hosts.join(", ") };
                Entry::by(cx, "limited").of(name).saying(&detail).record(tx).await?;
            }
        }
        let query = "UPDATE vault_secrets SET description = COALESCE($2, description) WHERE name = $1";
        sql!(query, name, description).execute(tx).await?;
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Create {
    /// Its name, as in `${keys.NAME}`.
    credential_key: String,
    value: String,
    #[serde(flatten)]
    details: Details,
}

async fn create(vault: Vault, cx: Context, input: Create) -> Result<Id> {
    let (name, mut tx) = (check_name(&input.credential_key)?, cx.tx().await?);
    if vault.id_of(&mut tx, name).await?.is_some() {
        return Err(Error::conflict(format!("the vault already has {name}; rotate it to give it a new value")));
    }
    let id = vault.save(&cx, &mut tx, name, &input.value).await?;
    input.details.apply(&cx, &mut tx, name, Some(&input.value)).await?;
    Ok(Id { id })
}

#[derive(Deserialize, JsonSchema)]
struct Update {
    id: String,
    /// The new value. Leave it out to keep the present one.
    value: Option<String>,
    #[serde(flatten)]
    details: Details,
}

async fn update(vault: Vault, cx: Context, input: Update) -> Result<Id> {
    let mut tx = cx.tx().await?;
    let name = vault.name_of(&mut tx, &input.id).await?;
    if let Some(value) = &input.value {
        vault.save(&cx, &mut tx, &name, value).await?;
    }
    input.details.apply(&cx, &mut tx, &name, input.value.as_deref()).await?;
    Ok(Id { id: input.id })
}

async fn delete(vault: Vault, cx: Context, input: Id) -> Result<Id> {
    let mut tx = cx.tx().await?;
    let name = vault.name_of(&mut tx, &input.id).await?;
    vault.remove(&cx, &mut tx, &name).await?;
    Ok(input)
}

#[derive(Deserialize, JsonSchema)]
struct Import {
    /// The file's text.
    #[schemars(length(max = 1_000_000))]
    content: String,
    /// Whether to rotate the secrets that the vault already has. By default they are kept.
    #[serde(default)]
    overwrite: bool,
}

/// The names in the file, by what became of each.
#[derive(Default, Serialize, JsonSchema)]
struct Imported {
    created: Vec<String>,
    rotated: Vec<String>,
    kept: Vec<String>,
    blank: Vec<String>,
}

async fn import(vault: Vault, cx: Context, input: Import) -> Result<Imported> {
    let entries: BTreeMap<_, _> = env_file::parse(&input.content)?.into_iter().collect();
    if entries.is_empty() {
        return Err(Error::invalid("the file has no NAME=value line"));
    }
    let (mut imported, mut tx, mut saved) = (Imported::default(), cx.tx().await?, Vec::new());
    for (name, value) in &entries {
        let outcome = match vault.id_of(&mut tx, name).await? {
            _ if value.trim().is_empty() => &mut imported.blank,
            Some(_) if !input.overwrite => &mut imported.kept,
            existing => {
                vault.seal(&cx, &mut tx, name, value).await?;
                saved.push((name.clone(), value.clone()));
                if existing.is_some() { &mut imported.rotated } else { &mut imported.created }
            }
        };
        outcome.push(name.clone());
    }
    conceal_after_commit(&mut tx, saved);
    Ok(imported)
}
