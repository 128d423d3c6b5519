//! The apps of a workspace folder, and Dispatch in front of them.

mod dispatch;
mod folder;
mod manifest;
mod sql;

use std::path::Path;

pub use dispatch::DISPATCH;
use folder::Folder;
use switchboard_engine::{App, Result};

/// Reads the apps under `workspace/apps`. Dispatch comes first, whether or not it has a folder.
pub async fn load(workspace: &Path) -> Result<Vec<App>> {
    let mut folders = folder::read_all(workspace)?;
    let dispatch = folders.extract_if(.., |folder| folder.id == DISPATCH).next();
    let mut apps = futures::future::try_join_all(folders.iter().map(build)).await?;
    let dispatch = build(&dispatch.unwrap_or_else(|| Folder::absent(workspace, DISPATCH))).await?;
    apps.insert(0, dispatch::route(dispatch, &apps));
    Ok(apps)
}

async fn build(folder: &Folder) -> Result<App> {
    let app = folder.app();
    match &folder.manifest.sql {
        Some(url) => sql::equip(app, folder, url).await,
        None => Ok(app),
    }
}
