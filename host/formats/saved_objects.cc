#include "host/formats/saved_objects.h"

#include <deque>

#include "host/formats/saver.h"
#include "proto/saved_model.pb.h"

namespace grapnel::host {

std::vector<Capture> FindCaptures(const Model& model, const tensorflow::SavedObjectGraph& objects) {
  const Graph& graph = model.main();
  std::vector<Capture> captures;
  for (NodeId id = 0; id < graph.capacity() && objects.nodes_size() > 0; ++id) {
    const Graph* callee = graph[id].alive ? PlainCallee(model, graph[id]) : nullptr;
    if (callee == nullptr) continue;
    const auto function =
        objects.concrete_functions().find(std::string(callee->data().name.view()));
    if (function == objects.concrete_functions().end()) continue;
    // They are the last of its inputs.
    const auto& bound = function->second.bound_inputs();
    if (std::cmp_greater(bound.size(), graph[id].input_count)) continue;
    for (size_t slot = graph[id].input_count - bound.size(); const int32_t object : bound) {
      const NodeId source = graph[id].edges[slot++].node;
      if (object >= 0 && object < objects.nodes_size()) captures.push_back({source, object});
    }
  }
  return captures;
}

// As TensorFlow does, it matches the two graphs by the names on their edges, from the root outward.
std::map<int32_t, std::string> KeysOfObjects(const tensorflow::SavedObjectGraph& objects,
                                             std::string_view saved) {
  std::map<int32_t, std::string> keys;
  tensorflow::TrackableObjectGraph written;
  if (!written.ParseFromString(std::string(saved))) return keys;
  std::vector<bool> matched(objects.nodes_size());
  for (std::deque<std::pair<int32_t, int32_t>> todo = {{0, 0}}; !todo.empty(); todo.pop_front()) {
    const auto [object, twin] = todo.front();
    if (object < 0 || object >= objects.nodes_size() || matched[object]) continue;
    if (twin < 0 || twin >= written.nodes_size()) continue;
    matched[object] = true;
    for (const auto& attribute : written.nodes(twin).attributes()) {
      if (attribute.name() == "VARIABLE_VALUE" && objects.nodes(object).has_variable())
        keys[object] = attribute.checkpoint_key();
    }
    std::map<std::string_view, int32_t> children;
    for (const auto& child : written.nodes(twin).children())
      children[child.local_name()] = child.node_id();
    for (const auto& child : objects.nodes(object).children()) {
      if (const auto found = children.find(child.local_name()); found != children.end())
        todo.emplace_back(child.node_id(), found->second);
    }
  }
  return keys;
}

}  // namespace grapnel::host
