/* Registers, the red zone and small stacks survive preemption and raw system calls (x86-64). */
#include "harness/harness.h"

#include <stddef.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <xmmintrin.h>

enum {
    THREADS = 4,
    RED_ZONE = 128,
    CARRY_AND_DIRECTION = 0x401,
    ROUNDING_MODES = 4,
    MXCSR_ROUNDING_SHIFT = 13,
    X87_ROUNDING_SHIFT = 10
};

static atomic_int next_id, arrivals;

typedef struct {
    uint8_t vectors[32][64];
    uint16_t masks[8];
    uint8_t red_zone[RED_ZONE];
    uint64_t general[6];
    uint64_t x87;
} Registers;

typedef struct {
    Registers in, out;
    uint64_t flags;
    struct timespec sleep;
} Probe;

/* Loads `in`, spins until all threads are here, sleeps by a raw call, and stores `out`. It first
 * steps past the compiler's own red zone. */
/* clang-format off */
#define HOLD(probe, load_vectors, store_vectors) \
    __asm__ volatile( \
        "sub $256, %%rsp\n" \
        ".set hold_offset, 0\n .irp r, r8, r9, r10, r12, r13, r14\n" \
        "mov %c[general]+hold_offset(%[p]), %%\\r\n .set hold_offset, hold_offset+8\n .endr\n" \
        "lea %c[red](%[p]), %%rsi; lea -128(%%rsp), %%rdi; mov $128, %%ecx; rep movsb\n" \
        "fildq %c[x87](%[p])\n" \
        load_vectors \
        "lock incl (%[arrivals])\n" \
        "1: cmpl %[threads], (%[arrivals]); jl 1b\n" \
        "lea %c[sleep](%[p]), %%rdi; xor %%esi, %%esi; mov %[nanosleep], %%eax\n" \
        "stc; std; syscall\n" \
        "lea -128(%%rsp), %%rsp; pushfq; popq %c[flags](%[p]); lea 128(%%rsp), %%rsp; cld\n" \
        store_vectors \
        "fistpq %c[out]+%c[x87](%[p])\n" \
        "lea -128(%%rsp), %%rsi; lea %c[out]+%c[red](%[p]), %%rdi; mov $128, %%ecx; rep movsb\n" \
        ".set hold_offset, 0\n .irp r, r8, r9, r10, r12, r13, r14\n" \
        "mov %%\\r, %c[out]+%c[general]+hold_offset(%[p])\n" \
        ".set hold_offset, hold_offset+8\n .endr\n" \
        "add $256, %%rsp\n" \
        : \
        : [p] "b"(probe), [arrivals] "d"(&arrivals), [threads] "i"(THREADS), \
          [nanosleep] "i"(SYS_nanosleep), [out] "i"(offsetof(Probe, out)), \
          [flags] "i"(offsetof(Probe, flags)), [sleep] "i"(offsetof(Probe, sleep)), \
          [masks] "i"(offsetof(Registers, masks)), [red] "i"(offsetof(Registers, red_zone)), \
          [general] "i"(offsetof(Registers, general)), [x87] "i"(offsetof(Registers, x87)) \
        : "rax", "rcx", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "cc", \
          "memory")
#define EACH(numbers, instruction) ".irp n, " numbers "\n" instruction "\n .endr\n"
#define EIGHT "0,1,2,3,4,5,6,7"
#define SIXTEEN EIGHT ",8,9,10,11,12,13,14,15"
#define THIRTY_TWO SIXTEEN ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* These are called through a pointer, so the caller keeps nothing in vector registers. */
static void hold_sse(Probe *probe)
{
    HOLD(probe, EACH(SIXTEEN, "movdqu \\n*64(%[p]), %%xmm\\n"),
         EACH(SIXTEEN, "movdqu %%xmm\\n, %c[out]+\\n*64(%[p])"));
}

static void hold_avx(Probe *probe)
{
    HOLD(probe, EACH(SIXTEEN, "vmovdqu \\n*64(%[p]), %%ymm\\n"),
         EACH(SIXTEEN, "vmovdqu %%ymm\\n, %c[out]+\\n*64(%[p])"));
}

static void hold_avx512(Probe *probe)
{
    HOLD(probe,
         EACH(THIRTY_TWO, "vmovdqu64 \\n*64(%[p]), %%zmm\\n")
         EACH(EIGHT, "kmovw %c[masks]+\\n*2(%[p]), %%k\\n"),
         EACH(THIRTY_TWO, "vmovdqu64 %%zmm\\n, %c[out]+\\n*64(%[p])")
         EACH(EIGHT, "kmovw %%k\\n, %c[out]+%c[masks]+\\n*2(%[p])"));
}
/* clang-format on */

static struct vector_unit {
    void (*hold)(Probe *probe);
    int count, width, masks;
} vector_unit;

static uint16_t x87_control(void)
{
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return control;
}

static void set_rounding(unsigned mode)
{
    _MM_SET_ROUNDING_MODE(mode << MXCSR_ROUNDING_SHIFT);
    uint16_t control = (x87_control() & ~(3 << X87_ROUNDING_SHIFT)) | mode << X87_ROUNDING_SHIFT;
    __asm__ volatile("fldcw %0" : : "m"(control));
}

