//! Compiles the report schema. `protox` spares users a `protoc` install.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=schema");
    let descriptors = protox::compile(["sigtag/v1/report.proto"], ["schema"])?;
    // Protobuf's own JSON mapping (camelCase, quoted integers, no nulls) is not the report's, so serde maps the fields.
    prost_build::Config::new()
        .type_attribute(".", "#[derive(serde::Serialize, serde::Deserialize)]")
        .field_attribute("DataSources.declared", "#[serde(flatten)]")
        .btree_map(["."])
        .compile_fds(descriptors)?;
    Ok(())
}
