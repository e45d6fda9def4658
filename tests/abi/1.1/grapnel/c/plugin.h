/* The whole ABI: what the host hands a plugin, and what a plugin hands back. */
#ifndef GRAPNEL_C_PLUGIN_H_
#define GRAPNEL_C_PLUGIN_H_

#include "grapnel/c/call.h"
#include "grapnel/c/cost.h"
#include "grapnel/c/edit.h"
#include "grapnel/c/facts.h"
#include "grapnel/c/graph.h"
#include "grapnel/c/model.h"
#include "grapnel/c/run.h"
#include "grapnel/c/traits.h"
#include "grapnel/c/value.h"

/* Lives as long as the process. */
typedef struct grapnel_host {
  uint32_t size;
  uint32_t abi;
  const grapnel_value_api* value;
  const grapnel_graph_api* graph;
  const grapnel_edit_api* edit;
  const grapnel_model_api* model;
  const grapnel_facts_api* facts;
  const grapnel_cost_api* cost;
  const grapnel_call_api* call;
  const grapnel_run_api* run;
  /* Since ABI 1.1. */
  const grapnel_traits_api* traits;
} grapnel_host;

typedef struct grapnel_option {
  uint32_t size;
  int32_t type;
  const char* name;
  const char* summary;
  grapnel_option_value default_value;
  /* For numbers; both ends are allowed. */
  double minimum;
  double maximum;

  /* Since ABI 1.1. */

  /* For an enum: its words, with spaces between. */
  const char* choices;
  /* For a list, in place of `default_value`. */
  const grapnel_option_value* default_items;
  size_t default_item_count;
} grapnel_option;

enum {
  /* Called for the main graph and for each function body, and edits only that one. */
  GRAPNEL_SCOPE_GRAPH = 1,
  /* Called once, with the main graph, and edits anything. */
  GRAPNEL_SCOPE_MODEL = 2
};

/* What a pass may give up. The host waives its checks of just those parts. */
enum {
  /* It may round differently. */
  GRAPNEL_GIVES_UP_BITS = 1 << 0,
  GRAPNEL_GIVES_UP_VALUES = 1 << 1,
  /* A fetch may no longer run a write or a check that it ran before. */
  GRAPNEL_GIVES_UP_EFFECTS = 1 << 2,
  /* The types and shapes of fetches. */
  GRAPNEL_GIVES_UP_INTERFACE = 1 << 3,
  GRAPNEL_GIVES_UP_ALL = (1 << 4) - 1
};

typedef struct grapnel_pass {
  uint32_t size;
  int32_t scope;
  const char* name;
  const char* summary;
  /* What the pass changes on purpose that others keep, or NULL. */
  const char* gives_up;
  const grapnel_option* const* options;
  size_t option_count;
  void (*run)(const void* state, grapnel_session*, grapnel_graph);
  const void* state;
  /* Since ABI 1.1: GRAPNEL_GIVES_UP_*. With 0 here, a `gives_up` stands for all four. */
  uint32_t gives_up_parts;
} grapnel_pass;

enum { GRAPNEL_SHAPE_FUNCTION = 1, GRAPNEL_EVALUATOR = 2, GRAPNEL_COST_HANDLER = 3 };

/* A shape function, evaluator or cost handler for some ops. */
typedef struct grapnel_handler {
  uint32_t size;
  int32_t kind;
  const char* name;
  const char* summary;
  const char* const* ops;
  size_t op_count;
  /* `op` indexes `ops`. `work` is a cost handler's to fill, and NULL for the other kinds.
   * Returns 0 to decline, and the next handler is asked. */
  int32_t (*run)(const void* state, grapnel_session*, size_t op, grapnel_work* work);
  const void* state;
} grapnel_handler;

typedef struct grapnel_plugin {
  uint32_t size;
  /* The oldest ABI that has all that the plugin uses. */
  uint32_t abi_needed;
  const char* name;
  const char* version;
  const grapnel_pass* const* passes;
  size_t pass_count;
  const grapnel_handler* const* handlers;
  size_t handler_count;
  /* One op each: "Scale(x: T) -> (y: T) {T: type, factor: float = 1}". */
  const char* const* op_signatures;
  size_t op_signature_count;
} grapnel_plugin;

/* The one symbol that a plugin exports. It is called once, and must not call the host. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) const grapnel_plugin*
    grapnel_plugin_entry(const grapnel_host* host);

#endif /* GRAPNEL_C_PLUGIN_H_ */
