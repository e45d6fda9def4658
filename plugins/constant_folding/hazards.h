// Two ways in which a constant differs from the tensor that TensorFlow would have computed.
#ifndef PLUGINS_CONSTANT_FOLDING_HAZARDS_H_
#define PLUGINS_CONSTANT_FOLDING_HAZARDS_H_

#include <grapnel/graph.hpp>
#include <set>

namespace grapnel::folding {

/// The nodes whose buffer an in-place op may write to. A computed tensor is fresh in every run,
/// while a constant would keep what the last run wrote.
class Overwritten {
 public:
  explicit Overwritten(Graph graph);

  bool Contains(Node node) const { return nodes_.contains(node); }

 private:
  std::set<Node> nodes_;
};

/// Whether `node` does arithmetic that reads or makes a denormal. TensorFlow flushes those to zero
/// on its own threads and not on the caller's, so no one value is right.
bool MeetsDenormals(Node node, List<Tensor> inputs, List<Tensor> outputs);

}  // namespace grapnel::folding

#endif  // PLUGINS_CONSTANT_FOLDING_HAZARDS_H_
