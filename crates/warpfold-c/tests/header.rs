//! The header is what cbindgen makes of the source.

use std::path::Path;

#[test]
fn the_header_is_up_to_date() {
    let (root, mut made) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap().write(&mut made);
    let path = root.join("include/warpfold.h");
    if std::fs::read(&path).ok().as_ref() != Some(&made) {
        std::fs::write(&path, made).unwrap();
        panic!("{} was out of date, and has been written anew", path.display());
    }
}
