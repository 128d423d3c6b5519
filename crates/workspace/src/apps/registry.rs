//! Every app of this server. Each change goes to the engine, and to Dispatch's list of where work can go.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use switchboard_engine::{Action, App, Engine, Readiness, text};

use super::{DISPATCH, check_id, dispatch};

/// Bytes kept of what is wrong with an app.
const PROBLEM_BYTES: usize = 2_000;

pub(super) struct Registry {
    engine: Engine,
    root: String,
    has_dispatch: bool,
    common_actions: Vec<Action>,
    root_actions: Vec<Action>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    slots: BTreeMap<String, Slot>,
    generations: u64,
}

#[derive(Default)]
struct Slot {
    /// Only the latest claim to an id can publish. The program's own apps have none.
    generation: u64,
    entry: Option<Entry>,
    folder_fault: Option<String>,
}

/// An app as it is now.
pub(super) struct Entry {
    app: App,
    ui: Option<PathBuf>,
}

impl Entry {
    pub(super) fn new(app: App, problems: &[String], ui: Option<PathBuf>) -> Self {
        let problem = (!problems.is_empty()).then(|| text::shorten(&problems.join("; "), PROBLEM_BYTES).into_owned());
        let page = ui.as_ref().map(|_| format!("/{}/", app.id()));
        Self { app: app.with_problem(problem).with_page(page), ui }
    }
}

impl Registry {
    pub(super) fn new(
        engine: Engine,
        root: String,
        has_dispatch: bool,
        common_actions: Vec<Action>,
        root_actions: Vec<Action>,
    ) -> Self {
        Self { engine, root, has_dispatch, common_actions, root_actions, state: Mutex::default() }
    }

    /// Gives an app the built-in actions.
    pub(super) fn furnish(&self, app: App) -> App {
        let of_root = if app.id() == self.root { &self.root_actions[..] } else { &[] };
        app.with_actions(self.common_actions.iter().chain(of_root).cloned())
    }

    pub(super) fn add_own(&self, app: App) {
        let id = app.id().to_owned();
        self.change(&id, |slot| slot.entry = Some(Entry::new(self.furnish(app), &[], None)));
    }

    pub(super) fn is_own(&self, id: &str) -> bool {
        self.state.lock().slots.get(id).is_some_and(|slot| slot.generation == 0 && slot.entry.is_some())
    }

    /// Takes over an id, and returns the number to publish under.
    pub(super) fn claim(&self, id: &str) -> u64 {
        let mut state = self.state.lock();
        state.generations += 1;
        let generation = state.generations;
        state.slots.entry(id.into()).or_default().generation = generation;
        generation
    }

    /// Whether anything has this id, other than under `generation`.
    pub(super) fn is_taken(&self, id: &str, generation: Option<u64>) -> bool {
        self.state.lock().slots.get(id).is_some_and(|slot| Some(slot.generation) != generation)
    }

    pub(super) fn publish(&self, generation: u64, entry: Entry) {
        let mut state = self.state.lock();
        let id = entry.app.id().to_owned();
        let Some(slot) = state.slots.get_mut(&id).filter(|slot| slot.generation == generation) else { return };
        match (slot.entry.as_ref().and_then(|earlier| earlier.app.problem()), entry.app.problem()) {
            (earlier, Some(problem)) if earlier != Some(problem) => {
                tracing::warn!(app = id, problem, "it is unhealthy")
            }
            (Some(_), None) => tracing::info!(app = id, "it is healthy again"),
            _ => {}
        }
        slot.entry = Some(entry);
        self.install(&state, &id);
    }

    pub(super) fn note_folder_fault(&self, id: &str, fault: Option<String>) {
        if check_id(id).is_ok() {
            self.change(id, |slot| slot.folder_fault = fault);
        }
    }

    pub(super) fn remove(&self, id: &str) {
        let mut state = self.state.lock();
        state.slots.remove(id);
        self.install(&state, id);
    }

    pub(super) fn ui(&self, id: &str) -> Option<PathBuf> {
        self.state.lock().slots.get(id)?.entry.as_ref()?.ui.clone()
    }

    /// The apps whose runs this process works on, and so signs for.
    pub(super) fn signing_apps(&self) -> Vec<Arc<App>> {
        self.engine.apps().into_iter().filter(|app| app.is_served_here()).collect()
    }

    fn change(&self, id: &str, change: impl FnOnce(&mut Slot)) {
        let mut state = self.state.lock();
        change(state.slots.entry(id.into()).or_default());
        self.install(&state, id);
    }

    /// Holding the lock keeps the engine's apps in the order of the changes.
    fn install(&self, state: &State, id: &str) {
        let app_of = |id: &str| state.slots.get(id).and_then(|slot| slot.app(id));
        match app_of(id) {
            Some(_) if self.has_dispatch && id == DISPATCH => {}
            Some(app) => self.engine.install(app),
            None => self.engine.uninstall(id),
        }
        if let Some(dispatch) = app_of(DISPATCH).filter(|_| self.has_dispatch) {
            let others: Vec<_> = self.engine.apps().into_iter().filter(|app| app.id() != DISPATCH).collect();
            self.engine.install(dispatch::route(dispatch, &others));
        }
    }
}

impl Slot {
    fn app(&self, id: &str) -> Option<App> {
        let app = self.entry.as_ref().map(|entry| entry.app.clone());
        let Some(fault) = &self.folder_fault else { return app };
        let app = app.unwrap_or_else(|| App::new(id).with_readiness(Readiness::Down(fault.clone())));
        Some(app.with_problem(Some(fault.clone())))
    }
}
