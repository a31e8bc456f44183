//! The macro that embeds the locale files does not tell Cargo of them.

fn main() {
    println!("cargo::rerun-if-changed=locales");
}
