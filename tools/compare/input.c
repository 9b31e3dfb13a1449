/* A file is rewound for each run. A stream is recorded as the runs consume it and replayed through
 * a pipe. Reading it to its end beforehand would be simpler, but would hang on `yes |` and on the
 * idle pipe that ssh and CI runners leave on standard input. */
#include "input.h"

#include "../common/cli.h"
#include "scratch.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 64 * 1024,
};

static int source = -1;
static off_t file_start;

static struct {
    int recording; /* -1 unless the source is a stream */
    off_t recorded, replayed;
    bool complete;
    int reader, writer; /* the pipe of the present run */
} stream = {.recording = -1, .reader = -1, .writer = -1};

static bool is_null_device(const struct stat *status)
{
    struct stat null;
    return S_ISCHR(status->st_mode) && stat(_PATH_DEVNULL, &null) == 0 &&
           status->st_rdev == null.st_rdev;
}

void input_open(const char *path)
{
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    const char *name = path ?: "standard input";
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        err(EXIT_USAGE, "cannot read %s", name);
    if (S_ISDIR(status.st_mode))
        errx(EXIT_USAGE, "cannot read %s: it is a folder", name);
    if (isatty(fd) || is_null_device(&status))
        return;
    source = fd;
    if (S_ISREG(status.st_mode))
        file_start = lseek(fd, 0, SEEK_CUR);
    else
        stream.recording = scratch_file();
}

static void close_end(int *end)
{
    if (*end >= 0)
        close(*end);
    *end = -1;
}

static void end_replay_if_done(void)
{
    if (stream.complete && stream.replayed == stream.recorded)
        close_end(&stream.writer);
}

int input_begin_run(void)
{
    if (stream.recording < 0) {
        if (source >= 0 && lseek(source, file_start, SEEK_SET) < 0)
            err(EXIT_FAILURE, "cannot rewind the input");
        return source;
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0)
        err(EXIT_FAILURE, "cannot create a pipe");
    /* The reading end stays open here too, so a command that closes its own raises no SIGPIPE. */
    stream.reader = ends[0];
    stream.writer = ends[1];
    stream.replayed = 0;
    end_replay_if_done();
    return stream.reader;
}

void input_end_run(void)
{
    close_end(&stream.reader);
    close_end(&stream.writer);
}

struct pollfd input_awaited(void)
{
    if (stream.writer < 0 || stream.replayed < stream.recorded)
        return (struct pollfd){.fd = stream.writer, .events = POLLOUT};
    return (struct pollfd){.fd = source, .events = POLLIN};
}

static void record_chunk(void)
{
    static char chunk[CHUNK_SIZE];
    ssize_t length = read(source, chunk, sizeof chunk);
    if (length < 0 && errno == EAGAIN)
        return;
    if (length < 0)
        err(EXIT_FAILURE, "cannot read the input");
    errno = ENOSPC; /* the meaning of a short write */
    if (write(stream.recording, chunk, length) != length)
        err(EXIT_FAILURE, "cannot keep a copy of the input");
    stream.recorded += length;
    stream.complete = length == 0;
}

void input_feed(void)
{
    if (stream.replayed == stream.recorded)
        record_chunk();
    else if (sendfile(stream.writer, stream.recording, &stream.replayed,
                      stream.recorded - stream.replayed) < 0 &&
             errno != EAGAIN)
        err(EXIT_FAILURE, "cannot replay the input");
    end_replay_if_done();
}
