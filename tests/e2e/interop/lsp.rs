//! The Lsp tool on real language servers, found on `PATH` with no settings of their own.

use serde_json::json;

use crate::lsp::{about, edit, introduced, of_file, search, shell, trusted};
use crate::support::{Reply, World};

fn world(files: &[(&str, &str)]) -> World {
    let world = trusted(super::world());
    // Long, so that a loaded machine misses no check.
    world.settings(&json!({"lsp": {"edit_wait_ms": 30_000}}));
    for (name, text) in files {
        world.write(name, text);
    }
    world
}

fn python() -> World {
    world(&[
        (
            "shapes.py",
            "class Box:\n    def area(self, side: int) -> int:\n        \"\"\"Squares the side.\"\"\"\n        result = side * side\n        return result\n",
        ),
        (
            "[my] app é.py",
            "from shapes import Box\r\n\r\nprint(\"😀😀😀\", Box().area(2))\r\nold: int = \"\"\r\n",
        ),
    ])
}

fn typescript() -> World {
    world(&[
        ("tsconfig.json", "{}"),
        (
            "shapes.ts",
            "/** Squares the side. */\nexport function area(side: number) {\n  const result = side * side;\n  return result;\n}\n",
        ),
        (
            "[my] app é.ts",
            "import { area } from \"./shapes\";\r\n\r\nconsole.log(\"😀😀😀\", area(2));\r\nconst old: number = \"\";\r\n",
        ),
    ])
}

/// Makes each kind of request about `area`, then asks for its references again after a command.
fn tour(world: &World, app: &str, shapes: &str, command: &str) -> Vec<String> {
    world.use_tools([
        about("references", shapes, 1, "area"),
        ("Lsp", json!({"request": "hover", "file": app, "line": 2, "character": 19})),
        about("definition", app, 2, "area"),
        of_file("symbols", shapes),
        search(app, "area"),
        of_file("diagnostics", app),
        shell(command),
        about("references", shapes, 1, "area"),
    ])
}

#[test]
#[ignore = "needs pyright; run tests/interop/run"]
fn pyright_answers_each_request_from_the_first_call_on() {
    let app = "[my] app é.py";
    let change = "printf 'import shapes\\nshapes.Box().area(3)\\n' >more.py; rm ./?my*";
    let results = tour(&python(), app, "shapes.py", change);
    let definition = "shapes.py:2:9: def area(self, side: int) -> int:";
    assert_eq!(results[0], format!("{app}:3:20: print(\"😀😀😀\", Box().area(2))\n{definition}"));
    assert!(results[1].contains("side: int") && results[1].contains("Squares"), "{results:#?}");
    assert!(results[2].starts_with(definition), "{results:#?}");
    assert_eq!(results[3], "class Box: lines 1-5\n  method area: lines 2-5");
    assert_eq!(results[4], format!("method area in Box at {definition}"));
    assert!(results[5].starts_with(&format!("{app}:4:12: error: ")), "{results:#?}");
    assert_eq!(results[7], format!("more.py:2:14: shapes.Box().area(3)\n{definition}"));
}

#[test]
#[ignore = "needs typescript-language-server; run tests/interop/run"]
fn the_typescript_server_answers_each_request_from_the_first_call_on() {
    let app = "[my] app é.ts";
    let change = "printf 'import * as all from \"./shapes\";\\nall.area(3);\\n' >more.ts";
    let results = tour(&typescript(), app, "shapes.ts", change);
    let definition = "shapes.ts:2:17: export function area(side: number) {";
    assert!(results[0].contains(&format!("{app}:3:20: console.log(")), "{results:#?}");
    assert!(results[1].contains("side: number") && results[1].contains("Squares"), "{results:#?}");
    assert!(results[2].starts_with(definition), "{results:#?}");
    assert_eq!(results[3], "function area: lines 2-5");
    assert!(results[4].contains("function area at shapes.ts:2:"), "{results:#?}");
    assert!(results[5].starts_with(&format!("{app}:4:7: error: ")), "{results:#?}");
    assert!(results[7].contains("more.ts:2:5: all.area(3);"), "{results:#?}");
}

#[test]
#[ignore = "needs pyright and typescript-language-server; run tests/interop/run"]
fn edits_report_new_errors_in_the_file_and_in_its_users() {
    for (world, extension, number, text) in [
        (python(), "py", "side: int", "side: int, more: int"),
        (typescript(), "ts", "side: number", "side: number, more: number"),
    ] {
        let (app, shapes) = (format!("[my] app é.{extension}"), format!("shapes.{extension}"));
        let results = world.use_tools([
            edit(&app, "\n\n", "\n\n\n"),
            edit(&app, "area(2)", "area(missing)"),
            edit(&app, "area(missing)", "area(2)"),
            edit(&shapes, number, text),
        ]);
        let errors: Vec<_> = results.iter().map(|result| introduced(result)).collect();
        let in_the_call = format!("1 error:\n{app}:4:");
        assert_eq!([errors[0], errors[2]], ["", ""]);
        assert!(
            errors[1].starts_with(&in_the_call) && errors[1].contains("missing"),
            "{errors:#?}"
        );
        assert!(errors[3].starts_with(&in_the_call), "{errors:#?}");
    }
}

#[test]
#[ignore = "needs pyright; run tests/interop/run"]
fn searches_made_side_by_side_on_a_cold_server_each_cover_the_whole_project() {
    let world = python();
    for number in 0..300 {
        world.write(format!("part{number}/user.py"), "import shapes\nshapes.Box().area(1)\n");
    }
    let calls =
        [about("references", "shapes.py", 1, "area"), about("references", "shapes.py", 0, "Box")];
    world.model.script([Reply::calls(calls), Reply::text("done")]);
    world.qcr(&["-p", "look"]).ok();
    let results = world.model.last_request().tool_results();
    let ends: Vec<_> = results.iter().map(|result| result.lines().last().unwrap()).collect();
    assert_eq!(ends, ["[102 more not shown]", "[103 more not shown]"]);
}

#[test]
#[ignore = "needs pyright and bubblewrap; run tests/interop/run"]
fn in_workspace_mode_a_server_is_confined_even_in_a_trusted_project() {
    let world = python().with("QCR_APPROVAL_MODE", "workspace");
    let command = "touch inside ~/outside; pyright-langserver --stdio";
    world.settings(&json!({"lsp": {"servers": {"pyright": {"command": command}}}}));
    let results = world.use_tools([of_file("symbols", "shapes.py")]);
    assert!(results[0].starts_with("class Box"), "{results:?}");
    assert!(world.exists("inside") && !world.home.join("outside").exists());
}
