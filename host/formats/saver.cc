#include "host/formats/saver.h"

#include <algorithm>
#include <deque>

#include "host/graph/order.h"

namespace grapnel::host {
namespace {

// Calls can multiply at each depth. Past this many nodes, the rest count as restoring nothing.
constexpr size_t kMaxFollowedNodes = 10'000'000;

// One run of a graph.
struct Activation;

struct Origin {
  const Node& node() const;

  const Activation* activation;
  Output tensor;
  bool is_reshaped = false;
};

struct Activation {
  const Graph* graph;
  std::vector<Origin> arguments;
};

const Node& Origin::node() const { return (*activation->graph)[tensor.node]; }

bool HasOp(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.alive && !node.is_opaque() && std::ranges::count(ops, node.op.view()) > 0;
}

bool IsRestore(const Node& node) { return HasOp(node, {"RestoreV2", "RestoreSlice", "Restore"}); }

Origin OriginOf(const Activation& activation, const Node& reader, size_t slot) {
  Origin origin = {&activation, reader.edges[slot]};
  while (HasOp(origin.node(), {"Identity", "RefIdentity", "Reshape", "_Feed"})) {
    origin.is_reshaped |= origin.node().op == "Reshape";
    origin.tensor = origin.node().edges[0];
  }
  if (origin.node().role() != Role::kArg) return origin;
  const auto index = static_cast<size_t>(origin.node().attr("index")->number());
  if (index >= activation.arguments.size()) return origin;
  Origin outer = activation.arguments[index];
  outer.is_reshaped |= origin.is_reshaped;
  return outer;
}

std::optional<std::string> StringAt(const Origin& list, int64_t index) {
  const Tensor* strings = list.node().constant();
  if (strings == nullptr || strings->dtype != GRAPNEL_DT_STRING || index >= strings->elements)
    return std::nullopt;
  return std::string(strings->element(index));
}

std::optional<SavedPlace> PlaceOf(const Origin& restored) {
  const Node& restore = restored.node();
  if (!IsRestore(restore)) return std::nullopt;
  const auto text = [&](size_t slot) {
    return StringAt(OriginOf(*restored.activation, restore, slot), restored.tensor.port);
  };
  std::optional<std::string> key = text(1);
  std::optional<std::string> slice = restore.input_count > 2 ? text(2) : "";
  if (!key || !slice) return std::nullopt;
  return SavedPlace{*std::move(key), *std::move(slice), restored.is_reshaped};
}

// A saver's restore ops share their path with its save op. One that has a constant path of its own
// starts a variable off from another checkpoint.
bool IsWarmStart(const Origin& restored) {
  const Node& path = (*restored.activation->graph)[restored.node().edges[0].node];
  return path.constant() != nullptr && path.uses.size() == 1 &&
         path.name.starts_with(restored.node().name);
}

// Of a node of the saver: an op with effects that is given a string, which may be the path.
bool MayOpenCheckpoint(const Activation& activation, const Node& node) {
  if (node.is_opaque() || node.calls_functions) return true;
  if (!node.typing->has_effects || node.role() != Role::kPlain) return false;
  for (size_t slot = 0; slot < node.input_count; ++slot) {
    if (node.typing->inputs[slot] == GRAPNEL_DT_STRING &&
        !IsRestore(OriginOf(activation, node, slot).node()))
      return true;
  }
  return false;
}

std::vector<bool> NeededBy(const Graph& graph, NodeId root) {
  std::vector<bool> needed(graph.capacity(), root == kNoNode);
  const auto claim = [&](NodeId id) { return !needed[id] && (needed[id] = true); };
  if (root != kNoNode) VisitInputsFirst(graph, root, claim, [](NodeId) {});
  return needed;
}

}  // namespace

VariableName VariableNameOf(const Node& variable) {
  // The shared name by which TensorFlow asks for a resource that is shared with nothing.
  constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  const auto text = [&](std::string_view name) {
    const AttrValue* value = variable.attr(name);
    return value != nullptr ? value->string() : "";
  };
  const std::string_view shared = text("shared_name");
  return VariableName(text("container"),
                      shared.empty() || shared == kAnonymous ? variable.name : shared);
}

NodeId RestoreOpOf(const Model& model) {
  const auto root = std::ranges::find(model.roots(), GRAPNEL_ENTRY_RESTORE, &Root::entry);
  if (root == model.roots().end() || model.IsDetached(GRAPNEL_PART_SAVER)) return kNoNode;
  return model.main().Find(root->name);
}

const Graph* PlainCallee(const Model& model, const Node& node) {
  if (!node.calls_functions || node.is_opaque()) return nullptr;
  const bool is_call = HasOp(node, {"PartitionedCall", "StatefulPartitionedCall"});
  const std::span<const Symbol> names =
      is_call ? node.attr("f")->callees() : std::span(&node.op, 1);
  return names.empty() ? nullptr : model.FindFunction(names[0]);
}

std::vector<Restoration> FindRestorations(const Model& model) {
  const NodeId restore_op = RestoreOpOf(model);
  const std::vector<bool> needed = NeededBy(model.main(), restore_op);
  std::vector<Restoration> found;
  std::deque<Activation> activations = {{&model.main(), {}}};
  size_t followed = 0;
  // NOLINTNEXTLINE(modernize-loop-convert): it grows on the way.
  for (size_t next = 0; next < activations.size(); ++next) {
    const Activation& activation = activations[next];
    const Graph& graph = *activation.graph;
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      const Node& node = graph[id];
      if (!node.alive || (!graph.is_function() && !needed[id])) continue;
      if (HasOp(node, {"Assign", "AssignVariableOp"})) {
        const Origin target = OriginOf(activation, node, 0);
        const Origin value = OriginOf(activation, node, 1);
        std::optional<SavedPlace> place = PlaceOf(value);
        if (place && (restore_op != kNoNode || !IsWarmStart(value)))
          found.push_back({target.activation->graph, target.tensor.node, *std::move(place)});
      }
      const Graph* callee = PlainCallee(model, node);
      if (callee == nullptr) continue;
      followed += 1 + callee->capacity() + node.input_count;
      if (followed > kMaxFollowedNodes) continue;
      Activation& call = activations.emplace_back(Activation{callee, {}});
      for (size_t slot = 0; slot < node.input_count; ++slot)
        call.arguments.push_back(OriginOf(activation, node, slot));
    }
  }
  return found;
}

