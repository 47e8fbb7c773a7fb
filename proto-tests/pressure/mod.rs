//! Hot keys, guarded keys, outages and limits.

mod guards;
mod hot_keys;
mod limits;
mod local_cache;
mod redis_down;
