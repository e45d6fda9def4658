/* The model around the graphs. Any callback may read it; only a model pass may edit it. */
#ifndef GRAPNEL_C_MODEL_H_
#define GRAPNEL_C_MODEL_H_

#include "grapnel/c/value.h"

#define GRAPNEL_MAIN_GRAPH ((grapnel_graph)1)

enum {
  /* Gradients may be taken later, as for a MetaGraph or a graph with variables. */
  GRAPNEL_MODEL_TRAINABLE = 1 << 0,
  /* A serialized tf.data.Dataset: its one result is iterated by whoever loads it. */
  GRAPNEL_MODEL_DATASET = 1 << 1,
  /* A MetaGraph or SavedModel: its signatures, saver and objects are other ways in. */
  GRAPNEL_MODEL_META_GRAPH = 1 << 2
};

enum {
  GRAPNEL_FUNCTION_ALIVE = 1 << 0,
  /* Named by a saved object or a gradient: it keeps its name, arguments and results. */
  GRAPNEL_FUNCTION_PINNED = 1 << 1,
  /* Generic over attributes, so its body is shown as empty and it cannot be edited or copied. */
  GRAPNEL_FUNCTION_OPAQUE = 1 << 2,
  /* All its nodes are pure. */
  GRAPNEL_FUNCTION_PURE = 1 << 3,
  /* The library gives a gradient function for it. */
  GRAPNEL_FUNCTION_HAS_GRADIENT = 1 << 4
};

typedef struct grapnel_model_api {
  uint32_t size;

  uint32_t (*flags)(grapnel_session*);
  /* The GraphDef version of the TensorFlow that wrote the model, or 0. */
  int32_t (*producer)(grapnel_session*);

  size_t (*functions)(grapnel_session*, grapnel_graph* out, size_t capacity);
  grapnel_graph (*find_function)(grapnel_session*, grapnel_string name);
  /* Empty for the main graph. */
  grapnel_string (*function_name)(grapnel_session*, grapnel_graph);
  uint32_t (*function_flags)(grapnel_session*, grapnel_graph);
  /* Sorted by name. */
  size_t (*function_attrs)(grapnel_session*, grapnel_graph, grapnel_named_attr* out,
                           size_t capacity);
  /* The functions that a node names, at any depth of its attributes. */
  size_t (*callees)(grapnel_session*, grapnel_node, grapnel_graph* out, size_t capacity);

  /* An empty function, or a copy of `original` whose nodes have the same indices.
   * A suffix is added if the name is taken. */
  grapnel_graph (*add_function)(grapnel_session*, grapnel_string name, grapnel_graph original);
  void (*remove_function)(grapnel_session*, grapnel_graph);
  /* NULL removes it. */
  void (*set_function_attr)(grapnel_session*, grapnel_graph, grapnel_string name,
                            const grapnel_attr*);
  /* Whether a call waits for this node of a function's body, though no result needs it. */
  void (*set_control_output)(grapnel_session*, grapnel_node, int32_t is_control_output);
} grapnel_model_api;

#endif /* GRAPNEL_C_MODEL_H_ */
