//! Strict fakes of models and platforms, and control of real processes.

pub mod client;
pub mod database;
pub mod model;
pub mod platform;
pub mod server;
pub mod sink;
pub mod wait;

/// A free loopback port, and its URL.
pub async fn bind() -> (tokio::net::TcpListener, String) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.expect("a free loopback port");
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    (listener, url)
}
