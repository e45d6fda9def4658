#include "host/graph/colocation.h"

#include <algorithm>
#include <map>
#include <set>

namespace grapnel::host {
namespace {

constexpr std::string_view kClassAttr = "_class";
constexpr std::string_view kPrefix = "loc:@";

struct LostNode {
  const NodeData* node;
  NodeId heir = kNoNode;
};
using LostNodes = absl::flat_hash_map<std::string_view, LostNode>;

std::vector<std::string_view> EntriesOf(const NodeData& node) {
  std::vector<std::string_view> entries;
  if (const AttrValue* value = node.attrs.Find(kClassAttr)) {
    std::ranges::transform(value->Items<grapnel_string>(GRAPNEL_ATTR_STRING),
                           std::back_inserter(entries), FromC);
  }
  return entries;
}

void Mend(Graph& graph, NodeId id, LostNodes& lost) {
  std::vector<std::string_view> todo = EntriesOf(graph[id]);
  const auto find = [&](std::string_view entry) {
    return entry.starts_with(kPrefix) ? lost.find(entry.substr(kPrefix.size())) : lost.end();
  };
  if (std::ranges::all_of(todo, [&](auto entry) { return find(entry) == lost.end(); })) return;

  std::set<std::string> entries;
  Symbol device = graph[id].device;
  while (!todo.empty()) {
    const std::string_view entry = todo.back();
    todo.pop_back();
    const auto found = find(entry);
    if (found == lost.end()) {
      entries.emplace(entry);
    } else if (LostNode& leader = found->second; leader.heir == kNoNode) {
      leader.heir = id;
      if (!leader.node->device.empty()) device = leader.node->device;
      std::ranges::copy(EntriesOf(*leader.node), std::back_inserter(todo));
    } else if (leader.heir != id) {
      entries.insert(Concat(kPrefix, graph[leader.heir].name));
    }
  }
  std::vector<grapnel_string> items(entries.size());
  std::ranges::transform(entries, items.begin(), ToC);
  graph.Edit(id, [&](NodeData& node) {
    node.device = device;
    node.attrs.Set(Symbol(kClassAttr), items.empty()
                                           ? nullptr
                                           : AttrValue::FromItems(GRAPNEL_ATTR_STRING, true,
                                                                  items.data(), items.size()));
  });
}

}  // namespace

void MendColocation(Model& model) {
  std::map<GraphId, LostNodes> lost;
  for (const Journal::NodeRecord& record : model.journal().nodes()) {
    const Graph& graph = model[record.graph];
    // A node that the pass added and then dropped may have led a group of copies.
    const NodeData* was = record.before != nullptr ? record.before : &graph[record.id];
    if (!graph.has_colocation() || graph.Find(was->name) != kNoNode) continue;
    lost[record.graph].try_emplace(was->name, LostNode{was});
  }
  for (auto& [graph_id, nodes] : lost) {
    Graph& graph = model[graph_id];
    for (NodeId id = 0; id < graph.capacity(); ++id) {
      if (graph[id].alive) Mend(graph, id, nodes);
    }
  }
}

}  // namespace grapnel::host
