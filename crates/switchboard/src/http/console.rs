//! The console's files. It is a page like any other client: everything that it shows comes from actions.

use axum::{
    http::{HeaderMap, HeaderValue, header},
    response::{IntoResponse, Response},
    routing::get,
};
use futures::future::BoxFuture;
use switchboard_engine::Error;

use super::{HttpResult, Routes, extract::Id};
use crate::bundle::CONSOLE;

/// Nothing inline, nothing from another host, and no framing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; connect-src 'self'; \
                      img-src 'self' data: blob:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// The script that MCP Apps hosts are sent, which is built with the console.
pub(crate) fn mcp_view_script() -> BoxFuture<'static, Result<String, Error>> {
    Box::pin(async { Ok(String::from_utf8(CONSOLE.read("assets/mcp-view.js").await.ok_or_else(not_built)?.into())?) })
}

fn not_built() -> Error {
    Error::unavailable("the console is not built; run `npm ci && npm run build` in web/")
}

pub(super) fn routes() -> Routes {
    let pages = ["/", "/setup", "/console", "/console/", "/console/{*page}"].into_iter();
    pages.fold(Routes::new(), |routes, path| routes.route(path, get(page))).route("/assets/{id}", get(asset))
}

async fn page() -> HttpResult<impl IntoResponse> {
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-cache"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((headers, CONSOLE.read("index.html").await.ok_or_else(not_built)?))
}

async fn asset(Id { id: name }: Id, request: HeaderMap) -> HttpResult<Response> {
    let missing = || Error::not_found(format!("there is no asset {name:?}; reload the page"));
    let media_type = match name.rsplit_once('.').filter(|_| !name.contains('/')).unwrap_or_default().1 {
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "woff2" => "font/woff2",
        _ => return Err(missing().into()),
    };
    // An asset's name holds a digest of its content.
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let encodings = request.get(header::ACCEPT_ENCODING).map(HeaderValue::to_str).and_then(Result::ok);
    if encodings.is_some_and(|all| all.split(',').any(|one| one.trim() == "gzip"))
        && let Some(packed) = CONSOLE.read(&format!("assets/{name}.gz")).await
    {
        return Ok((headers, [(header::CONTENT_ENCODING, "gzip")], packed).into_response());
    }
    Ok((headers, CONSOLE.read(&format!("assets/{name}")).await.ok_or_else(missing)?).into_response())
}
