#include "survey.h"

#include <algorithm>
#include <grapnel/sdk/effects.hpp>
#include <grapnel/sdk/inlining.hpp>
#include <map>

namespace grapnel::batching {
namespace {

constexpr int kDeepestCall = 48;
constexpr int64_t kMostNodesInCalls = 2'000'000;

using RulesByOp = std::map<std::string_view, Rule>;

RulesByOp IndexRules(List<RuleTable> tables) {
  RulesByOp rules;
  for (const RuleTable table : tables) {
    for (auto [ops, rule] : table) {
      while (!ops.empty()) {
        const std::string_view op = ops.substr(0, ops.find(' '));
        rules[op] = rule;
        ops.remove_prefix(std::min(op.size() + 1, ops.size()));
      }
    }
  }
  return rules;
}

const Dependence* FindKind(const std::vector<Dependence>& all, Dependence::Kind kind) {
  const auto found = std::ranges::find(all, kind, &Dependence::kind);
  return found != all.end() ? &*found : nullptr;
}

// What is known of the nodes of one activation.
//
// The facts of a function hold for all its callers, and are unknown if a saved object names it. So
// each of its nodes gets a twin in the main graph, whose facts are those of this call.
class Frame {
 public:
  struct Entry {
    // For an argument, the tensor that is passed.
    Output twin;
    std::vector<Dependence> outputs;
    // Of the node as a whole, and of outputs that are not listed.
    Dependence whole;
  };

  Entry& operator[](Node node) { return entries_[node]; }

  Output TwinOf(Output tensor) {
    const Output twin = entries_[tensor.node()].twin;
    return {twin.node(), twin.port() + tensor.port()};
  }

  Dependence Of(Output tensor) {
    const Entry& entry = entries_[tensor.node()];
    return tensor.port() < entry.outputs.size() ? entry.outputs[tensor.port()] : entry.whole;
  }

 private:
  NodeMap<Entry> entries_;
};

class Surveyor {
 public:
  Surveyor(Model model, int64_t batch, std::deque<Activation>& activations)
      : model_(model), batch_(batch), activations_(activations) {}

  Frame VisitMain(List<Node> inputs) {
    const NodeSet batched(inputs);
    activations_.push_back({model_.main()});
    Frame frame;
    for (const Node node : model_.main().Nodes()) {
      frame[node] = batched.contains(node) ? Frame::Entry{node, {Dependence::Rows(0)}, {}}
                                           : Visit(node, frame, 0);
    }
    return frame;
  }

  const std::string& objection(const Dependence& unproved) const {
    return objections_[unproved.objection];
  }

 private:
  Dependence Object(Node node, std::string_view why) {
    std::string& text = objections_.emplace_back("node \"");
    text.append(node.name()).append("\" (").append(node.op()).append(")");
    if (node.graph().is_function()) text.append(" in the function ").append(node.graph().name());
    text.append(": ").append(why);
    return {.kind = Dependence::kUnproved, .objection = objections_.size() - 1};
  }

  Node MakeTwin(Node node, Frame& frame) const {
    if (!node.graph().is_function()) return node;
    std::vector<Output> inputs = node.inputs();
    for (Output& input : inputs) input = frame.TwinOf(input);
    // The back edge of a loop has no twin yet, and such a loop is entered by no rows.
    if (std::ranges::count(inputs, Output()) > 0) std::ranges::fill(inputs, inputs.front());
    return inputs.empty() || inputs.front() ? model_.main().Copy("twin", node, inputs) : Node();
  }

