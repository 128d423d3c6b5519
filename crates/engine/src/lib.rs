//! Actions, the executor, the ledger, the journal, the run loop and the queue. Knows no route and no platform.
//!
//! | Module | Job |
//! |---|---|
//! | `action`, `app` | What can be done, and the agent that offers it |
//! | `executor` | The only way to a handler: authorize, validate, gate, run, audit |
//! | `ledger` | The append-only record of each run |
//! | `fold` | Pure views of the ledger: the journal, a model's history, a person's transcript |
//! | `queue` | How runs are submitted, claimed, woken and rescued |
//! | `cluster`, `fence`, `duty` | Signals between nodes; a guard against freezes; when this process may work |
//! | `worker` | The run loop |
//! | `search` | The index of each run's words |
//! | `routine`, `replay` | Runs whose steps are chosen by code, and turns played again from the ledger |
//! | `telemetry` | Metrics and traces |
//! | `visibility` | Who may read a thread, and which runs a model is sent |
//! | `secret`, `scrub` | Making and checking secrets; keeping them out of what is stored or shown |
//! | `web`, `egress` | Requests to other programs; those that must stay on the public internet |

mod action;
mod app;
mod briefing;
mod cluster;
mod duty;
pub mod egress;
mod engine;
mod error;
mod executor;
mod fence;
mod fold;
mod id;
mod keywords;
pub mod ledger;
mod limits;
mod live;
mod notice;
mod outage;
mod paging;
mod person;
mod processor;
mod prompt;
mod question;
mod queue;
mod remote;
mod replay;
mod review;
mod routine;
pub mod scrub;
pub mod search;
pub mod secret;
pub mod telemetry;
pub mod text;
mod thread;
mod tool_search;
mod visibility;
pub mod web;
mod worker;

pub use action::{Action, Context, NoInput, TxGuard, input_from_pairs, parse_input};
pub use app::{App, Readiness};
pub use briefing::{Assignment, Briefer, Briefing};
pub use duty::{Busy, Duty, OnDuty};
pub use engine::{Change, Engine, Letter, Mailbox, ModelSource, SCHEMA};
pub use error::{Error, ErrorKind, Result};
pub use executor::{Called, Invocation, audit::AuditEntry};
pub use fence::Fence;
pub use fold::transcript::{ChatEvent, ChatEventKind, ToolDone, ToolStart};
pub use id::{first_id_at, new_id};
pub use keywords::Keywords;
pub use limits::Limits;
pub use live::Viewer;
pub use outage::Outage;
pub use paging::Paging;
pub use person::{Audience, Person, Role};
pub use processor::{Processor, Tripwire, Verdict};
pub use question::{Answer, Decider, MCP_SURFACE, Question, QuestionKind};
pub use queue::{
    Status,
    node::{Node, NodeOptions},
    restored::end_restored_runs,
    submit::{Submitted, Turn},
};
pub use remote::{ABSENCE, Errand, Progress, RemoteAgent};
pub use replay::{Rehearsal, Replayed};
pub use review::{Approver, Preview, Review};
pub use routine::{Routine, Setback, Shift, Step};
pub use thread::{Feedback, Rating, Thread, ThreadPage, ThreadRun, ThreadView};
