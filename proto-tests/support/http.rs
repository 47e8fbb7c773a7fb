//! Requests to a proxy's admin port.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::Proxy;

/// Opens the admin port. Put it last in a config, or before further settings of the section.
pub const ADMIN: &str = "\n[admin]\nlisten = \"127.0.0.1:0\"\n";

pub struct Response {
    pub code: u16,
    pub head: String,
    pub body: String,
}

#[track_caller]
pub fn get(proxy: &Proxy, path: &str) -> Response {
    get_with(proxy, path, "Host: localhost")
}

#[track_caller]
pub fn get_with(proxy: &Proxy, path: &str, headers: &str) -> Response {
    let mut socket = TcpStream::connect(proxy.admin_address().unwrap()).unwrap();
    let request = format!("GET {path} HTTP/1.1\r\n{headers}\r\n\r\n");
    socket.write_all(request.as_bytes()).unwrap();
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    Response {
        code: head.split(' ').nth(1).unwrap().parse().unwrap(),
        head: head.into(),
        body: body.into(),
    }
}
