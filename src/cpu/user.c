#include "cpu/user.h"

extern const struct code_pair __start_user_accesses[], __stop_user_accesses[];

static bool copy_many(void *to, const void *from, size_t bytes)
{
    __asm__ volatile goto(USER_ACCESS("rep movsb")
                          : "+D"(to), "+S"(from), "+c"(bytes)
                          :
                          : "memory"
                          : fault);
    return true;
fault:
    return false;
}

bool user_copy(void *to, const void *from, size_t bytes)
{
    enum {
        MANY = 256
    };
    if (bytes >= MANY)
        return copy_many(to, from, bytes);
    size_t done = 0;
    for (uint64_t word; done + sizeof word <= bytes; done += sizeof word)
        if (!user_load64((const char *)from + done, &word) ||
            !user_store64((char *)to + done, word))
            return false;
    for (uint8_t byte; done < bytes; done++)
        if (!user_load8((const char *)from + done, &byte) || !user_store8((char *)to + done, byte))
            return false;
    return true;
}

long user_copy_string(char *to, const char *from, size_t size)
{
    size_t length = 0;
    for (uint8_t byte; length + 1 < size; to[length++] = (char)byte) {
        if (!user_load8(from + length, &byte))
            return -1;
        if (!byte)
            break;
    }
    to[length] = '\0';
    return (long)length;
}

bool cpu_user_recover(ucontext_t *context)
{
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
    for (const struct code_pair *at = __start_user_accesses; at != __stop_user_accesses; at++) {
        if (code_place(&at->first) == *pc) {
            *pc = code_place(&at->second);
            return true;
        }
    }
    return false;
}
