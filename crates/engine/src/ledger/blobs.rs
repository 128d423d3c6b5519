//! Content that is kept beside the ledger: attachments, and results too large to show whole.

use std::sync::LazyLock;

use base64::prelude::*;
use bytes::Bytes;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use switchboard_model::Part;
use switchboard_store::{Name, Store, Tx, sql};

use super::Attachment;
use crate::{
    Action, Context, Error, Person, Result, limits, new_id, scrub, takes_part_in, text, visibility::is_known_to,
};

/// Bytes in one attachment.
pub const ATTACHMENT_BYTES: usize = 10 << 20;

const JSON: &str = "application/json";
const TEXT: &str = "text/plain";

/// The tool that pages through a blob. A model is offered it once its history holds a preview.
pub(crate) static READ_RESULT: LazyLock<Action> =
    LazyLock::new(|| Action::read("read-result", "Reads on in a result or file that was cut short", read_result));

/// Stored content.
#[derive(Debug, Clone, Deserialize)]
pub struct Blob {
    /// An attachment's name, or the name of the action that gave a result.
    pub name: String,
    /// Its media type.
    pub media_type: String,
    /// Its bytes.
    pub content: Bytes,
}

impl Blob {
    /// A result as the model reads it. Past the limit it is cut, and so is no longer JSON.
    pub(crate) fn of_result(action: &str, result: &Value, content: &str) -> Self {
        let is_json = !result.is_string() && content.len() <= limits::RESULT_BYTES && !limits::is_too_deep(result);
        let content = text::shorten(content, limits::RESULT_BYTES).into_owned().into();
        Self { name: action.into(), media_type: if is_json { JSON } else { TEXT }.into(), content }
    }

    pub(crate) async fn insert(&self, tx: &mut Tx, id: &str, root_id: Option<&str>, owner: &str) -> Result<()> {
        sql!(
            "INSERT INTO blobs (id, root_id, owner, name, media_type, created_at, content)
             VALUES ($1, $2, $3, $4, $5, {now}, $6)",
            id,
            root_id,
            owner,
            self.name,
            self.media_type,
            self.content[..]
        )
        .execute(tx)
        .await?;
        Ok(())
    }

