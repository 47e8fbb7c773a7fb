//! Keeps a fault that repeats from flooding the log. Callers simply warn every time.

use std::collections::HashMap;
use std::fmt::{Debug, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;

const PERIOD: Duration = Duration::from_secs(10);
/// Different warnings that one line of code may log in a period, as about different mappings.
const VARIANTS: usize = 20;

#[derive(Clone, Default)]
pub(super) struct Throttle(Arc<Mutex<HashMap<Identifier, Source>>>);

/// What one line of code has warned of lately.
#[derive(Default)]
struct Source {
    /// Each warning, and how often it was held back in this period.
    repeats: HashMap<String, u64>,
    /// The latest warning for which there was no room, and how many there were.
    overflow: Option<(String, u64)>,
}

impl Source {
    fn admit(&mut self, text: String) -> bool {
        if let Some(repeats) = self.repeats.get_mut(&text) {
            *repeats += 1;
        } else if self.repeats.len() < VARIANTS {
            self.repeats.insert(text, 0);
            return true;
        } else {
            let count = self.overflow.take().map_or(0, |(_, count)| count);
            self.overflow = Some((text, count + 1));
        }
        false
    }

    /// A warning that is still repeating stays held back, so it costs one line per period.
    fn end_period(&mut self) -> Vec<(String, u64)> {
        self.repeats.retain(|_, repeats| *repeats > 0);
        let held = self.repeats.iter_mut();
        let held = held.map(|(text, repeats)| (text.clone(), std::mem::take(repeats)));
        held.chain(self.overflow.take()).collect()
    }
}

impl Throttle {
    pub fn report_for_ever(&self) {
        loop {
            thread::sleep(PERIOD);
            let held = Vec::from_iter(self.0.lock().values_mut().flat_map(Source::end_period));
            for (text, repeated) in held {
                tracing::warn!(repeated, "{text}");
            }
        }
    }
}

impl<S: Subscriber> Layer<S> for Throttle {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let metadata = event.metadata();
        if *metadata.level() != Level::WARN || metadata.target() == module_path!() {
            return true;
        }
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        let mut sources = self.0.lock();
        sources.entry(metadata.callsite()).or_default().admit(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_logged_once_then_counted_until_it_stops() {
        let mut source = Source::default();
        let admitted = (0..5).filter(|_| source.admit("down".into()));
        assert_eq!(admitted.count(), 1);
        assert_eq!(source.end_period(), [("down".into(), 4)]);
        assert!(!source.admit("down".into()));
        assert_eq!(source.end_period(), [("down".into(), 1)]);
        assert_eq!(source.end_period(), []);
        assert!(source.admit("down".into()));
    }

    #[test]
    fn warnings_that_all_differ_are_bounded_too() {
        let mut source = Source::default();
        let admitted = (0..1000).filter(|client| source.admit(format!("client {client}")));
        assert_eq!(admitted.count(), VARIANTS);
        assert_eq!(source.end_period(), [("client 999".into(), 980)]);
    }
}
