/* The input is a function's machine code, which is patched but never run. Every 0f 05 in it is
 * taken for a site that has trapped. */
#include "cpu/site.h"
#include "cpu/frame.h"
#include "fuzz.h"

#include <Zydis/Zydis.h>

enum {
    MAX_CODE_BYTES = 512,
    MAX_SITES = 8,
    READ_AHEAD_BYTES = 32
};

const char cpu_door[1];

/* In one place, so that the stubs are within reach. */
static uint8_t code[MAX_CODE_BYTES + READ_AHEAD_BYTES] CACHE_ALIGNED;
static struct stub stubs[MAX_SITES];
static size_t stub_count;

static bool is_ours(uintptr_t address)
{
    for (const struct stub *stub = stubs; stub < stubs + stub_count; stub++)
        if (address == stub->plan.replay || address == stub->plan.hole ||
            address == stub->plan.site)
            return true;
    return false;
}

static void serialize_alone(void)
{
    compiler_barrier();
}

static ZydisDecodedInstruction decode_at(uintptr_t address)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, (const void *)address,
                                                    ZYDIS_MAX_INSTRUCTION_LENGTH, &instruction)))
        abort();
    return instruction;
}

static uintptr_t jump_target(uintptr_t address)
{
    ZydisDecodedInstruction jump = decode_at(address);
    assert(jump.mnemonic == ZYDIS_MNEMONIC_JMP);
    return address + jump.length + jump.raw.imm[0].value.s;
}

/* The stub must hold the same instructions, with operands at the same addresses. */
static void check_replay(const struct stub *stub)
{
    uintptr_t from = stub->plan.replay, copy = (uintptr_t)stub->code;
    while (from < stub->plan.site) {
        ZydisDecodedInstruction original = decode_at(from), replayed = decode_at(copy);
        assert(original.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE);
        assert(site_original_pc(stub, copy) == from);
        if (original.attributes & ZYDIS_ATTRIB_IS_RELATIVE)
            assert(from + original.raw.disp.value == copy + replayed.raw.disp.value);
        else
            assert(memcmp((const void *)from, (const void *)copy, original.length) == 0);
        from += original.length;
        copy += replayed.length;
    }
    assert(from == stub->plan.site && site_original_pc(stub, copy) == from);
}

/* Returns the end of what may be overwritten: one whole instruction, or else nothing but nops. */
static uintptr_t replaceable_end(const struct site_plan *plan)
{
    if (plan->replay)
        return plan->replay + decode_at(plan->replay).length;
    uintptr_t end = plan->hole;
    for (; end < plan->hole + JUMP_BYTES; end += decode_at(end).length)
        assert(decode_at(end).mnemonic == ZYDIS_MNEMONIC_NOP);
    return end;
}

static void check_redirection(const struct stub *stub)
{
    const struct site_plan *plan = &stub->plan;
    uintptr_t jump = plan->replay ? plan->replay : plan->hole, end = replaceable_end(plan);
    uint8_t before[sizeof code];
    memcpy(before, code, sizeof code);
    site_redirect(stub, serialize_alone);
    assert(jump + JUMP_BYTES <= end && jump_target(jump) == (uintptr_t)stub->code);
    assert(plan->replay || jump_target(plan->site) == jump);
    for (size_t i = 0; i < sizeof code; i++) {
        uintptr_t at = (uintptr_t)&code[i];
        assert(code[i] == before[i] || (at >= jump && at < end) ||
               (!plan->replay && at - plan->site < SYSCALL_INSTRUCTION_BYTES));
    }
}

static void patch(uintptr_t site, uintptr_t end)
{
    struct site_plan plan = {.site = site};
    struct stub *stub = &stubs[stub_count];
    if (!site_survey(&plan, (uintptr_t)code, end, is_ours) || !(plan.replay || plan.hole))
        return;
    if (plan.replay)
        plan.hole = 0;
    if (!site_build_stub(stub, &plan, -8))
        return;
    assert(memcmp(&stub->plan, &plan, sizeof plan) == 0); /* the code has not run over it */
    if (plan.replay)
        check_replay(stub);
    check_redirection(stub);
    stub_count++;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size = min_u64(size, MAX_CODE_BYTES);
    memset(code, 0, sizeof code);
    memcpy(code, data, size);
    stub_count = 0;
    for (size_t i = 0; i < size && stub_count < MAX_SITES; i++)
        if (memcmp(&code[i], "\x0f\x05", SYSCALL_INSTRUCTION_BYTES) == 0)
            patch((uintptr_t)&code[i], (uintptr_t)&code[size]);
    return 0;
}
