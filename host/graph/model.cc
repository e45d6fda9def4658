#include "host/graph/model.h"

#include <map>

#include "absl/strings/ascii.h"
#include "host/ops/op_def.h"
#include "host/values/wire.h"
#include "proto/graph.pb.h"

namespace grapnel::host {
namespace {

Keep Union(Keep a, Keep b) {
  return {a.ports | b.ports, a.name || b.name, a.op || b.op, a.control_output || b.control_output};
}

std::optional<OpSignature> SignatureOfFunction(const Graph& function) {
  std::optional<OpSignature> declared =
      DecodeOpDef(FieldOf(function.data().proto, tensorflow::FunctionDef::kSignatureFieldNumber));
  if (function.data().is_opaque || !declared) return declared;
  OpSignature signature = {.name = function.data().name,
                           .is_stateful = declared->is_stateful,
                           .stated_traits = GRAPNEL_TRAIT_CALLS};
  for (const NodeId id : function.Arguments()) {
    signature.inputs.push_back({std::string(function[id].name), function[id].output_type(0)});
  }
  const std::vector<std::string> names = ResultNames(function);
  for (const NodeId id : function.Results()) {
    signature.outputs.push_back({names[signature.outputs.size()], function[id].typing->inputs[0]});
  }
  return signature;
}

}  // namespace

Model::Model(OpCatalog ops)
    : ops_(std::move(ops)), opaque_typing_(typings_.Resolve(nullptr, {})), journal_(*this) {
  Resize(1);
  main().SetData({.alive = true});
}

std::vector<Graph*> Model::Graphs() const {
  std::vector<Graph*> live;
  for (const auto& graph : graphs_) {
    if (graph->data().alive) live.push_back(graph.get());
  }
  return live;
}

Graph* Model::FindFunction(Symbol name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? nullptr : graphs_[found->second].get();
}

Graph& Model::AddFunction(GraphData data) {
  Resize(capacity() + 1);
  data.alive = true;
  graphs_.back()->SetData(std::move(data));
  return *graphs_.back();
}

void Model::Resize(GraphId new_capacity) {
  if (new_capacity < capacity()) graphs_.resize(new_capacity);
  while (capacity() < new_capacity) graphs_.push_back(std::make_unique<Graph>(*this, capacity()));
}

void Model::Reindex(GraphId id, const GraphData& before, const GraphData& after) {
  if (id == kMainGraph) return;
  if (before.alive) functions_.erase(before.name);
  if (after.alive) functions_[after.name] = id;
}

size_t Model::NodeCount() const {
  size_t count = 0;
  for (const Graph* graph : Graphs()) count += graph->node_count();
  return count;
}

const OpSignature* Model::SignatureOf(Symbol op) {
  if (const OpSignature* signature = ops_.Find(op)) return signature;
  const Graph* function = FindFunction(op);
  if (function == nullptr) return nullptr;
  CallSignature& known = call_signatures_[op];
  if (std::exchange(known.revision, function->revision()) != function->revision()) {
    std::optional<OpSignature> signature = SignatureOfFunction(*function);
    known.signature =
        signature ? &call_signature_storage_.emplace_back(*std::move(signature)) : nullptr;
  }
  return known.signature;
}

std::string_view Model::Save(std::string_view text) {
  char* copy = static_cast<char*>(text_.allocate(text.size() + 1, 1));
  return {copy, text.copy(copy, text.size())};
}

bool Model::AddRoot(Root root) {
  const NodeId id = main().Find(root.name);
  if (id == kNoNode) return false;
  main().Edit(id, [&](NodeData& node) { node.keep = Union(node.keep, root.keep); });
  roots_.push_back(std::move(root));
  return true;
}

void Model::PinFunction(Symbol name, uint32_t part) {
  Graph* function = FindFunction(name);
  if (function == nullptr) return;
  function_roots_.emplace_back(name, part);
  GraphData data = function->data();
  if (!std::exchange(data.is_pinned, true)) function->SetData(std::move(data));
}

void Model::Detach(uint32_t parts) {
  GraphData data = main().data();
  if ((parts & ~data.detached_parts) == 0) return;
  parts = data.detached_parts |= parts;
  main().SetData(std::move(data));

  std::map<NodeId, Keep> keeps;
  for (const Root& root : roots_) {
    Keep& keep = keeps[main().Find(root.name)];
    if ((root.part & parts) == 0) keep = Union(keep, root.keep);
  }
  keeps.erase(kNoNode);
  for (const auto& entry : keeps) {
    if (main()[entry.first].keep == entry.second) continue;
    main().Edit(entry.first, [&](NodeData& node) { node.keep = entry.second; });
  }

  absl::flat_hash_set<Symbol> pinned;
  for (const auto& [name, part] : function_roots_) {
    if ((part & parts) == 0) pinned.insert(name);
  }
  for (Graph* function : Graphs()) {
    if (!function->data().is_pinned || pinned.contains(function->data().name)) continue;
    GraphData freed = function->data();
    freed.is_pinned = false;
    function->SetData(std::move(freed));
  }
}

std::vector<std::string> ResultNames(const Graph& function) {
  const std::vector<NodeId> results = function.Results();
  std::vector<std::string> names;
  absl::flat_hash_set<std::string> taken;
  for (const NodeId id : results) {
    const Node& node = function[id];
    std::string name(
        node.extras ? FieldOf(node.extras->arg_def, tensorflow::OpDef::ArgDef::kNameFieldNumber)
                    : "");
    if (name.empty()) {
      for (const char c : node.name) name += absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '_';
    }
    if (taken.contains(name)) name += Concat("_", names.size());
    while (!taken.insert(name).second) name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

}  // namespace grapnel::host
