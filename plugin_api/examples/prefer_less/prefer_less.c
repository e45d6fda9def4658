/* A pass in plain C, for a runtime that has only one of each pair of comparisons:
 *
 *   Greater(a, b)  ->  Less(b, a)          GreaterEqual(a, b)  ->  LessEqual(b, a)
 *
 * Swapping the operands changes no result: a NaN makes either form false, and broadcasting is
 * symmetric.
 *
 *   cc -shared -fPIC $(pkg-config --cflags grapnel) prefer_less.c -o prefer_less.so
 */
#include <grapnel/c/plugin.h>
#include <stdlib.h>
#include <string.h>

static const grapnel_host* host;

static grapnel_string Text(const char* text) { return (grapnel_string){text, strlen(text)}; }

static void Mirror(grapnel_session* session, grapnel_graph graph, grapnel_node node,
                   const char* mirrored_op) {
  const grapnel_output swapped[] = {host->graph->input(session, node, 1),
                                    host->graph->input(session, node, 0)};
  /* The attribute T follows from the inputs. */
  const grapnel_node_spec spec = {.size = sizeof(spec),
                                  .name = host->graph->name(session, node),
                                  .op = Text(mirrored_op),
                                  .like = node,
                                  .inputs = swapped,
                                  .input_count = 2};
  const grapnel_output mirrored = {host->edit->add(session, graph, &spec), 0};
  if (host->edit->replace(session, node, &mirrored, 1)) {
    host->run->count(session, Text("comparisons mirrored"), 1);
  }
}

static void MirrorAll(grapnel_session* session, grapnel_graph graph, const char* op,
                      const char* mirrored_op) {
  /* The first call counts, and the second fills. */
  const size_t count = host->graph->nodes_with_op(session, graph, Text(op), NULL, 0);
  if (count == 0) return;
  grapnel_node* nodes = calloc(count, sizeof(*nodes));
  if (nodes == NULL) {
    host->run->fail(session, Text("out of memory"));
    return;
  }
  host->graph->nodes_with_op(session, graph, Text(op), nodes, count);
  for (size_t i = 0; i < count; ++i) Mirror(session, graph, nodes[i], mirrored_op);
  free(nodes);
}

static void Run(const void* state, grapnel_session* session, grapnel_graph graph) {
  (void)state;
  MirrorAll(session, graph, "Greater", "Less");
  MirrorAll(session, graph, "GreaterEqual", "LessEqual");
}

static const grapnel_pass kPass = {.size = sizeof(grapnel_pass),
                                   .scope = GRAPNEL_SCOPE_GRAPH,
                                   .name = "acme.prefer_less",
                                   .summary = "Writes a > b as b < a.",
                                   .run = Run};
static const grapnel_pass* const kPasses[] = {&kPass};

/* `abi_needed` is spelled out: GRAPNEL_ABI_CURRENT would shut out older hosts for no reason. */
static const grapnel_plugin kPlugin = {.size = sizeof(grapnel_plugin),
                                       .abi_needed = GRAPNEL_ABI(1, 0),
                                       .name = "prefer_less",
                                       .version = "1.0",
                                       .passes = kPasses,
                                       .pass_count = 1};

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host_table) {
  host = host_table;
  return &kPlugin;
}
