#include "host/graph/marks.h"

#include <bit>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "grapnel/c/graph.h"
#include "host/graph/model.h"

namespace grapnel::host {
namespace {

constexpr std::pair<std::string_view, Mark> kMarks[] = {
    {"_XlaCluster", kClusterMark},
    {"_XlaCompile", kClusterMark},
    {"_XlaInternalScope", kClusterMark},
    {"_XlaScope", kClusterMark},
    {"_XlaSeparateCompiledGradients", kClusterMark},
    {"_replication_info", kClusterMark},
    {"_tpu_replicate", kClusterMark},
    {"_xla_compile_device_type", kClusterMark},
    {"_xla_compile_id", kClusterMark},
    {"_xla_outside_compilation", kClusterMark},
    {"_XlaMustCompile", kBoundaryMark},
    {"_XlaSharding", kBoundaryMark},
    {"_pivot_for_cluster", kBoundaryMark},
    {"_tpu_input_identity", kBoundaryMark},
    {"_tpu_output_identity", kBoundaryMark},
    {"_gradient_op_type", kGradientMark},
    {GRAPNEL_PROTECTED_ATTR, kProtectedMark},
};

// In the order of GRAPNEL_OBSTACLE_*.
constexpr std::string_view kExplanations[] = {
    "its op is unknown",
    "it may be fed",
    "an in-place op may overwrite its output",
    "it is protected",
    "it has a custom gradient",
    "it is marked for XLA or a TPU",
    "it must keep its op",
    "it is kept",
};

bool HasClusterMarksOf(const Node& node, const Node& other) {
  return std::ranges::all_of(other.attrs, [&](const Attr& attr) {
    if ((MarksOf(attr) & kClusterMark) == 0) return true;
    const AttrValue* own = node.attrs.Find(attr.name);
    return own != nullptr && FromC(own->encoded) == FromC(attr.value->encoded);
  });
}

}  // namespace

uint8_t MarksOf(const Attr& attr) {
  const std::string_view name = attr.name;
  if (!name.starts_with('_')) return 0;
  const auto* found = std::ranges::find(kMarks, name, &std::pair<std::string_view, Mark>::first);
  if (found == std::end(kMarks)) return 0;
  // Tracing writes `_XlaMustCompile: false` and the like.
  const bool is_set = attr.value->kind != GRAPNEL_ATTR_BOOL || attr.value->number() != 0;
  switch (found->second) {
    case kClusterMark:
      return is_set ? kClusterMark | kCompiledMark : kClusterMark;
    case kBoundaryMark:
      return is_set ? kBoundaryMark | kCompiledMark : 0;
    case kGradientMark:
      // Tracing labels calls "PartitionedCall-123" or "PartitionedCallUnused". Both stand for the
      // plain gradient of the body, and the loader of SavedModels ignores them.
      return attr.value->string().starts_with("PartitionedCall") ? 0 : kGradientMark;
    default:
      return found->second;
  }
}

bool IsInherited(const Attr& attr) {
  return attr.name == "_class" || (MarksOf(attr) & kClusterMark) != 0;
}

bool IsFence(const Node& node) {
  return (node.marks & kProtectedMark) != 0 && node.attrs.Find(Symbol("_grapnel_fence")) != nullptr;
}

bool IsMarkedForXla(const Graph& function) {
  return std::ranges::any_of(function.data().attrs,
                             [](const Attr& attr) { return (MarksOf(attr) & kCompiledMark) != 0; });
}

bool ShareCluster(const Node& a, const Node& b) {
  return ((a.marks | b.marks) & kClusterMark) == 0 ||
         (HasClusterMarksOf(a, b) && HasClusterMarksOf(b, a));
}

bool IsCompiledDevice(std::string_view device) {
  const std::string text = absl::AsciiStrToUpper(ToAbsl(device));
  // The job of a TPU's host is often called "tpu_worker".
  return absl::StrContains(text, "DEVICE:TPU") || absl::StrContains(text, "/TPU:") ||
         absl::StrContains(text, "DEVICE:XLA_") || absl::StrContains(text, "/XLA_");
}

uint32_t ObstaclesOf(const Graph& graph, const Node& node) {
  const auto when = [](bool holds, uint32_t obstacle) { return holds ? obstacle : 0; };
  const uint8_t as_a_whole = node.calls_functions ? kCompiledMark : kBoundaryMark;
  return when(node.is_opaque(), GRAPNEL_OBSTACLE_OPAQUE) |
         when(node.role() == Role::kFeed, GRAPNEL_OBSTACLE_FED) |
         when(node.is_overwritten, GRAPNEL_OBSTACLE_OVERWRITTEN) |
         when((node.marks & kProtectedMark) != 0, GRAPNEL_OBSTACLE_PROTECTED) |
         when((node.marks & kGradientMark) != 0 && graph.model().IsTrainable(),
              GRAPNEL_OBSTACLE_GRADIENT) |
         when((node.marks & as_a_whole) != 0, GRAPNEL_OBSTACLE_CLUSTER) |
         when(node.keep.op, GRAPNEL_OBSTACLE_PINNED) | when(node.keep.any(), GRAPNEL_OBSTACLE_KEPT);
}

std::string_view ExplainObstacles(uint32_t obstacles) {
  const auto first = static_cast<size_t>(std::countr_zero(obstacles));
  return first < std::size(kExplanations) ? kExplanations[first] : "";
}

}  // namespace grapnel::host
