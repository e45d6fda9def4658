#include "grapnel/sdk/inlining.hpp"

namespace grapnel::functions {
namespace {

struct Mark {
  std::string_view prefix;
  Obstacle obstacle;
};

constexpr Obstacle kCompiled = "it is marked for XLA or a TPU";
constexpr Obstacle kInterface = "it implements an interface, so other code may take its place";

constexpr Mark kMarks[] = {
    {"_noinline", "it is marked _noinline"},
    {"_Xla", kCompiled},
    {"_xla_compile", kCompiled},
    {"_xla_outside_compilation", kCompiled},
    {"_tpu_replicate", kCompiled},
    {"_replication_info", kCompiled},
    {"api_implements", kInterface},
    {"_implements", kInterface},
};

// Tracing writes `_XlaMustCompile: false` and the like, which ask for nothing.
bool IsSet(Attr value) { return value.kind() != GRAPNEL_ATTR_BOOL || value.boolean(); }

Obstacle MarkAmong(const std::vector<NamedAttr>& attrs) {
  for (const auto& [name, value] : attrs) {
    for (const Mark& mark : kMarks) {
      if (name.starts_with(mark.prefix) && IsSet(value)) return mark.obstacle;
    }
  }
  return {};
}

// Tracing labels calls "PartitionedCall-123" or "PartitionedCallUnused". Both stand for the plain
// gradient of the body, and the loader of SavedModels ignores them.
bool HasCustomGradient(Node caller) {
  const Attr gradient = caller.attr("_gradient_op_type");
  return gradient && !gradient.string().starts_with("PartitionedCall");
}

}  // namespace

Obstacle MarkOn(Node caller) {
  if (caller.is_pinned() || caller.is_protected()) return "it must keep its op";
  if (Model().is_trainable() && HasCustomGradient(caller)) return "it has a custom gradient";
  if (!caller.attr("executor_type").string().empty() || !caller.attr("config").string().empty()) {
    return "it has an executor or a config of its own";
  }
  return MarkAmong(caller.own_attrs());
}

Obstacle MarkOn(Graph function) {
  if (!function || function.is_opaque()) return "its function is missing or generic";
  if (Model().is_trainable() && function.has_gradient()) return "it has a custom gradient";
  return MarkAmong(function.attrs());
}

}  // namespace grapnel::functions
