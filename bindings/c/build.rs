fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libgrace.so.0");
    // The signal handler and grace's thread live in the library, whatever dlclose says.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
