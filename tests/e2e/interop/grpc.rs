//! The gRPC API from other languages' clients.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Finished, Reply, Running, World};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// One whose model writes a file, says so, and in the next turn talks until it is stopped.
fn world() -> World {
    let world = super::world().without("QCR_APPROVAL_MODE");
    world.model.script([
        Reply::call("WriteFile", json!({"path": "note.txt", "content": "hello\n"})),
        Reply::text("It is written."),
        Reply::stream().say("On and on").hang(),
    ]);
    world
}

fn run(world: &World, program: &str, args: &[&str]) -> Finished {
    Running::start(world.program(program).args(args)).finish()
}

fn socket(world: &World) -> String {
    world.qcr(&["daemon", "start", "--json"]).json()["socket"].as_str().unwrap().into()
}

#[test]
#[ignore = "needs grpcio"]
fn the_python_example_streams_approves_and_cancels() {
    let world = world();
    let stubs = world.root.to_str().unwrap().to_owned();
    let programs = Path::new(env!("CARGO_BIN_EXE_qcr")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), world.env["PATH"]);
    let world = world.with("PYTHONPATH", &stubs).with("PATH", &path);
    let generate = "mcp-python -m grpc_tools.protoc -I \"$0\" --python_out=\"$1\" \
        --grpc_python_out=\"$1\" \"$0\"/qcr/v1/*.proto";
    run(&world, "sh", &["-c", generate, &format!("{ROOT}/proto"), &stubs]).ok();
    // A shell starts background jobs, perhaps these tests, with Ctrl-C ignored.
    let launch = "import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
runpy.run_path(sys.argv.pop(1), run_name='__main__')";
    let example = format!("{ROOT}/examples/client.py");
    let start = |prompt: &str| {
        let mut command = world.program("mcp-python");
        Running::start(command.args(["-c", launch, &example, prompt]).stdin(Stdio::piped()))
    };

    let mut client = start("write the file");
    client.wait_for_stdout("Allow WriteFile note.txt? [y/N]");
    assert!(!world.exists("note.txt"));
    client.stdin().write_all(b"y\n").unwrap();
    assert!(client.finish().ok().ends_with("[WriteFile note.txt]\nIt is written.\n"));
    assert_eq!(world.read("note.txt"), "hello\n");

    let client = start("talk on");
    client.wait_for_stdout("On and on");
    client.signal(Signal::INT);
    client.finish().exits(130);
    world.qcr(&["session", "wait", "talk on"]).exits(130);
}

#[test]
#[ignore = "needs grpc-js"]
fn grpc_js_streams_approves_and_cancels() {
    let world = world();
    let mut bins = std::env::split_paths(&world.env["PATH"]);
    let modules = bins.find(|bin| bin.ends_with("node_modules/.bin")).unwrap();
    let (script, protos) = (format!("{ROOT}/tests/interop/grpc.mjs"), format!("{ROOT}/proto"));
    let args = [&script, modules.parent().unwrap().to_str().unwrap(), &protos, &socket(&world)];
    assert_eq!(
        run(&world, "node", &args).ok(),
        "asked WriteFile\nCALL_STATUS_OK\nOUTCOME_DONE\ndelta On and on\nOUTCOME_CANCELLED\n"
    );
    assert_eq!(world.read("note.txt"), "hello\n");
}

#[test]
#[ignore = "needs grpcurl"]
fn grpcurl_finds_its_way_by_reflection() {
    let world = world();
    let address = format!("unix://{}", socket(&world));
    let grpcurl = |options: &[&str], rest: &[&str]| {
        run(&world, "grpcurl", &[&["-plaintext"], options, &[&address], rest].concat())
    };
    let services = grpcurl(&[], &["list"]).ok();
    assert!(services.contains("qcr.v1.SessionService\n"), "{services}");
    let described = grpcurl(&[], &["describe", "qcr.v1.SessionService.Prompt"]).ok();
    assert!(described.contains("// Queues a turn"), "{described}");
    assert_eq!(grpcurl(&[], &["grpc.health.v1.Health/Check"]).json(), json!({"status": "SERVING"}));
    let hello = grpcurl(&["-d", r#"{"client": "test"}"#], &["qcr.v1.DaemonService/Hello"]).json();
    assert_eq!(hello["pid"], world.daemon_pid());

    // Older tools know only this version, which reflection of the newer does not describe.
    let older = "import grpc, sys
channel = grpc.insecure_channel(sys.argv[1], [('grpc.default_authority', 'localhost')])
call = channel.stream_stream('/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo')
list_services = bytes([7 << 3 | 2, 0])
print(str(b'qcr.v1.SessionService' in next(call(iter([list_services])))).lower())";
    assert_eq!(run(&world, "mcp-python", &["-c", older, &address]).json(), Value::Bool(true));
}

#[test]
#[ignore = "needs buf"]
fn the_protos_pass_buf_lint() {
    assert_eq!(run(&super::world(), "buf", &["lint", ROOT]).ok(), "");
}
