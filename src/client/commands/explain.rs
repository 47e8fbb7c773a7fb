//! `LEVEE EXPLAIN key`.

use bytes::Bytes;
use serde_json::Value;

use super::Outcome;
use crate::cache::Explanation;
use crate::client::session::Session;
use crate::client::upstream::Upstream;
use crate::resp::{Protocol, Request, encode};

pub(super) async fn run(session: &Session, upstream: &Upstream, request: &Request) -> Outcome {
    let key = Bytes::copy_from_slice(request.args_from(2).next().unwrap_or_default());
    let mut explanation = Explanation::default();
    (explanation.gather(&key, upstream.cache.as_deref(), &upstream.pool)).await?;
    let protocol = session.protocol();
    let facts = explanation.0.iter();
    Ok(protocol.map(facts.map(|(name, value)| (name, frame(protocol, value)))))
}

fn frame(protocol: Protocol, value: &Value) -> Bytes {
    match value {
        Value::String(text) => encode::bulk(text),
        Value::Object(fields) => {
            protocol.map(fields.iter().map(|(name, it)| (name, frame(protocol, it))))
        }
        other => other.as_i64().map_or(protocol.null(), encode::integer),
    }
}
