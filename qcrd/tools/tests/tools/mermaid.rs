use serde_json::json;

use crate::session::Session;

fn verdict(diagram: &str) -> String {
    let result = Session::new().call("Mermaid", json!({"diagram": diagram, "validate_only": true}));
    result.map_or_else(|error| error.to_string(), |output| output.content.text)
}

#[test]
fn valid_diagrams_pass_without_a_warning() {
    for diagram in [
        "graph TD;A-->B;",
        "flowchart LR\r\n  subgraph one\r\n  a[\"x (y\"] --> b>flag]\r\n  end %% done\r\n",
        "flowchart\n  a[\"`two\n  end\n  lines`\"]",
        "---\ntitle: T\n---\n%% note\n%%{\n  init: {}\n}%%\nerDiagram\n  A ||--o{ B : has",
        "sequenceDiagram\n  loop each\n  alt ok\n  A->>B: 5\" :(\n  else\n  end\n  end",
        "```mermaid\npie title Pets\n  \"Cats\": 1\n```",
        "gitGraph:\n  commit",
    ] {
        let verdict = verdict(diagram);
        assert!(
            verdict.contains("no error") && !verdict.contains("Warning"),
            "{diagram}: {verdict}"
        );
    }
}

#[test]
fn common_mistakes_are_named() {
    for (diagram, expected) in [
        (" \n%% only this", "it is empty"),
        ("sequencediagram\nA->>B: hi", "Did you mean sequenceDiagram?"),
        ("A --> B", "must start with its type"),
        ("flowchart UP\nA", "\"UP\" is no direction"),
        ("graph TD\nsubgraph one\nA", "the `subgraph` on line 2 has no `end`"),
        ("sequenceDiagram\nA->>B: hi\nend", "line 3 closes nothing"),
        ("---\ntitle: T\ngraph TD", "no closing ---"),
        ("graph TD\nA[one --> B[two]", "Warning: the [ on line 2 is never closed"),
        ("gantt", "Warning: the diagram has nothing in it"),
    ] {
        assert!(verdict(diagram).contains(expected), "{diagram}: {}", verdict(diagram));
    }
}

#[test]
fn the_file_takes_its_form_from_its_name() {
    let mut session = Session::new();
    let diagram = "```mermaid\ngraph TD\n  a[\"```\"]\n```";
    for path in ["docs/a.md", "docs/a.md", "a.mmd"] {
        session.text("Mermaid", json!({"diagram": diagram, "path": path, "title": "Two\nlines"}));
    }
    assert_eq!(
        session.get("docs/a.md"),
        "# Two lines\n\n````mermaid\ngraph TD\n  a[\"```\"]\n````\n"
    );
    assert_eq!(session.get("a.mmd"), "graph TD\n  a[\"```\"]\n");
    session.fails(
        "Mermaid",
        json!({"diagram": diagram, "path": "a.png"}),
        "must end in .md or .mmd",
    );
}

#[test]
fn a_document_is_never_replaced_by_a_diagram() {
    let old = "# Read me\n\nProse.\n\n```mermaid\ngraph TD\n  a\n```\n";
    let mut session = Session::with("README.md", old);
    session.fails(
        "Mermaid",
        json!({"diagram": "graph TD\nb", "path": "README.md"}),
        "Add this one with EditFile",
    );
    assert_eq!(session.get("README.md"), old);
}
