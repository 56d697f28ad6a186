fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libgrace.so.0");
    // The signal handler and grace's thread live in the library, whatever dlclose says.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // With the unwinder inside there is one library less to load, and to unmap at the exit.
    println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
}
