/* A library that the program is linked with. Its constructor runs before libc has set exit up. */
#include <grace.h>
#include <stdlib.h>
#include <unistd.h>

static int fail(void *unused) { return unused || write(1, "hook\n", 5) == 5; }

__attribute__((constructor)) static void load(void) {
    if (getenv("HOOK_IN_CONSTRUCTOR")) grace_register_hook("linked", GRACE_PHASE_FLUSH, fail, NULL);
}

__attribute__((destructor)) static void unload(void) {
    if (write(1, "destructor\n", 11) < 0) abort();
}
