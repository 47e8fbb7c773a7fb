//! Taking connections from a listener.

use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

/// After a failed accept, which usually means that the process is out of file descriptors.
const PAUSE: Duration = Duration::from_millis(100);

/// Keeps trying until there is a connection.
pub async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((socket, _)) => return socket,
            Err(cause) => tracing::warn!("cannot accept a connection: {cause}"),
        }
        sleep(PAUSE).await;
    }
}
