/* The C actor with the other two inside. A script that starts with `python ` or `java ` goes to
 * that actor; `finalize` ends Python, and `jvm` only starts a JVM. */
#include "../../examples/demo/embed.h"

#undef _GNU_SOURCE
#define main actor_main
#include "../actors/actor.c"
#undef main

int main(int argc, char **argv) {
    main_thread = pthread_self();
    for (int i = 1; i < argc; i++) {
        if (!strncmp(argv[i], "python ", 7)) {
            if (!Py_IsInitialized()) start_python();
            call_python("embedded", "run", argv[i] + 7);
        } else if (!strncmp(argv[i], "java ", 5)) {
            if (!java) start_java();
            call_java("Actor", "run", argv[i] + 5);
        } else if (!strcmp(argv[i], "jvm")) {
            start_java();
        } else if (!strcmp(argv[i], "finalize")) {
            PyGILState_Ensure(), Py_Finalize();
        } else if (run(argv[i])) {
            return 1;
        }
    }
    return 0;
}
