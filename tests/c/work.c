#include "cases.h"

enum { THREADS = 4 };
static int inside, drained, handed_on;

#define ADD(counter, n) __atomic_add_fetch(&(counter), n, __ATOMIC_SEQ_CST)

static int check_nobody_is_inside(void *unused) {
    ADD(drained, 1);
    return unused || ADD(inside, 0) != 0;
}

static void leave(void) {
    if (ADD(drained, 0)) abort();
    ADD(inside, -1);
    grace_work_end();
}

static void *hammer(void *hands_on) {
    while (grace_work_begin()) {
        ADD(inside, 1);
        if (hands_on && ADD(handed_on, 0) < 100) ADD(handed_on, 1);
        else leave();
    }
    return NULL;
}

static void *end_for_others(void *unused) {
    for (;;)
        if (ADD(handed_on, 0) > 0) ADD(handed_on, -1), leave();
        else usleep(50);
    return unused;
}

/* Every round is a process of its own, stopped at a seeded moment. */
CASE(admission_never_races_the_drain) {
    srand(1);
    for (int round = 0; round < 150; round++) {
        int moment = rand() % 3000;
        pid_t child = fork();
        if (child == 0) {
            grace_set_deadline(50000);
            grace_register_hook("drain", GRACE_PHASE_DRAIN, check_nobody_is_inside, NULL);
            start_thread(end_for_others, NULL);
            for (int i = 0; i < THREADS; i++) start_thread(hammer, i == 0 ? &inside : NULL);
            usleep(moment);
            grace_watch(), grace_shutdown(0);
            _exit(grace_wait());
        }
        assert(status_of(child) == 0);
    }
    return 0;
}

static void *end_when_told(void *unused) {
    await_line(), say("done"), grace_work_end();
    return unused;
}

static void *end_one(void *unused) { return grace_work_end(), unused; }

CASE(unmatched_ends) {
    hook_saying("stop", GRACE_PHASE_STOP), hook_saying("drain", GRACE_PHASE_DRAIN);
    grace_work_end();
    pthread_join(start_thread(end_one, NULL), NULL);
    assert(grace_work_begin());
    pthread_join(start_thread(end_one, NULL), NULL);
    grace_work_end();
    assert(grace_work_count() == 0 && grace_work_begin() && grace_work_count() == 1);
    start_thread(end_when_told, NULL);
    return up_and_wait();
}

CASE(work_handed_on_holds_the_exit) {
    hook_saying("stop", GRACE_PHASE_STOP), hook_saying("drain", GRACE_PHASE_DRAIN);
    assert(grace_work_begin());
    start_thread(end_when_told, NULL);
    return say("up"), 0;
}
