//! The commands that need more than being forwarded to the node that owns their keys.

use super::Merge;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Goes to the node that owns its keys, or to any node if it has none.
    Data,
    /// Like `Data`, but keys in several slots become one command per slot.
    Split(Merge),
    /// May take for ever, so it gets a connection of its own.
    Blocking,
    /// Blocks only with a BLOCK option.
    StreamRead,
    /// Waits for another server, and has a key position that may be empty.
    Migrate,
    Eval,
    EvalSha,
    /// Redis can be set to allow it from its own host only, which Levee's may well be.
    LocalOnly,
    Broadcast(Nodes, Merge),
    /// Levee answers, or changes the client's state.
    Local(Local),
    /// With the reason.
    Refused(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    Primaries,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channels {
    Plain,
    Pattern,
    Sharded,
}

impl Channels {
    /// The command, as Redis spells it in its confirmations.
    pub fn verb(self, subscribe: bool) -> &'static str {
        let verbs = match self {
            Self::Plain => ["unsubscribe", "subscribe"],
            Self::Pattern => ["punsubscribe", "psubscribe"],
            Self::Sharded => ["sunsubscribe", "ssubscribe"],
        };
        verbs[usize::from(subscribe)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Local {
    Auth,
    Hello,
    Select,
    Reset,
    Quit,
    Ping,
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Subscribe(Channels),
    Unsubscribe(Channels),
    Monitor,
    Client,
    Cluster,
    /// ASKING, READONLY and READWRITE: Levee does the routing, so they change nothing.
    RoutingHint,
    ConfigSet,
    Unpause,
    Info,
    Role,
    Scan,
    Keys,
    RandomKey,
    ScriptLoad,
    ScriptFlush,
    Wait,
    /// The proxy's own command.
    Levee,
}

/// What a command does with a key's value, where that matters to a mapped key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueUse {
    Other,
    /// A miss is loaded.
    Read,
    /// A miss is loaded, and then the command runs again to set the expiry.
    ReadAndExpire,
    /// The value is untouched, so a running load may go on.
    ExpireOnly,
    /// The new value is computed from the old, which must be loaded first.
    BuildsOn,
}

impl ValueUse {
    pub(super) fn of(name: &str) -> Self {
        match name {
            "get" | "mget" => Self::Read,
            "getex" => Self::ReadAndExpire,
            "expire" | "pexpire" | "expireat" | "pexpireat" | "persist" => Self::ExpireOnly,
            "incr" | "incrby" | "incrbyfloat" | "increx" | "decr" | "decrby" | "append"
            | "setrange" | "setbit" | "bitfield" => Self::BuildsOn,
            _ => Self::Other,
        }
    }
}

/// Names, separated by spaces, and their role. The first match counts.
type Roles = &'static [(&'static str, Role)];

