//! TLS configurations from PEM files. A peer's certificate is always verified.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Trusts the certificates in `ca`, or else the system's, and presents `cert` and `key` if given.
pub fn connector(ca: Option<&Path>, cert_and_key: Option<(&Path, &Path)>) -> Result<TlsConnector> {
    let trusted = match ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots(trusted));
    let config = match cert_and_key {
        Some((cert, key)) => builder
            .with_client_auth_cert(certificates(cert)?, private_key(key)?)
            .with_context(|| mismatch(cert, key))?,
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

/// Presents `cert` and `key`. With `ca`, clients must present a certificate that it signed.
pub fn acceptor(cert: &Path, key: &Path, ca: Option<&Path>) -> Result<TlsAcceptor> {
    let verifier = match ca {
        Some(path) => WebPkiClientVerifier::builder_with_provider(
            roots(certificates(path)?).into(),
            provider(),
        )
        .build()?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(cert)?, private_key(key)?)
        .with_context(|| mismatch(cert, key))?;
    Ok(Arc::new(config).into())
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds in seconds, and sqlx shares it"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn roots(certificates: Vec<CertificateDer<'_>>) -> RootCertStore {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    store
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(
        !found.is_empty(),
        "{} holds no PEM certificate",
        path.display()
    );
    Ok(found)
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_file(path)
        .with_context(|| format!("cannot read a private key from {}", path.display()))
}

fn mismatch(cert: &Path, key: &Path) -> String {
    format!(
        "cannot use {} with the key {}",
        cert.display(),
        key.display()
    )
}
