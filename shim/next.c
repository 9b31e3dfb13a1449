/* Finding the functions that ours stand in front of. */
#include "os/text.h"
#include "shim.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#define NEXT_NAME(name) #name,
static const char *const names[NEXT_COUNT] = {ALL_FUNCTIONS(NEXT_NAME)};

enum {
    FIRST_WAITING = NEXT_pthread_barrier_wait,
    FIRST_VERSIONED = NEXT_pthread_cond_wait,
    FIRST_WRAPPED = NEXT_pthread_create
};

void *next_functions[NEXT_COUNT];
uint32_t libc_tid_offset;

static const void *dynamic_entry(const struct link_map *object, int64_t tag)
{
    const ElfW(Dyn) *entry = object->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    /* The loader relocates the entries only if they are writable. */
    uintptr_t address = entry->d_un.d_ptr;
    return entry->d_tag ? (void *)(address < object->l_addr ? object->l_addr + address : address)
                        : nullptr;
}

static void *find_in(const struct link_map *object, const char *name)
{
    const struct gnu_hash {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = dynamic_entry(object, DT_GNU_HASH);
    if (!table)
        return nullptr;
    const ElfW(Sym) *symbols = dynamic_entry(object, DT_SYMTAB);
    const char *strings = dynamic_entry(object, DT_STRTAB);
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    const uint32_t *chains = buckets + table->bucket_count;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + *letter;
    for (uint32_t index = buckets[hash % table->bucket_count]; index;
         index = chains[index - table->first_symbol] & 1 ? 0 : index + 1)
        if (symbols[index].st_shndx && span_is(span_of(strings + symbols[index].st_name), name))
            return (void *)(object->l_addr + symbols[index].st_value);
    return nullptr;
}

/* We stand in front of dlsym and dlvsym too, so nothing can be asked for those two. */
static void *find_in_libc(const char *name)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && !find_in(object, "gnu_get_libc_version"))
        object = object->l_next;
    if (!object)
        os_fatal("cannot find glibc", name);
    return find_in(object, name);
}

static void *look_up(void *handle, int index)
{
    static typeof(&dlsym) find;
    static typeof(&dlvsym) find_version;
    if (!find_version) {
        find = find_in_libc("dlsym");
        compiler_barrier();
        find_version = find_in_libc("dlvsym");
    }
    void *function = find(handle, names[index]);
    if (index < FIRST_VERSIONED || index >= FIRST_WRAPPED)
        return function;
    /* Before glibc 2.36, dlsym may give the old version. */
    bool is_old = function == find_version(handle, names[index], "GLIBC_2.2.5");
    return is_old ? find_version(handle, names[index], "GLIBC_2.3.2") : function;
}

NOINLINE void *next_resolve(int index)
{
    return next_functions[index] = look_up(RTLD_NEXT, index);
}

bool next_is_another_library(void)
{
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    for (int index = 0; libc && index < FIRST_WRAPPED; index++)
        if (next_resolve(index) != look_up(libc, index))
            return true;
    return false;
}

bool next_needs_own_waiters(const char *name)
{
    for (int index = FIRST_WAITING; index < FIRST_WRAPPED; index++)
        if (span_is(span_of(name), names[index]))
            return true;
    return false;
}

static bool next_is_libcs(int index)
{
    return next_functions[index] == find_in_libc(names[index]);
}

/* Now rather than at the first call, which may come from a signal handler. */
[[gnu::constructor]] static void load(void)
{
    int saved_errno = errno;
    for (int index = 0; index < NEXT_COUNT; index++)
        next_resolve(index);
    /* libc describes the field for debuggers: its bits, their count, and its offset. */
    const uint32_t *tid_field = find_in_libc("_thread_db_pthread_tid");
    if (tid_field && next_is_libcs(NEXT_pthread_mutex_lock) &&
        next_is_libcs(NEXT_pthread_mutex_unlock))
        libc_tid_offset = tid_field[2];
    runtime_load();
    errno = saved_errno;
}
