// The main graph or a function: nodes in an array, with use lists and an index by name and by op.
#ifndef GRAPNEL_HOST_GRAPH_GRAPH_H_
#define GRAPNEL_HOST_GRAPH_GRAPH_H_

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "host/graph/node.h"
#include "host/values/huge_pages.h"

namespace grapnel::host {

class Model;

// What the journal saves of a graph, its nodes aside.
struct GraphData {
  // Empty for the main graph.
  Symbol name;
  // For the main graph, the model's side files.
  Attrs attrs;
  // The FunctionDef that it or its original was read from, for the fields that grapnel passes on.
  std::string_view proto;
  bool alive = false;
  bool is_pinned = false;
  bool is_opaque = false;
  bool has_gradient = false;
  // For the main graph: the GRAPNEL_PART_* of the model that a pass has let go of.
  uint32_t detached_parts = 0;
};

// Every edit is journaled, and keeps the indices right. None checks that the graph stays valid:
// that is for the verifier. A reference to a node holds until the next Add.
class Graph {
 public:
  Graph(Model& model, GraphId id);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Model& model() const { return model_; }
  GraphId id() const { return id_; }
  bool is_function() const { return id_ != kMainGraph; }
  const GraphData& data() const { return data_; }
  // The stamp of the last edit.
  uint32_t revision() const { return revision_; }

  const Node& operator[](NodeId id) const { return nodes_[id]; }
  // Ids run up to here, removed nodes included.
  NodeId capacity() const { return static_cast<NodeId>(nodes_.size()); }
  // The nodes that a file would hold.
  size_t node_count() const { return node_count_; }
  bool IsInFile(NodeId id) const { return IsCounted(nodes_[id]); }
  DType TypeOf(Output output) const { return nodes_[output.node].output_type(output.port); }
  // These three stay true once they have been.
  bool has_colocation() const { return has_colocation_; }
  bool has_marks() const { return has_marks_; }
  bool has_several_devices() const { return has_several_devices_; }

  NodeId Find(std::string_view name) const;
  // In order of creation, without opaque nodes. Valid until the next edit.
  std::span<const NodeId> WithOp(Symbol op) const;
  // Those whose op has any of these GRAPNEL_TRAIT_*, likewise.
  std::vector<NodeId> WithTraits(uint32_t traits) const;
  // The _Arg and _Retval nodes, by their index.
  std::vector<NodeId> Arguments() const;
  std::vector<NodeId> Results() const;
  bool HasControl(NodeId reader, NodeId source) const { return FindControl(reader, source) >= 0; }
  // Whether this edge into `reader` closes a Switch/Merge loop.
  bool IsBackEdge(const Node& reader, Output edge) const {
    return reader.role() == Role::kMerge && nodes_[edge.node].role() == Role::kNextIteration;
  }

  void Reserve(size_t nodes);
  // The name must be free, and stay in memory as long as the model does.
  NodeId Add(NodeData data);
  void Remove(NodeId id);
  void Rename(NodeId id, std::string_view name);
  void SetInput(NodeId id, uint32_t slot, Output source);
  void SetEdges(NodeId id, std::span<const Edge> edges, uint32_t input_count);
  // Adding one that is there, or removing one that is not, is no edit.
  void AddControl(NodeId id, NodeId source);
  void RemoveControl(NodeId id, NodeId source);
  // For anything but the name, the edges and `alive`.
  template <typename Change>
  void Edit(NodeId id, Change change) {
    Touch(id);
    node_count_ -= IsCounted(nodes_[id]);
    change(static_cast<NodeData&>(nodes_[id]));
    Derive(id);
  }
  void SetData(GraphData data);

  // Puts nodes into the given states at once, which is how edits are undone and replayed. Of two
  // states for one node the later holds. False if two live nodes then share a name.
  bool Assign(std::span<std::pair<NodeId, NodeData>> states);
  // Adds removed nodes, or drops removed nodes that nothing reads, at the end.
  void Resize(NodeId capacity);
  // Frees the attributes of a removed node, once no undo can bring it back.
  void Release(NodeId id) { nodes_[id].attrs = {}; }

 private:
  // Eight bytes a node, and rehashing does not visit the nodes. An entry outlives its node's name,
  // since erasing it would cost a cache miss, and a look-up checks the node anyway.
  struct NameEntry {
    uint32_t hash;
    NodeId id;
  };
  struct NameKey {
    explicit NameKey(std::string_view name);
    uint32_t hash;
    std::string_view name;
  };
  struct NameLookup {
    using is_transparent = void;
    template <typename Key>
    size_t operator()(const Key& key) const {
      return absl::Hash<uint32_t>()(key.hash);
    }
    bool operator()(NameEntry a, NameEntry b) const { return a.id == b.id && a.hash == b.hash; }
    bool operator()(NameEntry a, const NameKey& b) const {
      return a.hash == b.hash && a.id < nodes->size() && (*nodes)[a.id].alive &&
             (*nodes)[a.id].name == b.name;
    }
    const LargeVector<Node>* nodes;
  };
  struct OpIndex {
    std::vector<NodeId> ids;
    uint32_t cleaned_at = 0;
    // All that any of them has had.
    uint32_t traits = 0;
  };

  void Touch(NodeId id);
  void Derive(NodeId id);
  bool IsCounted(const Node& node) const;
  void IndexName(NodeId id);
  void Link(NodeId id, uint32_t slot);
  void Unlink(NodeId id, uint32_t slot);
  void LinkAll(NodeId id);
  void UnlinkAll(NodeId id);
  int64_t FindControl(NodeId reader, NodeId source) const;
  std::vector<NodeId> ByIndex(Symbol op) const;

  Model& model_;
  GraphId id_;
  GraphData data_;
  LargeVector<Node> nodes_;
  absl::flat_hash_set<NameEntry, NameLookup, NameLookup, HugePageAllocator<NameEntry>> names_;
  // May hold nodes that have since changed. WithOp drops them.
  mutable absl::flat_hash_map<Symbol, OpIndex> by_op_;
  size_t node_count_ = 0;
  uint32_t revision_ = 0;
  // All that any node has had.
  uint32_t traits_ = 0;
  std::optional<Symbol> first_device_;
  bool has_colocation_ = false;
  bool has_marks_ = false;
  bool has_several_devices_ = false;
};

// Whether it is an argument or a result of the function `graph`.
inline bool IsSignature(const Graph& graph, const NodeData& node) {
  return graph.is_function() && (node.op == "_Arg" || node.op == "_Retval");
}

// Calls `use` with the name of each function that the node names.
template <typename Use>
void ForEachCallee(const Node& node, Use use) {
  if (!node.calls_functions) return;
  use(node.op);
  for (const Attr& attr : node.attrs) {
    for (const Symbol callee : attr.value->callees()) use(callee);
  }
}

// `node "name" (Op)`, and in which function, for messages.
std::string Describe(const Graph& graph, NodeId id);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_GRAPH_GRAPH_H_
