#include "host/graph/verifier.h"
#include "grapnel/c/plugin.h"
#include "host/values/literal.h"

#include <algorithm>
#include <set>

namespace grapnel::host {
namespace {

using Record = Journal::NodeRecord;

template <typename... Parts>
absl::Status Fault(const Graph& graph, NodeId id, const Parts&... parts) {
  return Error(Describe(graph, id), " ", parts...);
}

absl::Status CheckEdge(const Graph& graph, NodeId id, uint32_t slot) {
  const Node& node = graph[id];
  const Edge edge = node.edges[slot];
  const Node& source = graph[edge.node];
  if (!source.alive) return Fault(graph, id, "reads ", Quoted(source.name), ", which was removed");
  if (slot >= node.input_count) {
    if (source.role() == Role::kFeed || (graph.is_function() && source.role() == Role::kRetval)) {
      return Fault(graph, id, "cannot wait for ", Quoted(source.name));
    }
    return absl::OkStatus();
  }
  // An opaque node's ports go by number in the main graph and by name in a function.
  const size_t named = source.extras ? source.extras->port_names.size() : 0;
  const bool exists = !source.is_opaque()   ? std::cmp_less(edge.port, source.output_count())
                      : graph.is_function() ? std::cmp_less(edge.port, named)
                                            : named == 0;
  if (!exists) {
    return Fault(graph, id, "reads output ", edge.port, " of ", Quoted(source.name),
                 ", which has no such output");
  }
  if (slot < node.typing->inputs.size() && !Fits(graph.TypeOf(edge), node.typing->inputs[slot])) {
    return Fault(graph, id, "takes ", DTypeName(node.typing->inputs[slot]), " as input ", slot,
                 ", but ", Quoted(source.name), " gives ", DTypeName(graph.TypeOf(edge)));
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (!node.is_opaque() && node.input_count != node.typing->inputs.size()) {
    return Fault(graph, id, "has ", node.input_count, " inputs, but takes ",
                 node.typing->inputs.size());
  }
  const bool is_signature = IsSignature(graph, node);
  if ((is_signature || node.role() == Role::kFeed) && !node.controls().empty())
    return Fault(graph, id, "cannot have control inputs");
  if (is_signature && (node.is_opaque() || node.attr("T")->number() <= GRAPNEL_DT_INVALID))
    return Fault(graph, id, "has no type");
  for (uint32_t slot = 0; slot < node.edges.size(); ++slot)
    RETURN_IF_ERROR(CheckEdge(graph, id, slot));
  return absl::OkStatus();
}

absl::Status CheckAcyclic(Structure& structure, const Graph& graph) {
  const NodeId on_cycle = structure.OrderOf(graph).on_cycle;
  if (on_cycle == kNoNode) return absl::OkStatus();
  return Fault(graph, on_cycle, "is on a cycle that is no Merge/NextIteration loop");
}

bool HasFrames(const Graph& graph) {
  return !graph.WithOp(Symbol("Enter")).empty() || !graph.WithOp(Symbol("RefEnter")).empty();
}

absl::Status CheckFrames(Structure& structure, const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  for (const Edge& edge : node.edges) {
    if (structure.FrameOf(graph, edge.node) != structure.FrameOf(graph, node.edges[0].node)) {
      return Fault(graph, id, "has inputs from different loop frames: ",
                   Quoted(graph[node.edges[0].node].name), " and ", Quoted(graph[edge.node].name));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckSignatureIndices(const Graph& function) {
  for (const std::vector<NodeId>& nodes : {function.Arguments(), function.Results()}) {
    for (int64_t index = 0; const NodeId id : nodes) {
      if (function[id].attr("index")->number() != index++) {
        return Fault(function, id, "should have the index ", index - 1);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckEditedNode(const Graph& graph, const Record& record) {
  const Node& node = graph[record.id];
  Model& model = graph.model();
  for (const Use use : node.uses) RETURN_IF_ERROR(CheckEdge(graph, use.reader, use.slot));
  if (!node.alive) return absl::OkStatus();
  if (const OpSignature* signature = model.SignatureOf(node.op);
      node.is_opaque() && signature && !node.has_mismatch) {
    RETURN_IF_ERROR(At(Describe(graph, record.id), CheckAttrs(*signature, node.attrs)));
  }
  RETURN_IF_ERROR(CheckInputs(graph, record.id));
  const Role role = node.role();
  for (const auto& [name, value] : node.attrs) {
    if (record.before != nullptr && record.before->attrs.Find(name) == value.get()) continue;
    if (role == Role::kConst && name == "value" && value->tensor() && node.constant() == nullptr) {
      return Fault(graph, record.id, "has a value of another type than its dtype");
    }
    for (const Symbol callee : value->callees()) {
      if (model.FindFunction(callee) == nullptr && model.ops().Find(callee) == nullptr) {
        return Fault(graph, record.id, "names the missing function ", Quoted(callee));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status CheckKept(const Graph& graph, const NodeData& before, bool may_change_types) {
  Model& model = graph.model();
  const NodeId id = graph.Find(before.name);
  if (id == kNoNode) return Error("the kept node ", Quoted(before.name), " is gone");
  const Node& node = graph[id];
  if (node.keep != before.keep) return Fault(graph, id, "is no longer kept as it was");
  // A tensor that is always fed may be cut off from what would compute it.
  const auto is_placeholder = [&](Output at) {
    return graph[at.node].role() == Role::kPlaceholder;
  };
  const bool is_cut_off =
      is_placeholder({id}) ||
      (node.op == "IdentityN" && std::ranges::all_of(node.inputs(), is_placeholder));
  if (before.keep.op && node.op != before.op && !is_cut_off) {
    return Fault(graph, id, "must stay a ", before.op);
  }
  if (may_change_types) return absl::OkStatus();
  const Typing& was = *model.typings().Resolve(model.SignatureOf(before.op), before.attrs);
  for (int32_t port = 0; std::cmp_less(port, was.outputs.size()); ++port) {
    if (before.keep.HasPort(port) && node.output_type(port) != was.outputs[port]) {
      return Fault(graph, id, "must still give ", DTypeName(was.outputs[port]), " as output ",
                   port);
    }
  }
  return absl::OkStatus();
}

bool ChangesSignature(const Graph& graph, const Record& record) {
  const auto part = [](const NodeData* node) {
    const bool is_signature =
        node != nullptr && node->alive && (node->op == "_Arg" || node->op == "_Retval");
    const auto number = [&](std::string_view name) {
      const AttrValue* value = is_signature ? node->attrs.Find(name) : nullptr;
      return value != nullptr ? value->number() : -1;
    };
    return std::tuple(is_signature ? node->op : Symbol(), number("T"), number("index"));
  };
  return graph.is_function() && part(record.before) != part(&graph[record.id]);
}

class EditVerifier {
 public:
  EditVerifier(Structure& structure, bool is_model_pass, uint32_t given_up)
      : structure_(structure),
        model_(structure.model()),
        is_model_pass_(is_model_pass),
        given_up_(given_up) {}

  absl::Status Run() {
    const std::vector<Record> touched = model_.journal().Touched();
    for (auto first = touched.begin(); first != touched.end();) {
      const auto last = std::find_if(
          first, touched.end(), [&](const Record& record) { return record.graph != first->graph; });
      if (model_[first->graph].data().alive)
        RETURN_IF_ERROR(CheckGraph(model_[first->graph], {first, last}));
      first = last;
    }
    for (const auto& [id, before] : model_.journal().graphs()) {
      const GraphData& now = model_[id].data();
      if (now.alive || !before.alive) continue;
      if (now.is_pinned || id == kMainGraph)
        return Error("the kept function ", Quoted(before.name), " is gone");
      if (model_.FindFunction(before.name) == nullptr) removed_.insert(before.name);
    }
    return removed_.empty() && reshaped_.empty() ? absl::OkStatus() : CheckCallers();
  }

 private:
  absl::Status CheckGraph(const Graph& graph, std::span<const Record> records) {
    for (const Record& record : records) {
      RETURN_IF_ERROR(CheckEditedNode(graph, record));
      RETURN_IF_ERROR(CheckConstraints(graph, record.id));
      if (record.before != nullptr && IsStillKept(graph, *record.before)) {
        const bool may_change_types =
            !graph.is_function() && (given_up_ & GRAPNEL_GIVES_UP_INTERFACE) != 0;
        RETURN_IF_ERROR(CheckKept(graph, *record.before, may_change_types));
      }
      if (ChangesSignature(graph, record)) reshaped_.insert(graph.data().name);
    }
    if (reshaped_.contains(graph.data().name)) {
      if (!is_model_pass_ || graph.data().is_pinned) {
        return Error("the function ", Quoted(graph.data().name), " must keep its signature");
      }
      RETURN_IF_ERROR(CheckSignatureIndices(graph));
    }
    RETURN_IF_ERROR(CheckAcyclic(structure_, graph));
    if (model_.mixes_frames || !HasFrames(graph)) return absl::OkStatus();
    std::set<NodeId> near;
    for (const Record& record : records) {
      near.insert(record.id);
      for (const Use use : graph[record.id].uses) near.insert(use.reader);
    }
    for (const NodeId id : near) RETURN_IF_ERROR(CheckFrames(structure_, graph, id));
    return absl::OkStatus();
  }

  absl::Status CheckConstraints(const Graph& graph, NodeId id) {
    const Node& node = graph[id];
    if (!node.alive || node.is_opaque()) return absl::OkStatus();
    for (const AttrSignature& declared : node.typing->signature->attrs) {
      const AttrValue* value =
          declared.allowed || declared.minimum ? node.attrs.Find(declared.name) : nullptr;
      if (value == nullptr || declared.Allows(*value) || WasDisallowedBefore(*value)) continue;
      return Fault(graph, id, "has ", declared.name, ": ", FormatLiteral(*value), ", but ", node.op,
                   " takes ",
                   declared.allowed ? FormatLiteral(*declared.allowed)
                                    : Concat("at least ", *declared.minimum));
    }
    return absl::OkStatus();
  }

  // A file from a later TensorFlow may use a type or a mode that ours lacks, and a pass may copy it
  // or hand it on to another op.
  bool WasDisallowedBefore(const AttrValue& value) {
    if (!disallowed_) {
      disallowed_.emplace();
      const auto note = [&](const NodeData& node) {
        const OpSignature* signature = node.alive ? model_.ops().Find(node.op) : nullptr;
        for (const auto& [name, held] : node.attrs) {
          const AttrSignature* declared =
              signature != nullptr ? signature->FindAttr(name) : nullptr;
          if (declared != nullptr && !declared->Allows(*held))
            disallowed_->insert(FromC(held->encoded));
        }
      };
      absl::flat_hash_set<std::pair<GraphId, NodeId>> touched;
      for (const Record& record : model_.journal().Touched()) {
        touched.insert({record.graph, record.id});
        if (record.before != nullptr) note(*record.before);
      }
      for (GraphId graph = 0; graph < model_.capacity(); ++graph) {
        for (NodeId id = 0; id < model_[graph].capacity(); ++id) {
          if (!touched.contains({graph, id})) note(model_[graph][id]);
        }
      }
    }
    return disallowed_->contains(FromC(value.encoded));
  }

  // A model pass may drop a control output, and may let go of parts of the model. The nodes that
  // other parts still name are then found through the roots.
  bool IsStillKept(const Graph& graph, const NodeData& before) {
    if (!is_model_pass_) return before.keep.any();
    if (!before.keep.name) return false;
    const uint32_t detached = graph.data().detached_parts;
    if (detached == 0) return true;
    if (let_go_.empty()) {
      for (const Root& root : model_.roots()) {
        if ((root.part & detached) != 0) let_go_.insert(root.name);
      }
    }
    return !let_go_.contains(before.name);
  }

  // For the ops that pass their inputs on, all or but for the first, and return what comes back.
  bool FitsCallees(const Node& node) const {
    if (node.is_opaque()) return true;
    const std::string_view op = node.op;
    const bool chooses = op == "If" || op == "StatelessIf" || op == "Case" || op == "StatelessCase";
    const bool loops = op == "While" || op == "StatelessWhile";
    if (!chooses && !loops && op != "PartitionedCall" && op != "StatefulPartitionedCall")
      return true;
    bool fits = true;
    ForEachCallee(node, [&](Symbol name) {
      if (!reshaped_.contains(name)) return;
      const Graph& callee = *model_.FindFunction(name);
      const bool is_condition = loops && std::ranges::count(node.attr("cond")->callees(), name) > 0;
      fits &= callee.Arguments().size() + chooses == node.input_count &&
              callee.Results().size() == (is_condition ? 1 : node.output_count());
    });
    return fits;
  }

  absl::Status CheckCallers() const {
    for (const Graph* graph : model_.Graphs()) {
      for (NodeId id = 0; id < graph->capacity(); ++id) {
        const Node& node = (*graph)[id];
        if (!node.alive) continue;
        Symbol missing;
        ForEachCallee(node,
                      [&](Symbol name) { missing = removed_.contains(name) ? name : missing; });
        if (!missing.empty())
          return Fault(*graph, id, "names the removed function ", Quoted(missing));
        if (!FitsCallees(node))
          return Fault(*graph, id, "no longer fits the function that it calls");
        if (!reshaped_.contains(node.op)) continue;
        const Typing& now = *model_.typings().Resolve(model_.SignatureOf(node.op), node.attrs);
        if (now.inputs != node.typing->inputs || now.outputs != node.typing->outputs) {
          return Fault(*graph, id, "no longer fits the function that it calls");
        }
      }
    }
    return absl::OkStatus();
  }

  Structure& structure_;
  Model& model_;
  bool is_model_pass_;
  uint32_t given_up_;
  std::optional<std::set<std::string_view>> disallowed_;
  absl::flat_hash_set<Symbol> removed_;
  absl::flat_hash_set<Symbol> reshaped_;
  absl::flat_hash_set<std::string_view> let_go_;
};

}  // namespace

absl::Status VerifyModel(Structure& structure) {
  for (const Graph* graph : structure.model().Graphs()) {
    for (NodeId id = 0; id < graph->capacity(); ++id) {
      if ((*graph)[id].alive) RETURN_IF_ERROR(CheckInputs(*graph, id));
    }
    if (graph->is_function()) RETURN_IF_ERROR(CheckSignatureIndices(*graph));
    RETURN_IF_ERROR(CheckAcyclic(structure, *graph));
    if (!HasFrames(*graph)) continue;
    for (const NodeId id : structure.OrderOf(*graph).nodes)
      structure.model().mixes_frames |= !CheckFrames(structure, *graph, id).ok();
  }
  return absl::OkStatus();
}

absl::Status VerifyEdits(Structure& structure, bool is_model_pass, uint32_t given_up) {
  structure.Refresh();
  return EditVerifier(structure, is_model_pass, given_up).Run();
}

}  // namespace grapnel::host
