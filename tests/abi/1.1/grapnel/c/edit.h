/* Editing a graph. Only passes may. Every edit is journaled, and verified when the pass returns. */
#ifndef GRAPNEL_C_EDIT_H_
#define GRAPNEL_C_EDIT_H_

#include "grapnel/c/value.h"

typedef struct grapnel_node_spec {
  uint32_t size;
  /* A suffix is added if the name is taken. */
  grapnel_string name;
  /* Empty for a copy of `like`, which may be in another graph: its op, attributes and debug data.
   */
  grapnel_string op;
  /* The node whose device, colocation, cluster and debug data the new one takes, or 0. */
  grapnel_node like;
  const grapnel_output* inputs;
  size_t input_count;
  /* Type and count attributes (T, N, Tidx...) that the inputs determine may be left out.
   * An entry whose value is NULL is skipped, or removed from a copy. */
  const grapnel_named_attr* attrs;
  size_t attr_count;
} grapnel_node_spec;

typedef struct grapnel_edit_api {
  uint32_t size;

  /* Wherever a node comes to read a bare Const beside a tensor of a Switch/Merge loop, the host
   * ties the constant into that loop. So do the other functions that set data inputs. */
  grapnel_node (*add)(grapnel_session*, grapnel_graph, const grapnel_node_spec*);

  /* Makes the readers of each output of `node` read the matching one of `outputs`, which must have
   * the same value; an output that nothing uses may have node 0 or be left off the end. Then
   * removes `node` and the pure nodes that only it read.
   *
   * The readers go on waiting for every effect, branch and loop that they waited for. A kept node
   * stays, under its name. An unread node that this pass added takes over the name of `node`.
   * The caller answers for the effects of `node` itself, if it has any.
   *
   * Returns 0 and changes nothing if that cannot be done or there is nothing to gain. Nodes that
   * were added for it and that nothing else reads are then dropped when the pass returns. It cannot
   * be done if `node`, or one between it and what `outputs` read, has a custom gradient, is
   * protected, or lies in another cluster or on another device than the new nodes; nor if a buffer
   * that may change would be shared, copied or read where it was not before. */
  int32_t (*replace)(grapnel_session*, grapnel_node node, const grapnel_output* outputs,
                     size_t count);

  /* The rest do what they are told: the caller answers for the meaning. */

  /* Gives `node` another op, inputs and attributes in place. It keeps its name, device, readers,
   * control inputs and attributes that begin with "_". The spec's name and `like` are ignored. */
  void (*mutate)(grapnel_session*, grapnel_node node, const grapnel_node_spec*);
  void (*set_input)(grapnel_session*, grapnel_node, size_t slot, grapnel_output);
  /* Also brings the type and count attributes in line. */
  void (*set_inputs)(grapnel_session*, grapnel_node, const grapnel_output*, size_t count);
  void (*add_control_input)(grapnel_session*, grapnel_node, grapnel_node source);
  void (*remove_control_input)(grapnel_session*, grapnel_node, grapnel_node source);
  /* A node to wait for in order to wait for `output`: its own node, or for a Switch, a feed or a
   * call with effects an Identity that reads it, which is added if there is none. */
  grapnel_node (*anchor)(grapnel_session*, grapnel_output output);
  /* NULL removes it. */
  void (*set_attr)(grapnel_session*, grapnel_node, grapnel_string name, const grapnel_attr*);
  void (*set_device)(grapnel_session*, grapnel_node, grapnel_string device);
  /* Its readers must be gone or rewired by the time the pass returns. */
  void (*remove)(grapnel_session*, grapnel_node);

  /* Opens a trial, which `end_trial` keeps or undoes. Trials nest. Handles of nodes and functions
   * that an undone trial added must not be used again. */
  void (*begin_trial)(grapnel_session*);
  void (*end_trial)(grapnel_session*, int32_t keep);
} grapnel_edit_api;

#endif /* GRAPNEL_C_EDIT_H_ */
