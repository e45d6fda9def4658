/* Built under several names and versions. Its pass says which of them it is. */
#include <string.h>

#include "grapnel/c/plugin.h"

#ifndef SHARED_NAME
#define SHARED_NAME "acme.pass"
#endif

static const grapnel_host* host;

static void Run(const void* state, grapnel_session* session, grapnel_graph graph) {
  (void)state;
  (void)graph;
  const char* text = NAME " " VERSION " ran";
  host->run->remark(session, 0, (grapnel_string){text, strlen(text)});
}

static const grapnel_pass kShared = {.size = sizeof(grapnel_pass),
                                     .scope = GRAPNEL_SCOPE_MODEL,
                                     .name = SHARED_NAME,
                                     .summary = "Other builds have it too.",
                                     .run = Run};
static const grapnel_pass kOwn = {.size = sizeof(grapnel_pass),
                                  .scope = GRAPNEL_SCOPE_MODEL,
                                  .name = NAME ".only_in_" VERSION,
                                  .summary = "Just this build has it.",
                                  .run = Run};
static const grapnel_pass* const kPasses[] = {&kShared, &kOwn};
static const grapnel_plugin kPlugin = {.size = sizeof(grapnel_plugin),
                                       .abi_needed = GRAPNEL_ABI(1, 0),
                                       .name = NAME,
                                       .version = VERSION,
                                       .passes = kPasses,
                                       .pass_count = 2};

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* table) {
  host = table;
  return &kPlugin;
}
