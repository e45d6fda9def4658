// The host's side of one callback: what it may touch, and the checks on all that it passes in.
#ifndef GRAPNEL_HOST_LOADER_SESSION_H_
#define GRAPNEL_HOST_LOADER_SESSION_H_

#include <algorithm>

#include "host/analysis/analysis.h"
#include "host/graph/editor.h"
#include "host/loader/pass_call.h"
#include "host/values/sized.h"

namespace grapnel::host {

// A checked node.
struct NodeRef {
  explicit operator bool() const { return graph != nullptr; }
  const Node* operator->() const { return &(*graph)[id]; }
  const Node& operator*() const { return (*graph)[id]; }

  Graph* graph = nullptr;
  NodeId id = 0;
};

inline grapnel_graph HandleOf(const Graph& graph) { return graph.id() + 1; }
inline grapnel_node HandleOf(const Graph& graph, NodeId id) {
  return id == kNoNode ? 0 : uint64_t{HandleOf(graph)} << 32 | id;
}

// The ABI's way of returning a list.
template <typename Range, typename Item, typename Convert>
size_t Deliver(const Range& items, Item* out, size_t capacity, Convert convert) {
  if (out != nullptr && items.size() <= capacity)
    std::transform(items.begin(), items.end(), out, convert);
  return items.size();
}

// One table to a file.
extern const grapnel_value_api kValueApi;
extern const grapnel_graph_api kGraphApi;
extern const grapnel_edit_api kEditApi;
extern const grapnel_model_api kModelApi;
extern const grapnel_facts_api kFactsApi;
extern const grapnel_cost_api kCostApi;
extern const grapnel_call_api kCallApi;
extern const grapnel_run_api kRunApi;
extern const grapnel_traits_api kTraitsApi;

}  // namespace grapnel::host

// Each check that fails records why and returns nothing.
struct grapnel_session {
  using Graph = grapnel::host::Graph;
  using NodeRef = grapnel::host::NodeRef;

  template <typename... Parts>
  void Fail(const Parts&... parts) {
    if (status.ok()) status = grapnel::host::Error(parts...);
  }

  // The same, for a fault of the user's model.
  template <typename... Parts>
  void Refuse(const Parts&... parts) {
    if (status.ok() && pass != nullptr) pass->notes.is_refusal = true;
    Fail(parts...);
  }

  Graph* ReadGraph(grapnel_graph handle);
  NodeRef ReadNode(grapnel_node handle) {
    const uint32_t graph = (handle >> 32) - 1;
    const auto id = static_cast<uint32_t>(handle);
    if (graph < model.capacity() && id < model[graph].capacity()) return {&model[graph], id};
    FailForNode(handle);
    return {};
  }
  // Out of line, so that the check above is inlined into every call.
  [[gnu::cold]] void FailForNode(grapnel_node handle);
  // Also checks that the port exists.
  NodeRef ReadOutput(grapnel_output handle);

  // These also check that the callback may edit the graph, and that the node is alive.
  Graph* EditGraph(grapnel_graph handle);
  NodeRef EditNode(grapnel_node handle);
  bool MayEditModel();
  // An output or a node that a node of `graph` may read or wait for.
  std::optional<grapnel::host::Output> Source(const Graph& graph, grapnel_output handle,
                                              bool is_control = false);

  // The host's object behind a struct that it lent.
  template <typename Object, typename Raw>
  const Object* Own(const Raw* raw, std::string_view what) {
    if (raw != nullptr && raw->self == raw) return static_cast<const Object*>(raw);
    Fail("passed ", what, " that is null or that the host did not make");
    return nullptr;
  }
  template <typename Item>
  std::span<const Item> List(const Item* items, size_t count) {
    if (items == nullptr && count > 0) Fail("passed a null list");
    return {items, items != nullptr ? count : 0};
  }
  std::string_view Text(grapnel_string text) {
    const std::span<const char> letters = List(text.data, text.size);
    return {letters.data(), letters.size()};
  }

  // Keeps it alive until the callback returns.
  template <typename Object>
  const Object* Lend(std::shared_ptr<const Object> object) {
    const Object* lent = object.get();
    if (object) held.push_back(std::move(object));
    return lent;
  }

  grapnel::host::Analysis& analysis;
  grapnel::host::Model& model;
  // For a pass. A graph pass edits only `scope`.
  grapnel::host::PassCall* pass = nullptr;
  grapnel::host::Editor* editor = nullptr;
  const Graph* scope = nullptr;
  int open_trials = 0;
  // For a handler.
  grapnel::host::OpCall* call = nullptr;

  absl::Status status;
  std::vector<std::shared_ptr<const void>> held;
  std::shared_ptr<const void> timeline;
};

#endif  // GRAPNEL_HOST_LOADER_SESSION_H_
