/* Tensors and attribute values. Both are immutable, and both are made only by the host. */
#ifndef GRAPNEL_C_VALUE_H_
#define GRAPNEL_C_VALUE_H_

#include "grapnel/c/base.h"

typedef struct grapnel_tensor {
  uint32_t size;
  grapnel_dtype dtype;
  const void* self; /* The host's check that it made this struct. */
  const int64_t* dims;
  size_t rank;
  int64_t elements;
  /* `data` holds the first `stored` elements, row-major; the last of them repeats to the end.
   * It may point into the model's file, so it has NO alignment. Strings are grapnel_string. */
  int64_t stored;
  const void* data;
} grapnel_tensor;

/* A shape as attributes hold it: -1 is an unknown rank or size. */
typedef struct grapnel_shape {
  const int64_t* dims;
  int32_t rank;
} grapnel_shape;

enum {
  GRAPNEL_ATTR_OTHER = 0,    /* Nothing that this ABI can show, or an empty list. */
  GRAPNEL_ATTR_INT = 1,      /* int64_t */
  GRAPNEL_ATTR_BOOL = 2,     /* int64_t */
  GRAPNEL_ATTR_TYPE = 3,     /* int64_t */
  GRAPNEL_ATTR_FLOAT = 4,    /* double; a file holds it as float */
  GRAPNEL_ATTR_STRING = 5,   /* grapnel_string */
  GRAPNEL_ATTR_FUNCTION = 6, /* grapnel_string */
  GRAPNEL_ATTR_SHAPE = 7,    /* grapnel_shape */
  GRAPNEL_ATTR_TENSOR = 8    /* const grapnel_tensor* */
};

typedef struct grapnel_attr {
  uint32_t size;
  int32_t kind;
  const void* self;
  const void* items; /* `count` of the type that stands beside `kind` above. */
  size_t count;
  int32_t is_list;
  /* The serialized AttrValue: equal bytes mean equal values. Empty for a single tensor. */
  grapnel_string encoded;
} grapnel_attr;

typedef struct grapnel_named_attr {
  grapnel_string name;
  const grapnel_attr* value;
} grapnel_named_attr;

typedef struct grapnel_value_api {
  uint32_t size;

  /* A tensor whose `stored` elements the caller fills through `*data`, which is aligned for any
   * type, before it hands the tensor to the host. `stored` is -1 for all elements. Returns NULL
   * past 2 GiB, or past an evaluator's budget. Not for strings. */
  const grapnel_tensor* (*new_tensor)(grapnel_session*, grapnel_dtype, const int64_t* dims,
                                      size_t rank, int64_t stored, void** data);
  const grapnel_tensor* (*new_string_tensor)(grapnel_session*, const int64_t* dims, size_t rank,
                                             const grapnel_string* elements, size_t count);
  /* The same elements under another shape of equal size. Nothing is copied. */
  const grapnel_tensor* (*reshape)(grapnel_session*, const grapnel_tensor*, const int64_t* dims,
                                   size_t rank);
  /* The tensor with all its elements stored, or NULL where new_tensor would give NULL. */
  const grapnel_tensor* (*expand)(grapnel_session*, const grapnel_tensor*);

  const grapnel_attr* (*new_attr)(grapnel_session*, int32_t kind, int32_t is_list,
                                  const void* items, size_t count);

  /* Asks the registered evaluators for `op` on `inputs`. Type and count attributes are worked out
   * from the inputs. Returns the number of outputs, or 0 if all decline, as they do rather than
   * allocate a tensor of more than `max_bytes`. */
  size_t (*evaluate)(grapnel_session*, grapnel_string op, const grapnel_tensor* const* inputs,
                     size_t input_count, const grapnel_named_attr* attrs, size_t attr_count,
                     int64_t max_bytes, const grapnel_tensor** out, size_t capacity);
  /* The same, for the op and attributes of `node`. */
  size_t (*evaluate_node)(grapnel_session*, grapnel_node node, const grapnel_tensor* const* inputs,
                          size_t input_count, int64_t max_bytes, const grapnel_tensor** out,
                          size_t capacity);

  /* Calls `body` on disjoint ranges that cover [0, count), each of at least `grain`, on several
   * cores. `body` must not call the host. No thread outlives the call. */
  void (*parallel_for)(grapnel_session*, size_t count, size_t grain,
                       void (*body)(void* state, size_t begin, size_t end), void* state);
} grapnel_value_api;

#endif /* GRAPNEL_C_VALUE_H_ */
