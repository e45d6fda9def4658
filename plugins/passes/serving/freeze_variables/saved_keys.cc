#include "saved_keys.h"

#include <optional>
#include <set>

#include "handle_flow.h"

namespace grapnel {
namespace {

// One run of a graph, with the origin of each of its arguments.
struct Activation {
  Graph graph;
  std::vector<Output> arguments;
};

Output OriginOf(Output value, const Activation& activation) {
  while (value.node().is("Identity", "RefIdentity")) value = value.node().input(0);
  if (!value.node().is("_Arg")) return value;
  const auto index = static_cast<size_t>(value.node().attr("index").integer());
  return index < activation.arguments.size() ? activation.arguments[index] : value;
}

std::optional<std::string_view> StringAt(Output list, size_t index, const Activation& activation) {
  const Tensor strings = OriginOf(list, activation).constant();
  const auto at = static_cast<int64_t>(index);
  if (!strings || strings.type() != DType::kString || at >= strings.elements()) return std::nullopt;
  return strings.string(at);
}

std::optional<std::string_view> KeyOf(Output restored, const Activation& activation) {
  const Node restore = restored.node();
  if (!restore.is("RestoreV2")) return std::nullopt;
  // The arguments at hand are not those of a caller's body.
  const Activation none;
  const Activation& scope = restore.graph() == activation.graph ? activation : none;
  if (StringAt(restore.input(2), restored.port(), scope) != "") return std::nullopt;
  return StringAt(restore.input(1), restored.port(), scope);
}

}  // namespace

std::map<StateName, std::string_view> FindSavedKeys(Graph main, const Reach& restore) {
  std::map<StateName, std::string_view> keys;
  // A saver calls each of its functions once, which also rules out recursion.
  std::set<Graph> entered;
  for (std::vector<Activation> todo = {{main, {}}}; !todo.empty();) {
    const Activation activation = std::move(todo.back());
    todo.pop_back();
    for (const Node node : activation.graph.Nodes()) {
      if (!restore.contains(node)) continue;
      if (node.is("Assign", "AssignVariableOp")) {
        const Node variable = OriginOf(node.input(0), activation).node();
        const auto key = KeyOf(OriginOf(node.input(1), activation), activation);
        if (key && IsVariable(variable)) keys.emplace(StateNameOf(variable), *key);
      }
      const std::optional<Call> call = Call::Of(node);
      if (!call || call->kind != Call::kPlain || !entered.insert(call->callees[0]).second) continue;
      std::vector<Output> arguments = node.inputs();
      for (Output& argument : arguments) argument = OriginOf(argument, activation);
      todo.push_back({call->callees[0], std::move(arguments)});
    }
  }
  return keys;
}

}  // namespace grapnel
