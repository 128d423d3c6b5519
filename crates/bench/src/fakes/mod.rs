//! Fakes that cost next to nothing. The strict ones of `testkit` check and render each request, and would take as much
//! CPU as the server does.

mod model;
mod slack;

use axum::{Router, serve::ListenerExt};
pub(crate) use model::{MESSAGE, Model, STANDARD_ANSWER, Script};
pub(crate) use slack::Slack;
use tokio::net::TcpSocket;

/// Serves on a free loopback port, and returns its URL.
pub(crate) fn serve(routes: Router) -> String {
    let socket = TcpSocket::new_v4().expect("a socket");
    // Thousands of streams connect at once.
    let listener = socket.bind(([127, 0, 0, 1], 0).into()).and_then(|()| socket.listen(4096)).expect("a free port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}
