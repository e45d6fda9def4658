// The edits that a pass asks for, with the rules that keep them safe. <grapnel/c/edit.h> says what
// each promises.
#ifndef GRAPNEL_HOST_GRAPH_EDITOR_H_
#define GRAPNEL_HOST_GRAPH_EDITOR_H_

#include "host/graph/structure.h"

namespace grapnel::host {

struct NodeSpec {
  std::string_view name;
  // Empty for a copy of `like`.
  Symbol op;
  // Read before anything is added.
  const Node* like = nullptr;
  absl::InlinedVector<Output, 4> inputs;
  // A null value removes the attribute from a copy.
  absl::InlinedVector<Attr, 4> attrs;
};

// Lives for one call of one pass, within an open transaction.
class Editor {
 public:
  explicit Editor(Structure& structure);

  absl::StatusOr<NodeId> Add(Graph& graph, const NodeSpec& spec);
  absl::Status Mutate(Graph& graph, NodeId id, const NodeSpec& spec);
  void SetInput(Graph& graph, NodeId id, uint32_t slot, Output source);
  void SetInputs(Graph& graph, NodeId id, std::span<const Output> sources);
  void SetAttr(Graph& graph, NodeId id, Symbol name, AttrPtr value);
  NodeId Anchor(Graph& graph, Output output);
  bool Replace(Graph& graph, NodeId id, std::span<const Output> values);
  Graph& AddFunction(std::string_view name, const Graph* original);

  // When the pass has returned: drops the pure nodes that it added and nothing reads, and mends
  // the colocation groups whose named member it removed. Returns whether any change is left.
  bool Finish();

  // For the steps of Replace.
  Structure& structure() const { return structure_; }
  // Whether this pass added it.
  bool IsNew(const Graph& graph, NodeId id);
  bool FinishesIncrementally(const Node& node);
  bool NeedsAnchor(const Node& source);
  // Removes those that are pure and unread, then their inputs likewise, from id `first` on.
  void RemoveIfUnread(Graph& graph, std::vector<NodeId> candidates, NodeId first = 0);

 private:
  std::string_view UniqueName(const Graph& graph, std::string_view wanted);
  void Complete(const OpSignature& signature, const DTypes& inputs, Attrs& attrs, bool overwrite);
  void Inherit(const Node& like, NodeData& node);
  absl::Status FillAttrs(const Graph& graph, const NodeSpec& spec, NodeData& node);
  void Rewrite(Graph& graph, NodeId id, Symbol op, Attrs attrs, std::span<const Output> inputs);
  void TieConstants(Graph& graph, NodeId id);

  Structure& structure_;
  Model& model_;
  // For each graph that the pass has added to, the first id that it added.
  absl::flat_hash_map<GraphId, NodeId> first_new_;
  // The last suffix given to each name, so that many nodes of one name take linear time.
  absl::flat_hash_map<std::pair<GraphId, std::string>, uint32_t> suffixes_;
  // The last anchor found for each output, since a Switch may have very many readers.
  std::map<std::pair<GraphId, Output>, NodeId> anchors_;
  // The attributes that the host worked out. A pass may hold one that its node has since lost.
  std::vector<AttrPtr> derived_attrs_;
};

inline bool IsBareConstant(const Node& node) {
  return node.role() == Role::kConst && node.edges.empty();
}

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_EDITOR_H_
