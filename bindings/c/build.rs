//! Names the shared library as it is installed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // scripts/install-c uses the same name. The number changes only when the ABI breaks.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libringmill.so.0");
        // Some threads last as long as the process, so `dlclose` must leave their code in place.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}
