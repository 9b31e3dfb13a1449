/* The conclusions of a comparison in words, the same for the terminal and for both exports. */
#pragma once

#include "comparison.h"
#include "text.h"

enum {
    MAX_FINDINGS = 16,
};

struct findings {
    int count;
    struct finding {
        enum style style;
        char *text; /* printable */
    } items[MAX_FINDINGS];
};

struct findings findings_draw(const struct comparison *comparison);
void findings_free(struct findings *findings);

/* How SIDE fares against native, in a few words: "2.10× faster", "no clear difference". */
struct label findings_brief_verdict(const struct comparison *comparison, const struct side *side);

/* The mean and deviation of a side's time or metric. */
struct label findings_mean(const struct side *side, enum measure measure);