#[rustfmt::skip]
const ANY_BACKEND: Roles = &[
    ("mget", Role::Split(Merge::Concatenate)),
    ("mset", Role::Split(Merge::First)),
    ("del unlink exists touch", Role::Split(Merge::Sum)),
    ("blpop brpop brpoplpush blmove bzpopmin bzpopmax", Role::Blocking),
    ("xread xreadgroup", Role::StreamRead),
    ("migrate", Role::Migrate),
    ("eval eval_ro", Role::Eval),
    ("evalsha evalsha_ro", Role::EvalSha),
    ("debug module|load module|loadex module|unload", Role::LocalOnly),
    ("echo command client|help cluster|help cluster|keyslot", Role::Data),
    ("flushall flushdb swapdb save bgsave bgrewriteaof client|pause", Role::Broadcast(Nodes::Primaries, Merge::First)),
    ("function|load function|delete function|flush function|restore", Role::Broadcast(Nodes::Primaries, Merge::First)),
    ("script|kill function|kill", Role::Broadcast(Nodes::Primaries, Merge::AnySuccess)),
    ("script|exists lastsave", Role::Broadcast(Nodes::Primaries, Merge::Least)),
    ("dbsize slowlog|len latency|reset pubsub|shardnumsub", Role::Broadcast(Nodes::Primaries, Merge::Sum)),
    ("slowlog|get pubsub|shardchannels", Role::Broadcast(Nodes::Primaries, Merge::Concatenate)),
    ("config|resetstat config|rewrite slowlog|reset memory|purge", Role::Broadcast(Nodes::All, Merge::First)),
    ("acl|setuser acl|deluser acl|load acl|save", Role::Broadcast(Nodes::All, Merge::First)),
    ("sync psync replconf", Role::Refused("a replica must connect to Redis itself")),
    ("script|debug", Role::Refused("the debugger needs a direct connection")),
    ("auth", Role::Local(Local::Auth)),
    ("hello", Role::Local(Local::Hello)),
    ("select", Role::Local(Local::Select)),
    ("reset", Role::Local(Local::Reset)),
    ("quit", Role::Local(Local::Quit)),
    ("ping", Role::Local(Local::Ping)),
    ("multi", Role::Local(Local::Multi)),
    ("exec", Role::Local(Local::Exec)),
    ("discard", Role::Local(Local::Discard)),
    ("watch", Role::Local(Local::Watch)),
    ("unwatch", Role::Local(Local::Unwatch)),
    ("subscribe", Role::Local(Local::Subscribe(Channels::Plain))),
    ("psubscribe", Role::Local(Local::Subscribe(Channels::Pattern))),
    ("ssubscribe", Role::Local(Local::Subscribe(Channels::Sharded))),
    ("unsubscribe", Role::Local(Local::Unsubscribe(Channels::Plain))),
    ("punsubscribe", Role::Local(Local::Unsubscribe(Channels::Pattern))),
    ("sunsubscribe", Role::Local(Local::Unsubscribe(Channels::Sharded))),
    ("monitor", Role::Local(Local::Monitor)),
    ("client", Role::Local(Local::Client)),
    ("cluster asking readonly readwrite", Role::Data),
    ("client|unpause", Role::Local(Local::Unpause)),
    ("config|set", Role::Local(Local::ConfigSet)),
    ("info", Role::Local(Local::Info)),
    ("role", Role::Local(Local::Role)),
    ("scan", Role::Local(Local::Scan)),
    ("keys", Role::Local(Local::Keys)),
    ("randomkey", Role::Local(Local::RandomKey)),
    ("script|load", Role::Local(Local::ScriptLoad)),
    ("script|flush", Role::Local(Local::ScriptFlush)),
    ("wait waitaof", Role::Local(Local::Wait)),
    ("levee", Role::Local(Local::Levee)),
];

#[rustfmt::skip]
const CLUSTER_ONLY: Roles = &[
    ("cluster", Role::Local(Local::Cluster)),
    ("asking readonly readwrite", Role::Local(Local::RoutingHint)),
    ("monitor shutdown failover replicaof slaveof restore-asking trimslots clusterscan", Role::Refused("it is meant for one node of the Cluster; connect to that node")),
];

fn entries(cluster: bool) -> impl Iterator<Item = (&'static str, Role)> {
    let overrides = if cluster { CLUSTER_ONLY } else { &[] };
    let lists = overrides.iter().chain(ANY_BACKEND);
    lists.flat_map(|&(names, role)| names.split(' ').map(move |name| (name, role)))
}

/// A subcommand that is not named takes its container's role.
pub(super) fn named(name: &str, cluster: bool) -> Option<Role> {
    let exact = |name: &str| entries(cluster).find(|entry| entry.0 == name);
    let (_, role) = exact(name).or_else(|| exact(name.split_once('|')?.0))?;
    Some(role)
}

pub(super) fn subcommands(
    container: &str,
    cluster: bool,
) -> impl Iterator<Item = (&'static str, Role)> {
    entries(cluster).filter(move |(name, _)| {
        name.split_once('|')
            .is_some_and(|parts| parts.0 == container)
    })
}
