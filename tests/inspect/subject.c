#include "subject.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

pthread_t start_named(const char *name, void *(*run)(void *), void *argument)
{
    /* A thread inherits its name, so it has this one from its first instruction. */
    pthread_t thread;
    REQUIRE(prctl(PR_SET_NAME, name) == 0);
    REQUIRE(pthread_create(&thread, nullptr, run, argument) == 0);
    REQUIRE(prctl(PR_SET_NAME, "main") == 0);
    return thread;
}

FRAME void await_end_of_input(void)
{
    char byte;
    puts("ready");
    fflush(stdout);
    REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"stuck", scene_stuck}, {"crowd", scene_crowd},       {"calls", scene_calls},
                  {"busy", scene_busy},   {"compute", scene_compute},   {"flood", scene_flood},
                  {"fork", scene_fork},   {"alone", await_end_of_input}};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* under Yama, only ancestors may attach otherwise */
    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    errx(2, "name a scene");
}
