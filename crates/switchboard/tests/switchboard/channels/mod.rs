//! Chat platforms and mail, against fakes that are as strict as the real services.

mod slack;
mod slack_crashes;

use switchboard_testkit::model::{FakeModel, Reply, Request};

/// What the person last wrote, without the context that comes before it.
fn said(request: &Request) -> String {
    request.last_user_text().lines().last().unwrap_or_default().into()
}

/// A model that answers `Re: MESSAGE`.
async fn echo() -> FakeModel {
    FakeModel::start(|request| Reply::text(format!("Re: {}", said(request)))).await
}
