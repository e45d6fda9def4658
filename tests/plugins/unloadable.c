/* A library that dies while it is loaded, or one that needs an ABI from the future. */
#include <grapnel/c/plugin.h>
#include <stdlib.h>

#ifdef DIES
__attribute__((constructor)) static void Die(void) { abort(); }
#endif

const grapnel_plugin* grapnel_plugin_entry(const grapnel_host* host) {
  static const grapnel_plugin kPlugin = {sizeof(grapnel_plugin), GRAPNEL_ABI(1, 99), "future", "1"};
  (void)host;
  return &kPlugin;
}