  Frame::Entry Visit(Node node, Frame& frame, size_t activation) {
    std::vector<Dependence> inputs;
    inputs.reserve(node.input_count());
    for (const Output input : node.inputs()) inputs.push_back(frame.Of(input));
    std::vector<Dependence> awaited = inputs;
    for (const Node source : node.control_inputs()) awaited.push_back(frame[source].whole);
    const Node twin = MakeTwin(node, frame);
    const bool is_merge = node.is("Merge");
    if (is_merge
            ? std::ranges::count(inputs, Dependence::kDead, &Dependence::kind) == std::ssize(inputs)
            : FindKind(awaited, Dependence::kDead) != nullptr) {
      return {twin, {}, {Dependence::kDead}};
    }
    if (const Dependence* unproved = FindKind(awaited, Dependence::kUnproved))
      return {twin, {}, *unproved};
    if (!twin) return {twin, {}, Object(node, kUnknownAxes)};

    Site site(twin, std::move(inputs), batch_);
    const bool is_proved = Apply(site, node, activation);
    if (const Dependence* unproved = FindKind(site.outputs, Dependence::kUnproved))
      return {twin, {}, *unproved};
    if (!is_proved) return {twin, {}, Object(node, site.objection)};
    for (Edit& edit : site.edits)
      activations_[activation].edits.emplace_back(node, std::move(edit));
    return {twin, std::move(site.outputs), {}};
  }

  bool Apply(Site& site, Node node, size_t activation) {
    if (node.is("Switch", "RefSwitch")) return Switch(site);
    if (node.is("Merge")) return Merge(site);
    if (node.is("IdentityN", "_Feed") && !node.attr("shape").shape().has_rank()) {
      site.outputs = site.inputs;
      return true;
    }
    const bool is_drawn = FindKind(site.inputs, Dependence::kDrawn) != nullptr;
    if (std::ranges::none_of(site.inputs, &Dependence::varies)) {
      for (size_t port = 0; port < site.outputs.size(); ++port) {
        const DType type = node.output(port).type();
        if (type != DType::kResource && !IsRef(type) && (is_drawn || node.has(GRAPNEL_TRAIT_DRAWS)))
          site.outputs[port] = {Dependence::kDrawn};
      }
      return true;
    }
    if (node.is_opaque()) return site.Refuse("its op is unknown");
    if (node.calls_functions()) return Call(site, node, activation);
    if (is_drawn) return site.Refuse("all rows would share one draw of random numbers");
    const bool has_rows = FindKind(site.inputs, Dependence::kRows) != nullptr;
    const RulesByOp& rules = has_rows ? row_rules_ : size_rules_;
    if (const auto rule = rules.find(node.op()); rule != rules.end()) return rule->second(site);
    if (has_rows && node.has(GRAPNEL_TRAIT_ELEMENTWISE)) return Elementwise(site);
    return site.Refuse(has_rows ? "nothing is known of how its op treats rows"
                                : "it computes with the batch size");
  }

  static bool Switch(Site& site) {
    if (site.inputs[1].varies()) return site.Refuse("one condition decides for all rows");
    std::ranges::fill(site.outputs, site.inputs[0]);
    if (const auto taken = site.ints(1); taken && taken->size() == 1)
      site.outputs[taken->front() == 0 ? 1 : 0] = {Dependence::kDead};
    return true;
  }

  // Of the tensors that branches give for one result.
  static bool Unite(Site& site, Dependence& united, const Dependence& next) {
    if (next.kind == Dependence::kDead) return true;
    if (united.kind != Dependence::kDead && (united.varies() || next.varies()) && united != next)
      return site.Refuse("its branches hold the rows in different ways");
    if (united.kind != Dependence::kDrawn) united = next;
    return true;
  }

  static bool Merge(Site& site) {
    site.outputs[0] = {Dependence::kDead};
    return std::ranges::all_of(
        site.inputs, [&](const Dependence& input) { return Unite(site, site.outputs[0], input); });
  }

  // The functions that one run of the node may call once, as activations without a graph's edits.
  std::vector<Activation> CalleesOf(const Site& site, Node node, size_t parent) const {
    std::vector<Activation> callees;
    const auto add = [&](std::string_view attribute) {
      for (size_t item = 0; const std::string_view name : node.attr(attribute).functions())
        callees.push_back({model_.FindFunction(name), parent, node, attribute, item++});
    };
    if (node.is("PartitionedCall", "StatefulPartitionedCall")) {
      add("f");
    } else if (node.is("If", "StatelessIf")) {
      const auto taken = site.shape(0).rank() == 0 ? site.ints(0) : std::nullopt;
      if (!taken || taken->front() != 0) add("then_branch");
      if (!taken || taken->front() == 0) add("else_branch");
    } else if (node.is("Case", "StatelessCase")) {
      add("branches");
    } else if (const Graph function = model_.FindFunction(node.op())) {
      callees.push_back({function, parent, node});
    }
    return callees;
  }

