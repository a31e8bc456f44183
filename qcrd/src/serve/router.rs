//! Every route, behind its checks.

use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use tower_http::cors::{AllowHeaders, AllowMethods, AllowOrigin, CorsLayer};

use super::door::Door;
use super::refusal::Refusal;
use super::routes::Routes;
use super::saved::Saved;
use super::{a2a, agui, guard, page};

pub fn router(door: Door, saved: &Saved, page_copy: &Path) -> Router {
    let protocols = [a2a::routes(), agui::routes()];
    let mut router = Router::new();
    for Routes { public, private } in protocols {
        let token = from_fn_with_state(saved.token.clone(), guard::check_token);
        router = router.merge(public).merge(private.layer(token));
    }
    let unknown = || async {
        Refusal::new(StatusCode::NOT_FOUND, "no such route; `qcr serve --web DIR` adds the page")
    };
    let router = match saved.flags.web {
        Some(_) => router.fallback_service(page::service(page_copy)),
        None => router.fallback(unknown),
    };
    // The check outside it lets only welcome origins get this far.
    let cors = CorsLayer::new()
        .allow_origin(AllowOrigin::mirror_request())
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request());
    let source = from_fn_with_state(Arc::new(saved.settings.clone()), guard::check_source);
    router.layer(cors).layer(source).with_state(Arc::new(door))
}
