// Graphs, the model that holds them, and building new nodes.
#ifndef GRAPNEL_GRAPH_HPP_
#define GRAPNEL_GRAPH_HPP_

#include <string>

#include "grapnel/node.hpp"

namespace grapnel {

/// A snapshot of some nodes. A loop over it skips those that have been removed on the way.
class NodeRange {
 public:
  class Iterator {
   public:
    Iterator(const Node* at, const Node* end) : at_(at), end_(end) { SkipRemoved(); }
    Node operator*() const { return *at_; }
    Iterator& operator++() {
      ++at_;
      SkipRemoved();
      return *this;
    }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }

   private:
    void SkipRemoved() {
      while (at_ != end_ && !at_->alive()) ++at_;
    }
    const Node* at_;
    const Node* end_;
  };

  explicit NodeRange(std::vector<Node> nodes) : nodes_(std::move(nodes)) {}

  Iterator begin() const { return {nodes_.data(), nodes_.data() + nodes_.size()}; }
  Iterator end() const { return {nodes_.data() + nodes_.size(), nodes_.data() + nodes_.size()}; }
  bool empty() const { return begin() == end(); }
  /// The snapshot itself, to index or walk backwards.
  std::vector<Node> list() const { return nodes_; }

 private:
  std::vector<Node> nodes_;
};

/// The main graph or the body of a function, or none.
class Graph {
 public:
  Graph() = default;
  explicit Graph(grapnel_graph raw) : raw_(raw) {}

  explicit operator bool() const { return raw_ != 0; }
  grapnel_graph raw() const { return raw_; }
  friend auto operator<=>(Graph, Graph) = default;

  /// Each after its inputs, the back edges of loops aside.
  NodeRange Nodes() const {
    return NodeRange(internal::Fetch<Node, grapnel_node>(internal::host->graph->nodes, raw_));
  }
  /// The nodes with any of these ops, op by op and in order of creation. Never opaque ones.
  template <typename... Ops>
  NodeRange NodesWithOp(const Ops&... ops) const {
    std::vector<Node> all;
    for (const std::string_view op : {std::string_view(ops)...}) {
      const auto some = internal::Fetch<Node, grapnel_node>(internal::host->graph->nodes_with_op,
                                                            raw_, internal::ToC(op));
      all.insert(all.end(), some.begin(), some.end());
    }
    return NodeRange(std::move(all));
  }
  /// The nodes whose own op has any of these GRAPNEL_TRAIT_*, in order of creation.
  template <uint32_t kAbi = internal::kAbi11>
  NodeRange NodesWith(uint32_t traits) const {
    return NodeRange(
        internal::Fetch<Node, grapnel_node>(internal::Traits<kAbi>().nodes_with, raw_, traits));
  }
  Node Find(std::string_view name) const {
    return Node(internal::host->graph->find(internal::session, raw_, internal::ToC(name)));
  }

  /// Puts `value` in the place of the output of `node`, safely, or declines and returns false.
  /// `replace` in <grapnel/c/edit.h> says what that takes care of.
  bool Replace(Node node, Output value) const { return ReplaceOutputs(node, {value}); }
  /// The same for each output. One that nothing uses may be none, or be left off the end.
  bool ReplaceOutputs(Node node, List<Output> values) const {
    const auto raw = internal::RawList(values);
    return internal::host->edit->replace(internal::session, node.raw(), raw.data(), raw.size()) !=
           0;
  }

  /// A node with the marks of `like`, if given. Type and count attributes follow from the inputs.
  /// `Builder` is the short way.
  Node Add(std::string_view name, std::string_view op, List<Output> inputs,
           List<NamedAttr> attrs = {}, Node like = {}) const {
    return internal::WithSpec(name, op, like, inputs, attrs, [&](auto* spec) {
      return Node(internal::host->edit->add(internal::session, raw_, spec));
    });
  }
  /// A copy of a node of any graph, without its control inputs and with `attrs` changed.
  Node Copy(std::string_view name, Node original, List<Output> inputs,
            List<NamedAttr> attrs = {}) const {
    return Add(name, {}, inputs, attrs, original);
  }

  // As a function. The flags are those of <grapnel/c/model.h>.

