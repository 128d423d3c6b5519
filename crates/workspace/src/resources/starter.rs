//! The workspace's own list, and the starter pack: five files that most teams want.

use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Action, Approver, Context, NoInput, Preview, Result, Review, Role};
use switchboard_store::Tx;

use super::{Change, Edit, Place, Reach, Resources, Scope, Version};
use crate::policy;

const PACK: [(&str, &str); 5] = [
    ("context/company.md", include_str!("starter/company.md")),
    ("context/brand.md", include_str!("starter/brand.md")),
    ("context/messaging.md", include_str!("starter/messaging.md")),
    ("instructions/guardrails.md", include_str!("starter/guardrails.md")),
    ("skills/company-voice/SKILL.md", include_str!("starter/company-voice.md")),
];

const WORKSPACE: Place = Place { scope: Scope::Workspace, holder: "" };

pub(super) fn actions(resources: &Resources) -> Vec<Action> {
    let (resources, reviewer) = (resources.clone(), resources.clone());
    let about = "Adds the starter files that are missing, and overwrites none";
    let restore = Action::transactional("restore-starter-workspace-resources", about, move |cx, _: NoInput| {
        restore(resources.clone(), cx)
    });
    vec![
        Action::read("list-workspace-resources", "Lists the workspace's files, whichever apps receive them", list)
            .hidden(),
        restore
            .reviewed(move |_, tx, _: NoInput| Box::pin(review(reviewer.clone(), tx)))
            .require(Role::Admin)
            .unlisted(),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    resources: Vec<Version>,
    starter: Vec<StarterFile>,
}

#[derive(Serialize, JsonSchema)]
struct StarterFile {
    path: &'static str,
    exists: bool,
}

async fn list(cx: Context, _: NoInput) -> Result<Listing> {
    let mut resources = WORKSPACE.list(cx.store()).await?;
    resources.retain(|it| !it.deleted);
    let starter = PACK.map(|(path, _)| StarterFile { path, exists: resources.iter().any(|it| it.path == path) });
    Ok(Listing { resources, starter: starter.into() })
}

async fn missing(tx: &mut Tx) -> Result<Vec<(&'static str, &'static str)>> {
    let mut missing = Vec::new();
    for file @ (path, _) in PACK {
        missing.extend(WORKSPACE.current(&mut *tx, path).await?.is_none().then_some(file));
    }
    Ok(missing)
}

async fn review(resources: Resources, tx: &mut Tx) -> Result<Review> {
    resources.revision().lock(tx).await?;
    let missing = missing(tx).await?;
    let after = missing.iter().map(|(path, content)| format!("=== {path}\n{content}")).collect::<Vec<_>>().join("\n");
    let preview =
        Preview { title: "Create the missing starter files for all apps".into(), before: None, after: Some(after) };
    Ok(Review { preview, approver: if missing.is_empty() { Approver::Nobody } else { policy::approver(tx).await? } })
}

#[derive(Serialize, JsonSchema)]
struct Restored {
    restored: Vec<String>,
}

async fn restore(resources: Resources, cx: Context) -> Result<Restored> {
    let (mut tx, mut restored) = (cx.tx().await?, Vec::new());
    for (path, content) in missing(&mut tx).await? {
        let (path, change) = (path.into(), Change::Write(content.into()));
        let edit = Edit { scope: Scope::Workspace, path, change, version: Some(0), reach: Some(Reach::All) };
        restored.push(resources.apply(&cx, &mut tx, &edit).await?.path);
    }
    Ok(Restored { restored })
}
