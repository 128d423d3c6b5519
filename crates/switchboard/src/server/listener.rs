//! The socket that a server listens on.

use std::{
    io::ErrorKind,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use switchboard_engine::{Error, Result};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

pub(super) async fn listen(host: &str, port: u16) -> Result<TcpListener> {
    raise_file_limit();
    let bind = async {
        let address = lookup_host((host, port)).await?.next().ok_or(ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // The usual 128 would have a burst of clients wait a second for their next try.
        socket.listen(4_096)
    };
    bind.await.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => Error::conflict(format!("port {port} is in use; stop what has it, or set PORT")),
        _ => Error::invalid(format!("cannot listen on HOST {host} and PORT {port}: {error}")),
    })
}

/// Where a listener is reached from its own machine.
pub(super) fn local_url(mut address: SocketAddr) -> String {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{address}")
}

/// Each streaming turn holds two sockets, and a shell's usual limit of 1,024 files would stop at 500.
fn raise_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| maximum.unwrap_or(u64::MAX).min(1 << 16).max(current));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}
