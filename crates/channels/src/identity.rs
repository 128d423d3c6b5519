//! Who a sender is: the person who linked their account, or the one with their verified address.

use std::time::Duration;

use switchboard_engine::{Person, Result, secret, text};
use switchboard_store::{Store, Tx, sql};

use crate::{notes, platform::Sender};

const TOKEN_BYTES: usize = 16;
const TOKEN_LIFETIME: Duration = Duration::from_mins(10);

pub(crate) async fn person_of(store: &Store, platform: &str, sender: &Sender) -> Result<Option<Person>> {
    let query = "SELECT person FROM platform_links WHERE platform = $1 AND sender = $2";
    match (sql!(query, platform, sender.id).optional::<String>(store).await?, &sender.email) {
        (Some(person), _) => Person::active(store, &person).await,
        (None, Some(email)) => Person::active_by_email(store, email).await,
        (None, None) => Ok(None),
    }
}

/// Only hex digits, which no platform takes for markup.
pub(crate) async fn new_token(tx: &mut Tx, platform: &str, person: &Person) -> Result<String> {
    let token = hex::encode(secret::random::<TOKEN_BYTES>());
    notes::put(tx, &token_key(platform, &token), &person.id, TOKEN_LIFETIME).await?;
    Ok(token)
}

/// The token in `/link TOKEN`. Slack keeps the slash for itself, and `/start` is how a Telegram link opens a chat.
pub(crate) fn token_in(message: &str) -> Option<&str> {
    let mut words = message.split_whitespace().map(|word| word.trim_matches(['`', '*', '.']));
    let (command, token) = (words.next()?.to_lowercase(), words.next()?);
    let is_token = token.len() == TOKEN_BYTES * 2 && token.bytes().all(|it| it.is_ascii_hexdigit());
    (command == "/link" || is_token && matches!(&*command, "link" | "/start")).then_some(token)
}

/// Uses up a token, and links the sender to the person who made it.
pub(crate) async fn redeem(tx: &mut Tx, platform: &str, sender: &Sender, token: &str) -> Result<Option<Person>> {
    let Some(person) = notes::take(tx, &token_key(platform, token)).await? else { return Ok(None) };
    let Some(person) = Person::active(&mut *tx, &person).await? else { return Ok(None) };
    let query = "INSERT INTO platform_links (platform, sender, name, person, created_at) VALUES ($1, $2, $3, $4, {now})
                 ON CONFLICT (platform, sender) DO UPDATE SET name = $3, person = $4, created_at = {now}";
    sql!(query, platform, sender.id, text::one_line(&sender.name, 200), person.id).execute(tx).await?;
    Ok(Some(person))
}

fn token_key(platform: &str, token: &str) -> String {
    format!("link:{platform}:{}", secret::digest(&token.to_lowercase()))
}
