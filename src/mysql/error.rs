//! Why a load failed: a [`Fault`] inside this module, a [`LoadError`] for the client.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use sqlx::mysql::MySqlDatabaseError;

use crate::mapping::Mapping;

/// Prints as a whole error reply, on one line, without the leading `-`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("DBERR {0}")]
    Failed(Arc<str>),
    /// The load was not tried, to spare the database.
    #[error("DBBUSY {0}")]
    Refused(Arc<str>),
}

impl LoadError {
    pub(super) fn failed(mapping: &Mapping, cause: impl ToString) -> Self {
        Self::Failed(one_line(mapping, &cause.to_string()))
    }

    pub(super) fn refused(mapping: &Mapping, cause: impl ToString) -> Self {
        Self::Refused(one_line(mapping, &cause.to_string()))
    }
}

/// The server's messages can quote a key or a row.
pub fn one_line(mapping: &Mapping, cause: &str) -> Arc<str> {
    let text = format!("mapping {}: {cause}", mapping.name());
    text.replace(char::is_control, " ").into()
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("cannot connect to the database: {}", explain(.0))]
    Connect(sqlx::Error),
    #[error("{}", explain(.0))]
    Query(#[from] sqlx::Error),
    #[error("the database did not answer within {} (mysql.timeout)", humantime::format_duration(*.0))]
    Timeout(Duration),
    #[error("loads take {} or more (mysql.slow_query)", humantime::format_duration(*.0))]
    Slow(Duration),
    #[error("the value is larger than {} (mysql.max_value_size)", bytesize::ByteSize(*.0 as u64))]
    TooLarge(usize),
    /// The mapping cannot work with the schema as it is.
    #[error("{0}")]
    Mapping(String),
}

const TOO_MANY_CONNECTIONS: [u16; 3] = [1040, 1203, 1226];
const LOGIN_REFUSED: [u16; 3] = [1044, 1045, 1698];
/// For a table, a column, and a statement that needs a global privilege.
const ACCESS_DENIED: [u16; 3] = [1142, 1143, 1227];
/// A syntax error, and an ambiguous column.
const BAD_SQL: [u16; 2] = [1064, 1052];
/// A shutdown, a killed connection, and MySQL's farewell to an idle one.
const CONNECTION_ENDED: [u16; 3] = [1053, 1927, 4031];
/// MariaDB's and MySQL's statement timeouts.
const TIMED_OUT: [u16; 2] = [1969, 3024];
/// Faults of the server or the schema that have the catch-all SQLSTATE: a full disk, a storage
/// error, no memory, a lock wait, a quota, a broken view, a changed table, a missing definer.
const GENERAL_FAULTS: [u16; 9] = [1021, 1030, 1041, 1205, 1226, 1356, 1412, 1449, 1615];
/// SQLSTATE classes: connection, read-only, login, no database, rollback, bad SQL or no access,
/// interruption.
const GENERAL_CLASSES: [&str; 7] = ["08", "25", "28", "3D", "40", "42", "70"];

impl Fault {
    pub(super) fn server_error(&self) -> Option<&MySqlDatabaseError> {
        match self {
            Self::Connect(error) | Self::Query(error) => server_error(error),
            _ => None,
        }
    }

    fn is_any_of(&self, numbers: &[u16]) -> bool {
        (self.server_error()).is_some_and(|error| numbers.contains(&error.number()))
    }

    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_)) || self.is_any_of(&TIMED_OUT)
    }

    /// Whether the server found fault with the question itself.
    pub fn is_about_the_statement(&self) -> bool {
        self.leaves_connection_usable() && !self.is_timeout()
    }

    pub fn is_access_denied(&self) -> bool {
        self.is_any_of(&ACCESS_DENIED)
    }

    pub fn is_connection_limit(&self) -> bool {
        matches!(self, Self::Connect(_)) && self.is_any_of(&TOO_MANY_CONNECTIONS)
    }

    pub fn is_lost_connection(&self) -> bool {
        matches!(self, Self::Query(_))
            && (self.server_error().is_none() || self.is_any_of(&CONNECTION_ENDED))
    }

    /// Whether the server ended the statement itself, and is ready for the next.
    pub fn leaves_connection_usable(&self) -> bool {
        self.server_error().is_some() && !self.is_lost_connection()
    }

    /// Whether the same query might succeed for some of its keys.
    pub fn may_be_one_keys(&self) -> bool {
        match (self, self.server_error()) {
            (Self::TooLarge(_), _) => true,
            (Self::Query(_), Some(error)) => {
                let state = error.code().unwrap_or_default();
                !(GENERAL_CLASSES.iter().any(|class| state.starts_with(class))
                    || self.is_any_of(&GENERAL_FAULTS)
                    || self.is_lost_connection()
                    || self.is_timeout())
            }
            _ => false,
        }
    }

    /// Whether the config is wrong, as opposed to a database that is down or not yet migrated.
    pub fn needs_a_new_config(&self) -> bool {
        match self {
            Self::Mapping(_) => true,
            Self::Connect(error) => is_tls(error) || self.is_any_of(&LOGIN_REFUSED),
            _ => self.is_any_of(&BAD_SQL),
        }
    }
}

fn server_error(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn is_tls(error: &sqlx::Error) -> bool {
    match error {
        // This is how rustls reports a certificate that it refuses.
        sqlx::Error::Io(error) => error.kind() == ErrorKind::InvalidData,
        other => matches!(other, sqlx::Error::Tls(_)),
    }
}

fn explain(error: &sqlx::Error) -> String {
    match (error, server_error(error)) {
        (_, Some(error)) => format!("{} (error {})", error.message(), error.number()),
        _ if is_tls(error) => format!("{error}; check ssl-mode and ssl-ca in mysql.url"),
        (sqlx::Error::Io(error), _) if error.kind() == ErrorKind::UnexpectedEof => {
            "the database closed the connection".into()
        }
        (sqlx::Error::Io(error), _) => error.to_string(),
        _ => error.to_string(),
    }
}
