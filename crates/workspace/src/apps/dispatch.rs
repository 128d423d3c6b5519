//! Dispatch is a router: domain work goes to the domain's app.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use switchboard_engine::{Action, App, NoInput, text};

/// Dispatch's id.
pub const DISPATCH: &str = "dispatch";

/// How much of an app's description goes into every prompt.
const DESCRIPTION_BYTES: usize = 500;

#[derive(Clone, Serialize, JsonSchema)]
struct Listed {
    id: String,
    name: String,
    description: String,
}

#[derive(Serialize, JsonSchema)]
struct Listing {
    apps: Arc<[Listed]>,
}

/// Teaches Dispatch the apps. What its own `AGENTS.md` says comes after that, and so can refine it.
pub(super) fn route(dispatch: App, apps: &[App]) -> App {
    let listed =
        |app: &App| Listed { id: app.id().into(), name: app.name().into(), description: app.description().into() };
    let apps: Arc<[Listed]> = apps.iter().map(listed).collect();
    let ids: Vec<_> = apps.iter().map(|app| app.id.as_str()).collect();
    let call_agent = (!ids.is_empty()).then(|| Action::call_agent("Asks an app, and returns its answer", &ids));
    let instructions = format!("{}\n\n{}", instructions(&apps), dispatch.instructions());

    // The instructions already list the apps, so a model has no use for this.
    let list = Action::read("list-workspace-apps", "Lists the workspace's apps", move |_, _: NoInput| {
        std::future::ready(Ok(Listing { apps: Arc::clone(&apps) }))
    });
    dispatch.with_instructions(instructions.trim()).with_actions(call_agent).with_action(list.hidden())
}

fn instructions(apps: &[Listed]) -> String {
    if apps.is_empty() {
        return "You are Dispatch, the team's assistant.".into();
    }
    let line = |app: &Listed| {
        let purpose = if app.description.is_empty() { &app.name } else { &app.description };
        format!("- {}: {}", app.id, text::one_line(purpose, DESCRIPTION_BYTES))
    };
    format!(
        "You are Dispatch. You pass each request to the app that handles it:\n{}\n\
         Use call-agent with the app and the whole request, then reply with the app's answer. Never guess what an app \
         knows. If no app fits, answer yourself.",
        apps.iter().map(line).collect::<Vec<_>>().join("\n")
    )
}
