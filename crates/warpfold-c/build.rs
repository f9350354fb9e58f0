//! Names the shared library as it is installed. No release breaks its interface, so the number stays.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libwarpfold.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
