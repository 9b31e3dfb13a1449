/* Saving and restoring floating-point, vector and protection-key state. */
#include "cpu/vectors.h"

#include "cpu/user.h"

#include <asm/hwcap2.h>
#include <cpuid.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

enum component {
    X87 = 1 << 0,
    SSE = 1 << 1,
    AVX = 1 << 2,
    MASKS = 1 << 5,
    UPPER_ZMM = 1 << 6,
    HIGH_ZMM = 1 << 7, /* zmm16 to zmm31 */
    AVX512 = MASKS | UPPER_ZMM | HIGH_ZMM,
    PKRU = 1 << 9,
    APX = 1 << 19, /* AMX is absent: a G that uses it has an M to itself */
};

enum {
    DEFAULT_MXCSR = 0x1f80,
    DEFAULT_X87_CONTROL = 0x37f,
    DEFAULT_PKRU = 0x55555554
};

/* The fixed start of an XSAVE area, with the kernel's description in its unused bytes. */
struct xsave_start {
    uint16_t x87_control, x87_status, x87_tags, x87_opcode;
    uint64_t x87_pointers[2];
    uint32_t mxcsr, mxcsr_mask;
    char registers[432];
    struct {
        uint32_t magic, extended_bytes;
        uint64_t components;
        uint32_t bytes, padding[7];
    } kernel;
    uint64_t present, reserved[7];
} __attribute__((aligned(VECTOR_ALIGNMENT)));

static const struct xsave_start initial_state = {.mxcsr = DEFAULT_MXCSR};

struct cpu_features cpu_features;

static inline uint64_t xgetbv(uint32_t which)
{
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(which));
    return (uint64_t)high << 32 | low;
}

static inline void xsave(struct xsave_start *area, uint64_t components)
{
    area->present = 0;
    for (size_t i = 0; i < COUNT_OF(area->reserved); i++)
        area->reserved[i] = 0;
    __asm__ volatile("xsave64 (%0)" : : "r"(area), "a"(components), "d"(0) : "memory");
}

static inline bool xrstor(const struct xsave_start *area, uint64_t components)
{
    __asm__ volatile goto(USER_ACCESS("xrstor64 (%0)")
                          :
                          : "r"(area), "a"(components), "d"(0)
                          : "memory"
                          : fault);
    return true;
fault:
    return false;
}

static bool shadow_stack_is_on(void)
{
    uint64_t pointer = 0;
    __asm__ volatile("rdsspq %0" : "+r"(pointer)); /* does nothing when it is off */
    return pointer != 0;
}

const char *cpu_init(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
        return "the CPU or the kernel lacks FSGSBASE";
    if (shadow_stack_is_on())
        return "shadow stacks are on";
    if (cpu_features.vector_bytes)
        return nullptr; /* CPUID is slow under a hypervisor */
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        return "the CPU lacks XSAVE";

    cpu_features.vector_mask = xgetbv(0) & (X87 | SSE | AVX | AVX512 | PKRU | APX);
    cpu_features.has_pkru = cpu_features.vector_mask & PKRU;
    cpu_features.vector_bytes = sizeof(struct xsave_start);
    for (unsigned bit = 2; cpu_features.vector_mask >> bit; bit++) {
        if (cpu_features.vector_mask >> bit & 1) {
            __cpuid_count(0xd, bit, a, b, c, d);
            cpu_features.vector_bytes = max_u64(cpu_features.vector_bytes, a + b);
        }
    }
    __cpuid_count(0xd, 1, a, b, c, d);
    cpu_features.tracks_use = a & 1 << 2;
    __cpuid_count(7, 0, a, b, c, d);
    cpu_features.moved_by_hand = SSE | (b & bit_AVX512BW ? MASKS | HIGH_ZMM : 0);
    return nullptr;
}

bool cpu_has_thread_state_in_use(void)
{
    enum {
        GET_PERMITTED_COMPONENTS = 0x1022,
        AMX_TILES = 1 << 18
    };
    uint64_t permitted = 0;
    cpu_syscall(SYS_arch_prctl, GET_PERMITTED_COMPONENTS, (long)&permitted, 0, 0, 0, 0);
    return permitted & AMX_TILES;
}

static void write_pkru(uint32_t value)
{
    __asm__ volatile("wrpkru" : : "a"(value), "c"(0), "d"(0) : "memory");
}

void cpu_controls_load(const struct cpu_controls *wanted, const struct cpu_controls *current)
{
    if (wanted->mxcsr != current->mxcsr)
        __asm__ volatile("ldmxcsr %0" : : "m"(wanted->mxcsr));
    if (wanted->gs_base != current->gs_base)
        __asm__ volatile("wrgsbase %0" : : "r"(wanted->gs_base));
    if (wanted->pkru != current->pkru)
        write_pkru(wanted->pkru);
    if ((uint8_t)wanted->x87_status != (uint8_t)current->x87_status) {
        /* Only a whole environment can set the exception flags. The register stack is empty. */
        uint32_t environment[7] = {wanted->x87_control, (uint8_t)wanted->x87_status, 0xffff};
        __asm__ volatile("fnclex; fldenv %0" : : "m"(environment));
    } else if (wanted->x87_control != current->x87_control) {
        __asm__ volatile("fldcw %0" : : "m"(wanted->x87_control));
    }
}

