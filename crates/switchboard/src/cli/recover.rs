//! `switchboard recover`

use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use switchboard_engine::{AuditEntry, Error, Result};
use switchboard_workspace::people;

use super::Workspace;
use crate::{Switchboard, http::CLI_SURFACE, server};

#[derive(Args)]
pub(super) struct Recover {
    /// Whose password [default: the first owner's]
    email: Option<String>,
    #[command(flatten)]
    workspace: Workspace,
}

impl Recover {
    /// Being able to write to the database is the proof. It works whether or not the server is running.
    pub(super) async fn run(self, program: Switchboard) -> Result<ExitCode> {
        let settings = self.workspace.settings()?;
        let store = server::open_store(&settings, &program.schemas).await?;
        let mut tx = store.begin().await?;
        let person = people::acting_as(&mut tx, self.email.as_deref()).await?;
        if person.id == people::OPERATOR {
            return Err(Error::not_found(
                "this workspace has no owner yet; start the server, and open the link it prints",
            ));
        }
        let token = people::issue_reset(&mut tx, &person, &person.email).await?;
        let entry = AuditEntry {
            person: &person.id,
            surface: CLI_SURFACE,
            app: "",
            action: "create-password-reset",
            input: Some(&json!({"email": person.email})),
            outcome: "succeeded",
            run_id: None,
        };
        entry.record(&mut tx).await?;
        tx.commit().await?;

        let local = format!("http://127.0.0.1:{}", settings.get("PORT").unwrap_or("3000"));
        let base = settings.get("APP_URL").unwrap_or(&local).trim_end_matches('/');
        let email: String = url::form_urlencoded::byte_serialize(person.email.as_bytes()).collect();
        println!("Open this within a day to set a new password for {}:", person.email);
        println!("{base}/console/reset#email={email}&token={token}");
        Ok(ExitCode::SUCCESS)
    }
}
