//! The `qcrd` program.

fn main() -> std::process::ExitCode {
    qcr_daemon::main(|tools| tools)
}
