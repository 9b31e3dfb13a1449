#pragma once

#include <sys/types.h>

/* Whether a descendant of ROOT has a listening TCP or Unix socket. It is found through /proc, so
 * no port need be known and the server sees no connection. */
bool listener_exists(pid_t root);
