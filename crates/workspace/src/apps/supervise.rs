//! Keeps each folder's app in step with its folder and its source. Each has a task of its own, so none holds up another.

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use switchboard_engine::{App, Error, Readiness, Result};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{
    DISPATCH,
    folder::{self, Folder},
    registry::{Entry, Registry},
    source::{Equipment, Source, Surroundings},
};

/// How often a healthy source is checked, and the longest pause before a broken one is tried again.
const CHECK: Duration = Duration::from_secs(30);
/// Under `--dev`.
const DEV_CHECK: Duration = Duration::from_millis(500);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);

/// The folders that are being served.
pub(super) struct Folders {
    registry: Arc<Registry>,
    around: Arc<Surroundings>,
    served: BTreeMap<String, Served>,
}

#[derive(Default)]
struct Served {
    /// As it last read without fault.
    folder: Option<Folder>,
    fault: Option<Error>,
    _task: Option<AbortOnDropHandle<()>>,
}

impl Folders {
    pub(super) fn start(registry: &Arc<Registry>, around: &Arc<Surroundings>, folders: Vec<Folder>) -> Self {
        let mut this = Self { registry: Arc::clone(registry), around: Arc::clone(around), served: BTreeMap::new() };
        folders.into_iter().for_each(|folder| this.serve(folder));
        this
    }

    /// Takes up what was added, changed or removed. An app whose folder no longer reads goes on as it was.
    pub(super) async fn sweep(&mut self, workspace: &Path) {
        let workspace = workspace.to_owned();
        let Ok(Ok(found)) = tokio::task::spawn_blocking(move || folder::read_all(&workspace)).await else { return };
        for (id, _) in self.served.extract_if(.., |id, _| !found.contains_key(id)) {
            tracing::info!(app = id, "its folder is gone");
            self.registry.remove(&id);
        }
        for (id, folder) in found.into_iter().filter(|(id, _)| !self.registry.is_own(id)).collect::<Vec<_>>() {
            let served = self.served.entry(id.clone()).or_default();
            let fault = folder.as_ref().err().cloned();
            if std::mem::replace(&mut served.fault, fault.clone()) != fault {
                fault.iter().for_each(|error| tracing::error!(app = id, %error, "its folder cannot be used"));
                self.registry.note_folder_fault(&id, fault.map(|error| error.to_string()));
            }
            if let Some(folder) = folder.ok().filter(|folder| served.folder.as_ref() != Some(folder)) {
                tracing::info!(app = id, "loading its folder");
                self.serve(folder);
            }
        }
    }

    fn serve(&mut self, folder: Folder) {
        // The task that is replaced must not publish after its successor.
        self.served.remove(&folder.id);
        let keeper = Keeper {
            generation: self.registry.claim(&folder.id),
            registry: Arc::clone(&self.registry),
            folder: folder.clone(),
        };
        let task = match Source::of(&folder, &self.around) {
            Ok(source) => {
                keeper.publish(source.without_fetching().filter(|_| source.is_ready_at_once()).as_ref(), None);
                Some(AbortOnDropHandle::new(tokio::spawn(keeper.keep(source, Arc::clone(&self.around)))))
            }
            Err(error) => {
                keeper.publish(None, Some(&error));
                None
            }
        };
        self.served.insert(folder.id.clone(), Served { folder: Some(folder), fault: None, _task: task });
    }
}

struct Keeper {
    registry: Arc<Registry>,
    generation: u64,
    folder: Folder,
}

impl Keeper {
    async fn keep(self, mut source: Source, around: Arc<Surroundings>) {
        let (mut equipment, mut trouble, mut backoff) = (source.without_fetching(), None, FIRST_BACKOFF);
        let (mut vault_changes, mut is_first) = (around.keys.changes(), true);
        let check = if around.is_dev { DEV_CHECK } else { CHECK };
        loop {
            let (fresh, error) = split(source.fetch().await);
            if fresh.is_some() || error != trouble || std::mem::take(&mut is_first) {
                (equipment, trouble) = (fresh.clone().or(equipment), error);
                self.publish(equipment.as_ref(), trouble.as_ref());
            }
            if fresh.is_some() && source.needs_probe() {
                continue;
            }
            let (since, pause) = (Instant::now(), if trouble.is_some() && !around.is_dev { backoff } else { check });
            let vault_changed = async {
                match &mut vault_changes {
                    Some(changes) if changes.has_changed().is_ok() => drop(changes.changed().await),
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = vault_changed => continue,
                // A process that keeps ending is started ever more slowly.
                () = source.changed() => tokio::time::sleep(backoff).await,
            }
            backoff =
                if trouble.is_none() && since.elapsed() >= check { FIRST_BACKOFF } else { CHECK.min(backoff * 2) };
        }
    }

    /// With neither, it is starting. Dispatch routes whether or not its own actions can be had.
    fn publish(&self, equipment: Option<&Equipment>, trouble: Option<&Error>) {
        let Folder { id, manifest, .. } = &self.folder;
        let app: App = self.registry.furnish(self.folder.app());
        let (app, faults) = match (equipment, trouble) {
            (Some(equipment), _) => equipment.clone().fit(app, manifest),
            (None, None) => (app.with_readiness(Readiness::Starting), Vec::new()),
            (None, Some(_)) if id == DISPATCH => (app, Vec::new()),
            (None, Some(error)) => (app.with_readiness(Readiness::Down(error.to_string())), Vec::new()),
        };
        let problems: Vec<_> = trouble.map(ToString::to_string).into_iter().chain(faults).collect();
        self.registry.publish(self.generation, Entry::new(app, &problems, self.folder.ui()));
    }
}

fn split<T>(result: Result<Option<T>>) -> (Option<T>, Option<Error>) {
    result.map_or_else(|error| (None, Some(error)), |fresh| (fresh, None))
}
