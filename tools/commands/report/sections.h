/* The sections of a report, each as text and as JSON. */
#ifndef TOOLS_COMMANDS_REPORT_SECTIONS_H
#define TOOLS_COMMANDS_REPORT_SECTIONS_H

#include "tools/analysis/call_tree.h"
#include "tools/analysis/lifetimes.h"
#include "tools/analysis/rss/account.h"
#include "tools/analysis/rss/mapped_sites.h"
#include "tools/analysis/verdicts/verdict.h"
#include "tools/commands/view/view.h"

/* The operands are for the command that it advises. */
void verdict_print(const struct verdict *verdict, const struct groups *heap,
                   const struct groups *mappings, char *const *operands, int count);
json_t *verdict_json(const struct verdict *verdict);

void summary_print(const struct analysis *analysis, bool filtered);
json_t *summary_json(const struct analysis *analysis);

/* Parts of the summary. The second returns whether it had anything to say. */
void endings_print(const struct endings *endings);
bool missing_print(const struct summary *summary);
void endings_add_json(json_t *object, const struct endings *endings);

void flat_print(const struct groups *groups, const struct lifetimes *lifetimes,
                const struct leak_findings *found, enum measure measure, size_t limit);
json_t *flat_json(const struct groups *groups, const struct lifetimes *lifetimes,
                  enum measure measure, size_t limit);

/* In the order of enum tree_direction. */
#define TREE_CHOICES "callers|callees"

/* Printing recurses this deep at most. */
enum { TREE_MAX_DEPTH = 1000 };

void tree_print(struct groups *groups, const struct tree_options *options);
json_t *tree_json(struct groups *groups, const struct tree_options *options);

/* Prints nothing unless most sites are offsets. */
void missing_names_print(const struct analysis *analysis, enum measure measure);

void leaks_print(const struct leaks *leaks, const struct leak_findings *found,
                 const struct groups *groups, size_t limit);
/* Sets its keys in the report. */
void leaks_json(json_t *report, const struct leaks *leaks, const struct leak_findings *found,
                enum leak_verdict verdict, const struct groups *groups);
/* After that: puts the verdict's suspects among the mappings with those of the heap. */
void leaks_json_add_mappings(json_t *report, const struct verdict *verdict,
                             const struct groups *mappings);

/* The table alone. */
void leaks_print_suspects(const struct leak_finding *list, size_t count,
                          const struct groups *groups);

/* Prints nothing unless they were asked for, or matter. */
void mappings_print(struct mapped_sites *sites, const struct verdict *verdict, size_t limit);
json_t *mappings_json(struct mapped_sites *sites, const struct verdict *verdict);

/* Where the traces do not tell, these print nothing and return null. */
void rss_print(const struct rss_account *rss);
json_t *rss_json(const struct rss_account *rss);

#endif
