//! The routes that only the drop-in agent needs.

mod origins;
mod tab;
mod terminal;
mod uploads;

use std::net::SocketAddr;

use origins::AllowedOrigins;
use switchboard_engine::Result;
use switchboard_workspace::{Settings, Transcriber};
pub(super) use tab::BrowserTab;
use terminal::Terminal;

use super::Routes;

/// What the operator has turned on for it.
pub(crate) struct DropIn {
    pub(super) origins: AllowedOrigins,
    transcriber: Option<Transcriber>,
    terminal: Option<Terminal>,
}

impl DropIn {
    pub(crate) fn new(settings: &Settings, http: &reqwest::Client, is_dev: bool, address: SocketAddr) -> Result<Self> {
        Ok(Self {
            origins: AllowedOrigins::new(settings)?,
            transcriber: Transcriber::new(settings, http)?,
            terminal: is_dev.then(|| Terminal::new(settings, address)).transpose()?,
        })
    }
}

pub(super) fn routes() -> Routes {
    tab::routes().merge(uploads::routes()).merge(terminal::routes())
}
