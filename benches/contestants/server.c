/* `server ADDRESS WAY`: an echo server that answers once ("once"), or keeps a thread per connection. */
#define _GNU_SOURCE
#include <grace.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool once;

static void *echo(void *connection) {
    int fd = (int)(intptr_t)connection;
    char text[64];
    ssize_t length;
    while (grace_readable(fd) == 1 && (length = read(fd, text, sizeof text)) > 0)
        if (write(fd, text, length) != length || once) break;
    close(fd), grace_work_end();
    return NULL;
}

int main(int argc, char **argv) {
    once = argc > 2 && !strcmp(argv[2], "once");
    int listener = grace_listen(argv[1]);
    if (listener < 0) return fprintf(stderr, "%s\n", grace_strerror(listener)), 1;
    grace_watch(), grace_ready(), puts("ready"), fflush(stdout);
    pthread_t thread;
    for (intptr_t fd; (fd = grace_accept(listener)) >= 0;)
        if (once) echo((void *)fd);
        else if (pthread_create(&thread, NULL, echo, (void *)fd) || pthread_detach(thread)) return 1;
    return grace_wait();
}
