/* An order service on epoll that loses nothing: `orders 127.0.0.1:8080 FOLDER`.
 *
 * POST /orders/N is acknowledged once it is queued. A pool moves it to a cache, which is written
 * behind to FOLDER/orders.txt. FOLDER/lock keeps a second instance away.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { QUEUE_SIZE = 1024, POOL_SIZE = 4, MAX_FD = 16384, IDLE_MS = 250 };

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    long orders[QUEUE_SIZE];
    size_t taken, put;
    bool closed;
} queue = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static pthread_t pool[POOL_SIZE];
static FILE *cache; /* stdio's buffer is the write-behind cache */
static long on_disk_at_start;

static struct request {
    size_t length;
    char text[2048];
} *requests[MAX_FD];
static int open_connections;

static void enqueue(long order) {
    pthread_mutex_lock(&queue.mutex);
    while (queue.put - queue.taken == QUEUE_SIZE) pthread_cond_wait(&queue.changed, &queue.mutex);
    queue.orders[queue.put++ % QUEUE_SIZE] = order;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
}

static void *process_orders(void *unused) {
    for (;;) {
        pthread_mutex_lock(&queue.mutex);
        while (queue.taken == queue.put && !queue.closed) pthread_cond_wait(&queue.changed, &queue.mutex);
        bool empty = queue.taken == queue.put;
        long order = empty ? 0 : queue.orders[queue.taken++ % QUEUE_SIZE];
        pthread_cond_broadcast(&queue.changed);
        pthread_mutex_unlock(&queue.mutex);
        if (empty) return unused;
        usleep(200); /* the business logic */
        fprintf(cache, "%ld\n", order);
    }
}

static int drain_pool(void *unused) {
    (void)unused;
    pthread_mutex_lock(&queue.mutex);
    queue.closed = true;
    pthread_cond_broadcast(&queue.changed);
    pthread_mutex_unlock(&queue.mutex);
    for (int i = 0; i < POOL_SIZE; i++) pthread_join(pool[i], NULL);
    return 0;
}

static int save_cache(void *unused) {
    (void)unused;
    return fflush(cache) || ferror(cache) || fsync(fileno(cache)) ? grace_fail(strerror(errno)) : 0;
}

static void *write_behind(void *unused) {
    while (grace_sleep(1000), grace_work_begin()) {
        save_cache(NULL);
        grace_work_end();
    }
    return unused;
}

static int release_lock(void *path) { return unlink(path) ? grace_fail(strerror(errno)) : 0; }

static void hang_up(int fd) {
    free(requests[fd]);
    requests[fd] = NULL;
    close(fd);
    open_connections--;
    grace_work_end();
}

/* Returns whether the connection stays open. */
static bool respond(int fd, const char *request) {
    char body[32] = "", response[256];
    const char *status = "200 OK";
    long order;
    if (sscanf(request, "POST /orders/%ld ", &order) == 1) enqueue(order), status = "202 Accepted";
    else if (!strncmp(request, "GET /count ", 11)) sprintf(body, "%ld", on_disk_at_start);
    else if (strncmp(request, "GET /ready ", 11)) status = "404 Not Found";
    else if (grace_phase()) status = "503 Service Unavailable";
    bool keep = grace_phase() == 0 && !strcasestr(request, "\nConnection: close");
    int length = sprintf(response, "HTTP/1.1 %s\r\nContent-Length: %zu\r\n%s\r\n%s", status, strlen(body),
                         keep ? "" : "Connection: close\r\n", body);
    return send(fd, response, length, MSG_NOSIGNAL) == length && keep;
}

static void receive(int fd) {
    struct request *request = requests[fd];
    ssize_t got = read(fd, request->text + request->length, sizeof request->text - 1 - request->length);
    bool keep = got > 0;
    if (keep) request->text[request->length += got] = '\0';
    for (char *end; keep && (end = strstr(request->text, "\r\n\r\n"));) {
        *end = '\0';
        keep = respond(fd, request->text);
        request->length -= end + 4 - request->text;
        memmove(request->text, end + 4, request->length + 1);
    }
    if (!keep) hang_up(fd);
}

static void follow(int poller, int operation, int fd) {
    epoll_ctl(poller, operation, fd, &(struct epoll_event){.events = EPOLLIN, .data.fd = fd});
}

/* Returns whether more connections may come. */
static bool accept_all(int poller, int listener) {
    int fd;
    while ((fd = grace_try_accept(listener)) >= 0) {
        if (fd >= MAX_FD || !(requests[fd] = calloc(1, sizeof(struct request)))) {
            close(fd), grace_work_end();
            continue;
        }
        open_connections++;
        follow(poller, EPOLL_CTL_ADD, fd);
    }
    return fd == GRACE_E_AGAIN;
}

static void serve(int listener) {
    int poller = epoll_create1(EPOLL_CLOEXEC), stop = grace_fd();
    bool accepting = true;
    follow(poller, EPOLL_CTL_ADD, listener);
    follow(poller, EPOLL_CTL_ADD, stop);
    puts("ready"), fflush(stdout), grace_ready();
    while (accepting || open_connections) {
        struct epoll_event events[64];
        int count = epoll_wait(poller, events, 64, accepting ? -1 : IDLE_MS);
        for (int fd = 0; count == 0 && fd < MAX_FD; fd++)
            if (requests[fd]) hang_up(fd);
        for (int i = 0; i < count; i++) {
            int fd = events[i].data.fd;
            if (fd != listener && fd != stop) receive(fd);
            else if (accepting && !(accepting = accept_all(poller, listener)))
                follow(poller, EPOLL_CTL_DEL, listener), follow(poller, EPOLL_CTL_DEL, stop);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: orders ADDRESS FOLDER\n", stderr), 2;
    grace_watch();
    int listener = grace_listen(argv[1]);
    if (listener < 0) return fprintf(stderr, "%s\n", grace_strerror(listener)), 1;
    if (chdir(argv[2]) || open("lock", O_CREAT | O_EXCL | O_CLOEXEC, 0644) < 0) return perror("lock"), 1;
    grace_register_hook("lock", GRACE_PHASE_CLOSE, release_lock, "lock");

    static char buffer[1 << 20];
    if (!(cache = fopen("orders.txt", "a+"))) return perror("orders.txt"), 1;
    setvbuf(cache, buffer, _IOFBF, sizeof buffer);
    for (int byte; (byte = getc(cache)) != EOF;) on_disk_at_start += byte == '\n';
    grace_register_hook("cache", GRACE_PHASE_FLUSH, save_cache, NULL);

    pthread_t writer;
    pthread_create(&writer, NULL, write_behind, NULL);
    for (int i = 0; i < POOL_SIZE; i++) pthread_create(&pool[i], NULL, process_orders, NULL);
    grace_register_hook("pool", GRACE_PHASE_DRAIN, drain_pool, NULL);

    serve(listener);
    return grace_wait();
}
