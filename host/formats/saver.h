// What the restore ops of a graph say: which tensor of a checkpoint goes into which variable.
#ifndef GRAPNEL_HOST_FORMATS_SAVER_H_
#define GRAPNEL_HOST_FORMATS_SAVER_H_

#include <map>
#include <set>

#include "host/graph/model.h"

namespace grapnel::host {

inline bool IsVariable(const Node& node) { return node.alive && node.has(GRAPNEL_TRAIT_VARIABLE); }

// Its container and its name. Nodes with equal ones stand for one variable.
using VariableName = std::pair<std::string, std::string>;
VariableName VariableNameOf(const Node& variable);

// Where in a checkpoint a value lies.
struct SavedPlace {
  std::string key;
  // As TensorSlice::Parse takes it.
  std::string slice;
  // The saver gives it the shape of the variable.
  bool is_reshaped = false;

  friend bool operator==(const SavedPlace&, const SavedPlace&) = default;
};

struct Restoration {
  const Graph* graph;
  NodeId variable;
  SavedPlace place;
};

// Follows each restored tensor to its assignment, through calls, in the order of the nodes. It
// takes what the saver's restore op needs, or without one every saver that the graph holds.
std::vector<Restoration> FindRestorations(const Model& model);
// No node unless a SaverDef that is not detached names one.
NodeId RestoreOpOf(const Model& model);

// Every key that the saver's restore op reads, and as what. Nothing if that is not certain.
std::optional<std::map<std::string, DType>> KeysRestored(const Model& model);

// The function that a plain call runs on its inputs, else null.
const Graph* PlainCallee(const Model& model, const Node& node);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_FORMATS_SAVER_H_
