#include "cpu/site.h"

#include "cpu/frame.h"

#include <Zydis/Zydis.h>
#include <string.h>

enum {
    JUMP_NEAR = 0xe9,
    JUMP_SHORT = 0xeb,
    NOP = 0x90
};

static bool decode(uintptr_t address, uintptr_t end, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, (const void *)address,
                                                      end - address, instruction));
}

static bool is_replayable(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_COND_BR:
    case ZYDIS_CATEGORY_UNCOND_BR:
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return false;
    default:
        return true;
    }
}

/* Instruction fetch sees a two-byte store whole only inside one 16-byte window. */
static bool is_replaceable(uintptr_t address)
{
    return address % 16 != 15;
}

/* Padding before a loop is live if a branch enters it. A jump table could, too. */
static bool is_branched_to(uintptr_t first, uintptr_t after, uintptr_t start, uintptr_t end)
{
    ZydisDecodedInstruction instruction;
    for (uintptr_t at = start; at < end && decode(at, end, &instruction);
         at += instruction.length) {
        bool is_direct = instruction.raw.imm[0].is_relative;
        uintptr_t target = at + instruction.length + instruction.raw.imm[0].value.s;
        if (is_direct ? target >= first && target < after
                      : instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR && after < end)
            return true;
    }
    return false;
}

bool site_survey(struct site_plan *plan, uintptr_t start, uintptr_t end,
                 bool (*is_ours)(uintptr_t address))
{
    ZydisDecodedInstruction instruction;
    uintptr_t replay = 0, dead = 0; /* dead: where padding that nothing falls into began */
    bool found = false;
    for (uintptr_t at = start;
         at < end && at < plan->site + HOP_REACH + 16 && decode(at, end, &instruction);
         at += instruction.length) {
        uintptr_t next = at + instruction.length;
        if (at == plan->site && instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
            found = true;
            plan->replay = at - replay <= REPLAY_BYTES ? replay : 0;
        }
        if (!is_replayable(&instruction))
            replay = 0;
        else if (instruction.length >= JUMP_BYTES && is_replaceable(at))
            replay = at;

        /* A one-byte nop may be a label's statement, and alignment is what padding is for. */
        if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP && (instruction.length > 1 || at > dead)) {
            if (dead && next % 8 == 0 && next - dead >= JUMP_BYTES &&
                dead + HOP_REACH >= plan->site && dead <= plan->site + HOP_REACH &&
                is_replaceable(plan->site) && !is_branched_to(dead, next, start, end)) {
                plan->hole = dead;
                plan->hole_end = next;
            }
        } else {
            bool ends_flow = instruction.meta.category == ZYDIS_CATEGORY_RET ||
                             instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR;
            dead = ends_flow && !is_ours(at) ? next : 0;
        }
    }
    return found;
}

/* Appends an opcode and the distance from the end of the instruction to the target. */
static bool emit_relative(uint8_t **at, const char *opcode, size_t length, uintptr_t target)
{
    intptr_t distance = (intptr_t)(target - ((uintptr_t)*at + length + sizeof(int32_t)));
    memcpy(*at, opcode, length);
    memcpy(*at + length, &distance, sizeof(int32_t));
    *at += length + sizeof(int32_t);
    return distance == (int32_t)distance;
}

static bool emit_replay(uint8_t **at, const struct site_plan *plan)
{
    ZydisDecodedInstruction instruction;
    for (uintptr_t from = plan->replay; from < plan->site; from += instruction.length) {
        if (!decode(from, plan->site, &instruction))
            return false;
        memcpy(*at, (const void *)from, instruction.length);
        if (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) {
            int64_t moved = instruction.raw.disp.value + (intptr_t)(from - (uintptr_t)*at);
            if (instruction.raw.disp.size != 32 || instruction.address_width != 64 ||
                moved != (int32_t)moved)
                return false;
            memcpy(*at + instruction.raw.disp.offset, &moved, sizeof(int32_t));
        }
        *at += instruction.length;
    }
    return true;
}

