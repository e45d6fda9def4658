/* The op that a shape function, evaluator or cost handler is asked about. Its inputs are as many
 * and of the types that its signature says. Its attributes and shapes may be anything. */
#ifndef GRAPNEL_C_CALL_H_
#define GRAPNEL_C_CALL_H_

#include "grapnel/c/facts.h"
#include "grapnel/c/value.h"

typedef struct grapnel_call_api {
  uint32_t size;

  grapnel_string (*op)(grapnel_session*);
  /* 0 for an evaluator. */
  grapnel_node (*node)(grapnel_session*);
  /* With the op's default filled in, or NULL. */
  const grapnel_attr* (*attr)(grapnel_session*, grapnel_string name);
  size_t (*input_count)(grapnel_session*);
  size_t (*output_count)(grapnel_session*);
  grapnel_dtype (*input_type)(grapnel_session*, size_t slot);
  grapnel_dtype (*output_type)(grapnel_session*, size_t port);
  /* An evaluator gets every input. The others get small constants, and NULL for the rest. */
  const grapnel_tensor* (*input_tensor)(grapnel_session*, size_t slot);

  /* For shape functions and cost handlers. */
  const grapnel_facts* (*input_facts)(grapnel_session*, size_t slot);
  const grapnel_facts* (*output_facts)(grapnel_session*, size_t port);

  /* For shape functions. An output that is not set stays unknown. */
  void (*set_output_facts)(grapnel_session*, size_t port, const grapnel_facts*);
  /* For shape functions and cost handlers: the facts of the results of `function`, given those of
   * its arguments. A shape function's last call for a function must cover every way in which the
   * node runs it, since passes will see the body under those facts. */
  size_t (*infer_function)(grapnel_session*, grapnel_graph function,
                           const grapnel_facts* const* arguments, size_t argument_count,
                           const grapnel_facts** out, size_t capacity);

  /* For evaluators, which must set every output. */
  void (*set_output_tensor)(grapnel_session*, size_t port, const grapnel_tensor*);

  /* For cost handlers: adds the cost of running `function` that many times. */
  void (*charge_function)(grapnel_session*, grapnel_graph function,
                          const grapnel_facts* const* arguments, size_t argument_count,
                          double times);

  /* Since ABI 1.1. For shape functions: the kernel is sure to fail on inputs with these facts. */
  void (*reject)(grapnel_session*, grapnel_string reason);
} grapnel_call_api;

#endif /* GRAPNEL_C_CALL_H_ */
