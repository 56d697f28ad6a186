/* Programs that have their own ideas about signals, forks and exits. */
#include "cases.h"
#include <dlfcn.h>
#include <spawn.h>

static volatile sig_atomic_t handled;

static void note(int signal, siginfo_t *info, void *context) {
    (void)context;
    say(info->si_signo == signal && info->si_pid == getppid() ? "handler" : "wrong siginfo");
    handled = 1;
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
    sigaction(signal, &action, NULL);
}

static void load_plugin(void) {
    void *plugin = dlopen(arguments[0], RTLD_NOW | RTLD_LOCAL);
    assert(plugin);
    dlclose(plugin);
}

static void sleep_until_handled(int signal) {
    sigset_t only, none;
    sigemptyset(&none), sigemptyset(&only), sigaddset(&only, signal);
    sigprocmask(SIG_BLOCK, &only, NULL);
    say("up");
    while (!handled) sigsuspend(&none);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

CASE(own_handler) {
    handle(SIGTERM, note);
    hook_saying("announce", 100), hook_saying("drain", 300);
    sleep_until_handled(SIGTERM);
    return say("loop over"), 5;
}

CASE(own_handler_with_plugin) {
    handle(SIGTERM, note);
    load_plugin();
    sleep_until_handled(SIGTERM);
    return say("loop over"), 0;
}

static void exit_at_once(int signal) { exit(signal - SIGTERM + 6); }

static int say_thread(void *unused) { return say(gettid() == getpid() || unused ? "main" : "worker"), 0; }

CASE(own_handler_exits) {
    signal(SIGTERM, exit_at_once);
    grace_register_hook("", 200, say_thread, NULL);
    return up_and_wait();
}

static void die_by_it(int number) { say("handler"), signal(number, SIG_DFL), raise(number); }

CASE(own_handler_raises_again) {
    signal(SIGTERM, die_by_it);
    hook_saying("hook", 400);
    return say("up"), hang(NULL);
}

CASE(own_sighup_handler) {
    handle(SIGHUP, note);
    hook_saying("hook", 400);
    sleep_until_handled(SIGHUP);
    assert(grace_phase() == 0);
    return grace_watch(), say("reloaded"), grace_wait();
}

CASE(ignored_signals_stay_ignored) {
    signal(SIGHUP, SIG_IGN), signal(SIGINT, SIG_IGN);
    hook_saying("hook", 400);
    raise(SIGHUP), raise(SIGINT);
    assert(grace_keep_running());
    return up_and_wait();
}

CASE(a_later_handler_is_taken_back) {
    hook_saying("hook", 400);
    handle(SIGTERM, note);
    grace_init();
    return up_and_wait();
}

static void (*earlier)(int);

/* Calls it as `signal` says to, with rubbish where a siginfo would be. */
static void chain(int number) { say("handler"), ((void (*)(int, long))(void (*)(void))earlier)(number, 1); }

CASE(a_later_handler_chains) {
    hook_saying("hook", 400);
    earlier = signal(SIGTERM, chain);
    say("up");
    while (grace_phase() == 0) usleep(1000);
    return 0;
}

CASE(a_later_handler_chains_and_is_taken_back) {
    hook_saying("hook", 400);
    earlier = signal(SIGTERM, chain);
    return grace_init(), up_and_wait();
}

CASE(sigwait_with_plugin) {
    sigset_t only;
    int signal;
    load_plugin();
    sigemptyset(&only), sigaddset(&only, SIGTERM);
    sigprocmask(SIG_BLOCK, &only, NULL);
    say("up"), await_line();
    assert(sigwait(&only, &signal) == 0);
    return say("got it"), 0;
}

CASE(beside_a_plugin) {
    hook_saying("first", 300), hook_saying("last", 500);
    load_plugin();
    return up_and_wait();
}

CASE(only_a_plugin) { return load_plugin(), say("up"), hang(NULL); }

static void *outlive_main(void *unused) { return say("up"), await_line(), unused; }

CASE(main_calls_pthread_exit) {
    hook_saying("hook", 400);
    start_thread(outlive_main, NULL);
    pthread_exit(NULL);
}

static void say_goodbye(void) { say("atexit"); }

CASE(atexit_functions_survive_a_changed_status) {
    atexit(say_goodbye);
    hook_saying("hook", 400);
    int status = up_and_wait();
    return printf("buffered\n"), status;
}

static void slow_goodbye(void) { usleep(600000), say("atexit"); }

CASE(a_chosen_deadline_spares_the_rest_of_a_normal_exit) {
    atexit(slow_goodbye);
    grace_set_deadline(500);
    return hook_saying("hook", 400), say("up"), 0;
}

static int run_a_child(void *unused) {
    pid_t child;
    char *command[] = {"sh", "-c", "grep -E 'Sig(Blk|Ign)' /proc/self/status; exec ls /proc/self/fd", NULL};
    return unused || posix_spawnp(&child, "sh", NULL, NULL, command, environ) || status_of(child);
}

CASE(children_inherit_nothing) {
    run_a_child(NULL);
    grace_fd(), grace_listen("127.0.0.1:0");
    grace_register_hook_ex("", 400, run_a_child, NULL, 0, GRACE_CONCURRENT);
    return up_and_wait();
}

static pid_t fork_to(int (*body)(void)) {
    int ready[2];
    char byte;
    assert(pipe(ready) == 0);
    pid_t child = fork();
    if (child == 0) {
        int status = body();
        close(ready[1]);
        exit(status < 0 ? hang(NULL) : status);
    }
    close(ready[1]);
    assert(read(ready[0], &byte, 1) == 0);
    return close(ready[0]), child;
}

static int just_exit(void) { return 3; }
static int just_stay(void) { return -1; }
static int start_afresh(void) { return assert(grace_work_count() == 0), hook_saying("child", 400), -1; }
static int adopt(void) { return hook_saying("child", 400), assert(grace_adopt() == 0), -1; }

static int terminate(pid_t child) { return kill(child, SIGTERM), status_of(child); }

CASE(forked_children) {
    hook_saying("parent", 400);
    assert(grace_work_begin());
    assert(status_of(fork_to(just_exit)) == 3);
    assert(terminate(fork_to(just_stay)) == -SIGTERM);
    assert(terminate(fork_to(start_afresh)) == -SIGTERM);
    say("adopting");
    assert(terminate(fork_to(adopt)) == -SIGTERM);
    assert(grace_keep_running());
    grace_work_end();
    return up_and_wait();
}

CASE(a_forked_child_has_its_handler_back) {
    handle(SIGTERM, note);
    grace_init();
    struct sigaction action;
    pid_t child = fork();
    for (int number = SIGRTMIN; child == 0 && number <= SIGRTMAX; number++)
        assert(sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    if (child == 0) _exit(sigaction(SIGTERM, NULL, &action) || action.sa_sigaction != note);
    return status_of(child);
}

CASE(a_daemon_adopts) {
    hook_saying("hook", 400);
    for (int generation = 0; generation < 2; generation++)
        if (fork()) _exit(0);
    assert(grace_adopt() == 0 && grace_watch() == 0);
    kill(getpid(), SIGTERM);
    return say(grace_wait() == 0 ? "stopped" : "failed"), 0;
}

static void *stay_inside_grace(void *unused) {
    for (;;)
        if (grace_work_begin()) grace_unregister_hook(grace_register_hook("", 400, hang, NULL)), grace_work_end();
    return unused;
}

static int stop_at_once(void) { return grace_watch(), grace_shutdown(4), grace_wait(); }

CASE(fork_while_threads_are_inside) {
    grace_init();
    start_thread(stay_inside_grace, NULL), start_thread(stay_inside_grace, NULL);
    for (int i = 0; i < 200; i++) assert(status_of(fork_to(stop_at_once)) == 4);
    _exit(0);
}

static int fork_in_a_hook(void *unused) { return unused || status_of(fork_to(just_exit)) != 3; }

CASE(a_hook_forks) {
    hook_saying("hook", 500);
    grace_register_hook("", 400, fork_in_a_hook, NULL);
    return up_and_wait();
}

CASE(slow_start_up) {
    grace_watch();
    say("up"), await_line();
    hook_saying("hook", 400);
    return grace_wait();
}

static void adopt_in_child(void) { grace_adopt(); }

CASE(an_atfork_handler_adopts) {
    pthread_atfork(NULL, NULL, adopt_in_child);
    hook_saying("hook", 400);
    say("up");
    return status_of(fork_to(just_exit)) != 3;
}

static int raise_sigterm(void) { return raise(SIGTERM), 3; }

CASE(a_chaining_handler_in_a_forked_child) {
    grace_init();
    earlier = signal(SIGTERM, chain);
    say("up");
    assert(status_of(fork_to(raise_sigterm)) == 3);
    grace_init();
    return status_of(fork_to(raise_sigterm)) != 3;
}

static int reuse_every_descriptor(void) {
    closefrom(3);
    for (int fd = 3; fd < 20; fd++) assert(dup(1) == fd);
    assert(grace_fd() >= 20 && status_of(fork_to(just_exit)) == 3);
    for (int fd = 3; fd < 20; fd++) assert(fcntl(fd, F_GETFD) == 0);
    exit(stop_at_once());
}

CASE(a_daemon_closes_graces_descriptor) {
    grace_fd(), say("up");
    return status_of(fork_to(reuse_every_descriptor)) != 4;
}

static void *register_with_everything_blocked(void *unused) {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, NULL);
    grace_register_hook("", 400, run_a_child, NULL);
    return unused;
}

CASE(children_inherit_nothing_from_a_masked_thread) {
    run_a_child(NULL);
    pthread_join(start_thread(register_with_everything_blocked, NULL), NULL);
    return up_and_wait();
}

static void need_a_big_stack(int signal) {
    volatile char big[1 << 20];
    for (size_t i = sizeof big; i; i -= 4096) big[i - 1] = (char)signal;
    stack_t alternate;
    say(sigaltstack(NULL, &alternate) || alternate.ss_flags & SS_ONSTACK ? "moved" : "handler");
}

CASE(own_handler_keeps_its_stack) {
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    signal(SIGTERM, need_a_big_stack);
    return up_and_wait();
}
