use std::time::Duration;

fn main() -> grace::Result<()> {
    grace::register_hook("cache", grace::phase::FLUSH, || println!("saved the cache"))?;
    while grace::keep_running() {
        println!("working; press Ctrl+C");
        grace::sleep(Duration::from_secs(1));
    }
    std::process::exit(grace::wait())
}
