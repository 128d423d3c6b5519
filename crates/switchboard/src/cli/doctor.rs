//! `switchboard doctor`
//!
//! It starts no node, migrates nothing and saves no key. What a check would have to make goes to a scratch folder.

use std::{fmt::Display, path::Path, process::ExitCode, time::Duration};

use clap::Args;
use switchboard_channels::check_platforms;
use switchboard_engine::{Error, Result, scrub, web};
use switchboard_store::{Error as StoreError, Location, Schema, Store, sql};
use switchboard_workspace::{
    Settings,
    console::try_model,
    models::Models,
    people::Oidc,
    vault::{Vault, master_key_source},
};

use super::{Workspace, follow::printable};
use crate::{Switchboard, bundle, http::PREFIX, server};

/// A local model may have to be read from disk first.
const MODEL_PATIENCE: Duration = Duration::from_mins(5);
const URL_PATIENCE: Duration = Duration::from_secs(15);
const LEAST_FREE_MB: u64 = 100;

#[derive(Args)]
pub(super) struct Doctor {
    #[command(flatten)]
    workspace: Workspace,
}

/// Prints each finding as it comes.
#[derive(Default)]
struct Report {
    failures: usize,
}

impl Doctor {
    pub(super) async fn run(self, program: Switchboard) -> Result<ExitCode> {
        let (settings, scratch, http) = (self.workspace.settings()?, tempfile::tempdir()?, server::http_client()?);
        let (schemas, mut report) = (server::schemas(&program.schemas), Report::default());
        let in_scratch = settings.clone().with("DATA_DIR", scratch.path().display().to_string());

        report.add("Settings", check_settings(&settings, &http), "Correct it in the environment, or in .env.");
        let (store, found) = match check_database(&settings, &schemas).await {
            Ok((store, found)) => (store, Ok(found)),
            Err(error) => (None, Err(error)),
        };
        report.add(
            "Database",
            found,
            "Check DATABASE_URL and that its server is up, or restore a backup into a new one.",
        );

        // With no vault to read, the other checks go on with what the environment sets.
        let empty = Store::open(&Location::Sqlite(scratch.path().join("empty.db"))).await?;
        empty.migrate(&schemas).await?;
        let (vault, source) =
            (Vault::inspect(store.as_ref().unwrap_or(&empty), &settings).await, master_key_source(&settings));
        let found = match &vault {
            Ok(_) if Path::new(&source).is_absolute() && !Path::new(&source).exists() => {
                Ok(format!("the first start makes {source}"))
            }
            Ok(_) if store.is_none() => Ok(format!("{source} holds a key")),
            Ok(_) => Ok(format!("{source} opens every secret")),
            Err(error) => Err(error.clone()),
        };
        report.add(
            "Master key",
            found,
            "Put back the key that the vault was saved with. Until then, its secrets are not tried.",
        );
        let vault = match vault {
            Ok(vault) => vault,
            Err(_) => Vault::without_key(&empty, &settings).await?,
        };

        let fix = "Set a provider's key in the environment, or connect a model in the console.";
        report.add("Model", check_model(&vault, &http).await, fix);
        check_public_url(&mut report, &settings, store.as_ref(), &http).await;

        let platforms = check_platforms(&vault, http).await?;
        if platforms.is_empty() {
            report.note("Platforms", "none is connected");
        }
        for (title, found) in platforms {
            report.add(title, found, "Correct its settings in the environment, or under Settings → Messaging.");
        }
        match async { program.into_lineup(&settings)?.check(&in_scratch, &vault, bundle::adapter).await }.await {
            Ok(apps) => apps.into_iter().for_each(|(id, found)| {
                let fix = format!("Check apps/{id}/app.toml, and that what it names is running.");
                report.add(&format!("App {id}"), found, &fix);
            }),
            Err(error) => report.add("Apps", Err(error), "Correct the workspace's folder or its settings."),
        }

        match report.failures {
            0 => println!("\nAll is well."),
            1 => println!("\n1 check failed."),
            count => println!("\n{count} checks failed."),
        }
        Ok(if report.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

impl Report {
    fn add(&mut self, subject: &str, found: Result<String>, fix: &str) {
        match found {
            Ok(found) => print_line("ok", subject, found),
            Err(error) => {
                self.failures += 1;
                print_line("FAIL", subject, format!("{error}\nFix: {fix}"));
            }
        }
    }

    /// Something that is neither right nor wrong.
    fn note(&self, subject: &str, found: impl Display) {
        print_line("note", subject, found);
    }
}

fn print_line(mark: &str, subject: &str, found: impl Display) {
    let line = format!("{mark:<5} {subject}: {found}");
    println!("{}", printable(&scrub::text(&line)).replace('\n', "\n      "));
}

fn check_settings(settings: &Settings, http: &reqwest::Client) -> Result<String> {
    server::Config::read(settings)?;
    Oidc::from_settings(settings, String::new(), http.clone())?;
    Ok(format!("read for {}", settings.dir().display()))
}

/// Also returns the database, if it has its tables.
async fn check_database(settings: &Settings, schemas: &[Schema]) -> Result<(Option<Store>, String)> {
    let location = server::location(settings)?;
    let name = match &location {
        Location::Postgres(_) => "PostgreSQL".into(),
        Location::Sqlite(path) if !path.exists() => {
            return Ok((None, format!("the first start makes {}", path.display())));
        }
        Location::Sqlite(path) => {
            let disk = rustix::fs::statvfs(path)?;
            match (disk.f_bavail * disk.f_frsize) >> 20 {
                free @ ..LEAST_FREE_MB => {
                    return Err(Error::unavailable(format!(
                        "the disk of {} has {free} MB left; make room",
                        path.display()
                    )));
                }
                free => format!("{}, with {free} MB free", path.display()),
            }
        }
    };
    let store = Store::open(&location).await?;
    let has_tables = if store.is_shared() {
        sql!("SELECT to_regclass('schema_versions') IS NOT NULL").one(&store).await?
    } else {
        match sql!("PRAGMA quick_check(1)").slow().one::<String>(&store).await? {
            verdict if verdict == "ok" => {}
            damage => return Err(Error::unavailable(format!("it is damaged: {damage}"))),
        }
        sql!("SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'schema_versions')").one::<bool>(&store).await?
    };
    if !has_tables {
        return Ok((None, format!("{name}; the first start makes its tables")));
    }
    let mut pending = 0;
    for schema in schemas {
        let found = sql!("SELECT version FROM schema_versions WHERE name = $1", schema.name).optional(&store).await?;
        pending += schema.after(found.unwrap_or(0))?.len();
    }
    let state =
        if pending == 0 { "its tables are up to date" } else { "the next start migrates it, so back it up first" };
    Ok((Some(store), format!("{name}; {state}")))
}

async fn check_model(vault: &Vault, http: &reqwest::Client) -> Result<String> {
    let model = Models::new(vault, http.clone()).current().await?;
    let tried = tokio::time::timeout(MODEL_PATIENCE, try_model(&*model)).await;
    tried
        .unwrap_or_else(|_| Err(Error::unavailable("it did not answer")))
        .map_err(|error| error.context(model.id()))?;
    Ok(format!("{} answers", model.id()))
}

async fn check_public_url(report: &mut Report, settings: &Settings, store: Option<&Store>, http: &reqwest::Client) {
    const SUBJECT: &str = "Public address";
    let fix = "Set APP_URL to the https address that people use, and have your proxy pass it on to HOST and PORT.";
    let url = match server::public_url(settings) {
        Ok(Some(url)) => url,
        Ok(None) => {
            return report.note(SUBJECT, "APP_URL is not set; webhooks, links and MCP clients elsewhere need it");
        }
        Err(error) => return report.add(SUBJECT, Err(error), fix),
    };
    if !web::is_confidential(&url) {
        return report.add(SUBJECT, Err(Error::invalid(format!("{url} would carry passwords unencrypted"))), fix);
    }
    let health = http.get(server::below(&url, &format!("{PREFIX}/health"))).timeout(URL_PATIENCE);
    let reached = async {
        let response = health.send().await?;
        let status = response.status();
        match response.json::<serde_json::Value>().await {
            Ok(body) if status == 200 && body["status"] == "ok" => Ok(format!("{url} reaches a server")),
            _ => Err(Error::unavailable(format!("something else answers there, with {status}"))),
        }
    };
    match reached.await {
        Err(_) if !is_served(store).await => {
            report.note(SUBJECT, format!("no server is running, so none answers at {url}"))
        }
        found => report.add(SUBJECT, found.map_err(|error| error.context(&url)), fix),
    }
}

async fn is_served(store: Option<&Store>) -> bool {
    match store {
        Some(store) if store.is_shared() => {
            sql!("SELECT EXISTS (SELECT 1 FROM nodes WHERE expires_at > {now})").one(store).await.unwrap_or(false)
        }
        Some(store) => matches!(store.announce(0).await, Err(StoreError::InUse(_))),
        None => false,
    }
}
