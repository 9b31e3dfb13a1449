/* A workload that can bear any shortage: a chain of threads passes messages along, each waiting in
 * its own way. Once its links are open it needs nothing but threads, and does with those it gets.
 */
#pragma once

#include "support.h"

enum {
    RELAYS = 24
};

void open_links(void);
/* Returns how many threads it could make. They wait for run_relays. */
int start_relays(void);
/* Sends messages through the chain, checks every byte, and ends the threads. */
void run_relays(void);
/* Both of those. */
int relay(void);
