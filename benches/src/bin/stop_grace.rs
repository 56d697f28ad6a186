fn main() -> grace::Result<()> {
    for _ in 0..grace_benches::hooks() {
        grace::register_hook("hook", grace::phase::FLUSH, grace_benches::hook)?;
    }
    grace::watch()?;
    println!("ready");
    std::process::exit(grace::wait())
}
