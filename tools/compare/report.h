/* The three forms of the result. */
#pragma once

#include "findings.h"

/* What is being compared. It comes before the runs. */
void report_heading(FILE *out, const struct options *options);

typedef void report_writer(FILE *out, const struct comparison *comparison,
                           const struct findings *findings);

report_writer report_text, report_json, report_markdown;
