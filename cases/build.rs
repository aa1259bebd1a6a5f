//! The shipped cases are built into the crate, so a new or edited one must rebuild it.

fn main() {
    println!("cargo:rerun-if-changed=../tagger/cases");
}
