#include "support.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>

unsigned setting(const char *name, unsigned fallback)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > INT32_MAX)
        FAIL("%s must be a positive whole number, not '%s'", name, text);
    return value;
}

void *shared_file(const char *name, size_t size)
{
    int file = OK(open(name, O_CREAT | O_RDWR, 0600));
    OK(ftruncate(file, size));
    void *memory = (void *)OK(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    OK(close(file));
    return memory;
}

void keep_to_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(OK(sched_getcpu()), &cpus);
    OK(sched_setaffinity(0, sizeof cpus, &cpus));
}

void restart_case_with_own_log(void)
{
    char keys[4096];
    const char *inherited = getenv("GMP_DEBUG");
    snprintf(keys, sizeof keys, "%s,log=own-log", inherited ? inherited : "");
    OK(close(OK(creat("own-log", 0600))));
    OK(chmod("own-log", 0666)); /* the case may change its user */
    OK(setenv("GMP_DEBUG", keys, true));
    restart_case();
}
