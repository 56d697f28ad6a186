/* Echo servers. The argument is the address. */
#include "cases.h"
#include <sys/resource.h>

static int listener;

static void *echo(void *connection) {
    int fd = (int)(intptr_t)connection;
    char text[64];
    ssize_t length;
    while (grace_readable(fd) == 1 && (length = read(fd, text, sizeof text)) > 0)
        assert(write(fd, text, length) == length);
    close(fd), grace_work_end();
    return NULL;
}

static void *accept_all(void *inline_echo) {
    intptr_t fd;
    while ((fd = grace_accept(listener)) >= 0)
        if (inline_echo) echo((void *)fd);
        else pthread_detach(start_thread(echo, (void *)fd));
    assert(fd == GRACE_E_STOPPED);
    return NULL;
}

static void listen_or_exit(void) {
    if ((listener = grace_listen(arguments[0])) < 0) fputs(grace_strerror(listener), stderr), exit(2);
    hook_saying("stop", GRACE_PHASE_STOP);
    grace_watch();
}

CASE(serve) { return listen_or_exit(), say("up"), accept_all(NULL), grace_wait(); }

CASE(serve_when_told) { return listen_or_exit(), say("up"), await_line(), accept_all(NULL), grace_wait(); }

CASE(serve_one_at_a_time_on_a_thread) {
    listen_or_exit();
    start_thread(accept_all, "inline");
    return up_and_wait();
}

static void *free_a_descriptor(void *fd) { return await_line(), close((int)(intptr_t)fd), NULL; }

CASE(serve_without_descriptors) {
    listen_or_exit(), grace_fd();
    assert(grace_try_accept(listener) == GRACE_E_AGAIN && grace_work_count() == 0);
    assert(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}) == 0);
    while (dup(1) >= 0) {}
    start_thread(free_a_descriptor, (void *)63);
    return say("up"), accept_all(NULL), grace_wait();
}

CASE(a_forked_worker_leaves_the_listener_to_its_parent) {
    listen_or_exit();
    pid_t child = fork();
    if (child == 0) grace_watch(), grace_shutdown(0), accept_all(NULL), exit(grace_wait());
    assert(status_of(child) == 0);
    return say("up"), accept_all(NULL), grace_wait();
}
