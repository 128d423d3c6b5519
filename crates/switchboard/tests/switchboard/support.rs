//! The servers that these tests start.

use switchboard_testkit::{database::Database, model::FakeModel, server::Server, sink::Sink};

/// `switchboard`, in an empty workspace.
pub(crate) fn switchboard() -> Server {
    Server::new(env!("CARGO_BIN_EXE_switchboard"))
}

/// `notes`, with no model.
pub(crate) fn notes() -> Server {
    Server::built("notes")
}

/// `notes`, with a model and somewhere to send mail.
pub(crate) fn notes_with(database: &Database, model: &FakeModel, sink: &Sink) -> Server {
    notes().with_env(model.env()).with_env([("DATABASE_URL", database.url()), ("EMAIL_SINK_URL", sink.url())])
}
