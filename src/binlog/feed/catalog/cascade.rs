//! Foreign keys that change a child's rows. InnoDB does that out of the binlog's sight, so the
//! parent's rows must stand in for them.

use super::super::lexer::{Token, name_at, tokens};
use super::watch::Likeness;
use super::{Action, Trigger, Watch};
use crate::mapping::TableName;

const UNKNOWN_CHILDREN: &str =
    "changed, and a foreign key passed that on to rows that are not logged";

#[derive(Debug, PartialEq)]
pub struct ForeignKey {
    pub parent: TableName,
    /// Each column of the child, with the parent's that it refers to.
    columns: Vec<(String, String)>,
    on_delete: Option<Effect>,
    on_update: Option<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Cascade,
    SetNull,
}

impl ForeignKey {
    /// Those in the answer to `SHOW CREATE TABLE`, which has a line for each.
    pub fn all(definition: &str, database: Option<&str>) -> Vec<Self> {
        let lines = definition
            .lines()
            .filter(|line| line.contains(" FOREIGN KEY "));
        (lines.filter_map(|line| Self::read(&tokens(line.as_bytes()), database))).collect()
    }

    fn read(line: &[Token], database: Option<&str>) -> Option<Self> {
        let (child, parent) = line.split_at(line.iter().position(|it| it.is("REFERENCES"))?);
        let bracketed = |tokens: &[Token]| -> Vec<String> {
            let inside = (tokens.iter().skip_while(|it| **it != Token::Mark(b'(')))
                .take_while(|it| **it != Token::Mark(b')'));
            inside
                .filter_map(Token::identifier)
                .map(str::to_lowercase)
                .collect()
        };
        let effect = |event| {
            let rule = parent
                .windows(3)
                .find(|it| it[0].is("ON") && it[1].is(event))?;
            let cascade = rule[2].is("CASCADE").then_some(Effect::Cascade);
            cascade.or(rule[2].is("SET").then_some(Effect::SetNull))
        };
        Some(Self {
            parent: name_at(&parent[1..], database)?,
            columns: bracketed(child)
                .into_iter()
                .zip(bracketed(parent))
                .collect(),
            on_delete: effect("DELETE"),
            on_update: effect("UPDATE"),
        })
    }

    /// The changes to the parent that set off `child`, a trigger on the child's rows.
    pub fn triggers(&self, child: &Trigger) -> Vec<Trigger> {
        let sees_update = match child {
            Trigger::Any => true,
            Trigger::Delete => false,
            Trigger::Update(watched) => self.columns.iter().any(|(own, _)| watched.contains(own)),
        };
        let by_delete = match self.on_delete {
            Some(Effect::Cascade) => matches!(child, Trigger::Any | Trigger::Delete),
            Some(Effect::SetNull) => sees_update,
            None => false,
        };
        let referenced = self.columns.iter().map(|(_, theirs)| theirs.clone());
        let update = (self.on_update.is_some() && sees_update)
            .then(|| Trigger::Update(referenced.collect()));
        by_delete
            .then_some(Trigger::Delete)
            .into_iter()
            .chain(update)
            .collect()
    }

    /// The watch on the parent that does the work of `child`. If the parent's row does not hold the
    /// values that it needs, they may be gone with the children, and only a sweep is sure.
    pub fn pass_on(
        &self,
        child: &Watch,
        on: Trigger,
        likeness: impl Fn(&str, &str) -> Likeness,
    ) -> Watch {
        let in_parent = |column: &String| {
            let (own, theirs) = self.columns.iter().find(|(own, _)| own == column)?;
            let will_do = match likeness(own, theirs) {
                Likeness::Same => true,
                Likeness::Collated => child.collated.contains(own),
                Likeness::Unlike => false,
            };
            will_do.then(|| theirs.clone())
        };
        match child.columns.iter().map(in_parent).collect() {
            Some(columns) if !matches!(child.action, Action::Sweep(_)) => Watch {
                on,
                collated: child.collated.iter().filter_map(in_parent).collect(),
                ..Watch::new(child.mapping, columns, child.action.clone())
            },
            _ => Watch {
                on,
                ..Watch::sweep(child.mapping, UNKNOWN_CHILDREN)
            },
        }
    }
}
