//! A limit on messages per hour, which ends a loop with another bot.

use std::time::Duration;

use switchboard_engine::{Person, Result};
use switchboard_store::{Tx, sql};

use super::Reading;
use crate::{
    notes, notice,
    platform::{Address, Incoming, Kind},
};

const HOUR: Duration = Duration::from_hours(1);

pub(super) struct Budget {
    key: String,
    limit: u32,
}

impl Reading<'_> {
    pub(super) fn budget(&self, incoming: &Incoming) -> Result<Budget> {
        let (scope, limit) = match Kind::named(&self.row.platform)?.sender_budget {
            Some(limit) => (&self.row.platform, limit),
            None => (&incoming.address.conversation, self.channels.0.chat_budget),
        };
        Ok(Budget { key: format!("{scope}:{}", incoming.sender.id), limit })
    }

    pub(super) async fn is_spent(&self, budget: &Budget) -> Result<bool> {
        let query = "SELECT COUNT(*) FROM inbox WHERE budget = $1 AND created_at > {now} - $2";
        Ok(sql!(query, budget.key, HOUR.as_millis() as i64).one::<u32>(self.channels.store()).await? >= budget.limit)
    }

    pub(super) async fn spend(&self, tx: &mut Tx, budget: &Budget) -> Result<()> {
        sql!("UPDATE inbox SET budget = $2 WHERE id = $1", self.row.id, budget.key).execute(tx).await?;
        Ok(())
    }

    /// Drops the message. The first time, says so to the sender, and to the other admin who last wrote in private.
    pub(super) async fn turn_away(&self, incoming: &Incoming, person: &Person, budget: &Budget) -> Result<()> {
        let query = "SELECT last.reply_to FROM people p JOIN runs last ON last.id = (
                         SELECT r.id FROM runs r JOIN threads t ON t.id = r.thread_id
                         WHERE r.requester = p.id AND r.reply_to IS NOT NULL AND r.audience = 'private'
                           AND t.audience = 'private' AND t.id LIKE '%:%' ORDER BY r.id DESC LIMIT 1)
                     WHERE p.active AND p.role <> 'member' AND p.id <> $1 ORDER BY last.created_at DESC LIMIT 1";
        let admin = sql!(query, person.id).slow().optional::<String>(self.channels.store()).await?;

        let Some(mut tx) = self.close().await? else { return Ok(()) };
        if notes::once(&mut tx, &format!("budget:{}", budget.key), HOUR).await? {
            let warning = notice::loop_suspected(Kind::named(&self.row.platform)?.title, &person.email, budget.limit);
            notes::report(&mut tx, &self.row.platform, &warning.replace('`', "")).await?;
            self.say(&mut tx, incoming.aside(), &notice::over_budget(budget.limit)).await?;
            if let Some(admin) = admin.and_then(|address| serde_json::from_str::<Address>(&address).ok()) {
                self.say(&mut tx, &admin, &warning).await?;
            }
        }
        Ok(tx.commit().await?)
    }
}
