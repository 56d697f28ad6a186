//! include/grace.h is committed, and this keeps it current. `make header` rewrites it.

use std::path::Path;

#[test]
fn the_committed_header_is_what_cbindgen_generates() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut generated = Vec::new();
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(package.join("cbindgen.toml")).unwrap())
        .with_src(package.join("src/api.rs"))
        .generate()
        .unwrap()
        .write(&mut generated);
    let header = package.join("../../include/grace.h");
    if std::env::var_os("REWRITE_HEADER").is_some() {
        std::fs::write(&header, &generated).unwrap();
    }
    assert!(std::fs::read(header).unwrap() == generated, "grace.h is stale: run `make header`");
}
