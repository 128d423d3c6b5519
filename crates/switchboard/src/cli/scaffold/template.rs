//! What a new workspace or app holds. The samples are those of `examples/company`.

use clap::ValueEnum;
use switchboard_engine::{Error, Result};
use switchboard_workspace::apps::File;

use crate::bundle::kit;

const ENV: &str = "# Set one of these, or run Ollama on this computer.\n\
                   # ANTHROPIC_API_KEY=\n# OPENAI_API_KEY=\n# GEMINI_API_KEY=\n";

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum WorkspaceTemplate {
    /// Dispatch, with sample analytics and mail apps
    Company,
    /// Dispatch alone
    Blank,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum AppTemplate {
    /// Actions in TypeScript
    Typescript,
    /// Instructions, and no actions
    Blank,
    /// A read-only analyst of a SQLite or PostgreSQL database
    Sql,
    /// The tools of an MCP server
    Mcp,
    /// The operations of a REST service
    Openapi,
    /// An agent that runs elsewhere
    A2a,
    /// The sample analyst, over invented signups
    Analytics,
    /// The sample mail app, with its inbox
    Mail,
}

impl WorkspaceTemplate {
    pub(super) fn files(self) -> Result<Vec<File>> {
        let mut files = vec![text(".env", ENV), text(".gitignore", ".env\ndata/\nnode_modules/\n")];
        match self {
            Self::Company => files.extend(under("apps", kit("apps")?).chain(typescript_project()?)),
            Self::Blank => files.push(text("apps/dispatch/AGENTS.md", "Keep replies short.\n")),
        }
        Ok(files)
    }
}

impl AppTemplate {
    pub(super) fn is_sample(self) -> bool {
        matches!(self, Self::Analytics | Self::Mail)
    }

    pub(super) fn is_typescript(self) -> bool {
        matches!(self, Self::Typescript | Self::Mail)
    }

    pub(super) fn asks_for(self) -> Option<&'static str> {
        match self {
            Self::Sql => Some("the database, as postgres://… or sqlite:FILE"),
            Self::Mcp => Some("the server's URL, or the command that starts it"),
            Self::Openapi => Some("the URL or the file of its description"),
            Self::A2a => Some("the agent's URL"),
            _ => None,
        }
    }

    pub(super) fn files(self, description: Option<&str>, source: &str) -> Result<Vec<File>> {
        let is_url = source.starts_with("http://") || source.starts_with("https://");
        let setting = |key: &str, value: toml::Value| format!("{key} = {value}\n");
        let (source, mut files) = match self {
            Self::Analytics => (None, kit("apps/analytics")?),
            Self::Mail => (None, kit("apps/mail")?),
            Self::Typescript => (None, under("actions", kit("starter")?).collect()),
            Self::Blank => (None, Vec::new()),
            Self::Sql => match source
                .strip_prefix("sqlite:")
                .or((!source.contains(':') && !source.contains('$')).then_some(source))
            {
                Some(file) => (Some(setting("sql", format!("sqlite:{}", absolute(file)?).into())), Vec::new()),
                None => (Some(setting("sql", source.into())), Vec::new()),
            },
            Self::Mcp if is_url => (Some(setting("mcp", source.into())), Vec::new()),
            Self::Mcp => {
                let words =
                    shlex::split(source).ok_or_else(|| Error::invalid("the command has a quote that is not closed"))?;
                (Some(setting("command", words.into())), Vec::new())
            }
            Self::Openapi => {
                (Some(setting("openapi", if is_url { source.into() } else { absolute(source)? }.into())), Vec::new())
            }
            Self::A2a => (Some(setting("a2a", source.into())), Vec::new()),
        };

        let about = setting("description", description.unwrap_or_default().into());
        match files.iter_mut().find(|(name, _)| name == "app.toml") {
            Some((_, sample)) if description.is_some() => {
                let lines = str::from_utf8(sample)?.split_inclusive('\n');
                let lines = lines.map(|line| if line.starts_with("description") { &about } else { line });
                *sample = lines.collect::<String>().into_bytes().into();
            }
            Some(_) => {}
            None => {
                let manifest =
                    format!("# Dispatch chooses an app by its description.\n{about}{}", source.unwrap_or_default());
                files.push(text("app.toml", &manifest));
                files.extend((self != Self::A2a).then(|| text("AGENTS.md", "Keep replies short.\n")));
            }
        }
        Ok(files)
    }
}

/// For editors, type checks and builds of a front end. Actions run without it, and without `npm install`.
pub(super) fn typescript_project() -> Result<Vec<File>> {
    kit("project")
}

fn text(name: &str, content: &str) -> File {
    (name.into(), content.as_bytes().to_vec().into())
}

fn under(folder: &str, files: Vec<File>) -> impl Iterator<Item = File> {
    files.into_iter().map(move |(name, content)| (format!("{folder}/{name}"), content))
}

/// A path was typed from the current folder, and `app.toml` is read from the app's.
fn absolute(file: &str) -> Result<String> {
    let path = std::fs::canonicalize(file).map_err(|error| Error::invalid(format!("{file}: {error}")))?;
    Ok(path.display().to_string())
}
