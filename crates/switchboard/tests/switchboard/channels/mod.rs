//! Chat platforms and mail, against fakes that are as strict as the real services.

mod dkim;
mod email;
mod outside;
mod people;
mod settings;
mod slack;
mod slack_crashes;
mod suite;
mod surfaces;
mod telegram;
mod whatsapp;

use switchboard_testkit::model::{FakeModel, Reply, Request};

/// As much of an image as the server looks at.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

/// What the person last wrote, without the context that comes before it.
fn said(request: &Request) -> String {
    request.last_user_text().lines().last().unwrap_or_default().into()
}

/// A model that answers `Re: MESSAGE`.
async fn echo() -> FakeModel {
    FakeModel::start(|request| Reply::text(format!("Re: {}", said(request)))).await
}
