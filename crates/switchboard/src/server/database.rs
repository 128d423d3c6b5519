//! Where a workspace's database is, and which tables it has.

use std::{fs::DirBuilder, os::unix::fs::DirBuilderExt};

use switchboard_channels as channels;
use switchboard_engine::{Error, Result};
use switchboard_protocols::{mcp, oauth};
use switchboard_store::{Location, Schema, Store};
use switchboard_workspace::{self as workspace, Settings};

/// Opens the workspace's database, and brings its tables up to date.
pub(crate) async fn open_store(settings: &Settings, own_schemas: &[Schema]) -> Result<Store> {
    let store = open_as_it_is(settings).await?;
    store.migrate(&schemas(own_schemas)).await?;
    Ok(store)
}

/// Makes the data folder and a SQLite file if they are missing, and no table.
pub(crate) async fn open_as_it_is(settings: &Settings) -> Result<Store> {
    let data_dir = settings.data_dir();
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&data_dir);
    made.map_err(|error| Error::invalid(format!("cannot make the data folder {}: {error}", data_dir.display())))?;
    Ok(Store::open(&location(settings)?).await?)
}

pub(crate) fn location(settings: &Settings) -> Result<Location> {
    match settings.get("DATABASE_URL") {
        Some(url) => Ok(Location::parse(url, settings.dir())?),
        None => Ok(Location::Sqlite(settings.data_dir().join("switchboard.db"))),
    }
}

/// The server's tables, and then the program's.
pub(crate) fn schemas(own: &[Schema]) -> Vec<Schema> {
    let of_protocols = [mcp::server::SCHEMA, oauth::SCHEMA];
    [&[switchboard_engine::SCHEMA], workspace::SCHEMAS, &[channels::SCHEMA], &of_protocols, own].concat()
}
