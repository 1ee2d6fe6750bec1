/* Builds traces from scripts, so that tests know the truth.
 *
 * Each line is a word and its arguments. The first must be `info`. Blocks count from 0.
 *
 *   info RATE [START-US [PID]]              at US
 *   thread ID [NAME]    type [NAME]         labels [KEY=VALUE]...      these last until changed
 *   minor|major|malloc WORDS SAMPLES STACK  promote BLOCK              free BLOCK
 *   cpu|collecting NS STACK                 pause KIND START-NS NS WORDS CAUSE
 *   usage ANONYMOUS FILE SHARED OWN HELD FREE                          drops SAMPLES CPU OTHER
 *   snapshot HEAP       path BLOCK [TEXT]   done HEAP                  module BUILD-ID PATH
 *   note TEXT           window              flush                      end
 *   fact KEY NUMBER [TEXT]
 *   mapping NUMBER WORDS SAMPLES STACK      change NUMBER BYTES RESIDENT
 *   tally KIND BYTES BLOCKS [NAME[|REMARK]]  holder PARENT BYTES BLOCKS STEP
 *
 * A stack is locations between commas, outermost first, after "..." if it is cut. A location is
 * MODULE+OFFSET, or else inlined frames between slashes, each FUNCTION[@FILE][:LINE]. It may
 * begin with NUMBER!, the number of the interpreter that ran it. A "|" in FILE stands for a slash.
 */
#ifndef TESTS_ANALYSIS_SCRIPT_H
#define TESTS_ANALYSIS_SCRIPT_H

#include "tools/analysis/analysis.h"

#include <stdio.h>

/* Writes the script's trace. A bad line ends the program with a message. */
void script_compose(FILE *script, FILE *trace);
/* Composes a trace in memory, and gives it to the analysis as one file. The script is formatted as
 * by printf(), and needs no `end`. */
void script_analyse(struct analysis *analysis, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
