//! The key that seals every secret. It is never in the database.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use parking_lot::RwLock;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use switchboard_engine::{Action, Context, Error, NoInput, Result, Role, scrub, secret::random};
use switchboard_store::{Store, sql};

use super::{Vault, audit::Entry};
use crate::{Settings, private_file};

const CURRENT: &str = "SECRETS_ENCRYPTION_KEY";
const PREVIOUS: &str = "SECRETS_ENCRYPTION_KEY_PREVIOUS";
const FILE: &str = "master.key";

pub(super) struct Keyring {
    /// The first seals. Any of them opens.
    keys: RwLock<Vec<Key>>,
    /// Where they are kept, one on each line, unless the environment gives them.
    file: Option<PathBuf>,
    rotating: tokio::sync::Mutex<()>,
}

struct Key {
    digits: SecretString,
    cipher: XChaCha20Poly1305,
}

impl Key {
    fn parse(digits: &str, source: &str) -> Result<Self> {
        let cipher = hex::decode(digits).ok().and_then(|bytes| XChaCha20Poly1305::new_from_slice(&bytes).ok());
        let refuse = || Error::invalid(format!("{source} must be 64 hex digits, as `openssl rand -hex 32` prints"));
        let cipher = cipher.ok_or_else(refuse)?;
        scrub::conceal([(CURRENT, digits)]);
        Ok(Self { digits: digits.into(), cipher })
    }

    fn random() -> Result<Self> {
        Self::parse(&hex::encode(random::<32>()), "a new key")
    }
}

impl Keyring {
    pub(super) async fn load(store: &Store, settings: &Settings, saves_new_key: bool) -> Result<Self> {
        let set = |name| settings.get(name).map(|digits| Key::parse(digits, name)).transpose();
        let (mut keys, file) = match set(CURRENT)? {
            Some(key) => (vec![key], None),
            None => {
                let file = settings.data_dir().join(FILE);
                (read_or_make(&file, store, settings.get(PREVIOUS).is_some(), saves_new_key).await?, Some(file))
            }
        };
        keys.extend(set(PREVIOUS)?);
        Ok(Self { keys: keys.into(), file, rotating: Default::default() })
    }

    pub(super) fn throwaway() -> Result<Self> {
        Ok(Self { keys: vec![Key::random()?].into(), file: None, rotating: Default::default() })
    }

    pub(super) fn has_previous(&self) -> bool {
        self.keys.read().len() > 1
    }

    pub(super) fn seal(&self, name: &str, value: &str) -> Vec<u8> {
        let (nonce, payload) = (random::<24>(), Payload { msg: value.as_bytes(), aad: name.as_bytes() });
        let sealed = self.keys.read()[0].cipher.encrypt(&nonce.into(), payload).expect("a value has a limited size");
        [&nonce[..], &sealed].concat()
    }

    /// The value, and whether the first key opened it.
    pub(super) fn open(&self, name: &str, sealed: &[u8]) -> Result<(SecretString, bool)> {
        let open = |(index, key): (usize, &Key)| {
            let (nonce, msg) = sealed.split_first_chunk::<24>()?;
            let value = key.cipher.decrypt(&XNonce::from(*nonce), Payload { msg, aad: name.as_bytes() }).ok()?;
            Some((String::from_utf8(value).ok()?.into(), index == 0))
        };
        self.keys.read().iter().enumerate().find_map(open).ok_or_else(|| {
            let source = self.file.as_ref().map_or(CURRENT.into(), |file| file.display().to_string());
            Error::unavailable(format!(
                "the master key in {source} is wrong: it does not open the secret {name}. Set {CURRENT} to the key that \
                 the vault was saved with, on every node. To change keys, also set {PREVIOUS} to the old one"
            ))
        })
    }
}

/// The setting or the file that holds the master key.
pub fn master_key_source(settings: &Settings) -> String {
    settings.get(CURRENT).map_or_else(|| settings.data_dir().join(FILE).display().to_string(), |_| CURRENT.into())
}

async fn read_or_make(file: &Path, store: &Store, has_previous: bool, saves: bool) -> Result<Vec<Key>> {
    let source = file.display().to_string();
    if !file.exists() {
        if !has_previous && sql!("SELECT 1 FROM vault_secrets LIMIT 1").optional::<i64>(store).await?.is_some() {
            return Err(Error::invalid(format!(
                "the vault holds secrets, but its master key is missing. Restore {source}, or set {CURRENT}"
            )));
        }
        if !saves {
            return Ok(vec![Key::random()?]);
        }
        private_file::create(file, Key::random()?.digits.expose_secret())?;
        if store.is_shared() {
            tracing::warn!(
                "made a master key in {source}; before you add a node, give every node this one as {CURRENT}"
            );
        }
    }
    let text = fs::read_to_string(file).map_err(|error| Error::invalid(format!("{source}: {error}")))?;
    text.trim_start_matches('\u{feff}').trim().split('\n').map(|line| Key::parse(line.trim(), &source)).collect()
}

fn replace<'a>(file: &Path, keys: impl IntoIterator<Item = &'a Key>) -> Result<()> {
    private_file::replace(file, keys.into_iter().map(|key| key.digits.expose_secret()))
}

impl Vault {
    /// Seals every secret with the first key in one commit, and only then drops the others from the file.
    pub(super) async fn finish_rotation(&self, person: Option<&str>) -> Result<usize> {
        let (keyring, mut tx, mut count) = (&self.0.keyring, self.0.store.begin().await?, 0);
        self.0.revision.lock(&mut tx).await?;
        for (name, sealed) in sql!("SELECT name, sealed FROM vault_secrets").all::<(String, Bytes)>(&mut tx).await? {
            if let (value, false) = keyring.open(&name, &sealed)? {
                let sealed = keyring.seal(&name, value.expose_secret());
                sql!("UPDATE vault_secrets SET sealed = $2 WHERE name = $1", name, sealed).execute(&mut tx).await?;
                count += 1;
            }
        }
        if count > 0 || person.is_some() {
            Entry { event: "master-key-rotated", person, ..Entry::default() }.record(&mut tx).await?;
            tracing::info!("sealed {count} secrets with the new master key");
        }
        tx.commit().await?;
        if let Some(file) = &keyring.file {
            replace(file, &keyring.keys.read()[..1])?;
        }
        Ok(count)
    }
}

pub(super) fn actions(vault: &Vault) -> Vec<Action> {
    let rotate = Action::write("rotate-vault-master-key", "Seals every secret with a new key", vault.handler(rotate));
    vec![rotate.idempotent().require(Role::Owner)]
}

#[derive(Serialize, JsonSchema)]
struct Rotated {
    /// How many secrets were sealed again.
    secrets: usize,
}

/// The file holds both keys until the commit, so a crash at any point loses nothing.
async fn rotate(vault: Vault, cx: Context, _: NoInput) -> Result<Rotated> {
    let keyring = &vault.0.keyring;
    let Some(file) = keyring.file.as_ref().filter(|_| !vault.0.store.is_shared()) else {
        return Err(Error::conflict(format!(
            "rotate this server's key in its settings: put the new one in {CURRENT}, the old one in {PREVIOUS}, and restart"
        )));
    };
    let _one_at_a_time = keyring.rotating.lock().await;
    let key = Key::random()?;
    replace(file, [&key].into_iter().chain(keyring.keys.read().iter()))?;
    keyring.keys.write().insert(0, key);
    Ok(Rotated { secrets: vault.finish_rotation(Some(&cx.requester().id)).await? })
}
