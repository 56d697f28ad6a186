#define _GNU_SOURCE
#include <assert.h>
#include <grace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *name;
static long threads, rounds;

static int nothing(void *unused) { return unused != NULL; }

#define CALL(label, many, call)                                                                    \
    if (!strcmp(name, label)) {                                                                    \
        for (long left = many / threads; left; left--) assert(call);                               \
        __atomic_add_fetch(&rounds, many / threads, __ATOMIC_RELAXED);                             \
    }

static void *repeat(void *unused) {
    CALL("work", 40000000, grace_work_begin() && (grace_work_end(), 1))
    CALL("continue", 10000000, grace_work_continue() && (grace_work_end(), 1))
    CALL("keep_running", 100000000, grace_keep_running())
    CALL("register", 640000, !grace_unregister_hook(grace_register_hook("hook", 400, nothing, NULL)))
    CALL("phase", 10000000, grace_phase() == 0)
    CALL("remaining", 10000000, grace_remaining_ms() == -1)
    CALL("sleep", 1000000, (grace_sleep(0), 1))
    CALL("ready", 1000000, grace_ready() == 0)
    CALL("listen", 20000, close(grace_listen("127.0.0.1:0")) == 0)
    return unused;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    name = argv[1], threads = atol(argv[2]);
    pthread_t started[64];
    struct timespec start, end;
    grace_watch();
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < threads; i++) pthread_create(&started[i], NULL, repeat, NULL);
    for (long i = 0; i < threads; i++) pthread_join(started[i], NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    double elapsed = (end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec);
    printf("%f\n", elapsed * (threads < cores ? threads : cores) / rounds);
    return !rounds || grace_work_count();
}
