/* Stands for a binary that was shipped for ABI 1.0: it is built against the headers beside it, and
 * uses each kind of descriptor and each of the host's tables. Neither it nor they ever change.
 *
 * Its pass turns AddV2(x, x) into its own op, Twice(x). */
#include <string.h>

#include "grapnel/c/plugin.h"

enum { kMaxNodes = 16 };

static const grapnel_host* host;

static grapnel_string Text(const char* text) { return (grapnel_string){text, strlen(text)}; }

static void Fuse(grapnel_session* session, grapnel_graph graph, grapnel_node sum) {
  const grapnel_output x = host->graph->input(session, sum, 0);
  const grapnel_output y = host->graph->input(session, sum, 1);
  if (x.node != y.node || x.port != y.port) return;
  if (host->facts->of(session, x)->rank < host->run->option(session, 0).integer) {
    host->run->remark(session, sum, Text("its rank is too low"));
    return;
  }
  const grapnel_node_spec spec = {sizeof(spec), Text("twice"), Text("Twice"), sum, &x, 1, NULL, 0};
  const grapnel_output twice = {host->edit->add(session, graph, &spec), 0};
  grapnel_work work = {.size = sizeof(work)};
  host->cost->of(session, twice.node, &work);
  if (host->edit->replace(session, sum, &twice, 1)) {
    host->run->count(session, Text("operations"), (int64_t)work.operations);
  }
}

static void Run(const void* state, grapnel_session* session, grapnel_graph graph) {
  (void)state;
  if (host->model->function_name(session, graph).size != 0) return;
  grapnel_node sums[kMaxNodes];
  const size_t count = host->graph->nodes_with_op(session, graph, Text("AddV2"), sums, kMaxNodes);
  for (size_t i = 0; count <= kMaxNodes && i < count; ++i) Fuse(session, graph, sums[i]);
}

static int32_t Shape(const void* state, grapnel_session* session, size_t op, grapnel_work* work) {
  (void)state, (void)op, (void)work;
  grapnel_facts facts = *host->call->input_facts(session, 0);
  facts.size = sizeof(facts);
  facts.value_count = -1;
  host->call->set_output_facts(session, 0, host->facts->intern(session, &facts));
  return 1;
}

static int32_t Value(const void* state, grapnel_session* session, size_t op, grapnel_work* work) {
  (void)state, (void)op, (void)work;
  const grapnel_tensor* x = host->call->input_tensor(session, 0);
  void* data = NULL;
  const grapnel_tensor* y =
      host->value->new_tensor(session, GRAPNEL_DT_FLOAT, x->dims, x->rank, x->stored, &data);
  if (y == NULL) return 0;
  float* values = memcpy(data, x->data, (size_t)x->stored * sizeof(float));
  for (int64_t i = 0; i < x->stored; ++i) values[i] *= 2;
  host->call->set_output_tensor(session, 0, y);
  return 1;
}

static int32_t Cost(const void* state, grapnel_session* session, size_t op, grapnel_work* work) {
  (void)state, (void)session, (void)op;
  work->family = Text("elementwise");
  work->operations = 7;
  work->bytes_read = 11;
  work->bytes_written = 13;
  return 1;
}

static const grapnel_option kMinRank = {sizeof(grapnel_option),
                                        GRAPNEL_OPTION_INT,
                                        "min_rank",
                                        "The least rank.",
                                        {.integer = 1},
                                        0,
                                        8};
static const grapnel_option* const kOptions[] = {&kMinRank};
static const grapnel_pass kPass = {.size = sizeof(grapnel_pass),
                                   .scope = GRAPNEL_SCOPE_GRAPH,
                                   .name = "old.fuse",
                                   .summary = "Emits Twice.",
                                   .options = kOptions,
                                   .option_count = 1,
                                   .run = Run};
static const grapnel_pass* const kPasses[] = {&kPass};

static const char* const kOps[] = {"Twice"};
#define HANDLER(kind, run) \
  &(const grapnel_handler) { sizeof(grapnel_handler), kind, "old.twice", #run, kOps, 1, run, NULL }
static const grapnel_handler* const kHandlers[] = {HANDLER(GRAPNEL_SHAPE_FUNCTION, Shape),
                                                   HANDLER(GRAPNEL_EVALUATOR, Value),
                                                   HANDLER(GRAPNEL_COST_HANDLER, Cost)};
static const char* const kSignatures[] = {"Twice(x: float) -> (y: float)"};

static const grapnel_plugin kPlugin = {sizeof(grapnel_plugin),
                                       GRAPNEL_ABI(1, 0),
                                       "old",
                                       "1.0",
                                       kPasses,
                                       1,
                                       kHandlers,
                                       3,
                                       kSignatures,
                                       1};

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host_table) {
  host = host_table;
  return &kPlugin;
}