  bool Call(Site& site, Node node, size_t parent) {
    const std::vector<Activation> callees = CalleesOf(site, node, parent);
    if (callees.empty()) return site.Refuse("rows are not followed into a loop or a dataset");
    const size_t first = node.is("If", "StatelessIf", "Case", "StatelessCase") ? 1 : 0;
    if (first == 1 && site.inputs[0].varies())
      return site.Refuse("one condition decides for all rows");
    const std::vector<Output> inputs = site.node.inputs();
    std::ranges::fill(site.outputs, Dependence{Dependence::kDead});
    for (const Activation& callee : callees) {
      if (!callee.graph || callee.graph.is_opaque() ||
          !functions::Fits(callee.graph, std::span(inputs).subspan(first), site.node.outputs())) {
        return site.Refuse("its function cannot be read");
      }
      if (depth_ >= kDeepestCall || nodes_in_calls_ > kMostNodesInCalls)
        return site.Refuse("its calls are too deep or too many to follow");
      ++depth_;
      const bool is_proved = VisitCallee(site, callee, first);
      --depth_;
      if (!is_proved) return false;
    }
    if (node.own_attr("output_shapes")) site.SetAttr("output_shapes", Attr::Shapes({}));
    return true;
  }

  bool VisitCallee(Site& site, const Activation& callee, size_t first) {
    const size_t activation = activations_.size();
    activations_.push_back(callee);
    Frame frame;
    for (size_t slot = first; const Node argument : callee.graph.arguments()) {
      frame[argument] = {site.node.input(slot), {site.inputs[slot]}, {}};
      ++slot;
    }
    for (const Node node : callee.graph.Nodes()) {
      ++nodes_in_calls_;
      if (node.is("_Arg", "_Retval")) continue;
      frame[node] = Visit(node, frame, activation);
      const bool must_run = node.is_control_output() || functions::LeavesTrace(node);
      if (must_run && frame[node].whole.kind == Dependence::kUnproved)
        return Inherit(site, frame[node].whole);
    }
    for (size_t port = 0; const Node result : callee.graph.results()) {
      const Dependence given = frame.Of(result.input(0));
      if (given.kind == Dependence::kUnproved) return Inherit(site, given);
      if (!Unite(site, site.outputs[port++], given)) return false;
    }
    return true;
  }

  // The objection to a call is the one to the node inside it.
  static bool Inherit(Site& site, const Dependence& unproved) {
    site.outputs = {unproved};
    return false;
  }

  Model model_;
  int64_t batch_;
  std::deque<Activation>& activations_;
  const RulesByOp row_rules_ =
      IndexRules({ArithmeticRules(), LayerRules(), LayoutRules(), SlicingRules()});
  const RulesByOp size_rules_ = IndexRules({SizeRules()});
  std::vector<std::string> objections_;
  int depth_ = 0;
  int64_t nodes_in_calls_ = 0;
};

}  // namespace

Survey::Survey(Model model, List<Node> inputs, int64_t batch) {
  const NodeSet served(model.EntryPoints(GRAPNEL_ENTRY_SERVED));
  const NodeRange nodes = model.main().Nodes();
  const Trial twins_undone;
  Surveyor surveyor(model, batch, activations);
  Frame frame = surveyor.VisitMain(inputs);
  for (const Node node : nodes) {
    if (frame[node].whole.kind != Dependence::kUnproved || !node.is_kept()) continue;
    std::string& objection = served.contains(node) ? objection_of_served : objection_of_others;
    if (objection.empty()) objection = surveyor.objection(frame[node].whole);
  }
}

}  // namespace grapnel::batching
