fn main() {
    // The signal handler and grace's thread may live in this library, whatever dlclose says.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
