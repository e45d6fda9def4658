/* What is known of a tensor without running the graph. */
#ifndef GRAPNEL_C_FACTS_H_
#define GRAPNEL_C_FACTS_H_

#include "grapnel/c/base.h"

/* A size or an integer element. Above GRAPNEL_DIM_LAST_SYMBOL it is that number. Down from there it
 * is a symbol: unknown, but equal wherever it stands. GRAPNEL_DIM_UNKNOWN equals nothing; the host
 * gives each such size that a shape function returns a new symbol. So a symbol is never negative.
 */
typedef int64_t grapnel_dim;
#define GRAPNEL_DIM_UNKNOWN INT64_MIN
#define GRAPNEL_DIM_LAST_SYMBOL (INT64_MIN / 2)

/* Values are followed only for int32, int64 and bool tensors of up to this many elements. */
#define GRAPNEL_MAX_FOLLOWED_VALUES 64

/* Made only by the host, and interned: equal facts have one address. */
typedef struct grapnel_facts {
  uint32_t size;
  int32_t rank; /* -1 if unknown. */
  const void* self;
  const grapnel_dim* dims;
  /* All elements, row-major, if they are followed; else `value_count` is -1. */
  const grapnel_dim* values;
  int32_t value_count;
  /* For a container (a variable's handle, a TensorList, a TensorArray's flow): whether nothing
   * has been put in yet, what every element is like (NULL if unknown), and how many there are. */
  int32_t is_unwritten;
  const struct grapnel_facts* element;
  grapnel_dim length;
} grapnel_facts;

typedef struct grapnel_facts_api {
  uint32_t size;

  /* In a pass, an edited node is inferred again when it is asked about, and so are the readers of
   * one that turned out different. The rest of the graph catches up before the next pass.
   * In a shape function or cost handler, `output` must be in the graph of the node at hand. */
  const grapnel_facts* (*of)(grapnel_session*, grapnel_output output);
  /* The host's copy of a struct that the caller filled, `self` aside. */
  const grapnel_facts* (*intern)(grapnel_session*, const grapnel_facts*);
  /* What holds for a tensor that is either of the two. */
  const grapnel_facts* (*join)(grapnel_session*, const grapnel_facts*, const grapnel_facts*);
} grapnel_facts_api;

#endif /* GRAPNEL_C_FACTS_H_ */
