//! What cores use to talk to each other: rings, one order for their messages, and doorbells.

pub mod doorbell;
mod link;
mod mesh;
pub mod primitive;
pub mod ring;
mod sequencer;

pub use doorbell::Doorbell;
pub use mesh::Mesh;

#[cfg(all(test, loom))]
mod models;
#[cfg(all(test, not(loom)))]
mod tests;
