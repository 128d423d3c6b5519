//! The engine on a real store, with a scripted model and an outside world that can be made to misbehave.

mod approvals;
mod calls;
mod delegation;
mod journal;
mod limits;
mod long_threads;
mod model_failures;
mod outcomes;
mod processors;
mod replay;
mod rig;
mod world;
