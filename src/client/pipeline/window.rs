//! How many of one client's commands may be under way.
//!
//! A shared link can't stop reading for one slow client, so whatever was asked for will arrive. The
//! window starts small, grows with each reply, and shrinks when replies turn out large.

const FIRST: usize = 64;
/// Enough to keep Redis busy across a network, and to fill several database batches.
const WIDEST: usize = 2048;
/// The bytes of requests, and the expected bytes of replies, that may be under way.
const BUDGET: usize = 32 << 20;

pub(super) struct Window {
    commands: usize,
    budget: usize,
    pub request_bytes: usize,
}

impl Window {
    pub fn new(max_unread: usize) -> Self {
        Self {
            commands: FIRST,
            budget: BUDGET.min(max_unread / 2),
            request_bytes: 0,
        }
    }

    #[inline]
    pub fn has_room(&self, under_way: usize) -> bool {
        under_way < self.commands && self.request_bytes <= self.budget
    }

    #[inline]
    pub fn enter(&mut self, request_size: usize) {
        self.request_bytes += request_size;
    }

    #[inline]
    pub fn leave(&mut self, request_size: usize, reply_size: usize) {
        self.request_bytes -= request_size;
        self.commands = WIDEST.min(self.commands + 1);
        if reply_size * self.commands > self.budget {
            self.commands = (self.budget / reply_size).max(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_the_size_of_replies() {
        let mut window = Window::new(256 << 20);
        assert!(window.has_room(FIRST - 1) && !window.has_room(FIRST));
        (0..10_000).for_each(|_| window.leave(0, 100));
        assert!(window.has_room(WIDEST - 1) && !window.has_room(WIDEST));
        window.leave(0, 8 << 20);
        assert!(window.has_room(3) && !window.has_room(4));
        window.leave(0, 500 << 20);
        assert!(window.has_room(0) && !window.has_room(1));
    }
}
