#include "grapnel/sdk/inlining.hpp"

namespace grapnel::functions {
namespace {

struct Mark {
  std::string_view prefix;
  Obstacle obstacle;
};

constexpr Obstacle kInterface = "it implements an interface, so other code may take its place";

constexpr Mark kMarks[] = {
    {"_noinline", "it is marked _noinline"},
    {"api_implements", kInterface},
    {"_implements", kInterface},
};

// Tracing writes `_noinline: false` and the like, which ask for nothing.
bool IsSet(Attr value) { return value.kind() != GRAPNEL_ATTR_BOOL || value.boolean(); }

Obstacle MarkAmong(const std::vector<NamedAttr>& attrs) {
  for (const auto& [name, value] : attrs) {
    for (const Mark& mark : kMarks) {
      if (name.starts_with(mark.prefix) && IsSet(value)) return mark.obstacle;
    }
  }
  return {};
}

}  // namespace

Obstacle MarkOn(Node caller) {
  if (const Obstacle obstacle = caller.why_not_rewritable(); !obstacle.empty()) return obstacle;
  if (!caller.attr("executor_type").string().empty() || !caller.attr("config").string().empty()) {
    return "it has an executor or a config of its own";
  }
  return MarkAmong(caller.own_attrs());
}

Obstacle MarkOn(Graph function) {
  if (!function || function.is_opaque()) return "its function is missing or generic";
  if (Model().is_trainable() && function.has_gradient()) return "it has a custom gradient";
  if (function.is_marked_for_xla()) return "it is marked for XLA or a TPU";
  return MarkAmong(function.attrs());
}

}  // namespace grapnel::functions
