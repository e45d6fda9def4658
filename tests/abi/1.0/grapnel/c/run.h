/* A pass's line to its user: options in, counters and messages out. */
#ifndef GRAPNEL_C_RUN_H_
#define GRAPNEL_C_RUN_H_

#include "grapnel/c/base.h"

enum {
  GRAPNEL_OPTION_BOOL = 1,  /* `integer` */
  GRAPNEL_OPTION_INT = 2,   /* `integer` */
  GRAPNEL_OPTION_FLOAT = 3, /* `real` */
  GRAPNEL_OPTION_STRING = 4 /* `text` */
};

typedef struct grapnel_option_value {
  int64_t integer;
  double real;
  grapnel_string text;
} grapnel_option_value;

typedef struct grapnel_run_api {
  uint32_t size;

  /* The value of the pass's option with this index in its descriptor. */
  grapnel_option_value (*option)(grapnel_session*, size_t index);
  /* --memory-limit in bytes, or 0. */
  int64_t (*memory_limit)(grapnel_session*);

  void (*count)(grapnel_session*, grapnel_string counter, int64_t amount);
  /* Why the pass left `node` alone, for the report and --explain. `node` may be 0. */
  void (*remark)(grapnel_session*, grapnel_node node, grapnel_string text);
  /* Something that the user must hear of. */
  void (*warn)(grapnel_session*, grapnel_string text);
  /* Fails the callback, of whatever kind, when it returns. A pass's edits are undone. */
  void (*fail)(grapnel_session*, grapnel_string reason);
} grapnel_run_api;

#endif /* GRAPNEL_C_RUN_H_ */
