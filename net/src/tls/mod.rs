//! TLS, through rustls. The engine sees only plain bytes.

mod credentials;
mod master;
mod old_certificates;
mod session;
mod settings;

pub use credentials::Credentials;
pub use master::for_master;
pub use old_certificates::explain_identity;
pub use session::{Inflow, Session};
pub use settings::certificates;
