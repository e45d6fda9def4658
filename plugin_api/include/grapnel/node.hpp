// Nodes and their outputs. Both are small handles: pass them by value.
#ifndef GRAPNEL_NODE_HPP_
#define GRAPNEL_NODE_HPP_

#include <compare>

#include "grapnel/attr.hpp"

namespace grapnel {

class Graph;
class Output;
struct Use;

/// A node, or none. None has an empty op and no flags, so a match can test it with `is`.
class Node {
 public:
  Node() = default;
  explicit Node(grapnel_node raw) : raw_(raw) {}

  explicit operator bool() const { return raw_ != 0; }
  grapnel_node raw() const { return raw_; }
  /// Dense within its graph, and in order of creation.
  uint32_t index() const { return static_cast<uint32_t>(raw_); }
  friend auto operator<=>(Node, Node) = default;

  Graph graph() const;
  std::string_view name() const { return internal::FromC(Ask(api().name)); }
  std::string_view op() const { return raw_ != 0 ? internal::FromC(Ask(api().op)) : ""; }
  std::string_view device() const { return internal::FromC(Ask(api().device)); }
  /// Whether it is alive, fits its signature, and has one of these ops.
  template <typename... Ops>
  bool is(const Ops&... ops) const {
    const std::string_view own = op();
    return ((own == ops) || ...) && alive() && !is_opaque();
  }

  /// The flags of <grapnel/c/graph.h>, which says what each means.
  bool alive() const { return Has(GRAPNEL_NODE_ALIVE); }
  bool is_kept() const { return Has(GRAPNEL_NODE_KEPT); }
  bool is_pinned() const { return Has(GRAPNEL_NODE_PINNED); }
  bool is_pure() const { return Has(GRAPNEL_NODE_PURE); }
  bool is_stateful() const { return Has(GRAPNEL_NODE_STATEFUL); }
  bool is_commutative() const { return Has(GRAPNEL_NODE_COMMUTATIVE); }
  bool is_opaque() const { return Has(GRAPNEL_NODE_OPAQUE); }
  bool is_control_flow() const { return Has(GRAPNEL_NODE_CONTROL_FLOW); }
  bool is_protected() const { return Has(GRAPNEL_NODE_PROTECTED); }
  bool is_control_output() const { return Has(GRAPNEL_NODE_CONTROL_OUTPUT); }
  bool calls_functions() const { return Has(GRAPNEL_NODE_CALLS); }
  bool is_guarded() const { return Ask(api().is_guarded) != 0; }
  uint32_t frame() const { return Ask(api().frame); }

