//! Redis changing under the proxy.

mod outages;
mod resharding;
