/* What an op means, what may happen to a tensor's buffer, and whether a node may be rewritten. The
 * answers follow from op signatures, so they hold for a plugin's ops too. Since ABI 1.1. */
#ifndef GRAPNEL_C_TRAITS_H_
#define GRAPNEL_C_TRAITS_H_

#include "grapnel/c/value.h"

/* An unknown op has the first six and no other. */
enum {
  /* It reads state: a variable, a table, a file. */
  GRAPNEL_TRAIT_READS = 1 << 0,
  /* It changes state that another op, or the user, can see. */
  GRAPNEL_TRAIT_WRITES = 1 << 1,
  /* It draws random numbers, from a stream that belongs to the node. */
  GRAPNEL_TRAIT_DRAWS = 1 << 2,
  /* It is there to raise an error. */
  GRAPNEL_TRAIT_CHECKS = 1 << 3,
  /* It overwrites the buffer of an input that is no reference. */
  GRAPNEL_TRAIT_OVERWRITES = 1 << 4,
  /* It takes or gives a reference. */
  GRAPNEL_TRAIT_REFERENCE = 1 << 5,
  /* No output shares a buffer with a tensor that is still in use. Without this, any may. */
  GRAPNEL_TRAIT_FRESH = 1 << 6,
  /* It always hands on the buffer of an input. */
  GRAPNEL_TRAIT_VIEW = 1 << 7,
  /* Each element of the output follows from those at its place in the broadcast inputs. */
  GRAPNEL_TRAIT_ELEMENTWISE = 1 << 8,
  /* It names a variable, by reference or by handle. */
  GRAPNEL_TRAIT_VARIABLE = 1 << 9,
  /* It is a stage of a tf.data pipeline: it gives a dataset. */
  GRAPNEL_TRAIT_DATASET = 1 << 10,
  /* It has no effects but those of the functions that it runs. */
  GRAPNEL_TRAIT_CALLS = 1 << 11
};

/* What stands in the way of rewriting a node. */
enum {
  GRAPNEL_OBSTACLE_OPAQUE = 1 << 0,
  /* It is a `_Feed`. */
  GRAPNEL_OBSTACLE_FED = 1 << 1,
  /* An in-place op may overwrite its output. */
  GRAPNEL_OBSTACLE_OVERWRITTEN = 1 << 2,
  GRAPNEL_OBSTACLE_PROTECTED = 1 << 3,
  /* It has a custom gradient, and the model may be trained. */
  GRAPNEL_OBSTACLE_GRADIENT = 1 << 4,
  /* XLA or a TPU compiles it as a whole, or finds a cluster's edge or sharding by it. */
  GRAPNEL_OBSTACLE_CLUSTER = 1 << 5,
  /* It must keep its op, though its readers may be moved. */
  GRAPNEL_OBSTACLE_PINNED = 1 << 6,
  /* Its name must stay, so it can be replaced but not removed. */
  GRAPNEL_OBSTACLE_KEPT = 1 << 7
};

typedef struct grapnel_traits_api {
  uint32_t size;

  /* With the effects of the functions that it names. */
  uint32_t (*of_node)(grapnel_session*, grapnel_node);
  uint32_t (*of_op)(grapnel_session*, grapnel_string op);
  /* The nodes whose own op has any of `traits`, in order of creation, without opaque ones. */
  size_t (*nodes_with)(grapnel_session*, grapnel_graph, uint32_t traits, grapnel_node* out,
                       size_t capacity);

  /* Whether the op's signature lets the attribute have this value. */
  int32_t (*allows)(grapnel_session*, grapnel_string op, grapnel_string attr, const grapnel_attr*);
  /* The most axes that the op takes in its named input of this position, or -1 for any number. */
  int32_t (*max_rank)(grapnel_session*, grapnel_string op, size_t input);
  /* Whether the node's attributes, and the ranks of its inputs as far as they are known, are ones
   * that its op takes. For passes. */
  int32_t (*is_supported)(grapnel_session*, grapnel_node);

  /* Whether two tensors of one graph may share a buffer. */
  int32_t (*may_alias)(grapnel_session*, grapnel_output, grapnel_output);
  /* Whether the tensor's buffer may be written after it is made: it may be that of a reference
   * variable, or one that an in-place op overwrites. It then matters when a node reads it. */
  int32_t (*may_change)(grapnel_session*, grapnel_output);
  /* Whether the node may write to the buffer of this input. */
  int32_t (*changes_input)(grapnel_session*, grapnel_node, size_t slot);

  /* All GRAPNEL_OBSTACLE_* of the node. */
  uint32_t (*obstacles)(grapnel_session*, grapnel_node);
  /* The first of `obstacles` in words, such as "it has a custom gradient". Empty for none. */
  grapnel_string (*explain)(uint32_t obstacles);

  /* Whether XLA may compile the node: for its marks, its device, or the function that it is in. */
  int32_t (*is_compiled)(grapnel_session*, grapnel_node);
  /* Whether two nodes carry the same marks of XLA and TPU clusters, which may be none. With 0 for
   * the second: whether the first carries none. */
  int32_t (*share_cluster)(grapnel_session*, grapnel_node, grapnel_node);
} grapnel_traits_api;

#endif /* GRAPNEL_C_TRAITS_H_ */
