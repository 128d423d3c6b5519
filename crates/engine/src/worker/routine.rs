//! The loop of a routine's run: step, commit, and again.

use std::convert::Infallible;

use switchboard_model::{Block, Usage};

use super::{Flow, Halt, Worker, finish::Ending};
use crate::{
    Setback, Shift, Step,
    ledger::{Event, Response},
};

impl Worker<'_> {
    pub(super) async fn follow_routine(&mut self, name: &str) -> Flow<Infallible> {
        let routine = self.claim.engine().routine(name).map_err(Halt::fail)?;
        loop {
            self.check_signals()?;
            let earlier = self.claim.own_events().filter_map(Event::usage);
            let mut shift = Shift {
                engine: self.claim.engine().clone(),
                run_id: self.claim.run.id.clone(),
                requester: self.claim.origin.requester.clone(),
                earlier_tokens: earlier.map(|usage| usage.input + usage.output).sum(),
                usage: Usage::default(),
            };
            let stepped = Self::unless_signalled(self.signalled(), routine.step(&mut shift)).await?;
            let Step { mut tx, summary, is_last } = stepped.map_err(|setback| match setback {
                Setback::Model(error) => self.after_error(error),
                Setback::Other(error) if error.is_refusal() => Halt::fail(error),
                Setback::Other(error) => self.interrupted(error, None),
            })?;
            let blocks = vec![Block::text(format!("{summary}\n\n"))];
            self.claim.stage(Event::Response(Response { blocks, usage: shift.usage, ..Response::default() }));
            self.claim.write(&mut tx).await?;
            self.claim.commit(tx).await?;
            if is_last {
                return Err(Halt::End(Ending::Answered(None)));
            }
        }
    }
}
