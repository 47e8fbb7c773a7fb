//! Durations, sizes and addresses as people write them in settings. Use with `#[serde(deserialize_with)]`.

use std::net::SocketAddr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

/// Longer than any real timeout or expiry, and short enough that adding it to a clock is safe.
const LONGEST: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

/// Reads a duration such as `"250ms"` or `"1h 30m"`, which may be zero.
pub fn duration_or_zero<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    const HINT: &str = "write a duration in quotes, with a unit: \"250ms\", \"30s\", \"1h\"";
    let text = String::deserialize(input).map_err(|_| Error::custom(HINT))?;
    match humantime::parse_duration(text.trim()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err(Error::custom("a duration can be 10 years at most")),
        Err(cause) => Err(Error::custom(format!("{cause}; {HINT}"))),
    }
}

/// Reads a duration of at least a millisecond.
pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match duration_or_zero(input)? {
        duration if duration >= Duration::from_millis(1) => Ok(duration),
        _ => Err(Error::custom("this duration must be at least \"1ms\"")),
    }
}

/// [`duration`] for a setting that may be left out.
pub fn some_duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

/// Reads a size such as `"256MiB"`, above zero.
pub fn size<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let hint = || Error::custom("write a size above zero in quotes, with a unit: \"256MiB\"");
    let text = String::deserialize(input).map_err(|_| hint())?;
    let size: bytesize::ByteSize = text.trim().parse().map_err(|_| hint())?;
    usize::try_from(size.as_u64())
        .ok()
        .filter(|&bytes| bytes > 0)
        .ok_or_else(hint)
}

/// Reads an address to listen on.
pub fn socket_address<'de, D: Deserializer<'de>>(input: D) -> Result<SocketAddr, D::Error> {
    let hint = || Error::custom("write an IP address and a port, like \"127.0.0.1:6380\"");
    let text = String::deserialize(input).map_err(|_| hint())?;
    let text = text
        .trim()
        .to_lowercase()
        .replace("localhost:", "127.0.0.1:");
    text.parse().map_err(|_| hint())
}
