#include <algorithm>
#include <map>
#include <string>

#include "grapnel/sdk/forms.hpp"
#include "table.h"

namespace grapnel::forms {
namespace {

// `roots`, and the nodes that only they need.
std::vector<Node> Cone(std::vector<Node> roots) {
  std::map<Node, size_t> inner_uses;
  for (size_t next = 0; next < roots.size(); ++next) {
    for (const Output input : roots[next].inputs()) {
      const Node source = input.node();
      if (!source.is_pure() || source.input_count() == 0) continue;
      const size_t uses = source.use_count();
      if (uses == 1 || ++inner_uses[source] == uses) roots.push_back(source);
    }
  }
  return roots;
}

// One side of a replacement: the nodes that come or those that go, and the edges that touch them.
struct Side {
  Side(std::vector<Node> roots, List<Output> values, const std::vector<Use>& uses)
      : nodes(Cone(std::move(roots))) {
    for (const Node node : nodes) {
      for (size_t slot = 0, count = node.input_count(); slot < count; ++slot)
        edges.emplace_back(node.input(slot), node, slot);
    }
    for (const Use& use : uses) {
      if (use.port < values.size() && values[use.port])
        edges.emplace_back(values[use.port], use.reader, use.slot);
    }
  }

  bool Has(const Form& form) const {
    return form.is_node != nullptr ? std::ranges::any_of(nodes, form.is_node)
                                   : std::ranges::any_of(edges, form.is_edge);
  }

  std::vector<Node> nodes;
  std::vector<Edge> edges;
};

// A node that was there before has readers.
std::vector<Node> NewAmong(List<Output> values) {
  std::vector<Node> nodes;
  for (const Output value : values) {
    if (value && value.node().use_count() == 0) nodes.push_back(value.node());
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

// Stock TensorFlow spells out a batch norm in nodes that it names after it, and overwrites any that
// have those names. A new value may come to have the name of `node`.
bool GivesTakenScopeToNorm(Node node, List<Output> values) {
  constexpr std::string_view kNames[] = {
      "/Const", "/Inv", "/Mul", "/Mul2", "/Offset", "/Scaled", "/VariancePlusEpsilon"};
  const Node heir = values.empty() ? Node() : values[0].node();
  return IsBatchNorm(heir) && heir.use_count() == 0 &&
         std::ranges::any_of(kNames, [&](std::string_view name) {
           return node.graph().Find(std::string(node.name()).append(name)).alive();
         });
}

}  // namespace

std::string_view Objection(Node node, List<Output> values) {
  if (GivesTakenScopeToNorm(node, values))
    return "stock TensorFlow would overwrite a node that is named after a batch norm";
  const std::vector<Use> uses = node.uses();
  const Side after(NewAmong(values), values, uses);
  const Form* added = FindForm([&](const Form& form) {
    return after.Has(form) &&
           (form.is_node != nullptr || !Side({node}, node.outputs(), uses).Has(form));
  });
  return added != nullptr ? added->reason : "";
}

std::string_view ObjectionToExposing(List<Node> nodes) {
  const auto is_in = [](Node node, const Form& form) {
    if (form.is_node != nullptr) return form.is_node(node);
    return node.input_count() > 0 && form.is_edge({node.input(0), node, 0});
  };
  const Form* exposed = FindForm([&](const Form& form) {
    return form.remedy == Remedy::kFunction &&
           std::ranges::any_of(nodes, [&](Node node) { return is_in(node, form); });
  });
  return exposed != nullptr ? exposed->reason : "";
}

bool Replace(Node node, Output value, Context context) {
  const std::string_view objection = Objection(node, {value});
  return objection.empty() ? node.graph().Replace(node, value) : context.Decline(node, objection);
}

bool MustOwnFunctions(Node node) {
  return node.calls_functions() &&
         node.is("While", "StatelessWhile", "If", "StatelessIf", "Case", "StatelessCase") &&
         Model().is_trainable();
}

}  // namespace grapnel::forms
