//! Stands between a proxy and Redis, to tamper with the timing of replies.

use std::io::{self, Read};
use std::net::{TcpListener, TcpStream};
use std::thread;

use levee::sandbox::Redis;

/// Returns the URL to use in place of the node's. `pass_on` gets each piece that Redis sends.
pub fn relay(redis: &Redis, pass_on: fn(&[u8], &mut TcpStream) -> io::Result<()>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, target) = (
        format!("redis://{}", listener.local_addr().unwrap()),
        redis.address(),
    );
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut near, mut far) = (listener.accept()?.0, TcpStream::connect(target)?);
            near.set_nodelay(true)?;
            let (mut requests, mut to_redis) = (near.try_clone()?, far.try_clone()?);
            thread::spawn(move || io::copy(&mut requests, &mut to_redis));
            thread::spawn(move || -> io::Result<()> {
                let mut piece = [0; 4096];
                while let size @ 1.. = far.read(&mut piece)? {
                    pass_on(&piece[..size], &mut near)?;
                }
                Ok(())
            });
        }
    });
    url
}
