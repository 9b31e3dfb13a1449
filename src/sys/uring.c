/* io_uring. A ring can close a descriptor without a call of ours, so the entries that the program
 * submits are read first. At the first that closes, or if they cannot be read, waits on
 * descriptors are left to the kernel. */
#include "sys/fd.h"

#include <linux/io_uring.h>
#include <sys/mman.h>

/* Newer than some kernels' headers. */
enum {
    SETUP_SQE128 = 1 << 10,
    SETUP_SINGLE_ISSUER = 1 << 12,
    SETUP_REGISTERED_FD_ONLY = 1 << 15,
    SETUP_NO_SQARRAY = 1 << 16,
    ENTER_REGISTERED_RING = 1 << 4,
    ENTER_REGISTERED_ARGUMENT = 1 << 6,
    REGISTER_RING_FDS = 20,
    REGISTER_RESIZE_RINGS = 33,
    OP_URING_CMD = 46,
    OP_SENDMSG_ZC = 48
};
/* The other flags give the entries to a kernel thread, or are not known to leave them in place. */
constexpr uint32_t READABLE_SETUPS =
    (((1U << 14) - 1) & ~(IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF)) | SETUP_NO_SQARRAY;

static struct ring_facts *ring_of(long fd)
{
    struct fd_record *record = fd_record_if_any((int)fd);
    return record && record->facts.kind == FD_RING ? &record->facts.ring : nullptr;
}

long sys_io_uring_setup(struct g *g, const struct syscall *call)
{
    struct io_uring_params *shared = (struct io_uring_params *)call->arg[1], params;
    uint32_t flags = 0;
    user_load32(&shared->flags, &flags);
    fd_note_unseen_writes();
    if (flags & ~READABLE_SETUPS)
        netpoll_stop_parking(g_m(g));
    long fd = flags & (SETUP_SINGLE_ISSUER | SETUP_REGISTERED_FD_ONLY) ? sys_pins_alone(g, call)
                                                                       : g_call(g, call);
    if (fd >= 0 && !(flags & ~READABLE_SETUPS) && user_copy(&params, shared, sizeof params))
        fd_note_facts(
            g, fd,
            (struct fd_facts){
                .kind = FD_RING,
                .ring = {.tail_offset = params.sq_off.tail,
                         .array_offset = flags & SETUP_NO_SQARRAY ? 0 : params.sq_off.array,
                         .count = params.sq_entries,
                         .stride = flags & SETUP_SQE128 ? 2 : 1}});
    return fd;
}

void uring_note_mapping(const struct syscall *mmap_call, void *address)
{
    struct ring_facts *ring = ring_of(mmap_call->arg[4]);
    if (ring && mmap_call->arg[5] == IORING_OFF_SQ_RING)
        ring->queue = address;
    else if (ring && mmap_call->arg[5] == IORING_OFF_SQES)
        ring->entries = address;
}

long sys_io_uring_register(struct g *g, const struct syscall *call)
{
    uint8_t operation = call->arg[1];
    if (operation == REGISTER_RESIZE_RINGS)
        netpoll_stop_parking(g_m(g));
    return operation == REGISTER_RING_FDS ? sys_pins_alone(g, call) : g_call(g, call);
}

/* It goes on from where it last stopped, not from the head: another thread's call may have
 * submitted these entries. */
static bool may_close(struct ring_facts *ring)
{
    uint32_t tail;
    if (!ring || !ring->queue || !ring->entries ||
        !user_load32(ring->queue + ring->tail_offset, &tail))
        return true;
    for (uint32_t place = tail - min_u64(tail - ring->inspected, ring->count); place != tail;
         place++) {
        uint32_t index = place % ring->count;
        struct io_uring_sqe entry;
        if ((ring->array_offset &&
             !user_load32((uint32_t *)(ring->queue + ring->array_offset) + index, &index)) ||
            !user_copy(&entry, ring->entries + (size_t)index * ring->stride, sizeof entry) ||
            (entry.opcode == IORING_OP_CLOSE && !entry.file_index))
            return true;
        /* These can send a descriptor away or change a socket's timeouts. */
        if (entry.opcode == IORING_OP_SENDMSG || entry.opcode == OP_SENDMSG_ZC ||
            entry.opcode == OP_URING_CMD)
            fd_note_sharing();
    }
    ring->inspected = tail;
    return false;
}

long sys_io_uring_enter(struct g *g, const struct syscall *call)
{
    uint32_t submissions = call->arg[1], completions = call->arg[2], flags = call->arg[3];
    if (submissions && netpoll_parks() &&
        (flags & ENTER_REGISTERED_RING || may_close(ring_of(call->arg[0]))))
        netpoll_stop_parking(g_m(g));
    if (!(flags & IORING_ENTER_GETEVENTS) || !completions)
        return g_call(g, call);
    if (flags & ENTER_REGISTERED_ARGUMENT)
        return sys_blocks(g, call);
    return sys_blocks_with_mask(
        g, call, 4, flags & IORING_ENTER_EXT_ARG ? sizeof(struct io_uring_getevents_arg) : 0);
}
