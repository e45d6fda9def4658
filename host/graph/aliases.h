// The alias analysis: which tensors may share a buffer, and which buffers may change.
//
// An output may share the buffer of any input, unless its op is `fresh`. That is harmless until
// something writes to a buffer, which two kinds of op do: those that take a reference variable, and
// those that overwrite an input. An Identity of a reference variable copies nothing and shows each
// later update, which is why old graphs keep a value with `read * 1`. A resource variable is copied
// when it is written while shared, so no update shows through; but it keeps the buffer that it is
// given, as a queue does, and hands it to its readers.
//
// TensorFlow's kernels may not write to an input that is no reference, so an op is taken to do so
// only if its signature says it.
#ifndef GRAPNEL_HOST_GRAPH_ALIASES_H_
#define GRAPNEL_HOST_GRAPH_ALIASES_H_

#include "host/graph/model.h"

namespace grapnel::host {

// Where it is not sure, it says that they may.
class Aliases {
 public:
  explicit Aliases(const Model& model) : model_(model) {}

  // Between passes. What a pass does to calls and to variables is not seen until then.
  void Forget() { hazards_.reset(); }

  // As <grapnel/c/traits.h> defines them.
  bool MayAlias(const Graph& graph, Output a, Output b) const;
  bool MayChange(const Graph& graph, Output tensor);
  // Whether any buffer of the model may.
  bool MayAnyChange() { return FindHazards().exist; }

 private:
  struct Hazards {
    bool exist = false;
    bool has_references = false;
    // Some call is handed such a buffer, so any argument and any result of a call may be one.
    bool reach_functions = false;
    // Some op may store one, in a variable or a queue, so whatever is read from state may be one.
    bool reach_state = false;
  };

  const Hazards& FindHazards();

  const Model& model_;
  std::optional<Hazards> hazards_;
};

// The first tensor of the chain of views that ends in `tensor`. They are sure to share a buffer.
Output ViewedTensor(const Graph& graph, Output tensor);

// Whether the node may write to the buffer of this input.
bool ChangesInput(const Graph& graph, const Node& node, size_t slot);

// Sets `is_overwritten` on every node whose output an in-place op may get: all that is upstream of
// the op, through calls and state too, up to and with the first that is fresh.
void MarkOverwrittenBuffers(Model& model);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_ALIASES_H_
