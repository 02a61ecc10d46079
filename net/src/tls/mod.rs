//! TLS, through rustls. The engine sees only plain bytes.

mod credentials;
mod session;
mod settings;

pub use credentials::Credentials;
pub use session::{Inflow, Session};
pub use settings::certificates;
