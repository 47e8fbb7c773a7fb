//! The log, on standard error, and the `[log]` section.

mod throttle;

use std::io::{self, IsTerminal};
use std::thread;

use serde::Deserialize;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use self::throttle::Throttle;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub format: Format,
    pub level: Level,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Warn,
    #[default]
    Info,
    Debug,
}

/// Call it once.
pub fn start(settings: &Settings) {
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match settings.format {
        Format::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    let own = match settings.level {
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    };
    // A library's details can hold queries and logins.
    let levels = tracing_subscriber::filter::Targets::new()
        .with_default(own.min(LevelFilter::INFO))
        .with_target(env!("CARGO_CRATE_NAME"), own);
    let throttle = Throttle::default();
    let subscriber = tracing_subscriber::registry().with(levels);
    subscriber.with(throttle.clone()).with(lines).init();
    thread::spawn(move || throttle.report_for_ever());
}
