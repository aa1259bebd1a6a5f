//! The manifests and the skill pack are built into the crate, so a new or edited file must rebuild it.

fn main() {
    println!("cargo:rerun-if-changed=manifest");
    println!("cargo:rerun-if-changed=skill");
}
