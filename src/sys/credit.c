/* The forms of read and write that cannot block cost half as much again on a pipe. So when small
 * transfers keep succeeding, the pipe is asked how much more it can move, and the plain call is
 * made for that much. It is only a hint: a call that does block is retaken like any other. */
#include "sys/transfer.h"

#include <fcntl.h>
#include <sys/ioctl.h>

enum {
    SMALL_TRANSFER = 512,
    STREAK_FOR_CREDIT = 8,
    POOR_CREDIT_PAUSE = 100
};

static NOINLINE void ask_for_credit(int fd, struct fd_facts *facts, enum direction direction,
                                    size_t size)
{
    int queued = 0;
    long credit = os_call(SYS_ioctl, fd, FIONREAD, &queued) == 0 ? queued : 0;
    if (direction == WRITING) /* small writes leave up to an eighth of each page unused */
        credit = (os_call(SYS_fcntl, fd, F_GETPIPE_SZ) - 2 * (long)PAGE_BYTES) / 8 * 7 - queued;
    bool is_poor = credit < 8 * (long)size;
    facts->credit = is_poor ? 0 : credit;
    facts->streak = is_poor ? -POOR_CREDIT_PAUSE : STREAK_FOR_CREDIT - 1;
}

bool credit_spend(const struct syscall *call, struct fd_facts *facts)
{
    uint32_t credit = facts->credit;
    if (!credit || (call->number != SYS_read && call->number != SYS_write))
        return false;
    bool covers = (size_t)call->arg[2] <= min_u64(credit, SMALL_TRANSFER);
    facts->credit = covers ? credit - call->arg[2] : 0;
    return covers;
}

void credit_earn(struct fd_facts *facts, const struct transfer *transfer, long result)
{
    if (result <= 0)
        facts->streak = 0;
    else if (transfer->total <= SMALL_TRANSFER && ++facts->streak >= STREAK_FOR_CREDIT)
        ask_for_credit(transfer->waiter.fd, facts, transfer->direction, transfer->total);
}
