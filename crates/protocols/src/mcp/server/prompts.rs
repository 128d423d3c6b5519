//! Each of the workspace's skills is a prompt, and so is each of an upstream server's.

use std::sync::Arc;

use rmcp::model::{
    CompleteRequestParams, CompleteResult, GetPromptRequestParams, GetPromptResult, JsonObject, Prompt, PromptMessage,
    Reference, Role,
};
use serde_json::json;
use switchboard_engine::{ErrorKind, Result};

use super::{
    address::Address,
    resources::{PAGES, ask_upstream},
    visit::Visit,
};
use crate::mcp::client::Session;

impl Visit {
    pub(super) async fn list_prompts(&self) -> Result<Vec<Prompt>> {
        let mut prompts = Vec::new();
        for file in self.files().await? {
            let skill = file.path.strip_prefix("skills/").and_then(|rest| rest.strip_suffix("/SKILL.md"));
            prompts.extend(skill.map(|name| Prompt::new(name, Some(&file.summary), None)));
        }
        let list = |it: Arc<Session>| async move { Ok(it.peer().list_all_prompts_with_max_pages(PAGES).await?.items) };
        for (app, mut prompt) in self.gather(list).await {
            if self.is_gateway() {
                prompt.name = format!("{}__{}", app.id(), prompt.name);
            }
            if prompts.iter().all(|earlier| earlier.name != prompt.name) {
                prompts.push(prompt);
            }
        }
        Ok(prompts)
    }

    /// The app that a prompt would belong to if it is not a skill, and its name there.
    fn owner_of<'a>(&'a self, prompt: &'a str) -> Option<(&'a str, &'a str)> {
        self.only_app.as_deref().map(|app| (app, prompt)).or_else(|| prompt.split_once("__"))
    }

    pub(super) async fn get_prompt(&self, name: &str, arguments: Option<JsonObject>) -> Result<GetPromptResult> {
        let (app, result) = match (self.read_file(&format!("skills/{name}/SKILL.md")).await, self.owner_of(name)) {
            (Err(error), Some((app, name))) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Invalid) => (
                if self.app(app).is_ok() { app } else { self.home() },
                self.upstream_prompt(app, name, arguments).await,
            ),
            (skill, _) => {
                (self.home(), skill.map(|text| GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])))
            }
        };
        self.audited(app, "prompts/get", &json!({"name": name}), result).await
    }

    async fn upstream_prompt(&self, app: &str, name: &str, arguments: Option<JsonObject>) -> Result<GetPromptResult> {
        let mut request = GetPromptRequestParams::new(name);
        request.arguments = arguments;
        let get = |it: Arc<Session>| async move { it.peer().get_prompt(request).await };
        let mut prompt = ask_upstream(&*self.started_app(app).await?, get).await?;
        prompt.messages.iter_mut().for_each(|message| self.relocate_block(app, &mut message.content));
        prompt.meta = None;
        Ok(prompt)
    }

    /// What an upstream suggests for an argument of one of its prompts or templates.
    pub(super) async fn complete(&self, mut request: CompleteRequestParams) -> Option<CompleteResult> {
        let asked = request.r#ref.clone();
        let (app, reference) = match &asked {
            Reference::Prompt(prompt) => {
                self.owner_of(&prompt.name).map(|(app, name)| (app, Reference::for_prompt(name)))?
            }
            Reference::Resource(template) => match self.locate(&template.uri)? {
                Address::Upstream { app, uri } => (app, Reference::for_resource(uri)),
                _ => return None,
            },
            _ => return None,
        };
        (request.r#ref, request.meta) = (reference, None);
        let complete = |it: Arc<Session>| async move { it.peer().complete(request).await };
        Some(CompleteResult::new(ask_upstream(&*self.app(app).ok()?, complete).await.ok()?.completion))
    }
}
