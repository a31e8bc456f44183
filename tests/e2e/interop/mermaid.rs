use serde_json::json;

use super::world_with_chromium;

#[test]
#[ignore = "needs mmdc and Chromium; run tests/interop/run"]
fn a_diagram_is_drawn_and_one_that_mermaid_rejects_is_not_saved() {
    let world = world_with_chromium("PUPPETEER_EXECUTABLE_PATH");
    let draw = |path: &str, diagram: &str| {
        ("Mermaid", json!({"diagram": diagram, "path": path, "render": true}))
    };
    let results = world.use_tools([
        draw("docs/a.md", "graph TD\na[Début] --> b"),
        draw("b.md", "graph TD\na --> --> b"),
    ]);
    assert_eq!(results[0], "Wrote docs/a.md. Wrote docs/a.svg.");
    let image = world.read("docs/a.svg");
    assert!(image.starts_with("<svg") && image.contains("Début"), "{image}");
    assert!(results[1].contains("Parse error"), "{results:?}");
    assert!(!world.exists("b.md") && !world.exists("b.svg"));
}
