//! An agent server: one durable agent in front of all your apps.
//!
//! A program made with this library gets the HTTP API, sign-in, chat platforms, durable resume and every command of the
//! `switchboard` binary.
//!
//! ```no_run
//! use switchboard::{Action, App, Context, NoInput, Result, Switchboard};
//!
//! async fn whoami(cx: Context, _: NoInput) -> Result<String> {
//!     Ok(cx.requester().email.clone())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     let app = App::new("hello").with_action(Action::read("whoami", "Says who is asking", whoami));
//!     Switchboard::app(app).run()
//! }
//! ```

mod bundle;
mod cli;
mod drill;
mod http;
mod monitoring;
mod program;
mod request_driven;
mod runtime;
mod server;
mod typescript;
mod upkeep;

/// The allocator that the `switchboard` binary uses.
pub use mimalloc::MiMalloc as Allocator;
pub use program::Switchboard;
pub use switchboard_engine::{
    Action, App, Approver, Audience, Context, Decider, Error, ErrorKind, NoInput, Person, Preview, Processor, Result,
    Review, Role, Tripwire, Verdict,
};
pub use switchboard_model::Call;
pub use switchboard_store::{Json, Schema, Tx, sql};
pub use switchboard_workspace::{Settings, policy::approver as approval_policy};
