//! What people and agents can do with platforms.

mod deliveries;
mod destinations;
mod links;
mod platforms;

use switchboard_engine::{Action, Context, Role};

use crate::{Channels, recall};

impl Channels {
    /// The actions with which people link their accounts. Every app has them.
    pub fn link_actions() -> Vec<Action> {
        links::actions().into()
    }

    /// The actions of the app whose agent answers. Destinations and the search of history are Dispatch's alone.
    pub fn root_actions(&self, is_dispatch: bool) -> Vec<Action> {
        let for_admins = platforms::actions(self).into_iter().chain(deliveries::actions(self));
        let tools = destinations::actions(self).into_iter().chain([recall::search_action()]);
        for_admins.map(|action| action.require(Role::Admin).hidden()).chain(tools.filter(|_| is_dispatch)).collect()
    }

    /// Makes a handler of a function that also takes the channels.
    fn handler<I, F, H: Fn(Self, Context, I) -> F>(&self, handler: H) -> impl Fn(Context, I) -> F + use<I, F, H> {
        let channels = self.clone();
        move |cx, input| handler(channels.clone(), cx, input)
    }
}
