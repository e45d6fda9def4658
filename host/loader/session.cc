#include "host/loader/session.h"

using grapnel::host::Describe;
using grapnel::host::Output;
using grapnel::host::Quoted;

auto grapnel_session::ReadGraph(grapnel_graph handle) -> Graph* {
  if (handle - 1 < model.capacity()) return &model[handle - 1];
  Fail(handle == 0 ? "used a null graph" : "used an invalid graph handle");
  return nullptr;
}

void grapnel_session::FailForNode(grapnel_node handle) {
  Fail(handle == 0 ? "used a null node" : "used an invalid node handle");
}

auto grapnel_session::ReadOutput(grapnel_output handle) -> NodeRef {
  const NodeRef node = ReadNode(handle.node);
  if (!node) return {};
  const size_t ports = node->is_opaque() ? grapnel::host::kMaxPort + 1 : node->output_count();
  if (handle.port >= 0 && std::cmp_less(handle.port, ports)) return node;
  if (node->is_opaque()) Fail("used output ", handle.port, " of ", Describe(*node.graph, node.id));
  Fail("used output ", handle.port, " of ", Describe(*node.graph, node.id), ", which has ", ports);
  return {};
}

auto grapnel_session::EditGraph(grapnel_graph handle) -> Graph* {
  Graph* graph = ReadGraph(handle);
  // After a failure the edits are undone anyway, and more of them could only meet a broken graph.
  if (graph == nullptr || !status.ok()) return nullptr;
  if (editor == nullptr) {
    Fail("edited a graph, which only a pass may");
  } else if (scope != nullptr && graph != scope) {
    Fail("edited another graph than its own, which only a model pass may");
  } else if (!graph->data().alive || graph->data().is_opaque) {
    Fail("edited the removed or opaque function ", Quoted(graph->data().name));
  }
  return status.ok() ? graph : nullptr;
}

auto grapnel_session::EditNode(grapnel_node handle) -> NodeRef {
  const NodeRef node = ReadNode(handle);
  if (!node || EditGraph(handle >> 32) == nullptr) return {};
  if (node->alive) return node;
  Fail("edited ", Describe(*node.graph, node.id), " after it was removed");
  return {};
}

bool grapnel_session::MayEditModel() {
  if (editor == nullptr || scope != nullptr) Fail("edited the model, which only a model pass may");
  return status.ok();
}

std::optional<Output> grapnel_session::Source(const Graph& graph, grapnel_output handle,
                                              bool is_control) {
  const NodeRef node = is_control ? ReadNode(handle.node) : ReadOutput(handle);
  if (!node) return std::nullopt;
  if (node.graph == &graph && node->alive) return Output{node.id, handle.port};
  Fail("made an edge from ", Describe(*node.graph, node.id),
       node->alive ? " of another graph" : " after it was removed");
  return std::nullopt;
}
