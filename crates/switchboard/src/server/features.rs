//! Puts the engine and every feature together, and hands their actions to the apps.

use std::sync::Arc;

use switchboard_channels::{self as channels, Channels, Outbox};
use switchboard_engine::{Action, Duty, Engine, Limits, Result};
use switchboard_protocols::{
    mcp,
    oauth::{self, Site},
};
use switchboard_store::Store;
use switchboard_workspace::{
    self as workspace, Settings,
    apps::{self, Apps},
    budgets::Budgeted,
    console::Console,
    dreams, jobs,
    models::Models,
    policy,
    resources::Resources,
    vault::Vault,
};
use url::Url;

use super::Purpose;
use crate::{Switchboard, bundle, http, upkeep};

/// What goes when a person is deactivated, beside their sessions and tokens. `$1` is their id.
const ON_DEACTIVATION: &[&str] = &[channels::UNLINK_PERSON, jobs::END_FOR_PERSON, oauth::END_CONNECTIONS];

/// What features are made from.
pub(super) struct Ground<'a> {
    pub(super) settings: &'a Settings,
    pub(super) store: &'a Store,
    pub(super) http: &'a reqwest::Client,
    pub(super) public_url: &'a Url,
    pub(super) site: &'a Arc<Site>,
    pub(super) purpose: Purpose,
    pub(super) limits: Limits,
    pub(super) duty: Duty,
}

pub(super) struct Features {
    pub(super) engine: Engine,
    pub(super) apps: Apps,
    pub(super) channels: Channels,
    pub(super) models: Arc<Models>,
    pub(super) resources: Resources,
    pub(super) root_app: String,
}

/// No run moves until a node is started on the engine.
pub(super) async fn assemble(program: Switchboard, ground: Ground<'_>) -> Result<Features> {
    let Ground { settings, store, http, public_url, site, purpose, limits, duty } = ground;
    let (is_workspace, is_dev) = (program.is_workspace(), program.is_dev);
    let vault = Vault::open(store, settings).await?;
    let models = Arc::new(Models::new(&vault, http.clone()));
    let resources = Resources::open(store, &vault, is_workspace).await?;

    let outbox = Outbox::new(&super::below(public_url, "/console/chat/"), duty.clone());
    let budgeted = Arc::new(Budgeted::new(store.clone(), models.clone()));
    let engine = Engine::new(store.clone(), budgeted, Arc::new(outbox.clone()), limits, duty);

    let lineup = program.into_lineup(settings)?;
    let root_app = lineup.root().to_owned();
    let channels = Channels::new(channels::Setup {
        engine: &engine,
        outbox,
        app: &root_app,
        settings,
        vault: &vault,
        http: http.clone(),
        integrations_url: super::below(public_url, &[http::PREFIX, "/integrations"].concat()),
    })?;
    engine.brief_with(channels.briefer(Arc::new(resources.clone())));

    let console =
        Console { vault: vault.clone(), models: models.clone(), http: http.clone(), on_deactivation: ON_DEACTIVATION };
    let root_actions = [
        vault.actions(),
        resources.workspace_actions(),
        policy::actions().into(),
        console.actions(),
        vec![channels::replies_action(), upkeep::erase_action(&resources)],
        channels.root_actions(is_workspace),
        if is_workspace { dreams::install(&engine, &resources) } else { Vec::new() },
    ];
    let setup = apps::Setup {
        engine: engine.clone(),
        settings: settings.clone(),
        vault,
        adapter: bundle::adapter,
        url: public_url.clone(),
        is_serving: purpose == Purpose::Serve,
        is_dev,
        common_actions: in_every_app(&resources, site),
        root_actions: root_actions.concat(),
    };
    let apps = Apps::start(lineup, setup).await?;
    Ok(Features { engine, apps, channels, models, resources, root_app })
}

fn in_every_app(resources: &Resources, site: &Arc<Site>) -> Vec<Action> {
    [
        workspace::common_actions(),
        resources.app_actions(),
        jobs::actions(resources).into(),
        [mcp::server::actions(site), oauth::actions(site)].concat(),
        Channels::link_actions(),
    ]
    .concat()
}
