//! Saved channels and addresses. They are the only places to which an agent can send unasked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use switchboard_engine::{Action, Approver, Context, Error, NoInput, Preview, Result, Review, Role, new_id, text};
use switchboard_store::{Target, Tx, sql};
use switchboard_workspace::policy;

use crate::{Channels, platform::Kind};

/// Destinations in a workspace.
const LIMIT: u32 = 500;

pub(super) fn actions(channels: &Channels) -> [Action; 4] {
    let upsert = Action::transactional("upsert-destination", "Saves a channel or an address under a name", upsert);
    let delete = Action::transactional("delete-destination", "Deletes a saved destination", delete);
    [
        upsert.reviewed(|cx, tx, input| Box::pin(review_upsert(cx, tx, input))).require(Role::Admin).unlisted(),
        delete.reviewed(|_, tx, input| Box::pin(review_delete(tx, input))).require(Role::Admin).unlisted(),
        Action::read("list-destinations", "Lists the saved channels and addresses", list).unlisted(),
        Action::transactional(
            "send-platform-message",
            "Sends a message to a saved destination",
            channels.handler(send),
        )
        .unlisted(),
    ]
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Destination {
    id: String,
    name: String,
    platform: String,
    destination: String,
    updated_at: i64,
}

impl Destination {
    async fn find(from: impl Into<Target<'_>>, id_or_name: &str) -> Result<Option<Self>> {
        let query = "SELECT id, name, platform, destination, updated_at FROM destinations
                     WHERE id = $1 OR LOWER(name) = LOWER($1) ORDER BY id = $1 DESC";
        Ok(sql!(query, id_or_name.trim()).optional(from).await?)
    }

    async fn get(from: impl Into<Target<'_>>, id_or_name: &str) -> Result<Self> {
        let missing = || {
            Error::not_found(format!("there is no destination {id_or_name:?}; list-destinations has the saved ones"))
        };
        Self::find(from, id_or_name).await?.ok_or_else(missing)
    }

    fn place(&self) -> String {
        format!("{}: {}", self.platform, self.destination)
    }
}

#[derive(Serialize, JsonSchema)]
struct Destinations {
    destinations: Vec<Destination>,
}

async fn list(cx: Context, _: NoInput) -> Result<Destinations> {
    let query = "SELECT id, name, platform, destination, updated_at FROM destinations ORDER BY name";
    Ok(Destinations { destinations: sql!(query).all(cx.store()).await? })
}

#[derive(Deserialize, JsonSchema)]
struct Upsert {
    /// One that has this name is replaced.
    #[schemars(length(max = 100))]
    name: String,
    /// `slack`, `email`, `telegram` or `whatsapp`.
    platform: String,
    /// A channel's or a chat's id, a mail address, or a phone number.
    #[schemars(length(max = 300))]
    destination: String,
}

impl Upsert {
    fn checked(self) -> Result<Self> {
        let (name, destination) = (text::one_line(&self.name, usize::MAX), self.destination.trim().to_owned());
        if name.is_empty() {
            return Err(Error::invalid("the name is empty"));
        }
        (Kind::named(&self.platform).map_err(Error::invalid)?.destination)(&destination)?;
        Ok(Self { name, destination, ..self })
    }
}

/// A destination is a way out for data, so one that a model chose waits for a person even with the policy off.
async fn review_upsert(cx: &Context, tx: &mut Tx, input: Upsert) -> Result<Review> {
    let Upsert { name, platform, destination } = input.checked()?;
    let approver = match policy::approver(tx).await? {
        Approver::Nobody if cx.thread_id().is_some() => Approver::Admin,
        approver => approver,
    };
    let before = Destination::find(&mut *tx, &name).await?.as_ref().map(Destination::place);
    if before.is_none() && sql!("SELECT COUNT(*) FROM destinations").one::<u32>(tx).await? >= LIMIT {
        return Err(Error::too_large(format!("a workspace can have {LIMIT} destinations; delete one first")));
    }
    let preview = Preview {
        title: format!("Save the destination {name}"),
        before,
        after: Some(format!("{platform}: {destination}")),
    };
    Ok(Review { preview, approver })
}

async fn upsert(cx: Context, input: Upsert) -> Result<Destination> {
    let (Upsert { name, platform, destination }, mut tx) = (input.checked()?, cx.tx().await?);
    let id = Destination::find(&mut tx, &name).await?.map_or_else(new_id, |earlier| earlier.id);
    let query = "INSERT INTO destinations (id, name, platform, destination, updated_at) VALUES ($1, $2, $3, $4, {now})
                 ON CONFLICT (id) DO UPDATE SET name = $2, platform = $3, destination = $4, updated_at = {now}
                 RETURNING id, name, platform, destination, updated_at";
    Ok(sql!(query, id, name, platform, destination).one(&mut tx).await?)
}

#[derive(Deserialize, JsonSchema)]
struct ById {
    /// Its id or its name.
    id: String,
}

async fn review_delete(tx: &mut Tx, input: ById) -> Result<Review> {
    let (approver, found) = (policy::approver(tx).await?, Destination::get(tx, &input.id).await?);
    let preview =
        Preview { title: format!("Delete the destination {}", found.name), before: Some(found.place()), after: None };
    Ok(Review { preview, approver })
}

async fn delete(cx: Context, input: ById) -> Result<Destination> {
    let mut tx = cx.tx().await?;
    let found = Destination::get(&mut tx, &input.id).await?;
    sql!("DELETE FROM destinations WHERE id = $1", found.id).execute(&mut tx).await?;
    Ok(found)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Send {
    /// A destination's id or name.
    destination_id: String,
    /// Markdown.
    #[schemars(length(max = 100_000))]
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct Queued {
    /// The name of the destination, to which the message is now on its way.
    queued: String,
}

/// The message commits with the call's result, so a crash cannot make a run send it twice.
async fn send(channels: Channels, cx: Context, input: Send) -> Result<Queued> {
    if input.text.trim().is_empty() {
        return Err(Error::invalid("the text is empty"));
    }
    let found = Destination::get(cx.store(), &input.destination_id).await?;
    channels.0.connections.get(&found.platform).await?;
    let address = (Kind::named(&found.platform)?.destination)(&found.destination)?;
    channels.0.outbox.send(&mut *cx.tx().await?, &address, &input.text).await?;
    Ok(Queued { queued: found.name })
}
