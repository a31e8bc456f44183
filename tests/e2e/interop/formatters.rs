use serde_json::json;

use super::world;

#[test]
#[ignore = "needs rustfmt, prettier, ruff and shfmt; run tests/interop/run"]
fn each_formatter_follows_the_project_s_settings_and_changes_only_its_file() {
    let world = world();
    world.write("crate/Cargo.toml", "[package]\nedition = \"2021\"\n");
    world.write("crate/rustfmt.toml", "tab_spaces = 2\n");
    world.write("crate/src/other.rs", "fn  untouched( ){}");
    world.write(".prettierrc", r#"{"semi": false}"#);
    world.write(".prettierignore", "made/\n");
    world.write("ruff.toml", "[format]\nquote-style = \"single\"\n");
    let files = [
        (
            "crate/src/lib.rs",
            "mod other;\nasync fn a(){b();}",
            "mod other;\nasync fn a() {\n  b();\n}\n",
        ),
        ("web/[id] $a.ts", "let  a:number=1;", "let a: number = 1\n"),
        ("made/a.js", "let  a=1;", "let  a=1;"),
        ("-a.py", "a=\"é\"\r\n", "a = 'é'\r\n"),
        ("a.sh", "if a;then\nb\nfi", "if a; then\n\tb\nfi\n"),
    ];
    files.iter().for_each(|(path, old, _)| drop(world.write(path, old)));
    let results = world.use_tools(files.map(|(path, ..)| ("FormatFile", json!({ "path": path }))));
    for (path, _, new) in files {
        assert_eq!(world.read(path), new, "{results:#?}");
    }
    assert_eq!(world.read("crate/src/other.rs"), "fn  untouched( ){}");
    assert!(!world.exists(".ruff_cache"));
}

#[test]
#[ignore = "needs rustfmt, prettier and ruff; run tests/interop/run"]
fn a_syntax_error_is_reported_and_the_file_stays() {
    let (world, paths) = (world(), ["a.rs", "a.js", "a.py"]);
    paths.iter().for_each(|path| drop(world.write(path, "f((")));
    let results = world.use_tools(paths.map(|path| ("FormatFile", json!({ "path": path }))));
    for (path, result) in paths.iter().zip(results) {
        assert!(
            result.starts_with("Nothing was written") && result.lines().count() > 1,
            "{result}"
        );
        assert_eq!(world.read(path), "f((");
    }
}