static inline uint64_t components_in_use(void)
{
    return cpu_features.vector_mask & ~(uint64_t)PKRU & (cpu_features.tracks_use ? xgetbv(1) : ~0U);
}

static NOINLINE void switch_keeping_all(struct cpu_thread *from, struct cpu_thread *to,
                                        uint64_t in_use)
{
    struct xsave_start *area =
        __builtin_alloca_with_align(cpu_features.vector_bytes, 8 * (size_t)VECTOR_ALIGNMENT);
    uint64_t components = cpu_features.vector_mask & ~(uint64_t)PKRU;
    xsave(area, components);
    /* The next thread expects an empty x87 stack, and runs slowly on dirty upper halves. */
    if (in_use & X87)
        xrstor(&initial_state, X87);
    if (in_use & AVX)
        __asm__ volatile("vzeroupper");
    cpu_switch(from, to);
    xrstor(area, components);
}

#define FOR_EACH_XMM(instruction) \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr"

#define FOR_EACH_HIGH_ZMM(instruction) \
    ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"
#define FOR_EACH_MASK(instruction) ".irp n, 0,1,2,3,4,5,6,7\n" instruction "\n.endr\n"

/* With AVX-512, libc's string functions leave these in use in every thread. */
static NOINLINE void switch_keeping_high_zmm(struct cpu_thread *from, struct cpu_thread *to)
{
    alignas(64) char zmm[16][64];
    uint64_t masks[8];
    __asm__ volatile(FOR_EACH_HIGH_ZMM("vmovaps %%zmm\\n, 64 * (\\n - 16)(%0)")
                         FOR_EACH_MASK("kmovq %%k\\n, 8 * \\n(%1)")
                     :
                     : "r"(zmm), "r"(masks)
                     : "memory");
    cpu_switch(from, to);
    __asm__ volatile(FOR_EACH_HIGH_ZMM("vmovaps 64 * (\\n - 16)(%0), %%zmm\\n")
                         FOR_EACH_MASK("kmovq 8 * \\n(%1), %%k\\n")
                     :
                     : "r"(zmm), "r"(masks)
                     : "memory");
}

void cpu_switch_keeping_vectors(struct cpu_thread *from, struct cpu_thread *to)
{
    uint64_t in_use = components_in_use();
    if (in_use & ~(uint64_t)cpu_features.moved_by_hand) {
        switch_keeping_all(from, to, in_use);
        return;
    }
    /* Plain moves cost a tenth of XSAVE. All else was zero, and is made so again. */
    alignas(16) char xmm[16][16];
    uint64_t to_clear = cpu_features.vector_mask & (AVX512 | APX);
    __asm__ volatile(FOR_EACH_XMM("movaps %%xmm\\n, 16 * \\n(%0)") : : "r"(xmm) : "memory");
    if (in_use & AVX512) {
        switch_keeping_high_zmm(from, to);
        to_clear &= APX;
    } else {
        cpu_switch(from, to);
    }
    if (cpu_features.vector_mask & AVX)
        __asm__ volatile("vzeroupper");
    if (to_clear && (to_clear &= components_in_use()))
        xrstor(&initial_state, to_clear);
    __asm__ volatile(FOR_EACH_XMM("movaps 16 * \\n(%0), %%xmm\\n") : : "r"(xmm) : "memory");
}

bool cpu_vectors_store(void *area)
{
    uint32_t bytes = cpu_features.vector_bytes;
    if (!user_store32(area, 0) || !user_store32((char *)area + bytes, FP_XSTATE_MAGIC2))
        return false;
    struct xsave_start *start = area;
    xsave(start, cpu_features.vector_mask);
    start->present |= X87 | SSE; /* so that a handler's edits take effect */
    start->kernel = (typeof(start->kernel)){.magic = FP_XSTATE_MAGIC1,
                                            .extended_bytes = bytes + VECTOR_TRAILER_BYTES,
                                            .components = cpu_features.vector_mask,
                                            .bytes = bytes};
    return true;
}

bool cpu_vectors_load(void *area)
{
    struct xsave_start *start = area;
    uint32_t magic;
    uint64_t x87_words, present;
    if (!user_load32(&start->kernel.magic, &magic) || !user_load64(start, &x87_words) ||
        !user_load64(&start->present, &present) || magic != FP_XSTATE_MAGIC1)
        return false;
    /* Loading an untouched x87 unit would mark it as used, and slow every later switch. */
    if (x87_words == DEFAULT_X87_CONTROL &&
        !user_store64(&start->present, present & ~(uint64_t)X87))
        return false;
    return xrstor(start, start->kernel.components & xgetbv(0));
}

void cpu_vectors_reset(void)
{
    xrstor(&initial_state, cpu_features.vector_mask & ~(uint64_t)PKRU);
    if (cpu_features.has_pkru)
        write_pkru(DEFAULT_PKRU);
}
