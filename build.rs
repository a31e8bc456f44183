//! Has the linker put everyday code side by side, which saves a quarter of the programs' memory.
//!
//! `bench/layout.py` writes the lists.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=link");
    let variable = |name| env::var(name).unwrap_or_default();
    // The default linkers read these scripts, but others, such as mold and gold, refuse them.
    let has_own_linker = !variable("RUSTC_LINKER").is_empty()
        || variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") == "release"
        && variable("CARGO_CFG_TARGET_OS") == "linux"
        && !has_own_linker
    {
        let root = variable("CARGO_MANIFEST_DIR");
        for program in ["qcr", "qcrd"] {
            println!("cargo::rustc-link-arg-bin={program}=-T{root}/link/{program}.ld");
        }
    }
}
