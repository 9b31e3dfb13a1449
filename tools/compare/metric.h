/* A figure that a program prints, found by a regular expression. */
#pragma once

#include <regex.h>
#include <stdio.h>

/* Compiles a POSIX extended expression in which \d is a digit too. Returns regcomp's result. */
int metric_compile(regex_t *regex, const char *pattern);

/* Finds the figure in the last line of OUTPUT that matches and has one: the first number in the
 * first group or, without a group, from the start of the match on. */
bool metric_find(const regex_t *regex, FILE *output, double *value);
