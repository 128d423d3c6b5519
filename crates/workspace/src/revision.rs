//! How a node knows that what it has cached is still true.

use switchboard_engine::Result;
use switchboard_store::{Store, Tx, sql};
use tokio::sync::watch;

/// A row of `revisions`, which every change to some tables raises. Holding its lock puts those changes in one order.
pub(crate) struct Revision {
    name: &'static str,
    store: Store,
    latest: watch::Sender<i64>,
}

impl Revision {
    pub(crate) async fn open(store: &Store, name: &'static str) -> Result<Self> {
        let revision = Self { name, store: store.clone(), latest: watch::Sender::new(0) };
        revision.read().await?;
        Ok(revision)
    }

    /// A SQLite file has one server, which sees every commit. PostgreSQL is asked.
    pub(crate) async fn current(&self) -> Result<i64> {
        if self.store.is_shared() { self.read().await } else { Ok(*self.latest.borrow()) }
    }

    /// Keeps other changes out until `tx` ends.
    pub(crate) async fn lock(&self, tx: &mut Tx) -> Result<()> {
        sql!("SELECT number FROM revisions WHERE name = $1 {for_update}", self.name).one::<i64>(tx).await?;
        Ok(())
    }

    /// Takes the lock, and returns the number that `tx` will commit as.
    pub(crate) async fn raise(&self, tx: &mut Tx) -> Result<i64> {
        let query = "UPDATE revisions SET number = number + 1 WHERE name = $1 RETURNING number";
        let (number, latest) = (sql!(query, self.name).one(&mut *tx).await?, self.latest.clone());
        tx.after_commit(move || advance(&latest, number));
        Ok(number)
    }

    /// Changes when this node learns of a new number.
    pub(crate) fn watch(&self) -> watch::Receiver<i64> {
        self.latest.subscribe()
    }

    async fn read(&self) -> Result<i64> {
        let number = sql!("SELECT number FROM revisions WHERE name = $1", self.name).one(&self.store).await?;
        advance(&self.latest, number);
        Ok(number)
    }
}

fn advance(latest: &watch::Sender<i64>, number: i64) {
    latest.send_if_modified(|latest| std::mem::replace(latest, number.max(*latest)) < number);
}
