/* Awkward places and moments to end a process or a thread from. */
#include "cases.h"

CASE(just_return) { return say("up"), 0; }
CASE(just_wait) { return up_and_wait(); }

static void *exit_cleanly(void *unused) { exit(unused != NULL); }

CASE(exit_on_a_thread) { return say("up"), start_thread(exit_cleanly, NULL), hang(NULL); }

static void say_goodbye(void) { say("atexit"); }

CASE(a_later_atexit_function_runs_after_the_hooks) {
    hook_saying("hook", 400);
    return atexit(say_goodbye), say("up"), 0;
}

static void exit_zero(int signal) { exit(!signal); }
static int allocate_and_print(void *unused) { return puts(gettid() == getpid() || unused ? "main" : "worker") < 0; }

CASE(a_handler_exits_under_malloc) {
    signal(SIGTERM, exit_zero);
    grace_register_hook("", 400, allocate_and_print, NULL);
    say("up");
    for (size_t size = 2000; size; size = size * 7 % 100003 + 2000) {
        void *volatile block = malloc(size);
        free(block);
    }
    return 1;
}

CASE(a_later_handler_exits) {
    grace_register_hook("", 400, allocate_and_print, NULL);
    signal(SIGTERM, exit_zero);
    return say("up"), hang(NULL);
}

CASE(buffers_outlive_a_stuck_exiting_thread) {
    grace_register_hook_ex("stuck", 400, hang, NULL, 50, 0);
    say("up");
    return fputs("buffered\n", fdopen(dup(1), "w")) < 0;
}

static void *wait_and_end(void *unused) { return say("up"), grace_shutdown(0), grace_wait(), unused; }

CASE(the_last_thread_ends_after_the_stop) {
    hook_saying("hook", 400);
    grace_watch();
    start_thread(wait_and_end, NULL);
    pthread_exit(NULL);
}

static void *accept_one(void *unused) { return grace_accept(grace_listen("127.0.0.1:0")), pause(), unused; }

CASE(an_accepting_thread_is_cancelled) {
    hook_saying("hook", 400);
    pthread_cancel(start_thread(accept_one, NULL));
    return up_and_wait();
}

static int64_t ids[2];
static pthread_barrier_t both;

static int remove_the_other(void *other) {
    pthread_barrier_wait(&both);
    if (grace_unregister_hook(*(int64_t *)other) == GRACE_E_BUSY) say("busy");
    return 0;
}

CASE(two_hooks_unregister_each_other) {
    pthread_barrier_init(&both, NULL, 2);
    for (int i = 0; i < 2; i++) ids[i] = grace_register_hook_ex("", 400, remove_the_other, &ids[!i], 0, GRACE_CONCURRENT);
    return say("up"), 0;
}

static void write_to_a_broken_pipe(int signal) {
    int ends[2];
    grace_shutdown(0);
    if (!signal || pipe(ends) || close(ends[0]) || write(ends[1], "x", 1) < 0) say("survived");
}

CASE(a_pipe_breaks_just_after_the_cause) {
    hook_saying("hook", 400);
    signal(SIGUSR1, write_to_a_broken_pipe);
    return up_and_wait();
}
