//! The manifests are built into the crate, so a new or edited file must rebuild it.

fn main() {
    println!("cargo:rerun-if-changed=manifest");
}
