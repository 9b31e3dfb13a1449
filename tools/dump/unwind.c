#include "unwind.h"

#include "../common/cli.h"
#include "memory.h"
#include "modules.h"

#include <elf.h>
#include <libunwind.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 200,
    SORTED_TABLE_FORMAT = 0x3b031b01
};

/* Exported for remote unwinders, but in no header. libunwind's own finder of tables opens files by
 * name, which fails for a library that is in a container or has been replaced. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t pc, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

/* ---- libunwind's view of the process ---- */

static uintptr_t eh_frame_hdr_of(uintptr_t start)
{
    Elf64_Ehdr file;
    Elf64_Phdr segment;
    uintptr_t bias = start;
    if (!MEMORY_READ(&file, start) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    for (size_t i = 0;
         i < file.e_phnum && MEMORY_READ(&segment, start + file.e_phoff + i * sizeof segment);
         i++) {
        if (segment.p_type == PT_LOAD && segment.p_offset == 0)
            bias = start - segment.p_vaddr;
        if (segment.p_type == PT_GNU_EH_FRAME)
            return bias + segment.p_vaddr;
    }
    return 0;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *registers)
{
    struct {
        uint32_t format, frames, count;
    } header;
    uintptr_t start = modules_start_of(pc), address = eh_frame_hdr_of(start);
    if (!MEMORY_READ(&header, address) || header.format != SORTED_TABLE_FORMAT)
        return -UNW_ENOINFO;
    unw_dyn_info_t table = {
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .start_ip = start,
        .end_ip = pc + 1,
        .u.rti = {.segbase = address,
                  .table_data = address + sizeof header,
                  .table_len = header.count}, /* in words, and an entry takes one */
    };
    return search_unwind_table(space, pc, &table, info, need_unwind_info, registers);
}

static void put_unwind_info(unw_addr_space_t, unw_proc_info_t *, void *)
{
}

static int get_dyn_info_list_addr(unw_addr_space_t, unw_word_t *, void *)
{
    return -UNW_ENOINFO;
}

static int access_mem(unw_addr_space_t, unw_word_t address, unw_word_t *value, int write, void *)
{
    return !write && memory_read_word(value, address) ? 0 : -UNW_EINVAL;
}

static int access_reg(unw_addr_space_t, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument)
{
    static const int in_dwarf_order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                         REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                         REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const struct registers *registers = argument;
    if (write || (size_t)number >= LENGTH(in_dwarf_order) ||
        registers->unknown & 1U << in_dwarf_order[number])
        return -UNW_EBADREG;
    *value = (unw_word_t)registers->values[in_dwarf_order[number]];
    return 0;
}

static unw_addr_space_t address_space(void)
{
    static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                        .put_unwind_info = put_unwind_info,
                                        .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                        .access_mem = access_mem,
                                        .access_reg = access_reg};
    static unw_addr_space_t space;
    if (!space) {
        space = allocated(unw_create_addr_space(&accessors, 0));
        unw_set_caching_policy(space, UNW_CACHE_GLOBAL);
    }
    return space;
}

/* ---- Where registers are kept ---- */

struct registers registers_of_suspended(uintptr_t sp)
{
    struct registers registers = {.unknown = ~(1U << REG_RSP | 1U << REG_RIP)};
    registers.values[REG_RSP] = (greg_t)sp;
    registers.values[REG_RIP] = (greg_t)anchor.suspended;
    return registers;
}

static struct registers registers_at(uintptr_t address)
{
    struct registers registers = {};
    if (!MEMORY_READ(&registers.values, address))
        registers.unknown = ~0U;
    return registers;
}

struct registers registers_of_frame(uintptr_t frame_address)
{
    return registers_at(frame_address + offsetof(struct cpu_frame, regs));
}

/* The stub of a patched call has no unwind table, but the code that it repeats has one. */
static uintptr_t outside_stub(uintptr_t pc)
{
    struct stub stub;
    uintptr_t offset = pc % sizeof stub;
    if (modules_start_of(pc) || !MEMORY_READ(&stub, pc - offset) || stub.door != anchor.door)
        return pc;
    return stub.plan.replay ? min_u64(stub.plan.replay + offset, stub.plan.site) : stub.plan.site;
}

/* What follows a syscall instruction may be another function, as in a signal's trampoline. */
static uintptr_t within_call(uintptr_t pc)
{
    uintptr_t before;
    bool follows_call = memory_read_word(&before, pc - SYSCALL_INSTRUCTION_BYTES) &&
                        memcmp(&before, "\x0f\x05", SYSCALL_INSTRUCTION_BYTES) == 0;
    return pc - follows_call;
}

/* ---- Walking ---- */

static void add_frame(struct backtrace *trace, uintptr_t pc)
{
    if (trace->depth && modules_in_runtime(pc) && modules_in_runtime(trace->pcs[trace->depth - 1]))
        trace->depth--;
    trace->pcs[trace->depth++] = pc;
}

static bool start_at(unw_cursor_t *cursor, struct registers *registers)
{
    registers->values[REG_RIP] = (greg_t)within_call(outside_stub(cpu_pc(registers->values)));
    return unw_init_remote(cursor, address_space(), registers) == 0;
}

struct backtrace unwind(struct registers registers)
{
    enum {
        SIGRETURN_BYTES = 9
    };
    uintptr_t pcs[MAX_DEPTH];
    struct backtrace trace = {.pcs = pcs};
    unw_cursor_t cursor;
    bool more = start_at(&cursor, &registers), exact = true;
    for (size_t steps = 0; more && steps < MAX_DEPTH; steps++) {
        unw_word_t pc, sp;
        unw_get_reg(&cursor, UNW_REG_IP, &pc);
        unw_get_reg(&cursor, UNW_REG_SP, &sp);
        if (pc - (uintptr_t)anchor.sigreturn <= SIGRETURN_BYTES) {
            /* The runtime's own handler returns through code that has no unwind table. */
            registers = registers_at(sp + offsetof(ucontext_t, uc_mcontext.gregs));
            more = start_at(&cursor, &registers);
            exact = true;
        } else {
            add_frame(&trace, pc - !exact);
            more = unw_step(&cursor) > 0;
            exact = more && unw_is_signal_frame(&cursor) > 0;
            if (exact && !modules_in_runtime(pc)) /* the door is marked as one too */
                pcs[trace.depth - 1] = SIGNAL_FRAME;
        }
    }
    trace.truncated = more;
    trace.pcs =
        memcpy(allocated(calloc(trace.depth + 1, sizeof *pcs)), pcs, trace.depth * sizeof *pcs);
    return trace;
}
