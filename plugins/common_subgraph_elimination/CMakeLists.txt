grapnel_add_bundled_plugin(common_subgraph_elimination
  attributes.cc common_subgraph_elimination.cc functions.cc nodes.cc)
