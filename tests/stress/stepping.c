/* A preemption, a signal or a cancellation may arrive at any instruction of a door, a stub or a
 * switch (x86-64). stepper/trials.h says how each is made to. */
#include "stepper/probes.h"
#include "stepper/trials.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <ucontext.h>

enum {
    JUMP_NEAR = 0xe9,
    JUMP_SHORT = 0xeb,
    UD2_BYTES = 2
};

#define STEPPING_CASE(name, ...)                    \
    COLD_CASE(name)                                 \
    {                                               \
        disturb_everywhere(&(Window){__VA_ARGS__}); \
    }

/* ---- System call instructions ---- */

Registers probe_in, probe_out;
bool probe_flags[4];
int probe_number = SYS_getppid;

static void fill_registers(void)
{
    static unsigned seed;
    for (size_t i = 0; i < sizeof probe_in; i++)
        ((uint8_t *)&probe_in)[i] = rand_r(&seed);
}

static void check_registers(void)
{
    for (int i = 0; i < LENGTH(probe_in.general); i++)
        CHECK_EQ(probe_out.general[i], probe_in.general[i]);
    ZERO(memcmp(probe_out.vectors, probe_in.vectors, sizeof probe_in.vectors));
    ZERO(memcmp(probe_out.red_zone, probe_in.red_zone, sizeof probe_in.red_zone));
    for (int i = 0; i < LENGTH(probe_flags); i++)
        CHECK(probe_flags[i]);
}

#define PROBE(probe)                                                      \
    .prepare = fill_registers, .run = (probe), .verify = check_registers, \
    .cancels_asynchronously = true

static void check_replay_is_in_place(void)
{
    CHECK_EQ(*replayed_instruction == JUMP_NEAR, preloaded_procs() != 0);
}

static void check_hop_is_in_place(void)
{
    CHECK_EQ(*hopping_instruction == JUMP_SHORT, preloaded_procs() != 0);
}

STEPPING_CASE(replayed_site, PROBE(probe_replayed_site), .conclude = check_replay_is_in_place)
STEPPING_CASE(hopping_site, PROBE(probe_hopping_site), .conclude = check_hop_is_in_place)
STEPPING_CASE(trapping_site, PROBE(probe_trapping_site), .traps = true)

static void skip_instruction(int, siginfo_t *, void *context)
{
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP] += UD2_BYTES;
    spoil_vectors();
}

static void handle_faults(void)
{
    handle(SIGILL, skip_instruction, 0);
}

STEPPING_CASE(handler_and_return, PROBE(probe_fault), .set_up = handle_faults)

/* ---- Library functions ---- */

static Channel channel;

static void open_channel(void)
{
    channel = open_pipe();
}

static int bytes_in_channel(void)
{
    int count;
    OK(ioctl(channel.reader, FIONREAD, &count));
    return count;
}

static void empty_channel(void)
{
    drain(channel.reader, bytes_in_channel());
}

static void send_byte(void)
{
    put_byte(channel.writer, 'x');
}

static void leave_one_byte(void)
{
    empty_channel();
    send_byte();
}

static void check_byte_was_taken(void)
{
    ZERO(bytes_in_channel());
}

static void read_byte(void)
{
    char byte = 0;
    MARK(MARK_BEGIN);
    long count = TEMP_FAILURE_RETRY(read(channel.reader, &byte, 1));
    MARK(MARK_END);
    CHECK_EQ(count, 1);
    CHECK_EQ(byte, 'x');
}

static void poll_for_byte(void)
{
    struct pollfd reader = {.fd = channel.reader, .events = POLLIN};
    MARK(MARK_BEGIN);
    long count = TEMP_FAILURE_RETRY(poll(&reader, 1, -1));
    MARK(MARK_END);
    CHECK_EQ(count, 1);
    CHECK_EQ(reader.revents, POLLIN);
}

#define BLOCKING(call) \
    .set_up = open_channel, .prepare = empty_channel, .run = (call), .release = send_byte

STEPPING_CASE(exported_function, .set_up = open_channel, .prepare = leave_one_byte,
              .run = read_byte, .verify = check_byte_was_taken)
STEPPING_CASE(exported_function_that_blocks, BLOCKING(read_byte), .verify = check_byte_was_taken)
STEPPING_CASE(libc_wrapper_that_blocks, BLOCKING(poll_for_byte))

/* ---- Switches to another G and back ---- */

static sem_t ping, pong;

static void answer_pings(void)
{
    for (;;) {
        OK(sem_wait(&ping));
        spoil_vectors();
        OK(sem_post(&pong));
    }
}

static void start_partner(void)
{
    OK(sem_init(&ping, false, 0));
    OK(sem_init(&pong, false, 0));
    start(answer_pings);
}

static void forget_pongs(void)
{
    while (sem_trywait(&pong) == 0)
        continue;
}

static void play_ping_pong(void)
{
    MARK(MARK_BEGIN);
    OK(sem_post(&ping));
    OK(TEMP_FAILURE_RETRY(sem_wait(&pong)));
    MARK(MARK_END);
}

STEPPING_CASE(switch_in_a_function, .set_up = start_partner, .prepare = forget_pongs,
              .run = play_ping_pong)

static void yield_to_partner(void)
{
    probe_number = SYS_sched_yield;
    OK(sem_post(&ping));
    probe_replayed_site();
}

STEPPING_CASE(switch_in_the_door, PROBE(yield_to_partner), .set_up = start_partner)
