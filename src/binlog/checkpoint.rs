//! How far one primary has followed one mapping.
//!
//! A checkpoint is stored as `<state> <position>`. The primary has run the deletes of every commit
//! in the position, and in the state `ok` that is all it takes. The states `sweep:<token>` and
//! `compare:<token>` name a chore that is still owed, so that the next follower takes it up.

use std::fmt;

use anyhow::Result;
use futures_util::future::join_all;

use super::context::{Anchor, Context, token};
use super::feed::Position;
use crate::resp::{Batch, reply};

#[derive(Clone, PartialEq)]
pub(super) struct Checkpoint {
    pub position: Position,
    pub chore: Option<Chore>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Chore {
    pub kind: ChoreKind,
    /// A chore that is asked for again while it runs gets a new one, and so runs again.
    token: String,
}

/// A sweep does all that a comparison does, so it is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ChoreKind {
    /// Drop the values that differ from their rows.
    Compare,
    /// Drop every value.
    Sweep,
}

impl ChoreKind {
    pub const ALL: [Self; 2] = [Self::Sweep, Self::Compare];

    pub fn word(self) -> &'static str {
        match self {
            Self::Compare => "compare",
            Self::Sweep => "sweep",
        }
    }
}

impl Chore {
    pub fn new(kind: ChoreKind) -> Self {
        let token = token();
        Self { kind, token }
    }
}

impl Checkpoint {
    /// Text that can't be understood counts as no checkpoint.
    pub fn parse(text: &str) -> Option<Self> {
        let (state, position) = text.split_once(' ')?;
        let chore = match state.split_once(':') {
            None if state == "ok" => None,
            None => return None,
            Some((word, token)) => Some(Chore {
                kind: ChoreKind::ALL.into_iter().find(|it| it.word() == word)?,
                token: token.into(),
            }),
        };
        let position = position.parse().ok()?;
        Some(Self { position, chore })
    }

    pub fn vouches_for(&self, position: &Position) -> bool {
        self.chore.is_none() && self.position.covers(position)
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.chore {
            None => write!(out, "ok {}", self.position),
            Some(Chore { kind, token }) => write!(out, "{}:{token} {}", kind.word(), self.position),
        }
    }
}

/// One primary's checkpoints, by mapping.
pub(super) type Checkpoints = Vec<Option<Checkpoint>>;

/// What each primary holds now; `None` for one that gives no answer. Never empty.
pub(super) async fn read_all(context: &Context) -> Vec<Option<Checkpoints>> {
    let Ok(anchors) = context.anchors() else {
        return vec![None];
    };
    join_all(anchors.iter().map(async |it| read(context, it).await.ok())).await
}

async fn read(context: &Context, anchor: &Anchor) -> Result<Checkpoints> {
    let fields = context.fields.iter().map(String::as_bytes);
    let command = Batch::command([b"HMGET", &anchor.key.name[..]].into_iter().chain(fields));
    let texts = context.call(&anchor.key, &command).await?;
    let parse = |text: bytes::Bytes| Checkpoint::parse(&reply::string(&text));
    Ok(reply::elements(&texts).map(parse).collect())
}
