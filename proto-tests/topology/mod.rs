//! Redis changing under the proxy.

#[cfg(target_os = "linux")]
mod names;
mod outages;
mod resharding;
