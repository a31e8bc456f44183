//! WebFetch and WebSearch, on servers that the tests open on loopback.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::support::{Model, Reply, World};

const RESULTS: &str = r#"
<div class="result result--ad"><a class="result__a" href="https://shop.example/">Buy</a></div>
<div class="result"><a class="result__a" href="https://duckduckgo.com/y.js?ad=1">Buy too</a></div>
<div class="result"><a class="result__a" href="javascript:void(0)">Nowhere</a></div>
<div class="result web-result">
  <a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F%3Fx%3D1&amp;rut=0">One <b>&amp;</b> only</a>
  <a class="result__snippet">About the
     <b>challenge-form</b> class</a></div>
<div class="result"><a class="result__a" href="https://b.example/">Two</a></div>
<div class="result"><a class="result__a" href="https://c.example/">Three</a></div>"#;

/// A server that gives each path its reply.
struct Site {
    origin: String,
    visits: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn new(reply: impl Fn(&str) -> Reply + Send + 'static) -> Self {
        let (server, visits) = (Model::start(), Arc::<Mutex<Vec<String>>>::default());
        let log = visits.clone();
        server.respond(move |request| {
            log.lock().unwrap().push(request.path.clone());
            Some(reply(&request.path))
        });
        Self { origin: server.url.trim_end_matches("/v1").into(), visits }
    }

    fn visits(&self) -> Vec<String> {
        self.visits.lock().unwrap().clone()
    }
}

fn html(text: &str) -> Reply {
    Reply::page(200, "text/html", text)
}

fn redirect(to: &str) -> Reply {
    Reply::page(302, "text/plain", "").header("location", to)
}

/// Makes one call, says yes to it, and returns its result.
fn approved(world: &World, tool: &str, arguments: serde_json::Value) -> String {
    world.model.script([Reply::call(tool, arguments), Reply::text("done")]);
    let session = world.detach("look it up");
    world.approve();
    world.qcr(&["session", "wait", &session]).ok();
    world.model.last_request().tool_results().remove(0)
}

fn fetch(world: &World, url: &str) -> String {
    approved(world, "WebFetch", json!({ "url": url }))
}

#[test]
fn a_page_comes_back_as_text_in_its_own_charset_after_a_redirect_on_its_host() {
    let site = Site::new(|path| match path {
        "/old" => redirect("docs/new"),
        _ => Reply::page(
            200,
            "text/html; charset=ISO-8859-1",
            *b"<script>x()</script><h1>Caf\xE9</h1><a href=menu>Menu</a>",
        ),
    });
    let origin = &site.origin;
    let expected =
        format!("[Redirected to {origin}/docs/new]\n# Café\n\n[Menu]({origin}/docs/menu)");
    assert_eq!(fetch(&World::asking(), &format!("{origin}/old")), expected);
}

#[test]
fn a_private_address_is_not_reached_without_a_yes_even_in_auto() {
    let (world, site) = (World::new(), Site::new(|_| html("inside")));
    world.model.script([Reply::call("WebFetch", json!({"url": site.origin})), Reply::text("done")]);
    world.qcr(&["-p", "fetch it"]).exits(3);
    assert!(site.visits().is_empty());
}

#[test]
fn a_redirect_to_another_host_is_followed_only_under_a_rule() {
    let other = Site::new(|_| html("inside"));
    let target = other.origin.replace("127.0.0.1", "localhost") + "/admin";
    let location = target.clone();
    let site = Site::new(move |_| redirect(&location));
    let result = fetch(&World::asking(), &site.origin);
    assert!(result.ends_with(&format!("call WebFetch with {target}")), "{result}");
    assert!(other.visits().is_empty());

    let (world, rules) =
        (World::asking(), ["WebFetch(domain:127.0.0.1)", "WebFetch(domain:localhost)"]);
    world.settings(&json!({"permissions": {"allow": rules}}));
    let result = world.use_tool("WebFetch", json!({"url": site.origin}));
    assert_eq!(result, format!("[Redirected to {target}]\ninside"));
}

#[test]
fn a_request_goes_through_the_session_s_proxy() {
    let proxy = Site::new(|_| html("by proxy"));
    let world = World::asking().with("HTTP_PROXY", &proxy.origin);
    assert_eq!(fetch(&world, "wiki.internal/page"), "by proxy");
    assert_eq!(proxy.visits(), ["http://wiki.internal/page"]);
}

#[test]
fn a_long_page_is_cut_and_the_rest_is_saved() {
    let site = Site::new(|_| Reply::page(200, "text/plain", "é".repeat(3 << 20)).hang());
    let result =
        approved(&World::asking(), "WebFetch", json!({"url": site.origin, "max_chars": 3}));
    assert!(
        result.starts_with("ééé\n[The first 3 of 2621440 characters. All of it is in /"),
        "{result}"
    );
    assert!(result.ends_with("[Only the first 5 MiB were fetched]"), "{result}");
}

#[test]
fn what_is_no_page_is_an_error_that_says_why() {
    let site = Site::new(|path| match path {
        "/loop" => redirect("/loop"),
        "/file" => redirect("file:///notes.txt"),
        "/image" => Reply::page(200, "image/png", "PNG"),
        "/data" => Reply::page(200, "application/octet-stream", "a\0b"),
        _ => Reply::page(404, "text/html", "<p>No such page</p>"),
    });
    let world = World::asking();
    for (path, expected) in [
        ("/loop", "more than 10 times"),
        ("/file", "must start with http"),
        ("/image", "is image/png, not text"),
        ("/data", "not text"),
        ("/gone", "404 Not Found. No such page"),
    ] {
        let result = fetch(&world, &format!("{}{path}", site.origin));
        assert!(result.contains(expected), "{result}");
    }
}

#[test]
fn a_search_gives_results_without_advertisements() {
    let (world, site) = (World::asking(), Site::new(|_| html(RESULTS)));
    world.settings(&json!({"tools": {"search_url": format!("{}/html/", site.origin)}}));
    let result = approved(&world, "WebSearch", json!({"query": "a&b=c #名", "max_results": 2}));
    let expected = "1. One & only\nhttps://a.example/?x=1\nAbout the challenge-form class\n\n2. Two\nhttps://b.example/";
    assert_eq!(result.trim_end(), expected);
    assert_eq!(site.visits(), ["/html/?q=a%26b%3Dc+%23%E5%90%8D"]);
}

#[test]
fn only_a_page_that_says_so_means_no_results() {
    let site = Site::new(|path| match path {
        "/?q=none" => html("<div class='result'><div class='no-results'>None</div></div>"),
        "/?q=accepted" => Reply::page(202, "text/html", "<p>Wait</p>"),
        "/?q=puzzle" => html("<form id='challenge-form'></form>"),
        "/?q=busy" => Reply::page(429, "text/html", ""),
        _ => html("<p>A new design</p>"),
    });
    let world = World::asking();
    world.settings(&json!({"tools": {"search_url": site.origin}}));
    for (query, expected) in [
        ("none", "[No results]"),
        ("accepted", "asked for proof"),
        ("puzzle", "asked for proof"),
        ("busy", "answered 429"),
        ("other", "cannot read"),
    ] {
        let result = approved(&world, "WebSearch", json!({ "query": query }));
        assert!(result.contains(expected), "{result}");
    }
}
