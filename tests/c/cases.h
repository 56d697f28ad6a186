/* A test program is a set of cases, and its first argument names the one to run. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <grace.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int (*chosen_case)(void);
static char **arguments;

#define CASE(name)                                                                                 \
    static int name(void);                                                                         \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) {                 \
        if (argc > 1 && !strcmp(argv[1], #name)) chosen_case = name, arguments = argv + 2;         \
    }                                                                                              \
    static int name(void)

/* Unbuffered, so that it is safe in a handler and is not repeated by a forked child. */
static inline void say(const char *text) {
    char line[256];
    size_t length = strlen(text);
    memcpy(line, text, length);
    line[length] = '\n';
    if (write(1, line, length + 1) < 0) _exit(99);
}

static inline int say_name(void *name) { return say((const char *)name), 0; }

static inline void hook_saying(const char *name, int phase) {
    assert(grace_register_hook(name, phase, say_name, (void *)name) > 0);
}

static inline void await_line(void) {
    char byte = 0;
    while (byte != '\n' && read(0, &byte, 1) != 0) {}
}

static inline int hang(void *unused) {
    while (!unused) pause();
    return 0;
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline int up_and_wait(void) { return grace_watch(), say("up"), grace_wait(); }

static inline int status_of(pid_t child) {
    int status;
    while (waitpid(child, &status, 0) < 0) assert(errno == EINTR);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

int main(void) { return chosen_case ? chosen_case() : 98; }
