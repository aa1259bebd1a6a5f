//! `include_dir!` does not tell Cargo which folders it read.

fn main() {
    for folder in ["cases", "catalogue", "skill"] {
        println!("cargo:rerun-if-changed={folder}");
    }
}
