//! Argon2id, off the async threads.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use switchboard_engine::{Error, Result};
use tokio::{sync::Semaphore, task::spawn_blocking};

/// A hash takes 19 MB and a core.
pub(super) const AT_ONCE: usize = 2;

pub(super) async fn hash(password: String) -> Result<String> {
    if !(8..=1024).contains(&password.chars().count()) {
        return Err(Error::invalid("\"password\" must have 8 to 1,024 characters"));
    }
    off_thread(move || hash_here(&password)).await
}

/// Takes as long without a hash as with one, so that the time does not tell who has an account.
pub(super) async fn verify(password: String, hash: Option<String>) -> Result<bool> {
    let verify = move || match hash {
        Some(hash) => {
            let hash = PasswordHash::new(&hash).map_err(Error::other)?;
            Ok(Argon2::default().verify_password(password.as_bytes(), &hash).is_ok())
        }
        None => hash_here(&password).map(|_| false),
    };
    off_thread(verify).await
}

/// The thread holds the permit, since it goes on hashing after a caller has hung up.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    static THREADS: Semaphore = Semaphore::const_new(AT_ONCE);
    let permit = THREADS.acquire().await?;
    spawn_blocking(move || (work(), permit).0).await?
}

fn hash_here(password: &str) -> Result<String> {
    Ok(Argon2::default().hash_password(password.as_bytes()).map_err(Error::other)?.to_string())
}