static void check_rounding(unsigned mode)
{
    CHECK_EQ(_MM_GET_ROUNDING_MODE() >> MXCSR_ROUNDING_SHIFT, mode);
    CHECK_EQ(x87_control() >> X87_ROUNDING_SHIFT & 3, mode);
}

static void hold_patterns(void)
{
    unsigned id = next_id++, seed = id;
    Probe probe = {.sleep = duration(1)};
    for (size_t i = 0; i < sizeof probe.in; i++)
        ((uint8_t *)&probe.in)[i] = rand_r(&seed);
    set_rounding(id % ROUNDING_MODES);
    vector_unit.hold(&probe);
    check_rounding(id % ROUNDING_MODES);
    for (int i = 0; i < vector_unit.count; i++)
        ZERO(memcmp(probe.out.vectors[i], probe.in.vectors[i], vector_unit.width));
    for (int i = 0; i < vector_unit.masks; i++)
        CHECK_EQ(probe.out.masks[i], probe.in.masks[i]);
    for (int i = 0; i < LENGTH(probe.in.general); i++)
        CHECK_EQ(probe.out.general[i], probe.in.general[i]);
    ZERO(memcmp(probe.out.red_zone, probe.in.red_zone, RED_ZONE));
    CHECK_EQ(probe.out.x87, probe.in.x87);
    CHECK_EQ(probe.flags & CARRY_AND_DIRECTION, CARRY_AND_DIRECTION);
}

static void run_rounds(Body *body)
{
    for (int round = 0; round < 3; round++) {
        arrivals = 0;
        run_team(THREADS, body);
    }
}

static void test_vectors(void (*hold)(Probe *), int count, int width, int masks)
{
    vector_unit = (struct vector_unit){hold, count, width, masks};
    run_rounds(hold_patterns);
}

CASE(sse)
{
    test_vectors(hold_sse, 16, 16, 0);
}

CASE(avx)
{
    if (!__builtin_cpu_supports("avx"))
        skip("no AVX");
    test_vectors(hold_avx, 16, 32, 0);
}

CASE(avx512)
{
    if (!__builtin_cpu_supports("avx512f"))
        skip("no AVX-512");
    test_vectors(hold_avx512, 32, 64, 8);
}

static void keep_rounding_mode(void)
{
    check_rounding(1);
    unsigned mode = next_id++ % ROUNDING_MODES;
    set_rounding(mode);
    for (int i = 0; i < 20; i++) {
        usleep(10);
        sched_yield();
        check_rounding(mode);
    }
}

CASE(rounding_mode_is_inherited_and_kept_across_library_calls)
{
    set_rounding(1);
    run_rounds(keep_rounding_mode);
    check_rounding(1);
}

static int protection_key;

static void keep_key_rights(void)
{
    CHECK_EQ(pkey_get(protection_key), PKEY_DISABLE_WRITE);
    unsigned rights = next_id++ % 3;
    OK(pkey_set(protection_key, rights));
    arrivals++;
    while (arrivals < THREADS)
        continue;
    CHECK_EQ(pkey_get(protection_key), rights);
    nap(1);
    ZERO(RAW(SYS_nanosleep, &(struct timespec){.tv_nsec = MS}));
    CHECK_EQ(pkey_get(protection_key), rights);
}

CASE(protection_key_rights)
{
    protection_key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    if (protection_key < 0)
        skip("no protection keys");
    run_rounds(keep_key_rights);
}

/* Calls nothing that the dynamic linker must bind: that alone would overflow the stack. */
static void spin_and_call(void)
{
    static const struct timespec instant = {.tv_nsec = MS};
    arrivals++;
    while (arrivals < THREADS)
        continue;
    RAW(SYS_getppid);
    RAW(SYS_nanosleep, &instant);
}

static void run_on_a_tiny_stack(void)
{
    enum {
        CANARY = 0xc5,
        FRAMES = 128,
        SPARE = 512
    };
    struct {
        uint8_t canary[16 << 10], stack[SPARE + FRAMES];
    } *memory = private_memory(sizeof *memory);
    memset(memory->canary, CANARY, sizeof memory->canary);
    ucontext_t caller, coroutine;
    OK(getcontext(&coroutine));
    coroutine.uc_stack = (stack_t){.ss_sp = memory->stack, .ss_size = sizeof memory->stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, spin_and_call, 0);
    OK(swapcontext(&caller, &coroutine));
    for (int i = 0; i < LENGTH(memory->canary); i++)
        CHECK_EQ(memory->canary[i], CANARY);
}

CASE(canary_below_a_tiny_coroutine_stack)
{
    run_rounds(run_on_a_tiny_stack);
}

static void keep_own_gs_base(void)
{
    uintptr_t own = (uintptr_t)&own, seen;
    __asm__ volatile("wrgsbase %0" : : "r"(own));
    burn_cpu(10);
    nap(1);
    __asm__ volatile("rdgsbase %0" : "=r"(seen));
    CHECK_EQ(seen, own);
}

CASE(gs_base)
{
    run_team(4, keep_own_gs_base);
}
