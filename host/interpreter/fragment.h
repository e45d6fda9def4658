// The pieces of two graphs that give a pair of tensors from tensors that the graphs share.
#ifndef GRAPNEL_HOST_INTERPRETER_FRAGMENT_H_
#define GRAPNEL_HOST_INTERPRETER_FRAGMENT_H_

#include "host/interpreter/pairing.h"

namespace grapnel::host {

// What the graphs share is run once, in the graph from before, and its values are handed to the
// new nodes. So only this edit can make the two differ.
struct Fragment {
  // Cuts at the nearest shared tensors, and then `widening` nodes further up.
  static absl::StatusOr<Fragment> Cut(const Pairing& pairing, TensorPair pair, int widening);

  struct Leaf {
    Output tensor;
    DType type;
  };

  TensorPair pair;
  // In the graph from before.
  std::vector<Leaf> leaves;
  NodeSet old_nodes;
  NodeSet new_nodes;
  // What the new nodes read, each with its equal.
  std::vector<TensorPair> handed;
  // Whether a wider cut would hold more nodes.
  bool may_widen = false;
  // Not empty if the leaves may be tied in a way that a rule can know and the cut does not show.
  // Then a difference proves nothing.
  std::string doubt;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_FRAGMENT_H_
