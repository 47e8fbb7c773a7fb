//! `redis.url`, and the addresses and logins in it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

const REDIS_PORT: u16 = 6379;
const SENTINEL_PORT: u16 = 26379;

/// Where a node listens. A name is resolved anew for every connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Address {
    pub host: Arc<str>,
    pub port: u16,
}

impl Address {
    /// Reads `host:port` as Redis writes it: an IPv6 host may lack its brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let (host, port) = text.rsplit_once(':')?;
        Some(Self {
            host: host.trim_matches(['[', ']']).into(),
            port: port.parse().ok()?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The arguments of an AUTH command.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Credentials {
    pub user: Option<Bytes>,
    pub password: Bytes,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials")
            .field("user", &self.user)
            .finish_non_exhaustive()
    }
}

/// Who is asked where the data lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seeds {
    /// One node, or any members of a Cluster.
    Nodes(Vec<Address>),
    Sentinels {
        addresses: Vec<Address>,
        service: String,
        credentials: Option<Credentials>,
    },
}

/// `redis[s]://[user:password@]host[:port][,host…][/database]`, or
/// `redis[s]+sentinel://[user:password@]host[:port][,host…]/service[/database]`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct RedisUrl {
    pub seeds: Seeds,
    pub credentials: Option<Credentials>,
    pub database: u32,
    pub tls: bool,
}

impl TryFrom<String> for RedisUrl {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for RedisUrl {
    /// Never repeats any of the URL, since a password may have landed in any part of it.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (url, hosts) = split_hosts(text.trim())?;
        let (tls, sentinel) = match url.scheme() {
            "redis" => (false, false),
            "rediss" => (true, false),
            "redis+sentinel" => (false, true),
            "rediss+sentinel" => (true, true),
            _ => return Err(invalid("its scheme is not redis, rediss or redis+sentinel")),
        };
        let default_port = if sentinel { SENTINEL_PORT } else { REDIS_PORT };
        let addresses = hosts
            .split(',')
            .map(|host| parse_host(host.trim(), default_port))
            .collect::<Result<_, _>>()?;

        let mut options: Vec<_> = url.query_pairs().collect();
        let mut option = |name: &str| {
            let at = options.iter().position(|(key, _)| key == name)?;
            Some(Bytes::from(options.remove(at).1.into_owned()))
        };
        let mut path = url.path().split('/').filter(|part| !part.is_empty());
        let seeds = if sentinel {
            let service = path
                .next()
                .ok_or_else(|| invalid("it names no Sentinel service, as in /mymaster"))?;
            let user = option("sentinel_user");
            Seeds::Sentinels {
                addresses,
                service: percent_decode_str(service).decode_utf8_lossy().into(),
                credentials: option("sentinel_password")
                    .map(|password| Credentials { user, password }),
            }
        } else {
            Seeds::Nodes(addresses)
        };
        let database = path.next().map_or(Some(0), |part| part.parse().ok());
        let (Some(database), None) = (database, path.next()) else {
            return Err(invalid("its path is not a database number"));
        };
        if !options.is_empty() || url.fragment().is_some() {
            return Err(invalid("it has an unknown part after ? or #"));
        }

        let decode = |part: &str| Bytes::from_iter(percent_decode_str(part));
        let user = Some(url.username()).filter(|user| !user.is_empty());
        let credentials = (user.is_some() || url.password().is_some()).then(|| Credentials {
            user: user.map(decode),
            password: decode(url.password().unwrap_or_default()),
        });
        Ok(Self {
            seeds,
            credentials,
            database,
            tls,
        })
    }
}

fn invalid(cause: &str) -> String {
    format!(
        "not a Redis URL: {cause}; write it like redis://user:password@127.0.0.1:6379/0, \
         and percent-encode any of / ? # % in a password"
    )
}

/// Takes the host list out of `text`, since a standard URL has room for one host only.
fn split_hosts(text: &str) -> Result<(Url, &str), String> {
    let (scheme, rest) = text
        .split_once("://")
        .ok_or_else(|| invalid("it has no scheme"))?;
    let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
    let url = Url::parse(&format!("{scheme}://{login}host{tail}"));
    Ok((url.map_err(|cause| invalid(&cause.to_string()))?, hosts))
}

fn parse_host(text: &str, default_port: u16) -> Result<Address, String> {
    let url =
        Url::parse(&format!("redis://{text}")).map_err(|cause| invalid(&cause.to_string()))?;
    let host = url.host_str().ok_or_else(|| invalid("it has no host"))?;
    Ok(Address {
        host: host.trim_matches(['[', ']']).into(),
        port: url.port().unwrap_or(default_port),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn addresses(list: &[&str]) -> Vec<Address> {
        list.iter().map(|a| Address::parse(a).unwrap()).collect()
    }

    #[test]
    fn reads_seeds_login_and_database() {
        let url: RedisUrl = " REDISS://ann:p%2Fw@d@one,[::1]:7001/3 ".parse().unwrap();
        assert_eq!(
            url.seeds,
            Seeds::Nodes(addresses(&["one:6379", "::1:7001"]))
        );
        let login = url.credentials.unwrap();
        assert_eq!(login.user.unwrap(), "ann");
        assert_eq!(login.password, "p/w@d");
        assert_eq!((url.database, url.tls), (3, true));
    }

    #[test]
    fn reads_a_sentinel_url() {
        let url: RedisUrl = "redis+sentinel://a,b:1/main/2?sentinel_password=s"
            .parse()
            .unwrap();
        let expected = Seeds::Sentinels {
            addresses: addresses(&["a:26379", "b:1"]),
            service: "main".into(),
            credentials: Some(Credentials {
                user: None,
                password: "s".into(),
            }),
        };
        assert_eq!((url.seeds, url.database), (expected, 2));
    }

    #[test]
    fn never_shows_a_password() {
        for text in [
            "redis://:hunter2/x@host",
            "redis://u:1#hunter2@host",
            "http://:hunter2@host",
            "redis://:hunter2@host/db",
            "redis://:hunter2@",
            ":hunter2@host",
        ] {
            let message = text.parse::<RedisUrl>().unwrap_err();
            assert!(!message.contains("hunter2"), "{message}");
        }
        let url: RedisUrl = "redis://:hunter2@host".parse().unwrap();
        assert!(!format!("{url:?}").contains("hunter2"));
    }
}
