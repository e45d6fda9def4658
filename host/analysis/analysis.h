// All that is derived from a model, worked out when it is first asked for and kept until an edit.
#ifndef GRAPNEL_HOST_ANALYSIS_ANALYSIS_H_
#define GRAPNEL_HOST_ANALYSIS_ANALYSIS_H_

#include "host/analysis/device.h"
#include "host/analysis/inference.h"
#include "host/graph/structure.h"

namespace grapnel::host {

// Calls that nest deeper than this are not followed: their shapes and costs are unknown.
inline constexpr int kMaxCallDepth = 48;

class Analysis {
 public:
  Analysis(Model& model, const Registry& registry, InvokeHandler invoke,
           std::vector<const Handler*> cost_handlers, Machine machine);
  // Of another model, with the same handlers and devices.
  Analysis(Model& model, const Analysis& like);

  Model& model() const { return structure_.model(); }
  Structure& structure() { return structure_; }
  FactsPool& facts() { return facts_; }
  Handlers& handlers() { return handlers_; }
  const Machine& machine() const { return machine_; }

  // Between passes: takes in the edits made since the last call.
  void Refresh();
  // After an undo, which may have taken away nodes and functions that the caches know.
  void Forget();

  // The facts that hold for `graph` however the model runs it. A function's arguments are what all
  // its callers pass, or unknown if it has a caller that inference does not see.
  Inference& ShapesOf(const Graph& graph);
  // The facts of `graph` while the main graph runs it. A loader may also call a saved function with
  // other arguments, so these serve predictions, and no rewrite may rest on them.
  Inference& ShapesInRun(const Graph& graph);

  // The facts of a function for one list of arguments. Null past the limits on depth and work.
  Inference* Instantiate(const Graph& function, FactsList arguments);

 private:
  // Whose arguments a function's view stands for.
  enum class Callers : uint8_t { kAll, kInRun };
  struct View {
    std::unique_ptr<Inference> inference;
    bool is_current = false;
  };
  struct Instance {
    std::unique_ptr<Inference> inference;
    uint32_t revision = 0;
  };
  struct Caller {
    GraphId graph;
    NodeId node;
  };

  Inference& ViewOf(const Graph& graph, Callers callers);
  FactsList JoinedArguments(const Graph& function, Callers callers);
  void FindCallers();
  uint32_t FunctionsRevision() const;
  void Update(Inference& inference);

  Structure structure_;
  FactsPool facts_;
  Handlers handlers_;
  Machine machine_;
  uint32_t refreshed_at_ = 0;
  uint32_t functions_revision_ = 0;
  std::map<GraphId, View> views_;
  std::map<GraphId, View> views_in_run_;
  std::map<std::pair<GraphId, FactsList>, Instance> instances_;
  // By callee. Empty until it is needed.
  std::vector<std::vector<Caller>> callers_;
  // How many transactions were open when they were found.
  size_t callers_found_within_ = 0;
  // The main graph and all that it calls. Found with `callers_`.
  absl::flat_hash_set<GraphId> in_run_;
  // Being inferred. A call back into one is not followed: both would mint the same symbols.
  absl::flat_hash_set<GraphId> open_;
  size_t instantiated_nodes_ = 0;
  int depth_ = 0;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_ANALYSIS_ANALYSIS_H_
