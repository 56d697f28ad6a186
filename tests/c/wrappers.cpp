#include "cases.h"
#include <grace.hpp>
#include <thread>

CASE(lambdas_and_exceptions) {
    auto owned = std::make_unique<std::string>("moved in");
    grace::register_hook("last", GRACE_PHASE_LOGS, [owned = std::move(owned)] { say(owned->c_str()); });
    grace::register_hook("thrower", 400, [] { throw std::runtime_error("disk full"); });
    grace::register_hook("odd thrower", 400, [] { throw 42; }, {std::chrono::seconds(5), true});
    grace::register_hook("quitter", 450, [] { pthread_exit(nullptr); }, {{}, true});
    auto counted = std::make_shared<int>();
    auto removed = grace::register_hook("removed", 400, [counted] { return say("removed"), 0; });
    assert(counted.use_count() == 2 && removed.unregister() && counted.use_count() == 1);
    try {
        grace::register_hook("bad phase", 1, [] {});
        abort();
    } catch (const grace::Error &error) {
        assert(error.code() == GRACE_E_PHASE);
    }
    return up_and_wait();
}

CASE(scoped_work) {
    {
        grace::Work work;
        assert(work && grace_work_count() == 1);
        std::thread([moved = std::move(work)] {}).join();
        assert(grace_work_count() == 0);
    }
    grace_watch(), grace_shutdown(0);
    assert(!grace::Work() && grace::Work::continued());
    assert(grace_work_count() == 0);
    return grace_wait();
}

struct Cache {
    ~Cache() { say("destroyed"); }
};

CASE(statics_outlive_their_hooks) {
    grace_init();
    static Cache cache;
    grace::register_hook("cache", GRACE_PHASE_FLUSH, [] { say("flushed"); });
    return say("up"), 0;
}
