/* Making a random program and running it. */
#include "program.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

enum {
    NESTED_EVENTS = 20
};

Program program;
thread_local Actor *self;

uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 29;
}

static unsigned draw(uint64_t *state)
{
    return (*state = mix(*state, 0)) >> 32;
}

static void generate(uint64_t state)
{
    int actors = program.actor_count = 2 + draw(&state) % (MAX_ACTORS - 1);
    CHECK_GE(actors, 2);
    for (int i = 0; i < actors; i++)
        program.actors[i] = (Actor){.noisy = i == 0 || draw(&state) % 2, .hash = draw(&state)};
    program.event_count = 1 + draw(&state) % (program.nested ? NESTED_EVENTS : MAX_EVENTS);
    for (Event *event = program.events; event < program.events + program.event_count; event++) {
        unsigned first = draw(&state) % actors, distance = 1 + draw(&state) % (actors - 1);
        event->first = &program.actors[first];
        event->second = &program.actors[(first + distance) % actors];
        event->step = choose_step(draw(&state));
        for (int i = 0; i < LENGTH(event->choices); i++)
            event->choices[i] = draw(&state);
        if (event->step->prepare)
            event->step->prepare(event);
    }
}

static void make_locks(void)
{
    for (int kind = 0; kind < MUTEX_KINDS; kind++)
        init_mutex(&program.mutexes[kind], kind, PTHREAD_PROCESS_PRIVATE);
    init_condition(&program.condition, CLOCK_MONOTONIC, PTHREAD_PROCESS_PRIVATE);
    ZERO(pthread_rwlock_init(&program.rwlock, nullptr));
    ZERO(pthread_spin_init(&program.spinlock, PTHREAD_PROCESS_PRIVATE));
    ZERO(pthread_barrier_init(&program.gate, nullptr, program.actor_count));
}

static void *act(void *actor)
{
    self = actor;
    self->thread = pthread_self();
    if (self->noisy) {
        unblock(THREAD_SIGNAL);
        unblock(PROCESS_SIGNAL);
    }
    pthread_barrier_wait(&program.gate);
    for (Event *event = program.events; event < program.events + program.event_count; event++) {
        if (event->first == self)
            event->step->first(event);
        else if (event->second == self && event->step->second)
            event->step->second(event);
    }
    pthread_barrier_wait(&program.gate);
    AWAIT(self->caught.received >= self->caught.sent &&
          program.process_signals.received >= program.process_signals.sent);
    return nullptr;
}

static uint64_t outcome(void)
{
    uint64_t hash = mix(program.serial_threads, program.process_signals.received);
    hash = mix(mix(hash, program.under_rwlock[0]), program.under_spinlock);
    for (int kind = 0; kind < MUTEX_KINDS; kind++)
        hash = mix(hash, program.under_mutex[kind]);
    for (Actor *actor = program.actors; actor < program.actors + program.actor_count; actor++)
        hash = mix(mix(mix(hash, actor->hash), actor->awaited.received), actor->caught.received);
    return hash;
}

uint64_t run_program(unsigned seed, bool nested)
{
    pthread_t threads[MAX_ACTORS] = {};
    /* The first cancellation loads it. A child forked just then could hang, natively too. */
    CHECK(nested || dlopen(LIBGCC_S_SO, RTLD_NOW));
    memset(&program, 0, sizeof program);
    program.nested = nested;
    generate(seed);
    make_locks();
    install_handlers();
    for (int signal = AWAITED_SIGNAL; signal <= PROCESS_SIGNAL; signal++)
        block(signal);
    for (int i = 0; i < program.actor_count; i++)
        ZERO(pthread_create(&threads[i], nullptr, act, &program.actors[i]));
    for (int i = 0; i < program.actor_count; i++)
        join(threads[i]);
    return outcome();
}

static void announce(unsigned seed)
{
    static char label[32];
    snprintf(label, sizeof label, "seed %u", seed);
    now_checking(label);
}

const uint64_t *native_outcomes(unsigned first_seed, unsigned count)
{
    uint64_t *outcomes = shared_file("native-outcomes", count * sizeof *outcomes);
    if (!was_restarted()) {
        in_child(restart_case_without_library);
        return outcomes;
    }
    for (unsigned i = 0; i < count; i++) {
        announce(first_seed + i);
        outcomes[i] = run_program(first_seed + i, false);
    }
    _exit(EXIT_SUCCESS);
}

void check_outcome(unsigned seed, uint64_t expected)
{
    announce(seed);
    CHECK_EQ(run_program(seed, false), expected);
}
