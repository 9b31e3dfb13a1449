/* Page faults that wait for a file server which is a thread of the same process. No signal ends
 * such a wait, so the runtime has to find the server another P. */
#include "harness/harness.h"

#include <linux/fuse.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
    READERS = 5,
    FILE_NODE = 2
};

struct request {
    struct fuse_in_header header;
    union {
        struct fuse_read_in read;
        char room[FUSE_MIN_READ_BUFFER];
    };
};

static int device;
static const char *pages;
static atomic_int next_page;

static void answer(uint64_t unique, int error, const void *body, size_t size)
{
    struct fuse_out_header header = {sizeof header + size, -error, unique};
    OK(writev(device, (struct iovec[]){{&header, sizeof header}, {(void *)body, size}}, 2));
}

/* Each page is filled with its number. None is given out before every reader waits for one. */
static void serve_read(const struct request *request)
{
    static struct {
        uint64_t unique, offset;
    } reads[READERS];
    static int count;
    static char page[PAGE];
    CHECK_EQ(request->read.size, PAGE);
    reads[count].unique = request->header.unique;
    reads[count++].offset = request->read.offset;
    for (int i = 0; count == READERS && i < READERS; i++)
        answer(reads[i].unique, 0, memset(page, (int)(reads[i].offset / PAGE), PAGE), PAGE);
}

static void serve(void)
{
    static const struct fuse_init_out init = {.major = FUSE_KERNEL_VERSION,
                                              .minor = FUSE_KERNEL_MINOR_VERSION};
    static const struct fuse_entry_out entry = {
        .nodeid = FILE_NODE,
        .entry_valid = FOREVER_MS,
        .attr_valid = FOREVER_MS,
        .attr = {.ino = FILE_NODE, .size = READERS * PAGE, .mode = S_IFREG | 0444, .nlink = 1}};
    static const struct fuse_open_out opened;
    for (struct request request; read(device, &request, sizeof request) > 0;) {
        uint64_t unique = request.header.unique;
        if (request.header.opcode == FUSE_INIT)
            answer(unique, 0, &init, sizeof init);
        else if (request.header.opcode == FUSE_LOOKUP)
            answer(unique, 0, &entry, sizeof entry);
        else if (request.header.opcode == FUSE_OPEN)
            answer(unique, 0, &opened, sizeof opened);
        else if (request.header.opcode == FUSE_READ)
            serve_read(&request);
        else if (request.header.opcode != FUSE_INTERRUPT)
            answer(unique, ENOSYS, nullptr, 0);
    }
}

static void map_own_file(void)
{
    char options[64];
    if (unshare(CLONE_NEWNS) != 0 || (device = open("/dev/fuse", O_RDWR)) < 0)
        skip("no FUSE, or no right to mount");
    snprintf(options, sizeof options, "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    OK(mkdir("served", 0700));
    if (mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("test", "served", "fuse", 0, options) != 0)
        skip("FUSE cannot be mounted");
    start(serve);
    int fd = (int)OK(open("served/file", O_RDONLY));
    pages = (char *)OK(mmap(nullptr, READERS * PAGE, PROT_READ, MAP_PRIVATE, fd, 0));
    OK(madvise((void *)pages, READERS * PAGE, MADV_RANDOM));
    OK(close(fd)); /* at exit, nobody would answer */
}

static void load_a_page(void)
{
    int page = next_page++;
    CHECK_EQ(pages[page * PAGE], page);
}

COLD_CASE(threads_fault_on_a_file_that_another_serves)
{
    map_own_file();
    run_team(READERS, load_a_page);
    check_threads_cooperate();
}

static void send_a_page(void)
{
    int page = next_page++;
    Channel channel = open_tcp_pair();
    CHECK_EQ(write(channel.writer, &pages[page * PAGE], 1), 1);
    CHECK_EQ(get_byte(channel.reader), page);
}

COLD_CASE(writes_fault_on_a_file_that_another_thread_serves)
{
    map_own_file();
    run_team(READERS, send_a_page);
    check_threads_cooperate();
}
