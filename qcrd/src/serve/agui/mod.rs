//! AG-UI, for web pages.

use super::routes::Routes;

pub fn routes() -> Routes {
    Routes::default()
}
