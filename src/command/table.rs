//! The backend's commands, learned from its `COMMAND` reply, so that new ones route too.

use std::sync::Arc;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::keys::{Key, KeySpec};
use super::roles::{self, Role, ValueUse};
use crate::resp::{Request, is_http_word, reply};

/// Longer than any command name, modules' included.
const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug)]
pub struct Command {
    /// In lower case; a subcommand's is like `config|get`.
    pub name: Arc<str>,
    pub role: Role,
    pub value_use: ValueUse,
    pub writes: bool,
    /// The exact number of arguments or, when negative, the least.
    arity: i64,
    key_specs: Vec<KeySpec>,
    /// What [`Self::keys`] gives for every request, where that is just one key. Most commands have it.
    pub only_key: Option<Key>,
    subcommands: Vec<Command>,
    /// Redis 6.2 lists no subcommands, so one that is missing here may still exist.
    lists_subcommands: bool,
}

impl Command {
    fn parse(entry: &Bytes, cluster: bool) -> Option<Self> {
        let fields: Vec<Bytes> = reply::elements(entry).collect();
        let list = |at: usize| fields.get(at).into_iter().flat_map(reply::elements);
        let has = |at: usize, word: &str| {
            list(at).any(|item| reply::text(&item) == Some(word.as_bytes()))
        };
        let number = |at: usize| reply::integer(fields.get(at)?);
        let (flags, categories, specs, subcommands) = (2, 6, 8, 9);

        let name = reply::string(fields.first()?).to_ascii_lowercase();
        // What a script does is unknown, so its declared keys count as written.
        let writes = has(flags, "write") || matches!(&*name, "eval" | "evalsha" | "fcall");
        let mut key_specs: Vec<_> = list(specs)
            .filter_map(|spec| KeySpec::parse(&spec, writes))
            .collect();
        // From 6.2.6, MIGRATE lists the first of the positions that `unlisted` gives in full.
        if key_specs.is_empty() && name != "migrate" {
            key_specs.extend(KeySpec::legacy(number(3)?, number(4)?, number(5)?, writes));
        }
        key_specs.extend(KeySpec::unlisted(&name, fields.len() > specs, writes));

        let role = roles::named(&name, cluster).unwrap_or(if has(flags, "blocking") {
            Role::Blocking
        } else if has(categories, "@connection") {
            Role::Refused("it could leave state on a connection that clients share")
        } else {
            Role::Data
        });
        let mut command = Self {
            value_use: ValueUse::of(&name),
            name: name.into(),
            role,
            writes,
            arity: number(1)?,
            only_key: match &key_specs[..] {
                [only] => only.fixed_key().filter(|key| {
                    number(1).is_some_and(|arity| key.index < arity.unsigned_abs() as usize)
                }),
                _ => None,
            },
            key_specs,
            subcommands: list(subcommands)
                .filter_map(|sub| Self::parse(&sub, cluster))
                .collect(),
            lists_subcommands: list(subcommands).next().is_some(),
        };
        if !command.lists_subcommands {
            command.subcommands = roles::subcommands(&command.name, cluster)
                .map(|(name, role)| Self {
                    name: name.into(),
                    role,
                    ..command.clone()
                })
                .collect();
        }
        Some(command)
    }

    #[inline]
    pub fn keys<'a>(&'a self, request: &'a Request) -> impl Iterator<Item = Key> {
        // With a KEYS clause, MIGRATE has an empty placeholder where its one key would be.
        let placeholder = self.role == Role::Migrate && request.arg(3).is_empty();
        let specs = self.key_specs.iter().skip(usize::from(placeholder));
        specs.flat_map(|spec| spec.keys(request))
    }

    /// Whether [`CommandTable::find`] would give this command again. False if in doubt.
    #[inline]
    pub fn is_run_by(&self, request: &Request) -> bool {
        // No subcommand has its key in the first place.
        self.only_key.is_some_and(|key| key.index == 1)
            && self.subcommands.is_empty()
            && request.is(0, &self.name)
            && self.takes(request)
    }

    #[inline]
    fn takes(&self, request: &Request) -> bool {
        let count = request.count() as i64;
        count == self.arity || (self.arity < 0 && count >= -self.arity)
    }

    fn subcommand(&self, word: &[u8]) -> Option<&Self> {
        let prefix = self.name.len() + 1;
        let mut subcommands = self.subcommands.iter();
        let found =
            subcommands.find(|sub| sub.name.as_bytes()[prefix..].eq_ignore_ascii_case(word));
        found.or((!self.lists_subcommands).then_some(self))
    }
}

#[derive(Debug)]
pub struct CommandTable {
    by_name: FxHashMap<Box<[u8]>, Command>,
}

impl CommandTable {
    pub fn parse(command_reply: &Bytes, cluster: bool) -> Self {
        // Redis 6.2 runs QUIT without listing it.
        let quit = Bytes::from_static(b"*6\r\n+quit\r\n:-1\r\n*0\r\n:0\r\n:0\r\n:0\r\n");
        let levee = Bytes::from_static(b"*6\r\n+levee\r\n:-1\r\n*0\r\n:0\r\n:0\r\n:0\r\n");
        let by_name = [quit, levee]
            .into_iter()
            .chain(reply::elements(command_reply))
            .filter_map(|entry| Command::parse(&entry, cluster))
            // Redis 6.2 lists these, and would close a shared link for them.
            .filter(|command| !is_http_word(command.name.as_bytes()))
            .map(|command| (command.name.as_bytes().into(), command))
            .collect();
        Self { by_name }
    }

    #[inline]
    pub fn named(&self, lower_case: &[u8]) -> Option<&Command> {
        self.by_name.get(lower_case)
    }

    /// The command that `request` runs; `None` if Redis will refuse its name or its arity.
    #[inline]
    pub fn find(&self, request: &Request) -> Option<&Command> {
        let name = request.arg(0);
        let mut buffer = [0; LONGEST_NAME];
        let lower = buffer.get_mut(..name.len())?;
        for (lower, byte) in lower.iter_mut().zip(name) {
            *lower = byte.to_ascii_lowercase();
        }
        let mut command = self.named(lower)?;
        if !command.subcommands.is_empty() && request.count() > 1 {
            command = command.subcommand(request.arg(1))?;
        }
        command.takes(request).then_some(command)
    }
}
