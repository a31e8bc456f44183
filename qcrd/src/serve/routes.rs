//! What a protocol gives the listener to serve.

use std::sync::Arc;

use axum::Router;

use super::door::Door;

#[derive(Default)]
pub struct Routes {
    /// These need no token.
    pub public: Router<Arc<Door>>,
    pub private: Router<Arc<Door>>,
}
