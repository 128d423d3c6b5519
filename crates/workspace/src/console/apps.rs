//! What each app is, and what it can do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use switchboard_engine::{Action, App, Context, NoInput, Person, Readiness, Result};

pub(super) fn actions() -> Vec<Action> {
    vec![
        Action::read("list-app-cards", "Lists the apps, with their health", list),
        Action::read("describe-app", "Gives an app's instructions and actions", describe),
    ]
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Card {
    id: String,
    name: String,
    description: String,
    /// Whether it is the one that people talk to.
    is_root: bool,
    /// Questions that it can answer.
    suggestions: Vec<String>,
    /// The names of its actions.
    actions: Vec<String>,
    is_starting: bool,
    /// Why it cannot be used now.
    problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Cards {
    apps: Vec<Card>,
}

async fn list(cx: Context, _: NoInput) -> Result<Cards> {
    let mut apps: Vec<_> = cx.engine().apps().iter().map(|app| card(&cx, app)).collect();
    apps.sort_by_key(|app| !app.is_root);
    Ok(Cards { apps })
}

fn card(cx: &Context, app: &App) -> Card {
    Card {
        id: app.id().into(),
        name: app.name().into(),
        description: app.description().into(),
        is_root: app.id() == cx.app(),
        suggestions: app.suggestions().into(),
        actions: offered(app, cx.requester()).map(|action| action.name().into()).collect(),
        is_starting: *app.readiness() == Readiness::Starting,
        problem: app.problem().map(Into::into),
    }
}

/// What the app's agent can do for this person, anywhere. The server's own actions have pages of their own.
fn offered<'a>(app: &'a App, person: &'a Person) -> impl Iterator<Item = &'a Action> {
    app.actions().filter(|action| action.is_listed() && !action.is_chat_only() && action.role() <= person.role)
}

#[derive(Deserialize, JsonSchema)]
struct DescribeApp {
    id: String,
}

#[derive(Serialize, JsonSchema)]
struct Described {
    app: Card,
    instructions: String,
    actions: Vec<DescribedAction>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct DescribedAction {
    name: String,
    description: String,
    read_only: bool,
    input_schema: Value,
}

async fn describe(cx: Context, DescribeApp { id }: DescribeApp) -> Result<Described> {
    let app = cx.engine().app(&id)?;
    let actions = offered(&app, cx.requester()).map(|action| DescribedAction {
        name: action.name().into(),
        description: action.description().into(),
        read_only: action.is_read(),
        input_schema: action.input_schema().clone(),
    });
    Ok(Described { app: card(&cx, &app), instructions: app.instructions().into(), actions: actions.collect() })
}
