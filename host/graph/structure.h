// What follows from a model's edges alone: order, loop frames, guards, effects and aliases.
#ifndef GRAPNEL_HOST_GRAPH_STRUCTURE_H_
#define GRAPNEL_HOST_GRAPH_STRUCTURE_H_

#include <map>

#include "host/graph/aliases.h"
#include "host/graph/order.h"

namespace grapnel::host {

using FrameId = uint32_t;
inline constexpr FrameId kRootFrame = 0;

// Answers are cached. A node is looked at again when it has been edited; what lies downstream of
// it only after Refresh. That is safe within a pass: an edit that keeps the meaning neither moves
// other nodes into a loop nor puts them behind an effect.
class Structure {
 public:
  explicit Structure(Model& model) : model_(model), aliases_(model) {}

  Model& model() const { return model_; }
  void Refresh();

  // Always current.
  const Order& OrderOf(const Graph& graph);

  // As <grapnel/c/graph.h> defines them.
  bool IsGuarded(const Graph& graph, NodeId id) { return PlaceOf(graph, id).guarded; }
  FrameId FrameOf(const Graph& graph, NodeId id) { return PlaceOf(graph, id).frame; }
  bool IsPure(const Node& node);
  bool IsPure(const Graph& function);
  // As <grapnel/c/traits.h> defines them.
  uint32_t TraitsOf(const Node& node);
  bool IsCompiled(const Graph& graph, const Node& node);
  Aliases& aliases() { return aliases_; }

  FrameId ParentOf(FrameId frame) const { return parents_[frame]; }

 private:
  struct Place {
    uint32_t stamp = 0;
    FrameId frame : 31 = kRootFrame;
    bool guarded : 1 = true;
  };
  struct PerGraph {
    std::optional<Order> order;
    uint32_t order_revision = 0;
    std::vector<Place> places;
  };

  PerGraph& CacheOf(const Graph& graph);
  Place PlaceOf(const Graph& graph, NodeId id);
  FrameId InnerFrame(FrameId parent, std::string_view name);
  bool HasEffects(const Node& node);
  uint32_t EffectsOf(const Graph& function);
  void FindEffects();
  void FindCompiledFunctions();

  Model& model_;
  uint32_t refreshed_at_ = 0;
  std::deque<PerGraph> graphs_;
  std::vector<FrameId> parents_ = {kRootFrame};
  std::map<std::pair<FrameId, std::string>, FrameId> frames_;
  Aliases aliases_;
  // By graph. Empty until they are needed, and short of functions that were added since.
  std::vector<uint32_t> effects_;
  std::vector<bool> compiled_;
};

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_STRUCTURE_H_
