#include "cases.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static int call_exit(void *status) { exit(atoi(status)); }
static int end_thread(void *unused) { pthread_exit(unused); }
static int fail(void *unused) { return unused ? 0 : 7; }

CASE(exit_in_a_hook_of_the_waiting_thread) {
    hook_saying("later", 500);
    grace_register_hook("quitter", 400, call_exit, "3");
    return up_and_wait();
}

CASE(exit_in_a_hook_of_the_exiting_thread) {
    hook_saying("later", 500);
    grace_register_hook("quitter", 400, call_exit, "3");
    return say("up"), 0;
}

CASE(pthread_exit_in_a_hook) {
    hook_saying("later", 500);
    grace_register_hook("quitter", 400, end_thread, NULL);
    return up_and_wait();
}

static pthread_t worker;
static pthread_barrier_t both;

static void *exit_with_the_other(void *status) { return pthread_barrier_wait(&both), call_exit(status), NULL; }
static int join_worker(void *unused) { return pthread_barrier_wait(&both), pthread_join(worker, unused); }

CASE(a_joined_worker_exits) {
    pthread_barrier_init(&both, NULL, 2);
    grace_set_deadline(1500);
    worker = start_thread(exit_with_the_other, "3");
    hook_saying("later", 500);
    grace_register_hook("joiner", 400, join_worker, NULL);
    return up_and_wait();
}

static int say_slowly(void *name) { return usleep(20000), say_name(name); }

CASE(many_threads_exit_at_once) {
    pthread_barrier_init(&both, NULL, 6);
    grace_register_hook("", 400, say_slowly, "first"), grace_register_hook("", 500, say_slowly, "later");
    say("up");
    for (int i = 0; i < 5; i++) start_thread(exit_with_the_other, "3");
    return exit_with_the_other("3") != NULL;
}

static void redirect_stderr(int close_reader) {
    int ends[2];
    assert(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], "x", 1) == 1) {}
    fcntl(ends[1], F_SETFL, 0), dup2(ends[1], 2);
    if (close_reader) close(ends[0]);
}

CASE(stderr_is_full) {
    redirect_stderr(0);
    grace_set_deadline(1500);
    hook_saying("later", 500);
    grace_register_hook("stuck", 400, hang, NULL), grace_register_hook("bad", 400, fail, NULL);
    return up_and_wait();
}

CASE(stderr_is_broken) {
    redirect_stderr(1);
    hook_saying("later", 500);
    grace_register_hook("bad", 400, fail, NULL);
    return up_and_wait();
}

static void *read_stdin(void *unused) { return getchar(), unused; }

CASE(a_thread_reads_stdin) {
    start_thread(read_stdin, NULL);
    hook_saying("later", 500);
    return printf("buffered\n"), say("up"), hang(NULL);
}

static void stuck_goodbye(void) { hang(NULL); }

CASE(the_exit_is_stuck) {
    atexit(stuck_goodbye);
    grace_set_deadline(1000);
    hook_saying("later", 500);
    return up_and_wait();
}

/* RLIMIT_NPROC does not bind root, so a filter refuses threads instead. */
static void run_out_of_everything(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone3, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EAGAIN),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter) == 0);
    assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}) == 0);
}

CASE(no_threads_and_nobody_waits) {
    grace_register_hook_ex("", 400, say_name, "first", 0, GRACE_CONCURRENT);
    hook_saying("later", 500);
    run_out_of_everything();
    return say("up"), hang(NULL);
}

CASE(no_threads_and_a_stuck_waiter) {
    grace_set_deadline(1500);
    grace_register_hook_ex("stuck", 400, hang, NULL, 0, GRACE_CONCURRENT);
    hook_saying("later", 500);
    run_out_of_everything();
    assert(grace_fd() == GRACE_E_SYSTEM && errno == EMFILE);
    return up_and_wait();
}

CASE(no_threads_and_a_stuck_keeper) {
    grace_set_deadline(1000);
    grace_register_hook("stuck", 400, hang, NULL);
    run_out_of_everything();
    return say("up"), hang(NULL);
}

CASE(no_threads_from_the_start) {
    run_out_of_everything();
    assert(grace_register_hook("", 400, say_name, "") == GRACE_E_SYSTEM);
    return say("up"), hang(NULL);
}

static void *allocate_for_ever(void *unused) {
    for (size_t size = 1;; size = size * 7 % 100003) {
        void *volatile block = malloc(size);
        free(block);
    }
    return unused;
}

CASE(busy_in_malloc) {
    grace_register_hook("", 400, say_slowly, "first"), hook_saying("later", 500);
    start_thread(allocate_for_ever, NULL);
    return say("up"), allocate_for_ever(NULL) != NULL;
}
