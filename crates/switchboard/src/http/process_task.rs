//! The route that works the queue in [request-driven mode](crate::request_driven).

use std::{convert::Infallible, sync::Arc};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, header},
    middleware::{self, Next},
    response::IntoResponse,
    routing::post,
};
use futures::{FutureExt, StreamExt, stream};
use switchboard_engine::Error;

use super::{HttpResult, Routes, State, caller::bearer};
use crate::{request_driven::PATH, server::Server};

pub(super) fn routes() -> Routes {
    Routes::new().route(PATH, post(work))
}

/// Holds each response back until the work that it left behind has a request of its own.
pub(super) fn summon_before_answering(server: &Server, routes: Routes) -> Routes {
    let Some(mode) = server.request_driven.clone() else { return routes };
    routes.layer(middleware::from_fn(move |request: Request, next: Next| {
        let (mode, is_summoned) = (Arc::clone(&mode), request.uri().path().ends_with(PATH));
        async move {
            let response = next.run(request).await;
            if !is_summoned {
                mode.summon().await;
            }
            response
        }
    }))
}

/// The first byte says that the request has arrived, and the last that the work is done. Hanging up stops nothing.
async fn work(server: State, headers: HeaderMap) -> HttpResult<impl IntoResponse> {
    let mode = server.request_driven.clone().filter(|mode| bearer(&headers).is_some_and(|token| mode.admits(token)));
    let mode = mode.ok_or_else(|| {
        Error::unauthenticated("this route needs REQUEST_DRIVEN=true, and `Authorization: Bearer` with TASK_SECRET")
    })?;
    let on_duty = mode.duty.begin();
    let working = tokio::spawn(async move { mode.work(on_duty, &server.engine, &server.channels).await });
    let body = stream::iter([" "]).chain(working.map(|_| r#"{"status":"ok"}"#).into_stream());
    Ok(([(header::CONTENT_TYPE, "application/json")], Body::from_stream(body.map(Ok::<_, Infallible>))))
}
