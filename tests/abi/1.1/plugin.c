/* Stands for a binary that was shipped for ABI 1.1: it is built against the headers beside it, and
 * uses what that version added to descriptors and tables. Neither it nor they ever change.
 *
 * Its pass removes the checks whose ops an option lists, and reports those that it must leave. */
#include <string.h>

#include "grapnel/c/plugin.h"

enum { kMaxItems = 16 };
enum { kOps, kSeverity };

static const grapnel_host* host;

static grapnel_string Text(const char* text) { return (grapnel_string){text, strlen(text)}; }

static int IsListed(grapnel_session* session, grapnel_string op) {
  grapnel_option_value ops[kMaxItems];
  const size_t count = host->run->option_items(session, kOps, ops, kMaxItems);
  for (size_t i = 0; count <= kMaxItems && i < count; ++i) {
    if (ops[i].text.size == op.size && memcmp(ops[i].text.data, op.data, op.size) == 0) return 1;
  }
  return 0;
}

static void Strip(grapnel_session* session, grapnel_node check) {
  if (!IsListed(session, host->graph->op(session, check))) return;
  const uint32_t obstacles = host->traits->obstacles(session, check);
  if (obstacles != 0) {
    const int64_t severity = GRAPNEL_SEVERITY_NOTE + host->run->option(session, kSeverity).integer;
    host->run->report(session, (int32_t)severity, Text("stays"), check,
                      host->traits->explain(obstacles));
    return;
  }
  const grapnel_output checked = host->graph->input(session, check, 0);
  if (!host->traits->may_alias(session, checked, (grapnel_output){check, 0})) return;
  host->run->set_side_file(session, Text("stripped.txt"), host->graph->name(session, check));
  host->edit->replace(session, check, &checked, 1);
}

static void Run(const void* state, grapnel_session* session, grapnel_graph graph) {
  (void)state;
  grapnel_node checks[kMaxItems];
  const size_t count =
      host->traits->nodes_with(session, graph, GRAPNEL_TRAIT_CHECKS, checks, kMaxItems);
  for (size_t i = 0; count <= kMaxItems && i < count; ++i) Strip(session, checks[i]);
}

static const grapnel_option_value kDefaultOps[] = {{.text = {"Probe", 5}}};
static const grapnel_option kOpsOption = {.size = sizeof(grapnel_option),
                                          .type = GRAPNEL_OPTION_STRING | GRAPNEL_OPTION_LIST,
                                          .name = "ops",
                                          .summary = "The checks to remove.",
                                          .default_items = kDefaultOps,
                                          .default_item_count = 1};
static const grapnel_option kSeverityOption = {.size = sizeof(grapnel_option),
                                               .type = GRAPNEL_OPTION_ENUM,
                                               .name = "severity",
                                               .summary = "Of a check that stays.",
                                               .default_value = {.text = {"note", 4}},
                                               .choices = "note warning"};
static const grapnel_option* const kOptions[] = {&kOpsOption, &kSeverityOption};
static const grapnel_pass kPass = {.size = sizeof(grapnel_pass),
                                   .scope = GRAPNEL_SCOPE_GRAPH,
                                   .name = "old.strip",
                                   .summary = "Removes checks.",
                                   .gives_up = "the errors that they raise",
                                   .options = kOptions,
                                   .option_count = 2,
                                   .run = Run,
                                   .gives_up_parts = GRAPNEL_GIVES_UP_EFFECTS};
static const grapnel_pass* const kPasses[] = {&kPass};

static const char* const kSignatures[] = {
    "Probe(x: T rank <= 4) -> (y: T) {T: type in [half, float]} checks view(x)"};

static const grapnel_plugin kPlugin = {.size = sizeof(grapnel_plugin),
                                       .abi_needed = GRAPNEL_ABI(1, 1),
                                       .name = "old",
                                       .version = "1.1",
                                       .passes = kPasses,
                                       .pass_count = 1,
                                       .op_signatures = kSignatures,
                                       .op_signature_count = 1};

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host_table) {
  host = host_table;
  return &kPlugin;
}
