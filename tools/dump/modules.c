#include "modules.h"

#include "../common/cli.h"
#include "../compare/text.h"
#include "memory.h"

#include <elfutils/libdwfl.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* From libsupc++, whose header is for C++ only. */
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

struct inspect_anchor anchor;
static pid_t process;
static Dwfl *modules;
static Dwfl_Module *runtime;

/* A process in a container names its files from a root of its own. */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
                    char **path, Elf **elf)
{
    char *rooted = format_string("/proc/%d/root%s", process, name);
    int fd = *name == '/' ? open(rooted, O_RDONLY | O_NONBLOCK) : -1;
    free(rooted);
    if (fd < 0)
        return dwfl_linux_proc_find_elf(module, data, name, start, path, elf);
    *path = allocated(strdup(name));
    return fd;
}

/* Memory is searched, not the file: an upgrade may have replaced that. */
static bool find_anchor(Dwarf_Addr start, Dwarf_Addr end)
{
    for (uintptr_t at = start, word; at < end; at += sizeof word)
        if (memory_read_word(&word, at) && !memcmp(&word, INSPECT_MAGIC, sizeof word) &&
            MEMORY_READ(&anchor, at) && (uintptr_t)anchor.self == at)
            return true;
    return false;
}

static int find_runtime(Dwfl_Module *module, void **, const char *name, Dwarf_Addr start, void *)
{
    Dwarf_Addr end;
    dwfl_module_info(module, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
    if (!strstr(basename(name), "libgmpthread") || !find_anchor(start, end))
        return DWARF_CB_OK;
    runtime = module;
    return DWARF_CB_ABORT;
}

void modules_open(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    static const struct inspect_layout layout = INSPECT_LAYOUT;
    process = pid;
    modules = allocated(dwfl_begin(&callbacks));
    int error = dwfl_linux_proc_report(modules, pid);
    if (error || dwfl_report_end(modules, nullptr, nullptr) != 0)
        errx(EXIT_FAILURE, "cannot list the libraries of process %d: %s", pid,
             error > 0 ? strerror(error) : dwfl_errmsg(-1));
    dwfl_getmodules(modules, find_runtime, nullptr, 0);
    if (!runtime)
        errx(EXIT_FAILURE, "process %d has not loaded libgmpthread.so", pid);
    if (memcmp(&anchor.layout, &layout, sizeof layout) != 0)
        errx(EXIT_FAILURE,
             "process %d runs another build of libgmpthread.so; use the gmpdump that came with it",
             pid);
}

uintptr_t modules_start_of(uintptr_t address)
{
    Dwarf_Addr start = 0, end = 0;
    dwfl_module_info(dwfl_addrmodule(modules, address), nullptr, &start, &end, nullptr, nullptr,
                     nullptr, nullptr);
    return address < end ? start : 0;
}

bool modules_in_runtime(uintptr_t address)
{
    return modules_start_of(address) == modules_start_of((uintptr_t)anchor.self);
}

struct search {
    uintptr_t address;
    Dwfl_Module *found;
};

static int find_last_below(Dwfl_Module *module, void **, const char *name, Dwarf_Addr start,
                           void *argument)
{
    struct search *search = argument;
    if (start <= search->address && *name == '/')
        search->found = module;
    return DWARF_CB_OK;
}

/* Zeroed variables lie past the end of what libdw takes for their module. */
static Dwfl_Module *module_before(uintptr_t address)
{
    struct search search = {address, nullptr};
    dwfl_getmodules(modules, find_last_below, &search, 0);
    return search.found;
}

/* libdw also offers the nearest label without a size, which in a stripped file is misleading. */
static const char *symbol_at(uintptr_t address, GElf_Sym *symbol, GElf_Off *offset)
{
    Dwfl_Module *module =
        modules_start_of(address) ? dwfl_addrmodule(modules, address) : module_before(address);
    const char *name =
        dwfl_module_addrinfo(module, address, offset, symbol, nullptr, nullptr, nullptr);
    return name && *offset < symbol->st_size ? name : nullptr;
}

bool modules_is_internal(uintptr_t address)
{
    GElf_Sym symbol;
    GElf_Off offset;
    return modules_in_runtime(address) &&
           (!symbol_at(address, &symbol, &offset) || GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
}

static void print_text(FILE *out, const char *text)
{
    char *printable = text_printable(text);
    fputs(printable, out);
    free(printable);
}

static void print_symbol(FILE *out, const char *name)
{
    char *bare = allocated(strndup(name, strcspn(name, "@")));
    char *demangled =
        strncmp(bare, "_Z", 2) ? nullptr : __cxa_demangle(bare, nullptr, nullptr, nullptr);
    print_text(out, demangled ? demangled : bare);
    free(demangled);
    free(bare);
}

void modules_print_code(FILE *out, uintptr_t address)
{
    GElf_Sym symbol;
    GElf_Off offset;
    uintptr_t start = modules_start_of(address);
    if (!start) {
        fprintf(out, "?? at %#" PRIxPTR, address);
        return;
    }
    const char *name = symbol_at(address, &symbol, &offset);
    print_symbol(out, name ? name : "??");

    Dwfl_Module *module = dwfl_addrmodule(modules, address);
    int line = 0;
    const char *source = module == runtime
                             ? nullptr
                             : dwfl_lineinfo(dwfl_module_getsrc(module, address), nullptr, &line,
                                             nullptr, nullptr, nullptr);
    if (source) {
        fputs(" at ", out);
        print_text(out, source);
        fprintf(out, ":%d", line);
    } else {
        fputs(" in ", out);
        print_text(out, basename(dwfl_module_info(module, nullptr, nullptr, nullptr, nullptr,
                                                  nullptr, nullptr, nullptr)));
        if (module != runtime)
            fprintf(out, "+%#" PRIxPTR, address - start);
    }
}

void modules_print_data(FILE *out, uintptr_t address)
{
    /* Thousands of Gs may wait for one object, and a look-up reads the whole symbol table. */
    static uintptr_t known;
    static const char *name;
    static GElf_Off offset;
    GElf_Sym symbol;
    if (address != known)
        name = symbol_at(known = address, &symbol, &offset);
    fprintf(out, "%#" PRIxPTR, address);
    if (!name)
        return;
    fputs(" <", out);
    print_symbol(out, name);
    if (offset)
        fprintf(out, "+%" PRIu64, offset);
    fputs(">", out);
}
