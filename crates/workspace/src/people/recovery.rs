//! Replacing a password: with the current one, or with a link from an admin or from the command line.

use std::time::Duration;

use switchboard_engine::{Action, Context, Error, Person, Result, Role};
use switchboard_store::{Tx, sql};

use super::{
    ByEmail, Session, SignIn, Visitor, may_act_as, members, normalize_email, sign_in,
    tokens::{self, Token},
};

const LIFETIME: Duration = Duration::from_hours(24);

pub(super) fn action() -> Action {
    let create =
        Action::transactional("create-password-reset", "Makes a token that sets someone's password", create_reset);
    create.require(Role::Admin).sensitive().auditing(&["email"])
}

async fn create_reset(cx: Context, ByEmail { email }: ByEmail) -> Result<Token> {
    Ok(Token { token: issue_reset(&mut *cx.tx().await?, cx.requester(), &email).await? })
}

/// Makes the token of a link that sets a new password. It is good once, for a day, and replaces any earlier one.
pub async fn issue_reset(tx: &mut Tx, issuer: &Person, email: &str) -> Result<String> {
    let (person, token) = (members::managed_by(tx, issuer, email).await?, tokens::new_secret());
    if !may_act_as(issuer, &person) {
        return Err(Error::forbidden("only an owner can reset another admin's password"));
    }
    if Person::active(&mut *tx, &person.id).await?.is_none() {
        return Err(Error::conflict(format!("{} was deactivated; reactivate them first", person.email)));
    }
    sql!(
        "INSERT INTO password_resets (person, digest, issued_by, expires_at) VALUES ($1, $2, $3, {now} + $4)
         ON CONFLICT (person) DO UPDATE SET digest = $2, issued_by = $3, expires_at = {now} + $4",
        person.id,
        tokens::digest(&token),
        issuer.id,
        LIFETIME.as_millis() as i64
    )
    .execute(tx)
    .await?;
    Ok(token)
}

impl SignIn {
    /// Replaces a password for someone who knows it, and gives them a new session in place of all that they had.
    pub async fn change_password(
        &self,
        email: &str,
        current: String,
        new: String,
        from: Visitor<'_>,
    ) -> Result<Session> {
        let wrong = || Error::invalid("the current password is wrong; if you have none, ask an admin for a reset link");
        let person = self.verify(email, current, from).await?.ok_or_else(wrong)?.0;
        let hash = self.hash(new).await?;
        let mut tx = self.store.begin().await?;
        replace_password(&mut tx, &person, &hash).await?;
        sign_in::begin_session(tx, person, "change-password").await
    }

    /// Sets a password by the token of a reset link, and signs its owner in.
    pub async fn reset_password(&self, email: &str, password: String, token: &str) -> Result<Session> {
        let (email, hash) = (normalize_email(email)?, self.hash(password).await?);
        let mut tx = self.store.begin().await?;
        let person = Person::active_by_email(&mut tx, &email).await?;
        let query = "DELETE FROM password_resets WHERE person = $1 AND digest = $2 AND expires_at > {now}
                     RETURNING issued_by NOT IN (SELECT id FROM people WHERE id = $1 OR role = 'owner')";
        let used = sql!(query, person.as_ref().map(|it| &it.id), tokens::digest(token)).optional(&mut tx).await?;
        let refusal = || Error::invalid("this link is wrong, used or expired; ask an admin for a new one");
        let (person, is_from_admin) = person.zip(used).ok_or_else(refusal)?;
        replace_password(&mut tx, &person, &hash).await?;
        if is_from_admin {
            sql!("UPDATE passwords SET was_reset_by_admin = TRUE WHERE person = $1", person.id)
                .execute(&mut tx)
                .await?;
        }
        sign_in::begin_session(tx, person, "reset-password").await
    }
}

/// Whoever knew the old password is signed out. Access tokens stay, since programs depend on them.
async fn replace_password(tx: &mut Tx, person: &Person, hash: &str) -> Result<()> {
    let query = "INSERT INTO passwords (person, hash) VALUES ($1, $2) ON CONFLICT (person) DO UPDATE SET hash = $2";
    sql!(query, person.id, hash).execute(tx).await?;
    sql!("DELETE FROM tokens WHERE person = $1 AND kind = 'session'", person.id).execute(tx).await?;
    sql!("DELETE FROM password_resets WHERE person = $1", person.id).execute(tx).await?;
    sql!("DELETE FROM login_failures WHERE email = $1", person.email).execute(tx).await?;
    Ok(())
}
