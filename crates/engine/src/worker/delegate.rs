//! `call-agent`: the call begins a child run, and ends with that run's answer.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Flow, Halt, Worker};
use crate::{
    App, Error, Result, Status,
    executor::Admitted,
    ledger::{Event, Input, Outcome},
};

impl Worker<'_> {
    /// A parent is claimed again only when its child has ended, so a call that has started is ready to be collected.
    pub(super) async fn delegate(&mut self, call: &Admitted) -> Flow {
        let field = |name: &str| call.input[name].as_str().unwrap_or_default();
        let (app, message) = (field("agent"), field("message"));
        let (tries, was_sent) = {
            let journal = self.claim.journal();
            (journal.entry(call.id()).tries, journal.entry(call.id()).deadline.is_some())
        };
        let callee = self.callee(call);
        if let Some(remote) = callee.as_ref().ok().and_then(|callee| callee.remote())
            && (was_sent || tries == 0 && self.check_delegation(app, message).is_ok())
        {
            return self.delegate_remotely(call, app, remote).await;
        }
        let result = match tries {
            _ if was_sent => {
                self.claim.stage_outcome(call.id(), Outcome::Unknown(format!("{app} can no longer be reached")));
                return Ok(());
            }
            0 => self.check_delegation(app, message).map(|()| None),
            _ => self.collect(call.id(), app).map(Some),
        };
        match result {
            Ok(None) => {
                self.claim.stage(Event::Started { call: call.id().into(), deadline: None });
                let profile = self.is_profile(app).then(|| app.into());
                let app = if profile.is_some() { self.app.id() } else { app };
                self.claim.stage_for_child(call.id(), Event::Input(Input { profile, ..Input::new(app, message) }));
                return Err(Halt::Delegate { call_id: call.id().into(), app: app.into(), message: message.into() });
            }
            Ok(Some((answer, data))) => self.succeed(call, json!({"answer": answer}), data),
            Err(error) => self.claim.stage_outcome(call.id(), Outcome::Failed(error)),
        }
        Ok(())
    }

    pub(super) fn callee(&self, call: &Admitted) -> Result<Arc<App>> {
        let agent = call.input["agent"].as_str().unwrap_or_default();
        if self.is_profile(agent) { Ok(Arc::clone(&self.app)) } else { self.claim.engine().app(agent) }
    }

    fn is_profile(&self, agent: &str) -> bool {
        self.app.profiles.iter().any(|profile| profile == agent)
    }

    fn check_delegation(&self, app: &str, message: &str) -> Result<()> {
        let is_profile = self.is_profile(app);
        if !is_profile {
            self.claim.engine().app(app)?;
        }
        let mut chain: Vec<_> = self.claim.callers().iter().map(String::as_str).collect();
        // A relay is no agent of its own.
        chain
            .extend(self.claim.journal().chain(&self.claim.run.id).into_iter().filter(|_| self.app.remote().is_none()));
        let (path, limit) = (chain.join(" → "), self.claim.engine().0.limits.depth);
        if !self.claim.reaches(app) && !is_profile {
            Err(Error::forbidden(format!("{app} is not among the apps that this request may reach")))
        } else if chain.contains(&app) && !is_profile {
            Err(Error::invalid(format!("delegation would go in a circle: {path} → {app}")))
        } else if chain.len() >= limit {
            Err(Error::invalid(format!("a chain of delegations can have {limit} agents: {path} → {app}")))
        } else if message.trim().is_empty() {
            Err(Error::invalid("invalid input: \"message\" is blank"))
        } else {
            Ok(())
        }
    }

    /// The child's answer, and the last table or chart that it came by.
    fn collect(&self, child_id: &str, app: &str) -> Result<(String, Option<Value>)> {
        let (mut answer, mut data, mut cause) = (String::new(), None, "it was stopped");
        for record in self.claim.records.iter().filter(|record| record.run_id == child_id) {
            match &record.event {
                Event::Response(response) => answer = response.text(),
                Event::Notice(notice) => answer.push_str(notice),
                Event::Finished { outcome: Outcome::Succeeded(output), .. } => data = output.displayable().or(data),
                Event::Failed(why) | Event::Tripped(why) => cause = why,
                Event::Ended(Status::Done) => return Ok((answer.trim().into(), data.cloned())),
                _ => {}
            }
        }
        Err(Error::other(format!("{app} did not finish, and may have done part of the task: {cause}")))
    }
}
