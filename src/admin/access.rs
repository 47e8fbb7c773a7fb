//! Who may see the status page, and so the names of keys.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Password;

#[derive(Debug, PartialEq)]
pub(super) enum Refusal {
    WrongPassword,
    NoPasswordSet,
}

pub(super) fn check(
    listener: IpAddr,
    password: Option<&Password>,
    headers: &HeaderMap,
) -> Result<(), Refusal> {
    match password {
        Some(password) if given(headers).is_some_and(|given| password.is(&given)) => Ok(()),
        Some(_) => Err(Refusal::WrongPassword),
        None if is_loopback(listener) && names_loopback(headers) == Some(true) => Ok(()),
        None => Err(Refusal::NoPasswordSet),
    }
}

/// The password of HTTP's Basic scheme. Any user name will do.
fn given(headers: &HeaderMap) -> Option<Vec<u8>> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, login) = value.split_once(' ')?;
    let login = BASE64_STANDARD.decode(login.trim()).ok()?;
    let colon = login.iter().position(|&byte| byte == b':')?;
    (scheme.eq_ignore_ascii_case("basic")).then(|| login[colon + 1..].into())
}

/// A site can point its own name at 127.0.0.1, but a browser then still sends that name.
fn names_loopback(headers: &HeaderMap) -> Option<bool> {
    let authority = Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()?;
    let host = authority.host().trim_matches(['[', ']']);
    Some(host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback))
}

fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_open(listener: &str, host: &str) -> bool {
        let headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
        check(listener.parse().unwrap(), None, &headers).is_ok()
    }

    #[test]
    fn without_a_password_both_the_port_and_the_name_must_be_loopback() {
        for host in ["127.0.0.1:9380", "LOCALHOST", "[::1]:1"] {
            assert!(is_open("127.0.0.1", host) && is_open("::1", host), "{host}");
            assert!(!is_open("0.0.0.0", host) && !is_open("192.0.2.1", host));
        }
        for host in ["site.test", "localhost.site.test", "127.0.0.1.test:80", ""] {
            assert!(!is_open("127.0.0.1", host), "{host}");
        }
    }
}