    /// The blob with this id, if it is the person's own or part of their thread.
    pub async fn read(store: &Store, reader: &Person, id: &str) -> Result<Self> {
        let query = concat!(
            "SELECT b.name, b.media_type, b.content
             FROM blobs b LEFT JOIN runs r ON r.id = b.root_id LEFT JOIN threads t ON t.id = r.thread_id
             WHERE b.id = $1 AND (b.owner = $2 OR r.audience = 'shared' AND ",
            takes_part_in!("t", "$2"),
            ")"
        );
        sql!(query, id, reader.id).slow().optional(store).await?.ok_or_else(|| missing(id))
    }

    /// A stored result, as JSON.
    pub fn into_result(self) -> Result<Value> {
        match self.media_type.as_str() {
            JSON => Ok(serde_json::from_slice(&self.content)?),
            _ => Ok(String::from_utf8_lossy(&self.content).into()),
        }
    }

    async fn unchecked(store: &Store, id: &str) -> Result<Self> {
        Ok(sql!("SELECT name, media_type, content FROM blobs WHERE id = $1", id).slow().one(store).await?)
    }
}

/// Keeps a file for a message to name. Its type is read from its content: an image, a PDF, or UTF-8 text.
pub async fn upload(tx: &mut Tx, owner: &Person, name: &str, content: Bytes) -> Result<Attachment> {
    let name = text::one_line(name, 200);
    if content.len() > ATTACHMENT_BYTES {
        return Err(Error::too_large(format!("{name} is over the limit of {} MB", ATTACHMENT_BYTES >> 20)));
    }
    // Text goes before images, whose signatures are letters that it can hold too: "GIFT" starts as a GIF does.
    let media_type = match infer::get(&content).map(|kind| kind.mime_type()) {
        Some(pdf @ "application/pdf") => pdf,
        _ if content.is_empty() => return Err(Error::invalid(format!("{name} is empty"))),
        _ if str::from_utf8(&content).is_ok_and(|text| !text.contains('\0')) => TEXT,
        Some(image @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp")) => image,
        _ => return Err(Error::invalid(format!("{name} is not a PNG, JPEG, GIF or WebP image, a PDF, or UTF-8 text"))),
    };
    let content = match str::from_utf8(&content) {
        Ok(text) if media_type == TEXT => scrub::text(text).into_owned().into(),
        _ => content,
    };
    let attachment = Attachment { id: new_id(), name: name.clone(), media_type: media_type.into() };
    Blob { name, media_type: media_type.into(), content }.insert(tx, &attachment.id, None, &owner.id).await?;
    Ok(attachment)
}

/// Makes an upload part of a run, so that it lives as long as that run's thread.
pub(crate) async fn attach(tx: &mut Tx, id: &str, owner: &Person, root_id: &str) -> Result<Attachment> {
    let query = "UPDATE blobs SET root_id = $3 WHERE id = $1 AND owner = $2 AND root_id IS NULL
                 RETURNING id, name, media_type";
    let attachment = sql!(query, id, owner.id, root_id).optional(tx).await?;
    attachment.ok_or_else(|| Error::invalid(format!("there is no unsent upload {id:?}; attach the file again")))
}

pub(crate) async fn result(store: &Store, call_id: &str) -> Result<Value> {
    Blob::unchecked(store, call_id).await?.into_result()
}

/// An attachment as a model is sent it, and whether that is only a preview.
pub(crate) async fn as_part(store: &Store, id: &str, page_bytes: usize) -> Result<(Part, bool)> {
    let Blob { name, media_type, content } = Blob::unchecked(store, id).await?;
    if media_type != TEXT {
        return Ok((Part::File { name, media_type, base64: BASE64_STANDARD.encode(content).into() }, false));
    }
    let content = String::from_utf8_lossy(&content);
    let file = text::prompt_block("file", &format!("Name: {name}\n\n{}", page(id, &content, 0, page_bytes)));
    Ok((Part::Text(file), content.len() > page_bytes))
}

/// One page of `content`, which says how to get the next.
pub(crate) fn page(id: &str, content: &str, offset: usize, page_bytes: usize) -> String {
    let start = content.floor_char_boundary(offset);
    let end = content.floor_char_boundary(start + page_bytes);
    let (page, total) = (&content[start..end], content.len());
    if end == total {
        return page.into();
    }
    format!(
        "{page}\n[Cut at byte {end} of {total}. For more, call read-result with {{\"id\":\"{id}\",\"offset\":{end}}}]"
    )
}

#[derive(Deserialize, JsonSchema)]
struct ReadResult {
    id: String,
    /// The byte to start from.
    #[serde(default)]
    offset: usize,
}

/// Only what this conversation was given, so that nothing private reaches a shared one.
async fn read_result(cx: Context, input: ReadResult) -> Result<String> {
    let query = concat!(
        "SELECT b.content FROM blobs b JOIN runs r ON r.id = b.root_id
         WHERE b.id = $1 AND (r.id = $2 OR r.thread_id = $3 AND ",
        is_known_to!("r", "$4", "$5"),
        ")"
    );
    let content = sql!(query, input.id, cx.run_id(), cx.thread_id(), Name(cx.audience()), cx.requester().id)
        .slow()
        .optional::<Bytes>(cx.store())
        .await?;
    let content = content.ok_or_else(|| missing(&input.id))?;
    let window = cx.engine().model(cx.requester(), cx.agent.as_deref()).await?.context_window();
    // Room for the line that follows, or the page would itself be stored.
    let page_bytes = limits::page_bytes(window) - 200;
    Ok(page(&input.id, &String::from_utf8_lossy(&content), input.offset, page_bytes))
}

fn missing(id: &str) -> Error {
    Error::not_found(format!("there is no stored result or file {id:?}"))
}
