/* The model around the graphs. Any callback may read it; only a model pass may edit it. */
#ifndef GRAPNEL_C_MODEL_H_
#define GRAPNEL_C_MODEL_H_

#include "grapnel/c/value.h"

#define GRAPNEL_MAIN_GRAPH ((grapnel_graph)1)

enum {
  /* Gradients may be taken later, as for a MetaGraph or a graph with variables. */
  GRAPNEL_MODEL_TRAINABLE = 1 << 0,
  /* The values of its variables can be read. */
  GRAPNEL_MODEL_HAS_CHECKPOINT = 1 << 1,
  /* Since ABI 1.1. It has saved objects, which are not detached. */
  GRAPNEL_MODEL_HAS_OBJECTS = 1 << 2,
  /* Since ABI 1.1. Only they can run it: it has no signature, or one without outputs. */
  GRAPNEL_MODEL_NEEDS_OBJECTS = 1 << 3,
  /* A running TensorFlow has lent the graph, and takes back nothing else. Every function is opaque,
   * and a pass that adds a function or a side file is undone. Set since ABI 1.1. */
  GRAPNEL_MODEL_LIVE = 1 << 4,
  /* Since ABI 1.1. The user has changed the inputs of a signature, and its saved objects have the
     old. */
  GRAPNEL_MODEL_STALE_OBJECTS = 1 << 5,
  /* Since ABI 1.1. Its saved objects make tables or other resources beside variables. */
  GRAPNEL_MODEL_RESOURCE_OBJECTS = 1 << 6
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
  GRAPNEL_FUNCTION_HAS_GRADIENT = 1 << 4,
  /* Since ABI 1.1: its own attributes ask XLA or a TPU to compile it. */
  GRAPNEL_FUNCTION_MARKED_FOR_XLA = 1 << 5
};

/* The nodes of the main graph that a user of the model runs. */
enum {
  GRAPNEL_ENTRY_SERVED = 1,      /* Fetches, and the outputs of signatures. */
  GRAPNEL_ENTRY_INITIALIZER = 2, /* What a loader runs once, after the variables are restored. */
  GRAPNEL_ENTRY_RESTORE = 3      /* The saver's restore op. */
};

/* The parts of a MetaGraph that serving can do without. */
enum {
  /* The object graph and the gradient functions. Only the signatures can then be loaded. */
  GRAPNEL_PART_OBJECTS = 1 << 0,
  /* Collections, but for those of the last two parts. */
  GRAPNEL_PART_COLLECTIONS = 1 << 1,
  /* The saver and the checkpoint. */
  GRAPNEL_PART_SAVER = 1 << 2,
  /* Since ABI 1.1. The collection of the variables that no checkpoint holds, and their
     initializers. */
  GRAPNEL_PART_LOCAL_VARIABLES = 1 << 3,
  /* Since ABI 1.1. The other initializers, and the paths of assets. */
  GRAPNEL_PART_INITIALIZERS = 1 << 4,
  /* Since ABI 1.1, and of a GraphDef too. Stack traces, and the names that nodes once had. */
  GRAPNEL_PART_DEBUG_INFO = 1 << 5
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

  size_t (*entry_points)(grapnel_session*, int32_t entry, grapnel_node* out, size_t capacity);
  /* Drops GRAPNEL_PART_* from the model, so that what only they name is no longer kept. With both
   * the objects and the collections gone, the model is no longer trainable. */
  void (*detach)(grapnel_session*, uint32_t parts);
  /* The bytes of a tensor in the checkpoint, which is not read for this, or -1 if it is not plain
   * numbers. A missing key or a bad file fails the callback, here and below. */
  int64_t (*checkpoint_size)(grapnel_session*, grapnel_string key);
  const grapnel_tensor* (*checkpoint_tensor)(grapnel_session*, grapnel_string key);

  /* Since ABI 1.1. The bytes of the value that a variable has when the model is loaded, or -1 if no
   * checkpoint holds that as numbers or strings. The host finds the key and the slice. A checkpoint
   * that is damaged, or of another model, refuses the model. */
  int64_t (*variable_size)(grapnel_session*, grapnel_node variable);
  /* These two fail the callback where that gives -1. */
  const grapnel_tensor* (*variable_value)(grapnel_session*, grapnel_node variable);
  /* Of the same type and shape. It goes into the checkpoint of the SavedModel that is written. */
  void (*set_variable_value)(grapnel_session*, grapnel_node variable, const grapnel_tensor*);
  /* For a pass that puts values of variables into the graph: the size up to which it may fill the
   * file. If that ends up past `max_bytes`, the host runs the pipeline again and allows less. */
  int64_t (*limit_file)(grapnel_session*, int64_t max_bytes);
  /* Runs the model as edited so far, on the user's inputs or on seeded ones. Gives the largest
   * error of a float result: the norm of its change since the file was read, over its norm. If that
   * cannot be told it gives a negative number, and says why in a remark. */
  double (*result_error)(grapnel_session*);
  /* Has OUT's user see `name`, a tensor of the main graph or the key of a signature, as `new_name`.
   * It is an edit, which takes effect when the model is written: passes go on seeing `name`. */
  void (*rename)(grapnel_session*, grapnel_string name, grapnel_string new_name);
} grapnel_model_api;

#endif /* GRAPNEL_C_MODEL_H_ */
