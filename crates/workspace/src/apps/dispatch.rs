//! Dispatch is a router: domain work goes to the domain's app.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Action, App, Context, NoInput, Result, text};

/// Dispatch's id.
pub const DISPATCH: &str = "dispatch";

/// How much of an app's description goes into every prompt.
const DESCRIPTION_BYTES: usize = 500;

/// Teaches Dispatch the apps. What its own `AGENTS.md` says comes after that, and so can refine it.
pub(super) fn route(dispatch: App, apps: &[Arc<App>]) -> App {
    let ids: Vec<_> = apps.iter().map(|app| app.id()).collect();
    let call_agent = (!ids.is_empty()).then(|| Action::call_agent("Asks an app, and returns its answer", &ids));
    // The instructions already list the apps, so a model is not offered this.
    let list = Action::read("list-workspace-apps", "Lists the workspace's apps, with their health", list).unlisted();
    let additions: Vec<_> =
        call_agent.into_iter().chain([list]).filter(|it| dispatch.action(it.name()).is_err()).collect();
    let instructions = format!("{}\n\n{}", instructions(apps), dispatch.instructions());
    dispatch.with_instructions(instructions.trim()).with_actions(additions)
}

/// They say nothing of health, so that an app that comes and goes does not spoil the prompt's cache.
fn instructions(apps: &[Arc<App>]) -> String {
    if apps.is_empty() {
        return "You are Dispatch, the team's assistant.".into();
    }
    let line = |app: &Arc<App>| {
        let purpose = if app.description().is_empty() { app.name() } else { app.description() };
        format!("- {}: {}", app.id(), text::one_line(purpose, DESCRIPTION_BYTES))
    };
    format!(
        "You are Dispatch. You pass each request to the app that handles it:\n{}\n\
         Use call-agent with the app and the whole request, then reply with the app's answer. Never guess what an app \
         knows. If no app fits, answer yourself.",
        apps.iter().map(line).collect::<Vec<_>>().join("\n")
    )
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    apps: Vec<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    id: String,
    name: String,
    description: String,
    /// Whether its agent runs in another process.
    remote: bool,
    /// The path of its own front end.
    page: Option<String>,
    health: Health,
    /// Why it is unhealthy.
    problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Health {
    Healthy,
    Starting,
    Unhealthy,
}

async fn list(cx: Context, _: NoInput) -> Result<Listing> {
    let listed = |app: &Arc<App>| Listed {
        id: app.id().into(),
        name: app.name().into(),
        description: app.description().into(),
        remote: app.remote().is_some(),
        page: app.page().map(Into::into),
        health: match app.problem() {
            Some(_) => Health::Unhealthy,
            None if app.check_ready().is_ok() => Health::Healthy,
            None => Health::Starting,
        },
        problem: app.problem().map(Into::into),
    };
    Ok(Listing { apps: cx.engine().apps().iter().filter(|app| app.id() != DISPATCH).map(listed).collect() })
}
