#include "host/analysis/inference.h"

#include <algorithm>

#include "host/analysis/analysis.h"

namespace grapnel::host {
namespace {

// A change reaches one more loop variable with each sweep. Loops that need more are left unknown.
constexpr int kMaxSweeps = 24;

// One for each size of each output of each state of a node.
grapnel_dim SymbolFor(uint32_t stamp, size_t port, size_t position) {
  static_assert(kMaxRank < 512 && kMaxPort <= 1 << 20);
  return GRAPNEL_DIM_LAST_SYMBOL -
         static_cast<int64_t>(uint64_t{stamp} << 30 | port << 9 | position);
}

void CollectSymbols(const Facts* facts, absl::flat_hash_set<grapnel_dim>& symbols) {
  for (; facts != nullptr; facts = facts->held) {
    symbols.insert(facts->sizes.begin(), facts->sizes.end());
    symbols.insert(facts->items.begin(), facts->items.end());
    symbols.insert(facts->held_count);
  }
}

// The one shape that an attribute holds, or nothing known.
FactsData DeclaredShape(const AttrValue* attr) {
  FactsData data;
  if (attr == nullptr) return data;
  const auto shapes = attr->Items<grapnel_shape>(GRAPNEL_ATTR_SHAPE);
  if (shapes.size() != 1 || shapes[0].rank < 0) return data;
  data.has_rank = true;
  for (const int64_t size : std::span(shapes[0].dims, shapes[0].rank))
    data.sizes.push_back(size < 0 ? GRAPNEL_DIM_UNKNOWN : size);
  return data;
}

// A running TensorFlow has just written these for the call at hand, and relies on them itself.
const Facts* FactsOfLiveArgument(const Node& argument, FactsPool& pool) {
  if (argument.output_type(0) != GRAPNEL_DT_RESOURCE)
    return pool.Intern(DeclaredShape(argument.attr("_output_shapes")));
  const FactsData variable = DeclaredShape(argument.attr("_handle_shapes"));
  return variable.has_rank ? pool.Intern({.has_rank = true, .held = pool.Intern(variable)})
                           : pool.unknown();
}

}  // namespace

Inference::Inference(Analysis& analysis, const Graph& graph, FactsList arguments)
    : analysis_(analysis),
      pool_(analysis.facts()),
      graph_(graph),
      arguments_(std::move(arguments)) {}

void Inference::Update() {
  if (std::exchange(updated_at_, graph_.revision()) == graph_.revision()) return;
  // What a loop has settled on may be too weak for the edited graph, so it starts afresh.
  const bool has_loops = !graph_.WithOp(Symbol("NextIteration")).empty() ||
                         !graph_.WithOp(Symbol("RefNextIteration")).empty();
  if (has_loops) entries_.clear();
  entries_.resize(graph_.capacity());
  // What is known of a variable also follows from its writers, whose edits leave no stamp on it.
  for (const NodeId id : graph_.WithTraits(GRAPNEL_TRAIT_VARIABLE)) entries_[id].seen = 0;
  optimistic_ = true;
  int sweeps = 1;
  while (Sweep() && has_loops && sweeps < kMaxSweeps) ++sweeps;
  optimistic_ = false;
  if (sweeps < kMaxSweeps) return;
  entries_.assign(graph_.capacity(), {});
  Sweep();
}

bool Inference::Sweep() {
  bool any = false;
  for (const NodeId id : analysis_.structure().OrderOf(graph_).nodes) {
    if (!IsStale(id)) continue;
    entries_[id].seen = graph_[id].stamp;
    Infer(id);
    any = true;
  }
  return any;
}

void Inference::ForgetCalls() {
  for (NodeId id = 0; id < std::min<size_t>(entries_.size(), graph_.capacity()); ++id) {
    if (!graph_[id].calls_functions) continue;
    entries_[id].seen = 0;
    updated_at_ = 0;
  }
}

const Facts* Inference::Of(Output tensor) {
  if (entries_.size() < graph_.capacity()) entries_.resize(graph_.capacity());
  const auto claim = [&](NodeId id) {
    return graph_[id].alive &&
           std::exchange(entries_[id].seen, graph_[id].stamp) != graph_[id].stamp;
  };
  VisitInputsFirst(graph_, tensor.node, claim, [&](NodeId id) { Infer(id); });
  return Peek(tensor);
}

const Facts* Inference::Peek(Output tensor) const {
  if (tensor.node >= entries_.size()) return pool_.unknown();
  const auto& outputs = entries_[tensor.node].outputs;
  return static_cast<size_t>(tensor.port) < outputs.size() ? outputs[tensor.port] : pool_.unknown();
}

void Inference::Infer(NodeId id) {
  const Node& node = graph_[id];
  OpCall call = {GRAPNEL_SHAPE_FUNCTION, node.op, node.typing, &node.attrs, this, id};
  for (const Edge& edge : node.inputs()) call.input_facts.push_back(Peek(edge));
  call.output_facts.assign(node.output_count(), pool_.unknown());
  if (node.calls_functions)
    passed_.erase(passed_.lower_bound({id, 0}), passed_.lower_bound({id + 1, 0}));
  // An edit may have left a node short of inputs, which only the verifier will say.
  if (!node.is_opaque() && node.input_count == node.typing->inputs.size()) Compute(node, call);
  for (size_t port = 0; port < call.output_facts.size(); ++port) {
    call.output_facts[port] = WithSymbols(call.output_facts[port], node, port);
  }
  entries_[id].seen = node.stamp;
  auto& outputs = entries_[id].outputs;
  if (std::ranges::equal(outputs, call.output_facts)) return;
  outputs.assign(call.output_facts.begin(), call.output_facts.end());
  for (const Use use : node.uses) {
    if (use.slot < graph_[use.reader].input_count) entries_[use.reader].seen = 0;
  }
}

void Inference::Compute(const Node& node, OpCall& call) {
  const auto closes_loop = [&](Output edge) { return graph_.IsBackEdge(node, edge); };
  if (node.role() == Role::kConst) {
    if (const Tensor* value = node.constant()) call.output_facts[0] = pool_.OfTensor(*value);
  } else if (node.role() == Role::kArg) {
    const auto index = static_cast<size_t>(node.attr("index")->number());
    if (index < arguments_.size()) call.output_facts[0] = arguments_[index];
    if (graph_.model().is_live) call.output_facts[0] = FactsOfLiveArgument(node, pool_);
  } else if (node.role() == Role::kFeed) {
    ComputeFeed(node, call);
  } else if (std::ranges::any_of(node.inputs(), closes_loop)) {
    ComputeLoopMerge(node, call);
  } else if (const Graph* callee =
                 node.calls_functions ? graph_.model().FindFunction(node.op) : nullptr) {
    const FactsList results = InferCall(call.node, *callee, call.input_facts);
    if (results.size() == call.output_facts.size()) call.output_facts = results;
  } else {
    if (analysis_.handlers().Ask(call) == nullptr)
      call.output_facts.assign(node.output_count(), pool_.unknown());
    FoldSmallValues(node, call);
  }
  // An in-place op changes the value after it was made.
  if (!node.is_overwritten) return;
  for (const Facts*& facts : call.output_facts) {
    facts = pool_.Intern({.has_rank = facts->has_rank, .sizes = facts->sizes});
  }
}

// A fed value may be anything that TensorFlow lets pass, so only what the node's own attributes
// say of its shape is certain.
void Inference::ComputeFeed(const Node& node, OpCall& call) {
  FactsData data = DeclaredShape(node.attr("shape"));
  const Edge tensor = node.edges[0];
  const Node& origin = graph_[tensor.node];
  if (!data.has_rank && !origin.is_opaque()) {
    OpCall blind = {GRAPNEL_SHAPE_FUNCTION, origin.op, origin.typing,
                    &origin.attrs,          this,      tensor.node};
    blind.input_facts.assign(origin.input_count, pool_.unknown());
    blind.output_facts.assign(origin.output_count(), pool_.unknown());
    const bool is_declared = origin.role() == Role::kConst ||
                             (origin.op == "IdentityN" &&
                              graph_[origin.edges[tensor.port].node].role() == Role::kPlaceholder);
    if (!is_declared && (origin.calls_functions || analysis_.handlers().Ask(blind) == nullptr))
      return;
    const Facts* facts = is_declared ? Peek(tensor) : blind.output_facts[tensor.port];
    data = {.has_rank = facts->has_rank, .sizes = facts->sizes};
  }
  call.output_facts[0] = pool_.Intern(data);
}

void Inference::ComputeLoopMerge(const Node& node, OpCall& call) {
  call.output_facts[1] = pool_.Intern({.has_rank = true});
  if (!optimistic_) return;
  const auto& previous = entries_[call.node].outputs;
  const Facts* joined = previous.empty() ? nullptr : previous[0];
  for (const Edge& edge : node.inputs()) {
    if (graph_.IsBackEdge(node, edge) && entries_[edge.node].outputs.empty()) continue;
    joined = joined == nullptr ? Peek(edge) : pool_.Join(joined, Peek(edge));
  }
  if (joined != nullptr) call.output_facts[0] = joined;
}

// Sizes are sometimes worked out in ways that no shape function follows, such as in floats.
void Inference::FoldSmallValues(const Node& node, OpCall& call) {
  constexpr int64_t kMostElements = 4;
  constexpr int64_t kMostBytes = 8 * GRAPNEL_MAX_FOLLOWED_VALUES;
  if (call.input_facts.empty() || node.output_count() != 1 ||
      call.output_facts[0]->has_whole_value() ||
      !std::ranges::all_of(call.input_facts, &Facts::has_whole_value) ||
      !analysis_.structure().IsPure(node)) {
    return;
  }
  const DType type = node.output_type(0);
  const bool is_integer =
      type == GRAPNEL_DT_INT32 || type == GRAPNEL_DT_INT64 || type == GRAPNEL_DT_BOOL;
  const int64_t elements = ElementCount(call.output_facts[0]->sizes).value_or(0);
  if (elements > (is_integer ? GRAPNEL_MAX_FOLLOWED_VALUES : kMostElements)) return;
  std::vector<TensorPtr> inputs;
  for (const Facts* facts : call.input_facts) {
    if (!inputs.emplace_back(TensorOf(*facts, node.typing->inputs[inputs.size()]))) return;
  }
  const auto outputs =
      analysis_.handlers().Evaluate(node.op, *node.typing, node.attrs, inputs, kMostBytes);
  if (!outputs.empty()) call.output_facts[0] = pool_.OfTensor(*outputs[0]);
}

// Only sizes get symbols, so a symbol is never negative. An unknown value may be the -1 of a
// Reshape.
const Facts* Inference::WithSymbols(const Facts* facts, const Node& node, size_t port) {
  if (port >= kMaxPort || std::ranges::count(facts->sizes, GRAPNEL_DIM_UNKNOWN) == 0) return facts;
  FactsData data = *facts;
  for (size_t axis = 0; axis < data.sizes.size(); ++axis) {
    if (data.sizes[axis] == GRAPNEL_DIM_UNKNOWN)
      data.sizes[axis] = SymbolFor(node.stamp, port, axis);
  }
  return pool_.Intern(data);
}

FactsList Inference::InferCall(NodeId caller, const Graph& function, FactsList arguments) {
  if (caller != kNoNode) passed_[{caller, function.id()}] = arguments;
  absl::flat_hash_set<grapnel_dim> visible;
  for (const Facts* argument : arguments) CollectSymbols(argument, visible);
  const Inference* body = analysis_.Instantiate(function, std::move(arguments));
  FactsList results;
  for (const NodeId id : function.Results()) {
    const bool is_inferred = body != nullptr && function[id].input_count == 1;
    results.push_back(pool_.Map(
        is_inferred ? body->Peek(function[id].edges[0]) : pool_.unknown(), [&](grapnel_dim dim) {
          return IsSymbol(dim) && !visible.contains(dim) ? GRAPNEL_DIM_UNKNOWN : dim;
        }));
  }
  return results;
}

const FactsList* Inference::ArgumentsPassed(NodeId caller, GraphId function) const {
  const auto found = passed_.find({caller, function});
  return found == passed_.end() ? nullptr : &found->second;
}

}  // namespace grapnel::host
