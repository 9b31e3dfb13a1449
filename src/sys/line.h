/* Lines: pipes and stream socket pairs with both ends in this process.
 *
 * A G that waits to read offers its buffer. A G that writes while the line is empty copies into
 * that buffer, and the kernel is left out. The result is that of a reader who took the bytes at
 * once, and nothing is ever held back, so every other call on the line works as it always did.
 *
 * The writer asks the kernel whether the line is empty, unless both ends are private (fd.h) and
 * nothing has been written through the kernel since the last answer. */
#pragma once

#include "sys/fd.h"
#include "wait/table.h"

/* The kernel keeps smaller writes in one piece, and programs count on it. */
enum {
    LINE_DIVISIBLE_BYTES = 64 << 10
};

/* On the reader's stack. While it is in the wait table, the bucket's lock guards it. */
struct offer {
    struct waiter waiter;
    struct fd_record *record;
    uintptr_t line;
    int fd;
    uint32_t generation; /* the record's */
    uint32_t rights;     /* the reader's, by cpu_access_rights */
    bool found_empty;    /* the reader has seen that the line is */
    void *buffer;
    size_t size, received;
};

/* Notes what a call of sys_pipe's has made while the runtime is off. */
void line_remember(const struct syscall *call, const int fds[2]);
/* Fills in `lines` for a descriptor that line_remember was given. */
bool line_recall(int fd, uint64_t inode, uintptr_t lines[2]);

/* Prepares an offer for the read, if that is a plain one on a line. */
bool offer_prepare(struct offer *offer, const struct syscall *call, struct fd_record *record);
void offer_post(struct g *g, struct offer *offer);
/* Returns how many bytes it has received. */
size_t offer_withdraw(struct offer *offer);

/* Gives waiting readers what they take of the write, and returns how much that is. Only a write
 * of LINE_DIVISIBLE_BYTES or more may be given in part. */
size_t line_give(struct g *g, const struct syscall *call, struct fd_record *record);
