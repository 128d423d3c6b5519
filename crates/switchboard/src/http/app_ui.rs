//! An app's own front end, from the folder that its `ui` names.

use std::path::{Path, PathBuf};

use axum::{
    http::{Uri, header},
    response::{IntoResponse, Redirect, Response},
};

use switchboard_protocols::mcp::server::mark_as_hosted;
use switchboard_workspace::apps::DISPATCH;

use super::PREFIX;
use crate::server::Server;

/// A page shares its origin with the session, and can approve calls.
const POLICY: &str = "frame-ancestors 'self'";
/// An MCP host's preview can be framed by any site. So it has no origin, and can ask nothing of the server.
const PREVIEW_POLICY: &str = "sandbox allow-scripts; connect-src 'none'; form-action 'none'; frame-src 'none'";

/// The file for a path below `/<id>/`. Any path without an extension is a page of the front end's own router.
pub(super) async fn serve(server: &Server, uri: &Uri) -> Option<Response> {
    let path =
        percent_encoding::percent_decode_str(uri.path()).decode_utf8().ok().filter(|path| !path.contains(PREFIX))?;
    let mut segments = path.strip_prefix('/')?.splitn(2, '/');
    let id = segments.next()?;
    let folder = tokio::fs::canonicalize(server.apps.ui(id)?).await.ok()?;
    let Some(name) = segments.next() else { return Some(Redirect::temporary(&format!("/{id}/")).into_response()) };
    let file = match find(&folder, name).await {
        None if Path::new(name).extension().is_none() => find(&folder, "index.html").await?,
        file => file?,
    };
    let media_type = mime_guess::from_path(&file).first_or_octet_stream();
    let charset = if media_type.type_() == "text" { "; charset=utf-8" } else { "" };
    let mut content = tokio::fs::read(file).await.ok()?;
    let is_preview = media_type.subtype() == "html"
        && url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).any(|(name, _)| name == "mcp-app");
    if is_preview {
        let tool_prefix = if server.root_app == DISPATCH { format!("{id}__") } else { String::new() };
        content = mark_as_hosted(&String::from_utf8_lossy(&content), &tool_prefix).into();
    }
    let headers = [
        (header::CONTENT_TYPE, &*format!("{media_type}{charset}")),
        (header::CONTENT_SECURITY_POLICY, if is_preview { PREVIEW_POLICY } else { POLICY }),
        (header::CACHE_CONTROL, "no-cache"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // For a preview's scripts. Anyone can read these files.
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    Some((headers, content).into_response())
}

/// Never a hidden file, nor one outside the folder, even by a link.
async fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    let is_hidden = name.split('/').any(|segment| segment.starts_with('.'));
    tokio::fs::canonicalize(folder.join(name))
        .await
        .ok()
        .filter(|file| !is_hidden && file.starts_with(folder) && file.is_file())
}
