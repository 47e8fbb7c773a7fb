//! How far the feed may say that it has come.
//!
//! The schema and the answers to look-ups describe the present, and the events may be older. If an
//! ALTER has moved a column since, or a row has left the one that was looked up, keys were missed.
//! That later change removes them, so a position counts only once the feed has passed the moment of
//! every answer that it relied on.

use super::Position;

pub struct Vouch {
    vouched: Position,
    /// The moment of the latest answer.
    needed: Position,
    /// A position that was reached, and what it needs. It keeps its place while later ones arrive,
    /// so that constant look-ups do not hold the feed back for good.
    waiting: Option<(Position, Position)>,
}

impl Vouch {
    pub fn new(from: Position) -> Self {
        Self {
            needed: from.clone(),
            vouched: from,
            waiting: None,
        }
    }

    pub fn position(&self) -> Position {
        self.vouched.clone()
    }

    /// The server has answered a question, and was then at `present`.
    pub fn rely_on(&mut self, present: Position) {
        self.needed = present;
    }

    pub fn reach(&mut self, reached: &Position) {
        if reached.covers(&self.needed) {
            (self.vouched, self.waiting) = (reached.clone(), None);
            return;
        }
        if let Some((earlier, _)) = self.waiting.take_if(|(_, needed)| reached.covers(needed)) {
            self.vouched = earlier;
        }
        (self.waiting).get_or_insert_with(|| (reached.clone(), self.needed.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advances_while_every_group_relies_on_a_later_moment() {
        let at = |sequence: u64| format!("0-1-{sequence}").parse::<Position>().unwrap();
        let mut vouch = Vouch::new(at(1));
        let vouched = [2, 3, 4, 5, 6].map(|reached| {
            vouch.rely_on(at(reached + 2));
            vouch.reach(&at(reached));
            vouch.position()
        });
        assert_eq!(vouched, [1, 1, 2, 2, 4].map(at));
        vouch.reach(&at(8));
        assert_eq!(vouch.position(), at(8));
    }
}
