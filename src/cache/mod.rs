//! Read-through: flights, leases and null markers.

mod settings;

pub use settings::Settings;
