/* Reading a graph.
 *
 * A function body is a graph whose arguments and results are `_Arg` and `_Retval` nodes, ordered
 * by their `index` attribute. A tensor that may be fed reaches its readers through a `_Feed` node,
 * which no file holds: no rule matches across it, so none can bypass a feed.
 */
#ifndef GRAPNEL_C_GRAPH_H_
#define GRAPNEL_C_GRAPH_H_

#include "grapnel/c/value.h"

enum {
  /* Not removed. A removed node still answers, with no inputs and no readers. */
  GRAPNEL_NODE_ALIVE = 1 << 0,
  /* Named from outside: it keeps its name, and its kept outputs their types and values. */
  GRAPNEL_NODE_KEPT = 1 << 1,
  /* Kept, and keeps its op too: a feed, or what a saver, collection or saved object names. */
  GRAPNEL_NODE_PINNED = 1 << 2,
  /* Its outputs depend on its inputs alone and it has no effect, in the functions it calls too.
   * Never an input, a control-flow primitive, or an op whose signature has a reference. It may
   * still read a reference as a value, and then gets what the variable holds when it runs. */
  GRAPNEL_NODE_PURE = 1 << 3,
  /* Stateful by its signature, or opaque. */
  GRAPNEL_NODE_STATEFUL = 1 << 4,
  GRAPNEL_NODE_COMMUTATIVE = 1 << 5,
  /* Has no signature that fits it, so its types and its number of outputs are unknown. */
  GRAPNEL_NODE_OPAQUE = 1 << 6,
  /* Switch, Merge, Enter, Exit, NextIteration, their Ref forms, LoopCond or ControlTrigger. */
  GRAPNEL_NODE_CONTROL_FLOW = 1 << 7,
  /* Carries GRAPNEL_PROTECTED_ATTR: it may not be merged or lose its control inputs. */
  GRAPNEL_NODE_PROTECTED = 1 << 8,
  /* A control output of its function. Also kept. */
  GRAPNEL_NODE_CONTROL_OUTPUT = 1 << 9,
  /* Has an attribute that names a function, or has a function for its op. */
  GRAPNEL_NODE_CALLS = 1 << 10
};
#define GRAPNEL_PROTECTED_ATTR "_grapnel_protected"

/* For `port` below, and as the `slot` of a control edge. */
enum { GRAPNEL_CONTROL = -1, GRAPNEL_ANY_OUTPUT = -2 };

/* An edge seen from its source: input `slot` of `reader` reads output `port`. */
typedef struct grapnel_use {
  grapnel_node reader;
  int32_t slot;
  int32_t port;
} grapnel_use;

typedef struct grapnel_graph_api {
  uint32_t size;

  /* Every node, each after its inputs (the back edges of loops aside). */
  size_t (*nodes)(grapnel_session*, grapnel_graph, grapnel_node* out, size_t capacity);
  /* In order of creation, without opaque nodes. */
  size_t (*nodes_with_op)(grapnel_session*, grapnel_graph, grapnel_string op, grapnel_node* out,
                          size_t capacity);
  grapnel_node (*find)(grapnel_session*, grapnel_graph, grapnel_string name);

  grapnel_string (*name)(grapnel_session*, grapnel_node);
  /* Interned: one op has one address. */
  grapnel_string (*op)(grapnel_session*, grapnel_node);
  grapnel_string (*device)(grapnel_session*, grapnel_node);
  uint32_t (*flags)(grapnel_session*, grapnel_node);

  size_t (*input_count)(grapnel_session*, grapnel_node);
  grapnel_output (*input)(grapnel_session*, grapnel_node, size_t slot);
  size_t (*control_inputs)(grapnel_session*, grapnel_node, grapnel_node* out, size_t capacity);
  size_t (*output_count)(grapnel_session*, grapnel_node);
  grapnel_dtype (*output_type)(grapnel_session*, grapnel_output);
  int32_t (*is_kept)(grapnel_session*, grapnel_output);
  /* The edges that leave `port`, by reader and slot. Counting (no `out`) takes constant time. */
  size_t (*uses)(grapnel_session*, grapnel_node, int32_t port, grapnel_use* out, size_t capacity);

  /* The node's attribute, else its op's default if `or_default`, else NULL. */
  const grapnel_attr* (*attr)(grapnel_session*, grapnel_node, grapnel_string name,
                              int32_t or_default);
  /* Sorted by name. The names are interned. */
  size_t (*attrs)(grapnel_session*, grapnel_node, int32_t with_defaults, grapnel_named_attr* out,
                  size_t capacity);
  /* The value of a Const node, or NULL for any other node and for a value of an unknown type. */
  const grapnel_tensor* (*constant)(grapnel_session*, grapnel_node);

  /* Whether the node, or anything upstream, has a control input, has state or is control flow.
   * Waiting for a node that is not guarded orders no effect and selects no branch. */
  int32_t (*is_guarded)(grapnel_session*, grapnel_node);
  /* The Switch/Merge loop that the node's outputs live in, as a number. 0 is outside all loops. */
  uint32_t (*frame)(grapnel_session*, grapnel_node);
} grapnel_graph_api;

#endif /* GRAPNEL_C_GRAPH_H_ */
