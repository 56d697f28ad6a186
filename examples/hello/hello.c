#include <grace.h>
#include <stdio.h>

static int save(void *what) { return printf("saved the %s\n", (char *)what) < 0; }

int main(void) {
    grace_register_hook("cache", GRACE_PHASE_FLUSH, save, "cache");
    while (grace_keep_running()) {
        puts("working; press Ctrl+C"), fflush(stdout);
        grace_sleep(1000);
    }
    return grace_wait();
}
