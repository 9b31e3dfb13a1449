/* The program that the tests look into. Each scene is a way for it to behave. */
#pragma once

#include <err.h>
#include <pthread.h>

/* Keeps a function in backtraces under its own name. */
#define FRAME __attribute__((noinline, used))
#define REQUIRE(condition) ((condition) ? (void)0 : err(1, "%s: not so: %s", __func__, #condition))

/* Quotes, a backslash, a newline, an escape, valid UTF-8, and bytes that are not. */
#define AWKWARD_NAME "\"q\\\n\033é\xff\xe2\x82"

pthread_t start_named(const char *name, void *(*run)(void *), void *argument);
/* Says "ready", and returns when standard input ends. */
void await_end_of_input(void);

void scene_stuck(void);
void scene_crowd(void);
void scene_calls(void);
void scene_busy(void);
void scene_compute(void);
void scene_flood(void);
void scene_fork(void);