std::optional<std::map<std::string, DType>> KeysRestored(const Model& model) {
  const NodeId restore_op = RestoreOpOf(model);
  if (restore_op == kNoNode) return std::nullopt;
  const std::vector<bool> needed = NeededBy(model.main(), restore_op);
  std::map<std::string, DType> keys;
  std::set<const Graph*> seen;
  for (std::vector<const Graph*> todo = {&model.main()}; !todo.empty();) {
    const Activation activation = {todo.back(), {}};
    const Graph& graph = *activation.graph;
    todo.pop_back();
    if (graph.data().is_opaque) return std::nullopt;
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      const Node& node = graph[id];
      if (!node.alive || (!graph.is_function() && !needed[id])) continue;
      if (const Graph* callee = PlainCallee(model, node)) {
        if (seen.insert(callee).second) todo.push_back(callee);
      } else if (HasOp(node, {"RestoreV2"})) {
        for (int64_t port = 0; std::cmp_less(port, node.output_count()); ++port) {
          std::optional<std::string> key = StringAt(OriginOf(activation, node, 1), port);
          if (!key) return std::nullopt;
          keys.emplace(*std::move(key), node.output_type(static_cast<int32_t>(port)));
        }
      } else if (MayOpenCheckpoint(activation, node)) {
        return std::nullopt;
      }
    }
  }
  return keys;
}

}  // namespace grapnel::host
