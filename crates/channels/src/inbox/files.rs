//! The files that came with a message. They are fetched only for someone who is known.

use bytes::Bytes;
use switchboard_engine::{Error, ErrorKind, Person, Result, ledger::blobs};
use switchboard_store::Tx;

use super::Reading;
use crate::{
    notice,
    platform::{Attempt, Failure, File, Source},
};

/// Files that one message can bring.
const LIMIT: usize = 10;
/// Tries of a download before the sender is told that it failed.
const TRIES: u32 = 4;

#[derive(Default)]
pub(super) struct Files {
    fetched: Vec<(String, Bytes)>,
    /// What was said in voice notes.
    pub(super) spoken: String,
    /// What to tell the sender about the others.
    pub(super) problems: Vec<String>,
}

impl Reading<'_> {
    pub(super) async fn fetch(&self, files: &[File]) -> Result<Files> {
        let mut result = Files::default();
        for file in files.iter().take(LIMIT) {
            let content = match &file.source {
                Source::Here(content) => Ok(content.clone()),
                Source::Remote(locator) => self.platform.download(locator).await,
            };
            let taken = match content {
                Ok(audio) if file.is_speech => self.transcribe(audio).await.map(|words| result.spoken.push_str(&words)),
                content => content.map(|content| result.fetched.push((file.name.clone(), content))),
            };
            match taken {
                Ok(()) => {}
                Err(failure) if matches!(failure, Failure::Refused(_)) || self.row.attempts + 1 >= TRIES => {
                    result.problems.push(notice::unreadable(&file.name, &failure.to_string()));
                }
                Err(failure) => return Err(Error::other(failure)),
            }
        }
        if files.len() > LIMIT {
            result.problems.push(format!("I read only the first {LIMIT} of these {} files.", files.len()));
        }
        Ok(result)
    }

    async fn transcribe(&self, audio: Bytes) -> Attempt<String> {
        let transcriber =
            self.channels.0.transcriber.as_ref().ok_or_else(|| Failure::Refused(notice::NO_TRANSCRIPTION.into()))?;
        transcriber.transcribe(audio).await.map_err(|error| match error.kind() {
            ErrorKind::Invalid => Failure::Refused("its audio format is not one that I can transcribe".into()),
            _ => Failure::Unavailable(error.to_string()),
        })
    }
}

impl Files {
    /// Stores those that a model can read, and returns their ids.
    pub(super) async fn upload(&mut self, tx: &mut Tx, owner: &Person) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for (name, content) in self.fetched.drain(..) {
            match blobs::upload(tx, owner, &name, content).await {
                Ok(attachment) => ids.push(attachment.id),
                Err(error) if error.is_refusal() => {
                    self.problems.push(notice::unreadable(&name, &error.to_string().replacen(&name, "it", 1)));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(ids)
    }
}
