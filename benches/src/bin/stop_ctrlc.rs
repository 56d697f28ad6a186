fn main() {
    let hooks = grace_benches::hooks();
    ctrlc::set_handler(move || {
        (0..hooks).for_each(|_| grace_benches::hook());
        std::process::exit(0)
    })
    .unwrap();
    println!("ready");
    loop {
        std::thread::park();
    }
}
