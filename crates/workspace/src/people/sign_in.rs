//! Registering and logging in: the two things that someone can do before they are known.

use std::time::Duration;

use switchboard_engine::{AuditEntry, Error, Person, Result, Role};
use switchboard_store::{Store, Tx, sql};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    OPERATOR, Visitor, create, devices, invitations, normalize_email, passwords,
    tokens::{self, TokenKind},
};

/// Wrong passwords for one account within the window: from one address or known device, and from all. The second does
/// not hold for a known device.
const FAILURES_FROM_ADDRESS: u32 = 10;
const FAILURES_IN_ALL: u32 = 50;
const WINDOW: Duration = Duration::from_mins(15);

const WAIT_TO_HASH: Duration = Duration::from_secs(10);

/// The way in.
pub struct SignIn {
    pub(super) store: Store,
    setup_token: String,
    hashing: Semaphore,
}

/// Someone who has just signed in.
pub struct Session {
    /// Who.
    pub person: Person,
    /// The value of their cookie.
    pub token: String,
    /// For their browser to keep, and to show as a [`Visitor`]. Only someone with a password has one.
    pub device: Option<String>,
}

impl SignIn {
    /// Without a `setup_token`, a random one is made.
    pub fn new(store: Store, setup_token: Option<&str>) -> Self {
        let setup_token = setup_token.map_or_else(tokens::new_secret, Into::into);
        Self { store, setup_token, hashing: Semaphore::new(passwords::AT_ONCE) }
    }

    /// The token that lets the first account register as owner, until one has.
    pub async fn setup_token(&self) -> Result<Option<&str>> {
        let done = sql!("SELECT done FROM setup").optional::<i64>(&self.store).await?;
        Ok(done.is_none().then_some(&self.setup_token))
    }

    /// Creates an account from the setup token or an invitation.
    pub async fn register(&self, email: &str, password: String, token: &str) -> Result<Session> {
        let (email, hash) = (normalize_email(email)?, self.hash(password).await?);
        let mut tx = self.store.begin().await?;
        let role = if tokens::digest(token) == tokens::digest(&self.setup_token) {
            finish_setup(&mut tx).await?
        } else {
            let refusal = || {
                Error::forbidden("the token is wrong, used, expired or for another address; ask an admin for a new one")
            };
            invitations::redeem(&mut tx, &email, token).await?.ok_or_else(refusal)?
        };
        let person = create(&mut tx, email, role).await?;
        sql!("INSERT INTO passwords (person, hash) VALUES ($1, $2)", person.id, hash).execute(&mut tx).await?;
        begin_session(tx, person, "register").await
    }

    /// Checks a password.
    pub async fn login(&self, email: &str, password: String, from: Visitor<'_>) -> Result<Session> {
        let verified = self.verify(email, password, from).await?;
        let (person, address) =
            verified.ok_or_else(|| Error::unauthenticated("the address or the password is wrong"))?;
        let mut tx = self.store.begin().await?;
        let query = "DELETE FROM login_failures WHERE email = $1 AND address = $2";
        sql!(query, person.email, address).execute(&mut tx).await?;
        begin_session(tx, person, "login").await
    }

    /// The person whose password this is, and the device or address that a wrong one is counted against.
    pub(super) async fn verify(
        &self,
        email: &str,
        password: String,
        from: Visitor<'_>,
    ) -> Result<Option<(Person, String)>> {
        let (email, window) = (normalize_email(email)?, WINDOW.as_millis() as i64);
        // Held until the failure is counted, so that guesses in parallel gain nothing.
        let _permit = self.wait_to_hash().await?;
        let query = "SELECT p.id, p.email, p.role, s.hash FROM people p JOIN passwords s ON s.person = p.id
                     WHERE p.email = $1 AND p.active";
        let (person, hash) = sql!(query, email).optional::<(Person, String)>(&self.store).await?.unzip();
        let device = hash.as_ref().and_then(|hash| from.known_device(hash));
        let address = device.map_or_else(|| from.address.to_string(), Into::into);

        let query = "SELECT COUNT(*), COUNT(CASE WHEN address = $2 THEN 1 END) FROM login_failures
                     WHERE email = $1 AND at > {now} - $3";
        let (in_all, from_address): (u32, u32) = sql!(query, email, address, window).one(&self.store).await?;
        if in_all >= FAILURES_IN_ALL && device.is_none() || from_address >= FAILURES_FROM_ADDRESS {
            return Err(Error::too_many("too many wrong passwords; try again in 15 minutes"));
        }
        if passwords::verify(password, hash).await? {
            return Ok(person.map(|person| (person, address)));
        }
        let mut tx = self.store.begin().await?;
        sql!("DELETE FROM login_failures WHERE at < {now} - $1", window).execute(&mut tx).await?;
        sql!("INSERT INTO login_failures (email, address, at) VALUES ($1, $2, {now})", email, address)
            .execute(&mut tx)
            .await?;
        tx.commit().await?;
        Ok(None)
    }

    pub(super) async fn hash(&self, password: String) -> Result<String> {
        let _permit = self.wait_to_hash().await?;
        passwords::hash(password).await
    }

    async fn wait_to_hash(&self) -> Result<SemaphorePermit<'_>> {
        let permit = tokio::time::timeout(WAIT_TO_HASH, self.hashing.acquire()).await;
        Ok(permit.map_err(|_| Error::too_many("too many people are signing in; try again in a moment"))??)
    }
}

async fn finish_setup(tx: &mut Tx) -> Result<Role> {
    if sql!("INSERT INTO setup (done) VALUES (1) ON CONFLICT DO NOTHING").execute(tx).await? == 0 {
        return Err(Error::forbidden("this workspace already has an owner; ask an admin for an invitation"));
    }
    sql!("UPDATE people SET active = FALSE WHERE id = $1", OPERATOR).execute(tx).await?;
    Ok(Role::Owner)
}

pub(super) async fn begin_session(mut tx: Tx, person: Person, action: &str) -> Result<Session> {
    let token = tokens::issue(&mut tx, &person, TokenKind::Session, "").await?;
    let entry = AuditEntry {
        person: &person.id,
        surface: "http",
        app: "",
        action,
        input: None,
        outcome: "succeeded",
        run_id: None,
    };
    entry.record(&mut tx).await?;
    let hash = sql!("SELECT hash FROM passwords WHERE person = $1", person.id).optional::<String>(&mut tx).await?;
    tx.commit().await?;
    Ok(Session { person, token, device: hash.as_deref().map(devices::new_token) })
}
