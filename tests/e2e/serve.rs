//! The HTTP listener.

use crate::support::World;

#[test]
fn the_listener_answers_on_loopback() {
    let world = World::new();
    let http = world.serve();
    assert!(http.url.starts_with("http://127.0.0.1:"));
    assert_eq!(http.get("/").header("host", "example.com").send().status, 403);
    assert_eq!(http.get("/").send().status, 404);
}
