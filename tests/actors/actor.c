/* The C actor: see README.md. */
#define _GNU_SOURCE
#include <grace.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct hook {
    char *name, *body;
    int64_t id;
};

static struct hook hooks[256];
static int hook_count, status;
static pthread_t main_thread;

static int run(const char *script);

#define SAY(...) (printf(__VA_ARGS__), fflush(stdout))

static char *word(char **rest) {
    char *found = strsep(rest, " ");
    return found ? found : "";
}

static void nap(long ms) {
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0) {}
}

static int run_hook(void *data) {
    struct hook *hook = data;
    SAY("%s\n", hook->name);
    return run(hook->body);
}

static void *run_thread(void *body) {
    run(body);
    free(body);
    return NULL;
}

static void add_hook(char *rest) {
    struct hook *hook = &hooks[__atomic_fetch_add(&hook_count, 1, __ATOMIC_SEQ_CST)];
    hook->name = strdup(word(&rest));
    int phase = atoi(word(&rest));
    char *option = word(&rest);
    hook->body = strdup(rest ? rest : "");
    uint32_t flags = strcmp(option, "concurrent") ? 0 : GRACE_CONCURRENT;
    hook->id = grace_register_hook_ex(hook->name, phase, run_hook, hook, atoi(option), flags);
    if (hook->id < 0) SAY("refused %s\n", hook->name);
}

static void remove_hook(const char *name) {
    for (int i = 0; i < hook_count; i++)
        if (!strcmp(hooks[i].name, name))
            SAY("%s %s\n", grace_unregister_hook(hooks[i].id) ? "busy" : "unregistered", name);
}

static int run_as_work(bool admitted, const char *body) {
    if (!admitted) return SAY("refused work\n");
    int failed = run(body);
    grace_work_end();
    return failed;
}

static int run(const char *script) {
    char copy[1024], *rest = copy, byte = 0;
    snprintf(copy, sizeof copy, "%s", script ? script : "");
    while (rest) {
        char *command = word(&rest);
#define IS(name) (!strcmp(command, name))
        if (IS("") || IS(",")) continue;
        else if (IS("say")) SAY("%s\n", word(&rest));
        else if (IS("buffer")) printf("%s\n", word(&rest));
        else if (IS("read")) while (read(0, &byte, 1) == 1 && byte != '\n') {}
        else if (IS("nap")) nap(atol(word(&rest)));
        else if (IS("hang")) for (;;) nap(1000000);
        else if (IS("fail")) return grace_fail("boom");
        else if (IS("hook")) return add_hook(rest), 0;
        else if (IS("unregister")) remove_hook(word(&rest));
        else if (IS("wait")) SAY("waited %d\n", status = grace_wait());
        else if (IS("init")) grace_init();
        else if (IS("watch")) grace_watch();
        else if (IS("ready")) grace_ready();
        else if (IS("shutdown")) grace_shutdown(atoi(word(&rest)));
        else if (IS("deadline")) grace_set_deadline(atoi(word(&rest)));
        else if (IS("delay")) grace_set_delay(atoi(word(&rest)));
        else if (IS("loop")) while (grace_keep_running()) grace_sleep(100000);
        else if (IS("work")) return run_as_work(grace_work_begin(), rest);
        else if (IS("continue")) return run_as_work(grace_work_continue(), rest);
        else if (IS("phase")) SAY("phase %d\n", grace_phase());
        else if (IS("remaining")) SAY("remaining %ld\n", (long)grace_remaining_ms());
        else if (IS("where")) SAY("on %s\n", pthread_equal(pthread_self(), main_thread) ? "main" : "worker");
        else if (IS("exit")) {
            char *code = word(&rest);
            exit(strcmp(code, "status") ? atoi(code) : status);
        } else if (IS("thread")) {
            pthread_t thread;
            return pthread_create(&thread, NULL, run_thread, strdup(rest)) || pthread_detach(thread);
        } else abort();
    }
    return 0;
}

int main(int argc, char **argv) {
    main_thread = pthread_self();
    for (int i = 1; i < argc; i++)
        if (run(argv[i])) return 1;
    return 0;
}
