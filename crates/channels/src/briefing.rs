//! Each tool lengthens every prompt, so those of this crate are offered only where they have a use.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use parking_lot::Mutex;
use switchboard_engine::{App, Assignment, Audience, Briefer, Briefing, Result};
use switchboard_store::sql;

use crate::Channels;

const SEARCH: &str = "search-history";
const SENDING: [&str; 4] = ["list-destinations", "send-platform-message", "upsert-destination", "delete-destination"];

/// Whether there is history to search, and whether there is somewhere to send.
type Uses = (bool, bool);

struct Offer {
    channels: Channels,
    next: Arc<dyn Briefer>,
    /// Each with the app that it was made from. They are kept so that `next` can cache by them.
    variants: Mutex<HashMap<Uses, [Arc<App>; 2]>>,
}

impl Channels {
    /// A briefer that offers the tools of [`root_actions`](Self::root_actions), and then asks `next`.
    pub fn briefer(&self, next: Arc<dyn Briefer>) -> Arc<dyn Briefer> {
        Arc::new(Offer { channels: self.clone(), next, variants: Mutex::default() })
    }
}

#[async_trait]
impl Briefer for Offer {
    async fn brief(&self, assignment: Assignment<'_>) -> Result<Briefing> {
        let Assignment { app, requester, audience, .. } = assignment;
        if app.action(SEARCH).is_err() || !self.channels.0.connections.any().await? {
            return self.next.brief(assignment).await;
        }
        let query = "SELECT $2 AND EXISTS (SELECT 1 FROM threads WHERE owner = $1 LIMIT 1 OFFSET 1),
                            EXISTS (SELECT 1 FROM destinations)";
        let uses = sql!(query, requester.id, audience == Audience::Private).one(self.channels.store()).await?;
        self.next.brief(Assignment { app: &self.variant(app, uses), ..assignment }).await
    }
}

impl Offer {
    fn variant(&self, base: &Arc<App>, uses @ (has_history, can_send): Uses) -> Arc<App> {
        let mut variants = self.variants.lock();
        if let Some([_, variant]) = variants.get(&uses).filter(|[its_base, _]| Arc::ptr_eq(its_base, base)) {
            return Arc::clone(variant);
        }
        let is_offered = |name: &str| has_history && name == SEARCH || can_send && SENDING.contains(&name);
        let variant = App::clone(base).map_actions(|it| Some(if is_offered(it.name()) { it.listed() } else { it }));
        let variant = Arc::new(variant);
        variants.insert(uses, [Arc::clone(base), Arc::clone(&variant)]);
        variant
    }
}
