//! TLS toward clients and toward Redis.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::*;

/// An authority and one certificate from it, good for servers and clients alike.
struct Pki {
    _folder: Folder,
    ca: PathBuf,
    cert: PathBuf,
    key: PathBuf,
}

impl Pki {
    fn new(name: &str) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "test authority");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let cert = CertificateParams::new([name.into()])
            .unwrap()
            .signed_by(&key, &authority)
            .unwrap();
        let folder = Folder::new().unwrap();
        Self {
            ca: folder.write("ca.pem", authority.pem()).unwrap(),
            cert: folder.write("cert.pem", cert.pem()).unwrap(),
            key: folder.write("key.pem", key.serialize_pem()).unwrap(),
            _folder: folder,
        }
    }

    fn own_settings(&self) -> String {
        format!("tls_cert = {:?}\ntls_key = {:?}\n", self.cert, self.key)
    }

    /// A Redis that wants a certificate from its clients, and its TLS port.
    fn redis(&self) -> (Redis, Port) {
        let port = Port::reserve().unwrap();
        let [ca, cert, key] = [&self.ca, &self.cert, &self.key].map(|path| path.to_str().unwrap());
        let arguments = [
            "--tls-port",
            &port.to_string(),
            "--tls-ca-cert-file",
            ca,
            "--tls-cert-file",
            cert,
            "--tls-key-file",
            key,
        ];
        (Redis::start(&arguments).unwrap(), port)
    }
}

/// Sends `request` and QUIT, and returns all that comes back.
fn exchange(
    proxy: &Proxy,
    pki: &Pki,
    with_certificate: bool,
    request: &str,
) -> std::io::Result<String> {
    let own = with_certificate.then_some((&*pki.cert, &*pki.key));
    let config = Arc::clone(
        levee::net::tls::connector(Some(&pki.ca), own)
            .unwrap()
            .config(),
    );
    let session = rustls::ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
    let mut stream = rustls::StreamOwned::new(session, TcpStream::connect(proxy.address())?);
    stream.write_all(format!("{request}*1\r\n$4\r\nQUIT\r\n").as_bytes())?;
    let mut replies = String::new();
    stream.read_to_string(&mut replies)?;
    Ok(replies)
}

#[test]
fn large_values_pass_with_tls_on_both_sides() {
    let pki = Pki::new("127.0.0.1");
    let (_redis, port) = pki.redis();
    let files = format!("tls_ca = {:?}\n{}", pki.ca, pki.own_settings());
    let proxy = proxy(&format!(
        "[redis]\nurl = 'rediss://127.0.0.1:{port}'\n{files}[clients]\n{files}"
    ));
    let value = "tls".repeat(1_000_000);
    let request = array(["SET", "k", &value].map(bulk)) + "GET k\r\n";
    assert!(exchange(&proxy, &pki, true, &request).unwrap() == [OK, &bulk(&value), OK].concat());

    assert!(
        exchange(&proxy, &pki, false, "DEL k\r\n").is_err(),
        "it wants a certificate"
    );
    let mut plain = proxy.connect();
    plain.send(["DEL", "k"]);
    assert!(plain.0.read().is_err());
    assert_eq!(
        exchange(&proxy, &pki, true, "EXISTS k\r\n").unwrap(),
        ":1\r\n+OK\r\n"
    );
}

#[test]
fn redis_must_have_a_trusted_certificate_for_its_name() {
    let (right_name, wrong_name) = (Pki::new("127.0.0.1"), Pki::new("other.test"));
    for (server, trusted) in [(&right_name, &wrong_name), (&wrong_name, &wrong_name)] {
        let (_redis, port) = server.redis();
        let files = format!("tls_ca = {:?}\n{}", trusted.ca, server.own_settings());
        let proxy = proxy(&format!(
            "[redis]\nurl = 'rediss://127.0.0.1:{port}'\n{files}"
        ));
        let error = proxy.connect().error("PING");
        assert!(error.contains("invalid peer certificate"), "{error}");
    }
}

#[test]
fn a_reload_replaces_the_certificates_on_both_sides() {
    let (old, new) = (Pki::new("127.0.0.1"), Pki::new("127.0.0.1"));
    let (_redis, port) = new.redis();
    let files = format!("tls_ca = {:?}\n{}", old.ca, old.own_settings());
    let proxy = proxy(&format!(
        "[redis]\nurl = 'rediss://127.0.0.1:{port}'\n{files}[clients]\n{files}"
    ));
    let ping = || exchange(&proxy, &new, true, "PING\r\n");
    assert!(ping().is_err() && proxy.log().contains("invalid peer certificate"));
    for (from, to) in [
        (&new.ca, &old.ca),
        (&new.cert, &old.cert),
        (&new.key, &old.key),
    ] {
        std::fs::copy(from, to).unwrap();
    }
    proxy.signal(nix::sys::signal::Signal::SIGHUP).unwrap();
    eventually("Redis is reached", || {
        proxy.log().contains("Redis primaries")
    });
    assert_eq!(ping().unwrap(), "+PONG\r\n+OK\r\n");
}