  /// The questions of <grapnel/c/traits.h>. `has` takes any of several GRAPNEL_TRAIT_*.
  template <uint32_t kAbi = internal::kAbi11>
  bool has(uint32_t traits) const {
    return raw_ != 0 && (Ask(internal::Traits<kAbi>().of_node) & traits) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool changes_input(size_t slot) const {
    return Ask(internal::Traits<kAbi>().changes_input, slot) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool is_supported() const {
    return Ask(internal::Traits<kAbi>().is_supported) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool is_compiled() const {
    return Ask(internal::Traits<kAbi>().is_compiled) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool is_in_cluster() const {
    return !shares_cluster<kAbi>(Node());
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool shares_cluster(Node other) const {
    return Ask(internal::Traits<kAbi>().share_cluster, other.raw_) != 0;
  }

  /// Whether other nodes may take its place, or it may be given another op. Whether it is pure is
  /// another question. `waived` holds the GRAPNEL_OBSTACLE_* that the edit at hand can live with.
  template <uint32_t kAbi = internal::kAbi11>
  bool is_rewritable(uint32_t waived = GRAPNEL_OBSTACLE_KEPT) const {
    return alive() && (Ask(internal::Traits<kAbi>().obstacles) & ~waived) == 0;
  }
  /// The same, and nothing outside needs its name.
  template <uint32_t kAbi = internal::kAbi11>
  bool is_removable() const {
    return is_rewritable<kAbi>(0);
  }
  /// For a remark. Empty if it is rewritable.
  template <uint32_t kAbi = internal::kAbi11>
  std::string_view why_not_rewritable(uint32_t waived = GRAPNEL_OBSTACLE_KEPT) const {
    const grapnel_traits_api& traits = internal::Traits<kAbi>();
    return internal::FromC(traits.explain(Ask(traits.obstacles) & ~waived));
  }

  size_t input_count() const { return Ask(api().input_count); }
  Output input(size_t slot) const;
  std::vector<Output> inputs() const;
  std::vector<Node> control_inputs() const {
    return internal::Fetch<Node, grapnel_node>(api().control_inputs, raw_);
  }
  bool has_control_inputs() const { return Ask(api().control_inputs, nullptr, size_t{0}) != 0; }

  size_t output_count() const { return Ask(api().output_count); }
  Output output(size_t port = 0) const;
  std::vector<Output> outputs() const;
  /// The data edges that leave any output.
  std::vector<Use> uses() const;
  size_t use_count() const { return Ask(api().uses, GRAPNEL_ANY_OUTPUT, nullptr, size_t{0}); }
  /// The nodes that have this one as a control input.
  std::vector<Node> control_readers() const;
  size_t control_reader_count() const {
    return Ask(api().uses, GRAPNEL_CONTROL, nullptr, size_t{0});
  }

  /// The attribute, else its op's default, else none.
  Attr attr(std::string_view name) const { return Attr(Ask(api().attr, internal::ToC(name), 1)); }
  /// The attribute only if the node carries it. Copy these to a new node, so that what was absent
  /// stays absent.
  Attr own_attr(std::string_view name) const {
    return Attr(Ask(api().attr, internal::ToC(name), 0));
  }
  /// Sorted by name.
  std::vector<NamedAttr> attrs() const { return Attrs(1); }
  std::vector<NamedAttr> own_attrs() const { return Attrs(0); }
  /// The functions that it names, at any depth of its attributes.
  std::vector<Graph> callees() const;

  // Direct edits, for which the caller answers. Prefer Graph::Replace.

  void SetInput(size_t slot, Output source) const;
  void SetInputs(List<Output> sources) const;
  void AddControlInput(Node source) const { Ask(edit().add_control_input, source.raw_); }
  void RemoveControlInput(Node source) const { Ask(edit().remove_control_input, source.raw_); }
  /// None removes it.
  void SetAttr(std::string_view name, Attr value) const {
    Ask(edit().set_attr, internal::ToC(name), value.raw());
  }
  void SetDevice(std::string_view device) const { Ask(edit().set_device, internal::ToC(device)); }
  /// Marks it, in the file too, as not to be merged or stripped of control inputs.
  void Protect() const { SetAttr(GRAPNEL_PROTECTED_ATTR, Attr::Bool(true)); }
  /// Another op in place. The name, device, readers, control inputs and "_" attributes stay.
  void Mutate(std::string_view op, List<Output> inputs, List<NamedAttr> attrs = {}) const;
  /// For model passes: whether a call of its function waits for it.
  void SetControlOutput(bool is) const { Ask(internal::host->model->set_control_output, is); }
  /// Its readers must be gone or rewired by the time the pass returns.
  void Remove() const { Ask(edit().remove); }

 private:
  static const grapnel_graph_api& api() { return *internal::host->graph; }
  static const grapnel_edit_api& edit() { return *internal::host->edit; }
  template <typename Result, typename... Parameters, typename... Arguments>
  Result Ask(Result (*function)(Parameters...), Arguments... arguments) const {
    return function(internal::session, raw_, arguments...);
  }
  bool Has(uint32_t flag) const { return raw_ != 0 && (Ask(api().flags) & flag) != 0; }
  std::vector<NamedAttr> Attrs(int32_t with_defaults) const {
    return internal::Fetch<NamedAttr, grapnel_named_attr>(api().attrs, raw_, with_defaults);
  }

  grapnel_node raw_ = 0;
};

/// One output of a node, or none. A node converts to its output 0.
class Output {
 public:
  Output() = default;
  Output(Node node, size_t port = 0) : node_(node), port_(static_cast<int32_t>(port)) {}
  explicit Output(grapnel_output raw) : node_(raw.node), port_(raw.port) {}

  explicit operator bool() const { return static_cast<bool>(node_); }
  grapnel_output raw() const { return {node_.raw(), port_}; }
  friend auto operator<=>(const Output&, const Output&) = default;

  Node node() const { return node_; }
  size_t port() const { return static_cast<size_t>(port_); }
  /// kInvalid for an opaque node.
  DType type() const { return DType{api().output_type(internal::session, raw())}; }
  /// Whether something outside the graph reads it.
  bool is_kept() const { return api().is_kept(internal::session, raw()) != 0; }
  /// Its value if it comes from a Const node, else none.
  Tensor constant() const {
    return Tensor(node_ ? api().constant(internal::session, node_.raw()) : nullptr);
  }
  Facts facts() const { return Facts(internal::host->facts->of(internal::session, raw())); }
  Shape shape() const { return facts().shape(); }

  /// The alias analysis of <grapnel/c/traits.h>.
  template <uint32_t kAbi = internal::kAbi11>
  bool may_alias(Output other) const {
    return internal::Traits<kAbi>().may_alias(internal::session, raw(), other.raw()) != 0;
  }
  template <uint32_t kAbi = internal::kAbi11>
  bool may_change() const {
    return internal::Traits<kAbi>().may_change(internal::session, raw()) != 0;
  }

  std::vector<Use> uses() const;
  size_t use_count() const { return api().uses(internal::session, node_.raw(), port_, nullptr, 0); }
  /// Its reader, if one edge is all that needs this output; else none.
  Node sole_reader() const {
    grapnel_use use;
    const size_t count = api().uses(internal::session, node_.raw(), port_, &use, 1);
    return count == 1 && !is_kept() ? Node(use.reader) : Node();
  }
  /// A node to wait for in order to wait for this output. For a Switch it may add an Identity.
  Node Anchor() const { return Node(internal::host->edit->anchor(internal::session, raw())); }

 private:
  static const grapnel_graph_api& api() { return *internal::host->graph; }

  Node node_;
  int32_t port_ = 0;
};

/// A data edge: input `slot` of `reader` reads output `port`.
struct Use {
  explicit Use(grapnel_use raw)
      : reader(raw.reader),
        slot(static_cast<size_t>(raw.slot)),
        port(static_cast<size_t>(raw.port)) {}

  Node reader;
  size_t slot;
  size_t port;
};

/// A value for each node of one graph, `T{}` until it is set.
template <typename T>
class NodeMap {
 public:
  /// The reference holds until another node is looked up.
  T& operator[](Node node) {
    if (node.index() >= cells_.size()) cells_.resize(node.index() + size_t{1});
    return cells_[node.index()].value;
  }

 private:
  struct Cell {
    T value{};
  };
  std::vector<Cell> cells_;
};

namespace internal {

/// Hands `use` the C form of a node's description.
template <typename Consumer>
auto WithSpec(std::string_view name, std::string_view op, Node like, List<Output> inputs,
              List<NamedAttr> attrs, Consumer use) {
  const auto raw_inputs = RawList(inputs);
  const auto raw_attrs = RawList(attrs);
  const grapnel_node_spec spec = {sizeof(spec),     ToC(name),         ToC(op),
                                  like.raw(),       raw_inputs.data(), raw_inputs.size(),
                                  raw_attrs.data(), raw_attrs.size()};
  return use(&spec);
}

}  // namespace internal

inline Output Node::input(size_t slot) const { return Output(Ask(api().input, slot)); }
inline Output Node::output(size_t port) const { return {*this, port}; }

inline std::vector<Output> Node::inputs() const {
  std::vector<Output> all(input_count());
  for (size_t slot = 0; slot < all.size(); ++slot) all[slot] = input(slot);
  return all;
}

inline std::vector<Output> Node::outputs() const {
  std::vector<Output> all(output_count());
  for (size_t port = 0; port < all.size(); ++port) all[port] = output(port);
  return all;
}

inline std::vector<Use> Node::uses() const {
  return internal::Fetch<Use, grapnel_use>(api().uses, raw_, GRAPNEL_ANY_OUTPUT);
}

inline std::vector<Node> Node::control_readers() const {
  const auto uses = internal::Fetch<Use, grapnel_use>(api().uses, raw_, GRAPNEL_CONTROL);
  std::vector<Node> readers(uses.size());
  for (size_t i = 0; i < uses.size(); ++i) readers[i] = uses[i].reader;
  return readers;
}

inline void Node::SetInput(size_t slot, Output source) const {
  Ask(edit().set_input, slot, source.raw());
}

inline void Node::SetInputs(List<Output> sources) const {
  const auto raw = internal::RawList(sources);
  Ask(edit().set_inputs, raw.data(), raw.size());
}

inline void Node::Mutate(std::string_view op, List<Output> inputs, List<NamedAttr> attrs) const {
  internal::WithSpec({}, op, {}, inputs, attrs, [&](auto* spec) { Ask(edit().mutate, spec); });
}

inline std::vector<Use> Output::uses() const {
  return internal::Fetch<Use, grapnel_use>(api().uses, node_.raw(), port_);
}

/// All outputs of `node` if it were given `inputs`. Empty if every evaluator declines, as they do
/// rather than make a tensor of more than `max_bytes`.
inline std::vector<Tensor> Evaluate(Node node, List<Tensor> inputs,
                                    int64_t max_bytes = kMaxTensorBytes) {
  const auto raw = internal::RawList(inputs);
  std::vector<const grapnel_tensor*> outputs(node.output_count());
  outputs.resize(internal::host->value->evaluate_node(internal::session, node.raw(), raw.data(),
                                                      raw.size(), max_bytes, outputs.data(),
                                                      outputs.size()));
  return {outputs.begin(), outputs.end()};
}

}  // namespace grapnel

#endif  // GRAPNEL_NODE_HPP_
