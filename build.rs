fn main() {
    println!("cargo::rerun-if-changed=src/sys/guard.c");
    cc::Build::new().file("src/sys/guard.c").warnings_into_errors(true).compile("grace_guard");
}