  bool is_function() const { return raw_ > GRAPNEL_MAIN_GRAPH; }
  std::string_view name() const {
    return internal::FromC(model().function_name(internal::session, raw_));
  }
  bool alive() const { return Has(GRAPNEL_FUNCTION_ALIVE); }
  bool is_pinned() const { return Has(GRAPNEL_FUNCTION_PINNED); }
  bool is_opaque() const { return Has(GRAPNEL_FUNCTION_OPAQUE); }
  bool is_pure() const { return Has(GRAPNEL_FUNCTION_PURE); }
  bool has_gradient() const { return Has(GRAPNEL_FUNCTION_HAS_GRADIENT); }
  template <uint32_t kAbi = internal::kAbi11>
  bool is_marked_for_xla() const {
    internal::Require<kAbi>();
    return Has(GRAPNEL_FUNCTION_MARKED_FOR_XLA);
  }
  /// The `_Arg` and `_Retval` nodes, by their `index`. To change a signature, edit these.
  std::vector<Node> arguments() const { return ByIndex("_Arg"); }
  std::vector<Node> results() const { return ByIndex("_Retval"); }
  std::vector<NamedAttr> attrs() const {
    return internal::Fetch<NamedAttr, grapnel_named_attr>(model().function_attrs, raw_);
  }
  Attr attr(std::string_view name) const {
    for (const NamedAttr& entry : attrs()) {
      if (entry.name == name) return entry.value;
    }
    return {};
  }
  /// For model passes. None removes it.
  void SetAttr(std::string_view name, Attr value) const {
    model().set_function_attr(internal::session, raw_, internal::ToC(name), value.raw());
  }

 private:
  static const grapnel_model_api& model() { return *internal::host->model; }
  bool Has(uint32_t flag) const {
    return raw_ != 0 && (model().function_flags(internal::session, raw_) & flag) != 0;
  }
  std::vector<Node> ByIndex(std::string_view op) const {
    const std::vector<Node> nodes = NodesWithOp(op).list();
    std::vector<Node> ordered(nodes.size());
    for (const Node node : nodes) {
      const auto index = static_cast<size_t>(node.attr("index").integer());
      if (index < ordered.size()) ordered[index] = node;
    }
    return ordered;
  }

  grapnel_graph raw_ = 0;
};

/// The whole model. Any callback may make one and read it; only a model pass may edit it.
class Model {
 public:
  Graph main() const { return Graph(GRAPNEL_MAIN_GRAPH); }
  std::vector<Graph> functions() const {
    return internal::Fetch<Graph, grapnel_graph>(api().functions);
  }
  /// The main graph, then the functions.
  std::vector<Graph> graphs() const {
    std::vector<Graph> all = functions();
    all.insert(all.begin(), main());
    return all;
  }
  Graph FindFunction(std::string_view name) const {
    return Graph(api().find_function(internal::session, internal::ToC(name)));
  }

