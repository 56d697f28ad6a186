/* A library that registers a hook as it is loaded, in a host that may know nothing of grace. */
#include <grace.h>
#include <unistd.h>

static int save(void *unused) { return unused || write(1, "plugin\n", 7) != 7; }

__attribute__((constructor)) static void load(void) {
    if (grace_register_hook("plugin", GRACE_PHASE_FLUSH, save, NULL) < 0) save("refused");
}
