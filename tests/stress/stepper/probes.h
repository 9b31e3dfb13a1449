/* See probes.S. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t general[12], vectors[32], red_zone[16];
} Registers;

extern Registers probe_in, probe_out;
extern bool probe_flags[4]; /* true for each flag that was kept */
extern int probe_number;    /* of the system call */
extern const volatile uint8_t replayed_instruction[], hopping_instruction[];

void probe_replayed_site(void);
void probe_hopping_site(void);
void probe_trapping_site(void);
void probe_fault(void);
void spoil_vectors(void);