bool site_build_stub(struct stub *stub, const struct site_plan *plan, int32_t tls_offset)
{
    static const uint8_t load_g[] = {0x64, 0x48, 0x8b, 0x0c, 0x25}; /* mov %fs:offset, %rcx */
    static const uint8_t skip_door[] = {0xe3, 13};                  /* jrcxz, which keeps flags */
    uintptr_t after = plan->site + SYSCALL_INSTRUCTION_BYTES;
    uint8_t *at = stub->code;
    stub->plan = *plan;
    stub->door = cpu_door;
    if (plan->replay && !emit_replay(&at, plan))
        return false;
    memcpy(at, load_g, sizeof load_g);
    memcpy(at += sizeof load_g, &tls_offset, sizeof tls_offset);
    memcpy(at += sizeof tls_offset, skip_door, sizeof skip_door);
    at += sizeof skip_door;
    return emit_relative(&at, "\x4c\x8d\x1d", 3, after) &&                /* lea after, %r11 */
           emit_relative(&at, "\xff\x25", 2, (uintptr_t)&stub->door) &&   /* jmp *door */
           (plan->replay ? emit_relative(&at, "\xe9", 1, plan->site)      /* jmp site */
                         : emit_relative(&at, "\x0f\x05\xe9", 3, after)); /* syscall; jmp after */
}

static void store_head(uintptr_t address, uint8_t first, uint8_t second)
{
    __asm__ volatile("movw %w0, (%1)" : : "r"(first | second << 8), "r"(address) : "memory");
}

void site_redirect(const struct stub *stub, void (*serialize)(void))
{
    const struct site_plan *plan = &stub->plan;
    uintptr_t from = plan->replay ? plan->replay : plan->hole;
    uint8_t jump[JUMP_BYTES] = {JUMP_NEAR};
    int32_t distance = (int32_t)((uintptr_t)stub->code - (from + JUMP_BYTES));
    memcpy(jump + 1, &distance, sizeof distance);

    /* Whatever is left of the old bytes becomes nops, so that the function still decodes. */
    ZydisDecodedInstruction instruction;
    size_t replaced = 0;
    while (replaced < JUMP_BYTES && decode(from + replaced, from + 32, &instruction))
        replaced += instruction.length;

    /* A thread that arrives meanwhile waits in a jump to itself. */
    store_head(from, JUMP_SHORT, (uint8_t)-2);
    serialize();
    memcpy((void *)(from + 2), jump + 2, JUMP_BYTES - 2);
    for (size_t i = JUMP_BYTES; i < replaced; i++)
        ((uint8_t *)from)[i] = NOP;
    serialize();
    store_head(from, jump[0], jump[1]);
    if (!plan->replay) {
        serialize();
        store_head(plan->site, JUMP_SHORT, (uint8_t)(from - plan->site - 2));
    }
}

bool site_is_followed_by_padding(uintptr_t site)
{
    ZydisDecodedInstruction instruction;
    uintptr_t after = site + SYSCALL_INSTRUCTION_BYTES;
    return decode(after, round_up(after, 16), &instruction) &&
           instruction.mnemonic == ZYDIS_MNEMONIC_NOP && instruction.length >= 2;
}

void site_loop_back(uintptr_t site)
{
    store_head(site + SYSCALL_INSTRUCTION_BYTES, JUMP_SHORT, (uint8_t)-4);
}

uintptr_t site_original_pc(const struct stub *stub, uintptr_t pc)
{
    const struct site_plan *plan = &stub->plan;
    uintptr_t offset = pc - (uintptr_t)stub->code;
    if (offset >= sizeof stub->code)
        return !plan->replay && pc == plan->hole ? plan->site : 0;
    return plan->replay ? min_u64(plan->replay + offset, plan->site) : plan->site;
}
