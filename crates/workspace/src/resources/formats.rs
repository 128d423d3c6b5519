//! What each kind of resource must hold. It is checked on save, so that no turn meets a broken one.

use std::collections::BTreeMap;

use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use switchboard_engine::{Error, Result, text, web};
use url::Url;

use super::{front_matter::Document, path::Kind};
use crate::{jobs::JobFile, vault::placeholders::names_keys};

/// The most that the Agent Skills format allows in a description.
const SUMMARY_BYTES: usize = 1_024;
const FIRST_LINE_BYTES: usize = 120;

#[derive(Deserialize)]
struct Described {
    description: Option<String>,
}

/// Checks `content`, and returns its line in an index.
pub(crate) fn summarize(kind: Kind<'_>, content: &str) -> Result<String> {
    let description = match kind {
        Kind::McpServer(_) => McpServerFile::parse(content)?.url.origin().ascii_serialization(),
        Kind::Job => JobFile::parse(content)?.schedule.in_words(),
        Kind::Profile(_) => Profile::parse(content)?.description,
        Kind::Skill => {
            let document = Document::split(content)?;
            let description = document.read::<Described>()?.description.filter(|it| !it.trim().is_empty());
            let need = "a skill needs front matter with a description, which tells agents when to use it";
            description.ok_or_else(|| document.refuse("description", need))?
        }
        Kind::Context => {
            let document = Document::split(content)?;
            document.read::<Described>()?.description.unwrap_or_else(|| first_line(document.body))
        }
        _ => first_line(content),
    };
    Ok(text::one_line(&description, SUMMARY_BYTES))
}

fn first_line(body: &str) -> String {
    let mut lines = body.lines().map(|line| line.trim_start_matches(['#', '-', ' ']));
    text::one_line(lines.find(|line| !line.is_empty()).unwrap_or_default(), FIRST_LINE_BYTES)
}

/// `agents/NAME.md`
pub(super) struct Profile<'a> {
    description: String,
    pub(super) model: Option<String>,
    /// Names, each of which may end in `*`. None means all of the app's.
    tools: Option<Vec<String>>,
    pub(super) instructions: &'a str,
}

impl<'a> Profile<'a> {
    pub(super) fn parse(content: &'a str) -> Result<Self> {
        /// Other keys are refused, since a misspelled `tools` would allow every tool.
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Head {
            #[serde(rename = "name")]
            _name: Option<String>,
            description: Option<String>,
            model: Option<String>,
            tools: Option<Names>,
        }
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "tools must be a list of names")]
        enum Names {
            Listed(Vec<String>),
            InOneLine(String),
        }
        let document = Document::split(content)?;
        let Head { description, model, tools, .. } = document.read()?;
        let model = model.filter(|model| model != "inherit");
        if let Some(model) = &model {
            switchboard_model::ModelSettings::check_name(model).map_err(|cause| document.refuse("model", cause))?;
        }
        let tools = tools.and_then(|tools| match tools {
            Names::Listed(names) => Some(names),
            Names::InOneLine(line) => (line != "inherit").then(|| line.split([',', ' ']).map(Into::into).collect()),
        });
        let description = description.unwrap_or_else(|| first_line(document.body));
        Ok(Self { description, model, tools, instructions: document.body })
    }

    /// Whether it names this tool, if it names any.
    pub(super) fn names(&self, tool: &str) -> Option<bool> {
        let fits = |name: &String| name.strip_suffix('*').map_or(name == tool, |start| tool.starts_with(start));
        self.tools.as_ref().map(|names| names.iter().any(fits))
    }
}

/// `mcp-servers/NAME.json`
pub(super) struct McpServerFile {
    pub(super) url: Url,
    pub(super) headers: BTreeMap<String, String>,
}

impl McpServerFile {
    /// Also takes the form that a server's own manual gives, with one entry under `mcpServers`.
    pub(super) fn parse(content: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Written {
            url: Option<String>,
            #[serde(default)]
            headers: BTreeMap<String, String>,
            #[serde(default, rename = "mcpServers", alias = "servers")]
            servers: BTreeMap<String, Written>,
        }
        let refuse = |near: &str, cause: &str| {
            let line = content.lines().position(|line| line.contains(near)).unwrap_or(0) + 1;
            Error::invalid(format!("line {line}: {cause}"))
        };
        let mut written: Written = serde_json::from_str(content).map_err(|error| {
            let message = error.to_string();
            Error::invalid(format!(
                "line {}: {}",
                error.line().max(1),
                message.split(" at line ").next().unwrap_or_default()
            ))
        })?;
        if written.servers.len() > 1 {
            return Err(refuse("ervers\"", "give each server a file of its own"));
        }
        let Written { url, headers, .. } = written.servers.pop_first().map_or(written, |(_, only)| only);
        let url =
            url.ok_or_else(|| refuse("\"command\"", "\"url\" is missing; only a server over HTTP can be added here"))?;
        if names_keys(&url) {
            return Err(refuse("\"url\"", "${keys.NAME} works in \"headers\", and not in \"url\""));
        }
        let url = web::url(&url).ok_or_else(|| refuse("\"url\"", "\"url\" must start with https:// or http://"))?;
        let headers: BTreeMap<String, String> =
            headers.iter().map(|(name, it)| (name.trim().into(), it.trim().into())).collect();
        for (name, value) in &headers {
            if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err() {
                return Err(refuse(name, "a header's name or value has a stray character"));
            }
            if value.split("${").skip(1).any(|rest| !rest.starts_with("keys.") || !rest.contains('}')) {
                return Err(refuse(name, "a key from the vault is written ${keys.NAME}"));
            }
        }
        Ok(Self { url, headers })
    }

    pub(super) fn names_keys(&self) -> bool {
        self.headers.values().any(|value| names_keys(value))
    }
}
