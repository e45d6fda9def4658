#include "host/formats/asset_paths.h"

namespace grapnel::host {
namespace {

std::string AssetPrefix(const Source& source) {
  return Resolved(source.folder).string() + "/assets/";
}

std::optional<std::string_view> LoneString(const Node& node) {
  const Tensor* value = node.alive ? node.constant() : nullptr;
  if (value == nullptr || value->dtype != GRAPNEL_DT_STRING || value->rank != 0)
    return std::nullopt;
  return value->element(0);
}

}  // namespace

void PointAtOwnAssets(const Source& source, LoadedModel& loaded) {
  if (source.folder.empty() || !loaded.meta) return;
  Graph& graph = loaded.model->main();
  for (const auto& [tensor, file] : loaded.meta->assets()) {
    const NodeId id = graph.Find(TensorName(tensor).node);
    if (id == kNoNode || !LoneString(graph[id])) continue;
    const TensorPtr path = Tensor::FromStrings({}, {AssetPrefix(source) + file});
    graph.Edit(id, [&](NodeData& node) { node.attrs.Set(Symbol("value"), AttrValue::Of(path)); });
  }
}

std::vector<std::string> AssetPathWarnings(const Source& source, const Model& model) {
  std::vector<std::string> warnings;
  if (source.folder.empty()) return warnings;
  const std::string prefix = AssetPrefix(source);
  const Graph& graph = model.main();
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    const std::optional<std::string_view> path = LoneString(graph[id]);
    if (!path || !path->starts_with(prefix)) continue;
    warnings.push_back(Concat("the frozen graph reads the asset ", Quoted(*path),
                              "; where that lies elsewhere, feed its path to ",
                              Quoted(FeedName(graph, {id}))));
  }
  return warnings;
}

}  // namespace grapnel::host
