//! Lets pages on listed origins call the API with a token. Their cookies are never allowed.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use switchboard_engine::{Error, Result, web};
use switchboard_workspace::Settings;

use crate::http::Routes;

#[derive(Clone)]
pub(in crate::http) struct AllowedOrigins(Arc<[String]>);

impl AllowedOrigins {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let parse = |text: &str| match web::url(text) {
            Some(url) if url.path() == "/" && !text.contains('*') => Ok(url.origin().ascii_serialization()),
            _ => Err(Error::invalid(format!(
                "ALLOWED_ORIGINS cannot hold {text:?}; list whole origins, such as https://app.example.com"
            ))),
        };
        settings.list("ALLOWED_ORIGINS").map(parse).collect::<Result<_>>().map(Self)
    }

    pub(in crate::http) fn lists(&self, origin: &str) -> bool {
        self.0.iter().any(|listed| listed == origin)
    }

    /// With no origin listed, a request pays nothing for this.
    pub(in crate::http) fn allow_on(&self, routes: Routes) -> Routes {
        if self.0.is_empty() { routes } else { routes.layer(middleware::from_fn_with_state(self.clone(), allow)) }
    }
}

async fn allow(State(AllowedOrigins(listed)): State<AllowedOrigins>, request: Request, next: Next) -> Response {
    let origin = request.headers().get(header::ORIGIN).filter(|origin| listed.iter().any(|it| it == *origin)).cloned();
    let mut response = if origin.is_some() && request.method() == Method::OPTIONS {
        let preflight = [
            (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE"),
            (header::ACCESS_CONTROL_ALLOW_HEADERS, "authorization, *"),
            (header::ACCESS_CONTROL_MAX_AGE, "7200"),
        ];
        (StatusCode::NO_CONTENT, preflight).into_response()
    } else {
        next.run(request).await
    };
    let headers = response.headers_mut();
    headers.append(header::VARY, HeaderValue::from_static("origin"));
    if let Some(origin) = origin {
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        headers.insert(
            header::ACCESS_CONTROL_EXPOSE_HEADERS,
            HeaderValue::from_static("x-run-id, x-thread-id, www-authenticate"),
        );
    }
    response
}
