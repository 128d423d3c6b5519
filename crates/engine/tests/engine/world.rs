//! An app with one action of each kind, and a record of what they did.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use switchboard_engine::{Action, App, Context, Decider, Error, Result, Role};
use switchboard_store::sql;
use switchboard_testkit::wait::eventually;

/// How a try goes wrong.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mishap {
    /// Not at all.
    None,
    /// It is refused, with no effect.
    Refuse,
    /// It never returns, and has no effect.
    HangBefore,
    /// It has its effect, and then never returns, fails or panics.
    HangAfter,
    FailAfter,
    PanicAfter,
}

#[derive(Clone, Default)]
pub(crate) struct World(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    mishaps: VecDeque<Mishap>,
    /// The key of every try, and the key and input of every effect.
    tries: Vec<String>,
    effects: Vec<(String, Value)>,
}

impl World {
    /// Sets how the next tries go.
    pub(crate) fn expect(&self, mishaps: impl IntoIterator<Item = Mishap>) {
        self.0.lock().mishaps.extend(mishaps);
    }

    pub(crate) fn effects(&self) -> Vec<Value> {
        self.0.lock().effects.iter().map(|(_, input)| input.clone()).collect()
    }

    pub(crate) fn tries(&self) -> Vec<String> {
        self.0.lock().tries.clone()
    }

    pub(crate) async fn wait_for_tries(&self, count: usize) {
        eventually("a call", async || (self.tries().len() >= count).then_some(())).await;
    }

    async fn act(self, cx: Context, input: Value, honours_key: bool) -> Result<Value> {
        let key = cx.idempotency_key().to_owned();
        let (mishap, number) = {
            let mut state = self.0.lock();
            let mishap = state.mishaps.pop_front().unwrap_or(Mishap::None);
            let is_repeat = honours_key && state.effects.iter().any(|(earlier, _)| *earlier == key);
            if !is_repeat && !matches!(mishap, Mishap::Refuse | Mishap::HangBefore) {
                state.effects.push((key.clone(), input));
            }
            state.tries.push(key);
            (mishap, state.effects.len())
        };
        match mishap {
            Mishap::None => Ok(json!({"number": number})),
            Mishap::Refuse => Err(Error::invalid("400 Bad Request")),
            Mishap::HangBefore | Mishap::HangAfter => std::future::pending().await,
            Mishap::FailAfter => Err(Error::other("502 Bad Gateway")),
            Mishap::PanicAfter => panic!("an action that panics"),
        }
    }

    /// A write that declares nothing.
    pub(crate) fn write(&self, name: &str, honours_key: bool) -> Action {
        let world = self.clone();
        Action::write(name, "Has an effect", move |cx, input: Object| world.clone().act(cx, input.into(), honours_key))
    }

    pub(crate) fn app(&self, id: &str) -> App {
        let (finder, reader, saver) = (self.clone(), self.clone(), self.clone());
        let find = move |cx: Context, _: Value| {
            let found = finder.0.lock().effects.iter().any(|(key, _)| key == cx.idempotency_key());
            async move { Ok(found.then(|| json!({"found": true}))) }
        };
        let save = move |cx: Context, input: Object| {
            let world = saver.clone();
            async move {
                let mut tx = cx.tx().await?;
                sql!("INSERT INTO saved (input) VALUES ($1)", json!(input).to_string()).execute(&mut tx).await?;
                world.act(cx, input.into(), false).await
            }
        };
        let is_large =
            async |_, input: Value| Ok(input["amount"].as_u64().ok_or_else(|| Error::other("no amount"))? > 100);
        App::new(id).with_instructions(format!("You are {id}.")).with_actions([
            self.write("send", false),
            self.write("hurried-send", false).timeout(Duration::from_millis(100)),
            self.write("charge", true).idempotent(),
            self.write("book", false).timeout(Duration::from_millis(100)).checkable(find),
            self.write("publish", false).needs_approval(Decider::Requester),
            self.write("pay", false).needs_approval_if(Decider::Admin, is_large),
            self.write("ban", false).require(Role::Admin),
            self.write("internal", false).hidden(),
            Action::transactional("save", "Saves a row", save),
            Action::read("look", "Has no effect", move |cx, input: Object| reader.clone().act(cx, input.into(), false)),
        ])
    }
}

pub(crate) type Object = serde_json::Map<String, Value>;
