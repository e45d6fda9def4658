/* What the library that TensorFlow loads asks of the one that holds grapnel. */
#ifndef GRAPNEL_HOST_BRIDGE_BRIDGE_H_
#define GRAPNEL_HOST_BRIDGE_BRIDGE_H_

#include "grapnel/c/base.h"

/* Runs the pipeline that GRAPNEL_PIPELINE names on a GraphDef, and hands the result to `deliver`.
 * `deliver` is not called if nothing changed or anything failed. Any thread may call it. */
#ifdef __cplusplus
extern "C"
#endif
    __attribute__((visibility("default"))) void
    grapnel_bridge_optimize(grapnel_string graph, const grapnel_string* preserved, size_t count,
                            void (*deliver)(void* state, grapnel_string result), void* state);

#endif /* GRAPNEL_HOST_BRIDGE_BRIDGE_H_ */
