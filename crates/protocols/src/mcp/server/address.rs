//! The URIs of resources. At the gateway an upstream's own URI follows its app's id, since two apps may use the same one.

use rmcp::model::{ContentBlock, ResourceContents};

use super::{ui, visit::Visit};

const FILES: &str = "switchboard://workspace/";
const APPS: &str = "switchboard://apps/";
/// A host draws only what is under `ui://`.
const APP_VIEWS: &str = "ui://switchboard/apps/";
const ACTION_VIEWS: &str = "ui://switchboard/actions/";

/// What a URI stands for.
pub(super) enum Address<'a> {
    View,
    ActionView { app: &'a str, action: &'a str },
    File(String),
    Upstream { app: &'a str, uri: String },
}

pub(super) fn of_file(path: &str) -> String {
    let encode = |segment: &str| url::form_urlencoded::byte_serialize(segment.as_bytes()).collect::<String>();
    format!("{FILES}{}", path.split('/').map(encode).collect::<Vec<_>>().join("/").replace('+', "%20"))
}

pub(super) fn of_action_ui(app: &str, action: &str) -> String {
    format!("{ACTION_VIEWS}{app}/{action}")
}

pub(super) fn at_gateway(app: &str, uri: &str) -> String {
    uri.strip_prefix("ui://").map_or_else(|| format!("{APPS}{app}/{uri}"), |rest| format!("{APP_VIEWS}{app}/{rest}"))
}

impl Visit {
    pub(super) fn locate<'a>(&'a self, uri: &'a str) -> Option<Address<'a>> {
        let below = |prefix| uri.strip_prefix(prefix)?.split_once('/');
        if uri == ui::VIEW {
            Some(Address::View)
        } else if let Some((app, action)) = below(ACTION_VIEWS) {
            Some(Address::ActionView { app, action })
        } else if let Some(path) = uri.strip_prefix(FILES) {
            Some(Address::File(url::form_urlencoded::parse(path.as_bytes()).next()?.0.into()))
        } else if let Some(app) = &self.only_app {
            Some(Address::Upstream { app, uri: uri.into() })
        } else if let Some((app, rest)) = below(APP_VIEWS) {
            Some(Address::Upstream { app, uri: format!("ui://{rest}") })
        } else {
            below(APPS)
                .filter(|(_, uri)| !uri.starts_with("ui://"))
                .map(|(app, uri)| Address::Upstream { app, uri: uri.into() })
        }
    }

    /// Turns one of an app's URIs into the one that reaches it here.
    pub(super) fn relocate(&self, app: &str, uri: &mut String) {
        if self.is_gateway() {
            *uri = at_gateway(app, uri);
        }
    }

    pub(super) fn relocate_contents(&self, app: &str, contents: &mut ResourceContents) {
        if let ResourceContents::TextResourceContents { uri, .. } | ResourceContents::BlobResourceContents { uri, .. } =
            contents
        {
            self.relocate(app, uri);
        }
    }

    /// A client fetches a link to the web by itself.
    pub(super) fn relocate_block(&self, app: &str, block: &mut ContentBlock) {
        match block {
            ContentBlock::ResourceLink(link) if !link.uri.starts_with("https://") => self.relocate(app, &mut link.uri),
            ContentBlock::Resource(embedded) => self.relocate_contents(app, &mut embedded.resource),
            _ => {}
        }
    }
}
