/* Every hook is entered through here.
 *
 * pthread_exit unwinds the stack by force, and aborts the process if it meets a Rust frame.
 * CPython calls it on any thread that wants the GIL after finalization. A C cleanup handler stops
 * the unwinding in this frame; `abandoned` then parks the thread for good.
 */
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))

HIDDEN int grace_guard_hook(int (*hook)(void *), void *data, void (*abandoned)(void *)) {
    volatile int result;
    pthread_cleanup_push(abandoned, NULL);
    result = hook(data);
    pthread_cleanup_pop(0);
    return result;
}

HIDDEN void grace_guard_binding(void (*enter)(int, uint64_t), int event, uint64_t token,
                                void (*abandoned)(void *)) {
    pthread_cleanup_push(abandoned, NULL);
    enter(event, token);
    pthread_cleanup_pop(0);
}
