//! The connection on which the server sends its binlog, as it would to a replica.

use std::time::Duration;

use futures_util::StreamExt;
use mysql_async::binlog::events::Event;
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest, Error, GnoInterval, Sid};
use tokio::time::timeout;

use super::prerequisites::{Server, missing_grant};
use super::{FeedError, Position, login};
use crate::mysql::{Fault, Settings};

/// How often a server with nothing to send says so.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// The server's answer to any position that it cannot continue from.
const CANNOT_READ_BINLOG: u16 = 1236;
/// The two ways in which a server refuses a user who is no replica.
const NOT_A_REPLICA: [u16; 2] = [1045, 1227];

pub struct Dump {
    stream: BinlogStream,
    /// The event that showed that the request was accepted.
    first: Option<Event>,
}

impl Dump {
    /// Asks `server` for every transaction that `from` does not cover.
    pub async fn open(
        settings: &Settings,
        server: &Server,
        from: &Position,
    ) -> Result<Self, FeedError> {
        let opening = timeout(settings.timeout, Self::request(settings, server, from));
        opening
            .await
            .map_err(|_| Fault::Timeout(settings.timeout))?
    }

    async fn request(
        settings: &Settings,
        server: &Server,
        from: &Position,
    ) -> Result<Self, FeedError> {
        let mut connection = login::connect(&settings.url).await.map_err(explain)?;
        let id = connection
            .query_first("SELECT CAST(@@server_id AS CHAR)")
            .await;
        if id.map_err(explain)?.as_ref() != Some(&server.id) {
            let cause = "two connections to the database reached different servers";
            return Err(FeedError::Unreachable(cause.into()));
        }
        let period = HEARTBEAT.as_nanos();
        let mut setup = format!("SET @master_heartbeat_period = {period}, ");
        // A server drops the older of two replicas that have the same id.
        let mut request = BinlogStreamRequest::new(fastrand::u32(1 << 31..)).with_pos(4);
        if server.is_mariadb {
            let state = from.native();
            setup += &format!("@mariadb_slave_capability = 4, @slave_connect_state = '{state}'");
        } else {
            setup +=
                &format!("@source_heartbeat_period = {period}, @source_binlog_checksum = 'ALL'");
            request = request.with_gtid().with_gtid_set(sids(from));
        }
        connection.query_drop(setup).await.map_err(explain)?;
        let refusal = |error| match error {
            Error::Server(it) if NOT_A_REPLICA.contains(&it.code) => missing_grant(&server.account),
            other => explain(other),
        };
        let mut stream = connection
            .get_binlog_stream(request)
            .await
            .map_err(refusal)?;
        let first = stream.next().await.transpose().map_err(refusal)?;
        Ok(Self { stream, first })
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Result<Event, FeedError> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        let event = self.stream.next().await.transpose().map_err(explain)?;
        event
            .ok_or_else(|| FeedError::Unreachable("the database stopped sending its binlog".into()))
    }
}

fn sids(position: &Position) -> impl Iterator<Item = Sid<'static>> {
    position.sets().map(|(origin, ranges)| {
        let intervals = ranges.iter().map(|it| GnoInterval::new(it.start, it.end));
        let sid = Sid::new(origin.uuid.to_be_bytes()).with_intervals(intervals.collect());
        match origin.tag.clone().try_into() {
            Ok(tag) if !origin.tag.is_empty() => sid.with_tag(tag),
            _ => sid,
        }
    })
}

fn explain(error: Error) -> FeedError {
    match error {
        Error::Server(it) if it.code == CANNOT_READ_BINLOG => {
            FeedError::PositionLost(format!("the binlog cannot be resumed: {}", it.message))
        }
        other => FeedError::Unreachable(format!("cannot read the binlog: {other}")),
    }
}
