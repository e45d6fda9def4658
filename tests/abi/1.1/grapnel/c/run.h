/* A pass's line to its user: options in, counters and messages out. */
#ifndef GRAPNEL_C_RUN_H_
#define GRAPNEL_C_RUN_H_

#include "grapnel/c/base.h"

enum {
  GRAPNEL_OPTION_BOOL = 1,   /* `integer` */
  GRAPNEL_OPTION_INT = 2,    /* `integer` */
  GRAPNEL_OPTION_FLOAT = 3,  /* `real` */
  GRAPNEL_OPTION_STRING = 4, /* `text` */
  /* Since ABI 1.1. */
  GRAPNEL_OPTION_ENUM = 5, /* `integer` is the index among the choices, and `text` the word. */
  GRAPNEL_OPTION_PATH =
      6, /* `text`. One that the user gives is made absolute, and may not exist. */
  /* Added to one of the above, for a list of such items. */
  GRAPNEL_OPTION_LIST = 1 << 8
};

/* Of a finding. An error fails the command once the pipeline has run. Since ABI 1.1. */
enum { GRAPNEL_SEVERITY_NOTE = 1, GRAPNEL_SEVERITY_WARNING = 2, GRAPNEL_SEVERITY_ERROR = 3 };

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

  /* Since ABI 1.1. */

  /* The items of an option that is a list. */
  size_t (*option_items)(grapnel_session*, size_t index, grapnel_option_value* out,
                         size_t capacity);
  /* What a lint pass found. `rule` names the kind of finding for tools. `node` may be 0. */
  void (*report)(grapnel_session*, int32_t severity, grapnel_string rule, grapnel_node node,
                 grapnel_string text);
  /* A file that is written with the model or not at all: into `assets` of a SavedModel, else into
   * the folder OUT.assets. It is an edit, and is undone as others are. The name is made of letters,
   * digits and _.- and takes the place of a file of that name. */
  void (*set_side_file)(grapnel_session*, grapnel_string name, grapnel_string content);

  /* As `fail`, where the cause lies in the user's model and not in the plugin. No copy of
   * the model is saved to reproduce it. */
  void (*refuse)(grapnel_session*, grapnel_string reason);
} grapnel_run_api;

#endif /* GRAPNEL_C_RUN_H_ */
