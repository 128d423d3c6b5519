//! Files and recordings. Each is the whole body of its request.

use axum::{
    Json,
    extract::{DefaultBodyLimit, rejection::BytesRejection},
    http::header,
    response::IntoResponse,
    routing::{get, post},
};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use switchboard_engine::{
    Error, Result,
    ledger::{
        Attachment,
        blobs::{self, ATTACHMENT_BYTES, Blob},
    },
};

use crate::http::{
    HttpResult, Routes, State,
    caller::Caller,
    extract::{Id, Query, within},
};

/// What OpenAI's transcription takes.
const RECORDING_BYTES: usize = 25 << 20;

pub(super) fn routes() -> Routes {
    Routes::new()
        .route("/agent-chat/attachments", post(upload).layer(DefaultBodyLimit::max(ATTACHMENT_BYTES)))
        .route("/agent-chat/attachments/{id}", get(download))
        .route("/transcribe-voice", post(transcribe).layer(DefaultBodyLimit::max(RECORDING_BYTES)))
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

async fn upload(
    server: State,
    caller: Caller,
    Query(Named { name }): Query<Named>,
    body: Result<Bytes, BytesRejection>,
) -> HttpResult<Json<Attachment>> {
    let content = within("file", ATTACHMENT_BYTES, body)?;
    let mut tx = server.engine.store().begin().await?;
    let attachment = blobs::upload(&mut tx, &caller.person, &name, content).await?;
    tx.commit().await?;
    Ok(Json(attachment))
}

/// The content is a person's, so a browser must never run it as a page of this origin.
async fn download(server: State, caller: Caller, Id { id }: Id) -> HttpResult<impl IntoResponse> {
    let Blob { media_type, content, .. } = Blob::read(server.engine.store(), &caller.person, &id).await?;
    let guards = [
        (header::CONTENT_DISPOSITION, "attachment"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "private, max-age=3600"),
    ];
    Ok((guards, [(header::CONTENT_TYPE, media_type)], content))
}

async fn transcribe(server: State, _: Caller, body: Result<Bytes, BytesRejection>) -> HttpResult<Json<Value>> {
    let transcriber = server.drop_in.transcriber.as_ref();
    let transcriber =
        transcriber.ok_or_else(|| Error::not_found("transcription is off; set TRANSCRIPTION_BASE_URL"))?;
    Ok(Json(json!({"text": transcriber.transcribe(within("file", RECORDING_BYTES, body)?).await?})))
}
