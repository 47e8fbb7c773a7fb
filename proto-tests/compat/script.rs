//! Reads the command scripts. `docs/compatibility.md` describes their language.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::compare::Comparison;
use super::words::{self, Word};

/// One script file.
pub struct Family {
    pub name: String,
    pub cases: Vec<Case>,
}

/// Steps that start with new connections and no keys.
pub struct Case {
    pub title: String,
    pub conditions: Vec<Condition>,
    pub steps: Vec<Step>,
}

pub enum Condition {
    /// It reaches beyond its own keys, so it runs only on servers that the suite started.
    Sandbox,
    Cluster(bool),
    Protocol(u8),
    Needs(String),
    StepByStep,
}

#[derive(Default)]
pub struct Step {
    pub line: usize,
    pub source: String,
    pub connection: usize,
    pub action: Action,
    pub replies: usize,
    pub comparison: Comparison,
    /// A pattern that the replies of both sides must match.
    pub like: Option<Word>,
    pub repeat: Option<Repeat>,
    pub save: Option<String>,
    pub difference: Option<Difference>,
}

#[derive(Default)]
pub enum Action {
    Command(Vec<Word>),
    Raw(Word),
    #[default]
    Read,
    Silent,
    Close,
}

pub enum Repeat {
    Until(Word),
    Scan,
}

/// Levee answers this instead of what a plain Redis would.
pub struct Difference {
    pub cluster_only: bool,
    pub pattern: Word,
}

pub fn load() -> Result<Vec<Family>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("proto-tests/compat/scripts");
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.sort();
    let family = |path: &Path| {
        let name = path.file_stem().context("no file name")?.display();
        Family::parse(&name.to_string(), &fs::read_to_string(path)?)
    };
    paths.iter().map(|path| family(path)).collect()
}

impl Family {
    pub fn parse(name: &str, script: &str) -> Result<Self> {
        let mut family = Self {
            name: name.into(),
            cases: Vec::new(),
        };
        for (line, source) in (1..).zip(script.lines()) {
            let added = family.add(line, source);
            added.with_context(|| format!("{name}.redis:{line}"))?;
        }
        Ok(family)
    }

    fn add(&mut self, line: usize, source: &str) -> Result<()> {
        if let Some(heading) = source.strip_prefix("== ") {
            self.cases.push(Case::parse(heading)?);
        } else if !source.is_empty() && !source.starts_with('#') {
            let case = self.cases.last_mut().context("a step before any case")?;
            case.steps.push(Step::parse(line, source)?);
        }
        Ok(())
    }
}

impl Case {
    fn parse(heading: &str) -> Result<Self> {
        let mut parts = heading.split(" [");
        let title = parts.next().unwrap_or_default().into();
        let conditions = parts.map(|part| match part.trim_end_matches(']') {
            "sandbox" => Ok(Condition::Sandbox),
            "one node" => Ok(Condition::Cluster(false)),
            "cluster" => Ok(Condition::Cluster(true)),
            "step by step" => Ok(Condition::StepByStep),
            "resp2" => Ok(Condition::Protocol(2)),
            "resp3" => Ok(Condition::Protocol(3)),
            other => match other.strip_prefix("needs ") {
                Some(command) => Ok(Condition::Needs(command.into())),
                None => bail!("unknown condition [{other}]"),
            },
        });
        Ok(Self {
            title,
            conditions: conditions.collect::<Result<_>>()?,
            steps: Vec::new(),
        })
    }

    /// Whether it has one connection, and no request that depends on a reply.
    pub fn can_be_pipelined(&self) -> bool {
        self.steps.iter().all(|step| {
            let waits = matches!(step.action, Action::Silent | Action::Close);
            step.connection == 1 && !waits && step.repeat.is_none() && step.save.is_none()
        })
    }
}

impl Step {
    fn parse(line: usize, source: &str) -> Result<Self> {
        let (connection, rest) = match source.as_bytes() {
            [digit @ b'1'..=b'9', b':', ..] => (usize::from(digit - b'0'), &source[2..]),
            _ => (1, source),
        };
        let words = words::split(rest)?;
        let mut parts = words.split(|word| word == b"|");
        let request = parts.next().unwrap_or_default();
        let (verb, arguments) = request.split_first().context("no command")?;
        let (action, replies) = match (verb.as_slice(), arguments) {
            (b"send", [_, ..]) => (Action::Command(arguments.into()), 0),
            (b"raw", [bytes]) => (Action::Raw(bytes.clone()), 1),
            (b"read", []) => (Action::Read, 1),
            (b"read", [count]) => (Action::Read, words::text(count).parse()?),
            (b"silent", []) => (Action::Silent, 0),
            (b"close", []) => (Action::Close, 0),
            _ => (Action::Command(request.into()), 1),
        };
        let mut step = Self {
            line,
            source: source.into(),
            connection,
            action,
            replies,
            ..Self::default()
        };
        parts.try_for_each(|mark| step.mark(mark)).map(|()| step)
    }

    fn mark(&mut self, mark: &[Word]) -> Result<()> {
        let (name, arguments) = mark.split_first().context("an empty mark")?;
        match (name.as_slice(), arguments) {
            (b"replies", [count]) => self.replies = words::text(count).parse()?,
            (b"unordered", []) => self.comparison = Comparison::Unordered,
            (b"shape", []) => self.comparison = Comparison::Shape,
            (b"type", []) => self.comparison = Comparison::Type,
            (b"near", [gap]) => self.comparison = Comparison::Near(words::text(gap).parse()?),
            (b"except", [_, ..]) => self.comparison = Comparison::Except(arguments.into()),
            (b"like", [pattern]) => {
                self.comparison = Comparison::Type;
                self.like = Some(pattern.clone());
            }
            (b"until", [pattern]) => self.repeat = Some(Repeat::Until(pattern.clone())),
            (b"scan", []) => self.repeat = Some(Repeat::Scan),
            (b"save", [variable]) => self.save = Some(words::text(variable)),
            (b"levee" | b"cluster", [pattern]) => {
                self.difference = Some(Difference {
                    cluster_only: name == b"cluster",
                    pattern: pattern.clone(),
                });
            }
            _ => bail!("unknown mark {}", words::text(&mark.join(&b' '))),
        }
        Ok(())
    }

    pub fn words(&self) -> &[Word] {
        match &self.action {
            Action::Command(words) => words,
            _ => &[],
        }
    }

    /// The command's name, and then the name of the subcommand that it may be.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let leading_words = [1, 2].map(|count| self.words().get(..count));
        let name = |words: &[Word]| words::text(&words.join(&b' ')).to_uppercase();
        leading_words.into_iter().flatten().map(name)
    }
}
