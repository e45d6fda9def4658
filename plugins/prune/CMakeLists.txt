grapnel_add_bundled_plugin(prune prune.cc)
