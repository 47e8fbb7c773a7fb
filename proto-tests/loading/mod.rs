//! Read-through, from a client's side.

mod building;
mod faults;
mod herds;
mod reads;
mod transactions;
mod writes;