  /// The flags of <grapnel/c/model.h>.
  bool is_trainable() const { return Has(GRAPNEL_MODEL_TRAINABLE); }
  bool is_live() const { return Has(GRAPNEL_MODEL_LIVE); }
  /// What <grapnel/c/traits.h> says of an op that no node has yet.
  template <uint32_t kAbi = internal::kAbi11>
  bool OpHas(std::string_view op, uint32_t traits) const {
    return (internal::Traits<kAbi>().of_op(internal::session, internal::ToC(op)) & traits) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool OpAllows(std::string_view op, std::string_view attr, Attr value) const {
    return internal::Traits<kAbi>().allows(internal::session, internal::ToC(op),
                                           internal::ToC(attr), value.raw()) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool OpTakesRank(std::string_view op, int rank, size_t input = 0) const {
    const int most = internal::Traits<kAbi>().max_rank(internal::session, internal::ToC(op), input);
    return most < 0 || rank <= most;
  }
  /// The GraphDef version of the TensorFlow that wrote it, or 0.
  int producer() const { return api().producer(internal::session); }

  /// An empty function, or a copy of `original`. A suffix is added if the name is taken.
  Graph AddFunction(std::string_view name, Graph original = {}) const {
    return Graph(api().add_function(internal::session, internal::ToC(name), original.raw()));
  }
  void RemoveFunction(Graph function) const {
    api().remove_function(internal::session, function.raw());
  }

  /// The nodes of one GRAPNEL_ENTRY_*.
  std::vector<Node> EntryPoints(int32_t entry) const {
    return internal::Fetch<Node, grapnel_node>(api().entry_points, entry);
  }
  /// Drops GRAPNEL_PART_*, so that what only they name is no longer kept.
  void Detach(uint32_t parts) const { api().detach(internal::session, parts); }
  bool has_checkpoint() const { return Has(GRAPNEL_MODEL_HAS_CHECKPOINT); }
  /// The bytes of a tensor of the checkpoint, without reading it, or -1 if it cannot be read.
  int64_t CheckpointSize(std::string_view key) const {
    return api().checkpoint_size(internal::session, internal::ToC(key));
  }
  /// None if that fails, and then the pass does too.
  Tensor ReadCheckpoint(std::string_view key) const {
    return Tensor(api().checkpoint_tensor(internal::session, internal::ToC(key)));
  }

  /// Whether it has all of these GRAPNEL_MODEL_* flags.
  template <uint32_t kAbi = internal::kAbi11>
  bool has_flags(uint32_t flags) const {
    internal::Require<kAbi>();
    return (api().flags(internal::session) & flags) == flags;
  }
  /// The bytes of the value that a variable is loaded with, or -1 if no checkpoint holds that.
  template <uint32_t kAbi = internal::kAbi11>
  int64_t VariableSize(Node variable) const {
    internal::Require<kAbi>();
    return api().variable_size(internal::session, variable.raw());
  }
  /// None if that fails, and then the pass does too.
  template <uint32_t kAbi = internal::kAbi11>
  Tensor ReadVariable(Node variable) const {
    internal::Require<kAbi>();
    return Tensor(api().variable_value(internal::session, variable.raw()));
  }
  /// Puts another value of the same type and shape into the checkpoint that is written.
  template <uint32_t kAbi = internal::kAbi11>
  void ReplaceVariable(Node variable, Tensor value) const {
    internal::Require<kAbi>();
    api().set_variable_value(internal::session, variable.raw(), value.raw());
  }
  /// The size up to which values of variables may fill a file that must stay within `max_bytes`.
  template <uint32_t kAbi = internal::kAbi11>
  int64_t LimitFile(int64_t max_bytes) const {
    internal::Require<kAbi>();
    return api().limit_file(internal::session, max_bytes);
  }
  /// How far the results now lie from those of the file, as a share of their norms. It runs the
  /// model, and gives nothing if that cannot be done.
  template <uint32_t kAbi = internal::kAbi11>
  std::optional<double> ResultError() const {
    internal::Require<kAbi>();
    const double error = api().result_error(internal::session);
    return error < 0 ? std::nullopt : std::optional(error);
  }
  /// What OUT's user calls a tensor or a signature's key. Passes go on seeing `name`.
  template <uint32_t kAbi = internal::kAbi11>
  void Rename(std::string_view name, std::string_view new_name) const {
    internal::Require<kAbi>();
    api().rename(internal::session, internal::ToC(name), internal::ToC(new_name));
  }

 private:
  static const grapnel_model_api& api() { return *internal::host->model; }
  static bool Has(uint32_t flag) { return (api().flags(internal::session) & flag) != 0; }
};

/// Adds nodes that will stand in for `node`: on its device, in its cluster, and named after it.
class Builder {
 public:
  explicit Builder(Node node) : node_(node) {}

  Node Op(std::string_view op, List<Output> inputs, List<NamedAttr> attrs = {}) const {
    return node_.graph().Add(Name(op), op, inputs, attrs, node_);
  }
  Node Const(Tensor value) const {
    const Attr type = value ? Attr::Type(value.type()) : Attr();
    return Op("Const", {}, {{"dtype", type}, {"value", Attr::Of(value)}});
  }
  /// An int32 vector.
  Node Ints(List<int64_t> values) const {
    return Const(Tensor::Ints(DType::kInt32, {static_cast<int64_t>(values.size())}, values));
  }
  /// A copy of `original` that reads `inputs`, without its control inputs and with `attrs` changed.
  Node Copy(Node original, List<Output> inputs, List<NamedAttr> attrs = {}) const {
    return node_.graph().Copy(Name(original.op()), original, inputs, attrs);
  }

 private:
  std::string Name(std::string_view op) const {
    return std::string(node_.name()).append("/").append(op);
  }

  Node node_;
};

/// Edits that are undone when this goes out of scope, unless they are kept.
class Trial {
 public:
  Trial() { internal::host->edit->begin_trial(internal::session); }
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() { internal::host->edit->end_trial(internal::session, keep_); }

  void Keep() { keep_ = true; }

 private:
  bool keep_ = false;
};

inline Graph Node::graph() const { return Graph(static_cast<grapnel_graph>(raw_ >> 32)); }

inline std::vector<Graph> Node::callees() const {
  return internal::Fetch<Graph, grapnel_graph>(internal::host->model->callees, raw_);
}

}  // namespace grapnel

#endif  // GRAPNEL_GRAPH_HPP_
