//! Logging in with the binlog's client library, under the same URL and TLS rules as the loader.

use std::path::Path;

use mysql_async::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts};
use rustls::RootCertStore;
use sqlx::mysql::MySqlSslMode;

use crate::mysql::{File, MysqlUrl};

/// The largest event that a server sends, with its header.
const LARGEST_PACKET: usize = (1 << 30) + 1024;
/// The library forgives a wrong name only if the error's text has this word, which rustls no longer
/// prints. It does print the name that was asked for, in that error and in no other.
const WRONG_NAME: &str = "NotValidForName";

pub async fn connect(url: &MysqlUrl) -> Result<Conn, Error> {
    let options = url.options();
    let socket = url.file(File::Socket);
    let plain = OptsBuilder::default()
        .ip_or_hostname(options.get_host())
        .tcp_port(options.get_port())
        .socket(socket.as_deref().map(Path::to_string_lossy))
        .prefer_socket(false)
        .user(Some(options.get_username()))
        .pass(url.password())
        .max_allowed_packet(Some(LARGEST_PACKET));
    let secure = |tls| Conn::new(plain.clone().ssl_opts(tls));
    match options.get_ssl_mode() {
        // The library has no TLS on a Unix socket, which never leaves the machine.
        _ if socket.is_some() => Conn::new(plain).await,
        MySqlSslMode::Disabled => Conn::new(plain).await,
        MySqlSslMode::Preferred => {
            match secure(SslOpts::default().with_danger_accept_invalid_certs(true)).await {
                Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) => {
                    Conn::new(plain).await
                }
                outcome => outcome,
            }
        }
        MySqlSslMode::VerifyCa => {
            let any_name = verified(url).with_danger_skip_domain_validation(true);
            match secure(any_name.clone()).await {
                Err(Error::Io(_)) => {
                    secure(any_name.with_danger_tls_hostname_override(Some(WRONG_NAME))).await
                }
                outcome => outcome,
            }
        }
        MySqlSslMode::Required | MySqlSslMode::VerifyIdentity => secure(verified(url)).await,
    }
}

/// Trusts the system's certificates and `ssl-ca`, in place of the library's own list.
fn verified(url: &MysqlUrl) -> SslOpts {
    let system = rustls_native_certs::load_native_certs().certs.into_iter();
    // One that cannot be parsed would fail the connection.
    let usable = system.filter(|it| RootCertStore::empty().add(it.clone()).is_ok());
    let trusted = (usable.map(|it| it.to_vec().into())).chain(url.file(File::Ca).map(Into::into));
    let identity = url.file(File::Certificate).zip(url.file(File::Key));
    SslOpts::default()
        .with_disable_built_in_roots(true)
        .with_root_certs(trusted.collect())
        .with_client_identity(
            identity.map(|(cert, key)| ClientIdentity::new(cert.into(), key.into())),
        )
}
