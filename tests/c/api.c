#include "cases.h"
#include <malloc.h>
#include <poll.h>

static int nothing(void *unused) { return unused != NULL; }

static void refused(int64_t result, int code, const char *mention) {
    assert(result == code && strstr(grace_strerror(code), mention));
}

CASE(bad_arguments) {
    refused(grace_register_hook(NULL, 400, nothing, NULL), GRACE_E_INVALID, "name is NULL");
    refused(grace_register_hook("a", 400, NULL, NULL), GRACE_E_INVALID, "function is NULL");
    refused(grace_register_hook("a", 700, nothing, NULL), GRACE_E_PHASE, "700");
    refused(grace_register_hook_ex("a", 400, nothing, NULL, 0, 2), GRACE_E_INVALID, "flags");
    refused(grace_unregister_hook(12345), GRACE_E_UNKNOWN_HOOK, "12345");
    refused(grace_unregister_hook(-2), GRACE_E_UNKNOWN_HOOK, "-2");
    refused(grace_set_signals(NULL, 1), GRACE_E_INVALID, "NULL");
    refused(grace_set_signals((int[]){SIGTERM, SIGKILL}, 2), GRACE_E_SIGNAL, "SIGKILL");
    refused(grace_set_signals((int[]){0}, 1), GRACE_E_SIGNAL, "signal 0");
    refused(grace_set_signals((int[]){65}, 1), GRACE_E_SIGNAL, "65");
    refused(grace_set_deadline(0), GRACE_E_INVALID, "deadline");
    refused(grace_set_deadline(UINT64_MAX), GRACE_E_INVALID, "year");
    refused(grace_set_delay(9000), GRACE_E_INVALID, "shorter");
    refused(grace_listen(NULL), GRACE_E_INVALID, "NULL");
    refused(grace_listen("nonsense"), GRACE_E_ADDRESS, "nonsense");
    refused(grace_listen("127.0.0.1:65536"), GRACE_E_ADDRESS, "65536");
    refused(grace_listen("unix:/no/such/folder/s"), GRACE_E_SYSTEM, "/no/such/folder/s");
    assert(errno == ENOENT);
    refused(grace_accept(-1), GRACE_E_SYSTEM, "descriptor");
    refused(grace_readable(-1), GRACE_E_INVALID, "-1");
    refused(grace_readable(999), GRACE_E_SYSTEM, "descriptor");
    refused(GRACE_E_INCOMPATIBLE, -11, "incompatible");
    refused(GRACE_E_INTERNAL, -12, "internal");
    assert(*grace_strerror(0) && *grace_strerror(-9999));
    int64_t id = grace_register_hook("a", 400, nothing, NULL);
    assert(grace_unregister_hook(id) == 0 && grace_register_hook("b", 400, nothing, NULL) != id);
    refused(grace_unregister_hook(id), GRACE_E_UNKNOWN_HOOK, "no hook");
    return 0;
}

CASE(limits) {
    static char name[4098];
    memset(name, 'x', 4097);
    refused(grace_register_hook(name, 400, nothing, NULL), GRACE_E_LIMIT, "4096");
    assert(grace_register_hook(name + 1, 400, nothing, NULL) > 0);
    int count = 1;
    while (grace_register_hook_ex("", 400, nothing, NULL, 0, GRACE_CONCURRENT) > 0) count++;
    assert(count == 10001 && strstr(grace_strerror(GRACE_E_LIMIT), "10000 concurrent"));
    while (grace_register_hook("", 400, nothing, NULL) > 0) count++;
    assert(count == 1000000 && strstr(grace_strerror(GRACE_E_LIMIT), "1000000 hooks"));
    _exit(0);
}

static void *work_once(void *unused) {
    assert(grace_work_begin());
    grace_work_end();
    return unused;
}

static void churn(int pairs, int threads) {
    while (pairs--) assert(grace_unregister_hook(grace_register_hook("a", 400 + pairs % 50, nothing, NULL)) == 0);
    while (threads--) pthread_join(start_thread(work_once, NULL), NULL);
}

CASE(memory_stays_flat) {
    churn(1000, 10);
    size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
    churn(1000000, 10000);
    assert(mallinfo2().uordblks + mallinfo2().hblkhd < before + 16384);
    return 0;
}

static bool is_default(int signal) {
    struct sigaction action;
    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

CASE(loading_and_asking_change_nothing) {
    assert(grace_phase() == 0 && grace_signal() == 0 && grace_remaining_ms() == -1);
    assert(grace_work_count() == 0 && grace_set_deadline(5000) == 0);
    assert(is_default(SIGTERM) && is_default(SIGINT) && is_default(SIGHUP));
    for (int signal = SIGRTMIN; signal <= SIGRTMAX; signal++) assert(is_default(signal));
    assert(grace_init() == 0 && !is_default(SIGTERM) && is_default(SIGPIPE));
    return 0;
}

CASE(chosen_signals) {
    hook_saying("hook", 400);
    assert(grace_set_signals((int[]){SIGUSR1}, 1) == 0 && is_default(SIGTERM));
    int status = up_and_wait();
    assert(grace_signal() == SIGUSR1);
    return status;
}

CASE(the_descriptor_stays_readable) {
    struct pollfd stop = {.fd = grace_fd(), .events = POLLIN};
    assert(poll(&stop, 1, 0) == 0 && fcntl(stop.fd, F_GETFD) & FD_CLOEXEC);
    grace_shutdown(0);
    assert(grace_phase() >= GRACE_PHASE_ANNOUNCE && !grace_keep_running());
    uint64_t count;
    for (int i = 0; i < 3; i++) assert(poll(&stop, 1, 0) == 1 && stop.revents & POLLIN && read(stop.fd, &count, 8) >= 0);
    assert(grace_set_deadline(1) == 0 && grace_remaining_ms() > 1);
    return grace_wait();
}

static void ask_for_shutdown(int signal) { grace_shutdown(signal); }

CASE(shutdown_in_a_handler) {
    signal(SIGUSR1, ask_for_shutdown);
    hook_saying("hook", 400);
    return up_and_wait();
}

static int fail_with_odd_text(void *unused) { return grace_fail("bad\xff\"\\\x1b[2J\nREADY=1") + nothing(unused); }

CASE(odd_names) {
    grace_register_hook("caf\xe9 \"q\" \x1b[31m\nMAINPID=1", 400, fail_with_odd_text, NULL);
    return up_and_wait();
}

CASE(many_hooks) {
    grace_register_hook("the failure", 500, nothing, "");
    for (int i = atoi(arguments[0]); i--;) grace_register_hook("one of many", 400, nothing, NULL);
    return up_and_wait();
}

static pthread_barrier_t everyone;

static int meet_the_others(void *unused) { return pthread_barrier_wait(&everyone), nothing(unused); }

CASE(a_thousand_concurrent_hooks) {
    pthread_barrier_init(&everyone, NULL, 1000);
    grace_set_deadline(50000);
    for (int i = 0; i < 1000; i++) grace_register_hook_ex("", 400, meet_the_others, NULL, 0, GRACE_CONCURRENT);
    return up_and_wait();
}

static int use_the_stack(void *unused) {
    volatile char big[6 << 20];
    for (size_t i = sizeof big; i; i -= 4096) big[i - 1] = 0;
    return nothing(unused);
}

CASE(workers_have_a_main_threads_stack) {
    grace_register_hook_ex("", 400, use_the_stack, NULL, 0, GRACE_CONCURRENT);
    return up_and_wait();
}
