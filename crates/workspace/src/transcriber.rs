//! Speech to text, by any server that has OpenAI's `/audio/transcriptions`.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    Url,
    multipart::{Form, Part},
};
use serde_json::Value;
use switchboard_engine::{Error, Result, text, web};

use crate::Settings;

const TIMEOUT: Duration = Duration::from_mins(3);

/// The configured transcription server.
pub struct Transcriber {
    http: reqwest::Client,
    url: Url,
    key: Option<String>,
    model: String,
}

impl Transcriber {
    /// `None` unless `TRANSCRIPTION_BASE_URL` is set. A model provider's key is never borrowed for it.
    pub fn new(settings: &Settings, http: &reqwest::Client) -> Result<Option<Self>> {
        let Some(base) = settings.get("TRANSCRIPTION_BASE_URL") else { return Ok(None) };
        let url = web::url(&format!("{}/audio/transcriptions", base.trim_end_matches('/')));
        let url = url.ok_or_else(|| {
            Error::invalid("TRANSCRIPTION_BASE_URL must be a whole address, such as https://api.openai.com/v1")
        })?;
        let key = settings.get("TRANSCRIPTION_API_KEY").map(Into::into);
        let model = settings.get("TRANSCRIPTION_MODEL").unwrap_or("whisper-1").into();
        Ok(Some(Self { http: http.clone(), url, key, model }))
    }

    /// What is said in `audio`.
    pub async fn transcribe(&self, audio: Bytes) -> Result<String> {
        // OpenAI goes by the file's extension, and browsers record in different containers.
        let extension = match infer::get(&audio).map(|kind| kind.extension()) {
            Some("mkv") => "webm",
            Some("opus") => "ogg",
            Some("m4v") => "mp4",
            Some(known @ ("webm" | "ogg" | "mp4" | "m4a" | "mp3" | "wav" | "flac")) => known,
            _ => return Err(Error::invalid("the body must be a recording: WebM, Ogg, MP4, MP3, WAV or FLAC")),
        };
        let length = audio.len() as u64;
        let file = Part::stream_with_length(audio, length).file_name(format!("speech.{extension}"));
        let form = Form::new().text("model", self.model.clone()).part("file", file);
        let mut request = self.http.post(self.url.clone()).multipart(form).timeout(TIMEOUT);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let unreachable =
            |error| Error::unavailable(Error::from(error).context("cannot reach the transcription server"));
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        let body: Value = response.json().await.unwrap_or_default();
        if let Some(said) = body["text"].as_str().filter(|_| status.is_success()) {
            return Ok(said.trim().into());
        }
        // The message for a wrong key quotes part of it.
        let reason = match status.as_u16() {
            401 | 403 => "check TRANSCRIPTION_API_KEY",
            _ => body["error"]["message"].as_str().unwrap_or("check TRANSCRIPTION_BASE_URL and TRANSCRIPTION_MODEL"),
        };
        Err(Error::unavailable(format!("the transcription server answered {status}: {}", text::one_line(reason, 300))))
    }
}
