/* `stop HOOKS WAY [CLEANUP_US]`. Without -DGRACE it is a floor. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/poll.h>
#include <time.h>
#include <unistd.h>

static long total, ran, first;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static void hook(void) {
    long count = __atomic_add_fetch(&ran, 1, __ATOMIC_RELAXED);
    if (count == 1) first = now();
    if (count == total) printf("%ld %ld\n", first, count), fflush(stdout);
}

static void ready(void) { printf("ready %ld\n", now()), fflush(stdout); }

#ifdef GRACE
#include <grace.h>

static int grace_hook(void *unused) { return hook(), unused != NULL; }

int main(int argc, char **argv) {
    total = atol(argv[1]);
    uint32_t flags = argc > 2 && !strcmp(argv[2], "concurrent") ? GRACE_CONCURRENT : 0;
    for (long i = 0; i < total; i++) grace_register_hook_ex("hook", GRACE_PHASE_FLUSH, grace_hook, NULL, 0, flags);
    grace_watch(), ready();
    return grace_wait();
}
#else
static void interrupt(int number) { (void)number; }
static timer_t watchdog;

/* What grace's promises ask of a handler: see who else handles the signal and the watchdog's, and
 * that this is no raw fork; survive SIGPIPE; note the thread; arm the deadline. */
static void keep_promises(int number) {
    struct sigaction action;
    sigaction(number, NULL, &action), sigaction(SIGRTMIN, NULL, &action), getpid();
    sigaction(SIGPIPE, NULL, &action), action.sa_handler = interrupt, sigaction(SIGPIPE, &action, NULL);
    gettid();
    timer_settime(watchdog, 0, &(struct itimerspec){.it_value.tv_sec = 9}, NULL);
}

static void *idle(void *unused) { return pause(), unused; }

int main(int argc, char **argv) {
    total = atol(argv[1]);
    if (!strcmp(argv[2], "pidfd")) { /* the floor of stopping another process: HOOKS is its pid */
        struct pollfd process = {.fd = syscall(SYS_pidfd_open, total, 0), .events = POLLIN};
        return syscall(SYS_pidfd_send_signal, process.fd, SIGTERM, NULL, 0) || poll(&process, 1, -1) != 1;
    }
    sigset_t only;
    pthread_t thread;
    int number;
    int promises = !strcmp(argv[2], "promises"), has_handler = promises || !strcmp(argv[2], "handler");
    if (promises) timer_create(CLOCK_MONOTONIC, NULL, &watchdog);
    signal(SIGTERM, promises ? keep_promises : interrupt);
    sigemptyset(&only), sigaddset(&only, SIGTERM), sigprocmask(SIG_BLOCK, &only, NULL);
    if (has_handler) pthread_create(&thread, NULL, idle, NULL);
    for (long i = 0; i < total; i++) atexit(hook);
    ready();
    if (has_handler) sigemptyset(&only), sigsuspend(&only);
    else sigwait(&only, &number);
    if (argc > 3) usleep(atoi(argv[3]));
    return 0;
}
#endif
