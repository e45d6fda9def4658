/* Costs, and the simulated run that they add up to. */
#ifndef GRAPNEL_C_COST_H_
#define GRAPNEL_C_COST_H_

#include "grapnel/c/base.h"

enum {
  /* A size was guessed. The host adds this itself where a shape is unknown and work is claimed. */
  GRAPNEL_COST_INACCURATE = 1 << 0,
  /* The outputs outlive the run (constants, variables, feeds), so they are no part of its peak. */
  GRAPNEL_COST_PERSISTENT = 1 << 1,
  /* Every output shares the buffer of input 0. */
  GRAPNEL_COST_VIEW = 1 << 2,
  /* Output i shares the buffer of input i. */
  GRAPNEL_COST_VIEW_EACH = 1 << 3,
  /* Output 0 takes over the buffer of an input of its size that nothing else holds. */
  GRAPNEL_COST_IN_PLACE = 1 << 4,
  /* The bytes read go over the link to the host. The output lands there, or comes back from it. */
  GRAPNEL_COST_TO_HOST = 1 << 5,
  GRAPNEL_COST_FROM_HOST = 1 << 6,
  /* Of the functions that the handler charged only one runs, so the slowest counts. */
  GRAPNEL_COST_ONE_BRANCH = 1 << 7,
  /* Since ABI 1.1. TensorFlow's own rewrites fold it into a constant, or fuse it with its input, as
   * they load the graph. On a device whose file says that they run, it takes no time. */
  GRAPNEL_COST_ABSORBED = 1 << 8
};

/* The work of one run of one node. The device turns it into time. */
typedef struct grapnel_work {
  uint32_t size;
  uint32_t flags;
  /* Ops that run at like rates, such as "convolution". A device file has rates for each family. */
  grapnel_string family;
  double operations;
  double bytes_read;
  double bytes_written;
  /* Memory that is held only while the node runs. */
  double scratch_bytes;
  /* From the LoopCond of a Switch/Merge loop: how often its body runs. Negative if unknown. */
  double iterations;
} grapnel_work;

/* One node of a simulated run. Times are in seconds, and cover all iterations of a loop. */
typedef struct grapnel_step {
  grapnel_node node;
  uint32_t device;
  uint32_t flags; /* Of its grapnel_work. */
  double start;
  double finish;
} grapnel_step;

/* One allocation, alive from the start of `first_step` to the finish of `last_step`. */
typedef struct grapnel_buffer {
  grapnel_output output; /* Views of it share it. Port -1 is a node's scratch memory. */
  int64_t bytes;
  uint32_t device;
  uint32_t first_step;
  uint32_t last_step;
  /* Whether the output of `last_step` takes it over in place, and counts there in its stead. */
  int32_t is_taken_over;
} grapnel_buffer;

typedef struct grapnel_device_use {
  grapnel_string name;
  int32_t is_accelerator;
  uint32_t peak_step;
  int64_t peak_bytes;       /* Without persistent tensors. */
  int64_t persistent_bytes; /* Constants, variables and feeds. */
  int64_t memory_bytes;     /* What the device has, or 0 if its file does not say. */
  double link_bytes_per_second;
} grapnel_device_use;

/* A run in the order of TensorFlow's executor on one thread: first ready, first run. */
typedef struct grapnel_timeline {
  uint32_t size;
  int32_t inaccurate;
  double seconds;
  const grapnel_step* steps;
  size_t step_count;
  const grapnel_buffer* buffers;
  size_t buffer_count;
  const grapnel_device_use* devices;
  size_t device_count;
  const uint32_t* critical_path; /* Indices of steps, first to last. */
  size_t critical_path_length;
} grapnel_timeline;

/* For passes. All reflect the edits made so far. */
typedef struct grapnel_cost_api {
  uint32_t size;

  /* Fills `*work`, whose `size` the caller sets, and returns the seconds of one run of the node. */
  double (*of)(grapnel_session*, grapnel_node, grapnel_work* work);
  /* Runs what the graph's kept nodes need. Valid until the next call of this function. */
  const grapnel_timeline* (*simulate)(grapnel_session*, grapnel_graph);

  /* Since ABI 1.1. */

  /* The seconds that it takes to copy a tensor of this one's size between two devices, which are
   * spelt as in a node. 0 if they are one. */
  double (*transfer)(grapnel_session*, grapnel_output, grapnel_string from, grapnel_string to);

  /* Choosing among equal forms of a region. `region` is any text that tells it from those that run
   * at another speed, and `form` is a name of letters, digits and underscores. */

  /* The seconds that the device of `node` has on file for that form, or a negative number. */
  double (*measured)(grapnel_session*, grapnel_node node, grapnel_string region,
                     grapnel_string form);
  /* Whether this run collects forms to be measured. */
  int32_t (*wants_candidates)(grapnel_session*);
  /* Hands in the nodes that give `outputs` from `inputs`, as they are now. It does nothing unless
   * the shapes of the inputs are known, and those nodes are pure and call no function. */
  void (*add_candidate)(grapnel_session*, grapnel_string region, grapnel_string form,
                        const grapnel_output* inputs, size_t input_count,
                        const grapnel_output* outputs, size_t output_count);
} grapnel_cost_api;

#endif /* GRAPNEL_C_COST_H_ */
