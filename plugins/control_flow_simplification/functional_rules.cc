#include "control_flow_simplification/functional_rules.h"

#include <algorithm>
#include <map>

#include "control_flow_simplification/loop_values.h"
#include "control_flow_simplification/site.h"
#include "functions/dependence.h"
#include "functions/splicer.h"

namespace grapnel::flow {
namespace {

using functions::HasEffects;

std::vector<Site> SitesIn(Graph graph) {
  std::vector<Site> sites;
  for (const Node node :
       graph.NodesWithOp("If", "StatelessIf", "Case", "StatelessCase", "While", "StatelessWhile")) {
    if (std::optional<Site> site = Site::Of(node)) sites.push_back(*std::move(site));
  }
  return sites;
}

std::optional<bool> Enters(const Site& loop) {
  return FirstPredicate(loop.functions()[1].results()[0].input(0), [&](Node node) {
    return node.is("_Arg") ? loop.argument(node.attr("index").integer()) : Output();
  });
}

// The function that a branch is known to take, or none.
Graph Taken(const Site& branch, SelectorValue value_of) {
  const std::optional<int64_t> selector = value_of(branch.node().input(0));
  if (!selector) return {};
  if (branch.node().is("If", "StatelessIf")) return branch.functions()[*selector != 0 ? 0 : 1];
  // An index that is out of range, at either end, takes the last branch.
  return branch
      .functions()[std::min(static_cast<size_t>(*selector), branch.functions().size() - 1)];
}

Output ThroughIdentities(Output tensor) {
  while (tensor.node().is("Identity") && !tensor.node().attr("_gradient_op_type")) {
    tensor = tensor.node().input(0);
  }
  return tensor;
}

// The edges by which a function computes with an argument, as opposed to handing it on.
std::vector<Use> WorkingUses(Node argument) {
  std::vector<Use> uses = argument.uses();
  const Attr index = argument.attr("index");
  std::erase_if(uses, [&](const Use& use) {
    return use.reader.is("_Retval") && use.reader.attr("index").integer() == index.integer();
  });
  return uses;
}

// The rules that edit the functions of one site. Each plans on the functions as they are, and takes
// copies only when it has something to do.
class SiteRules {
 public:
  SiteRules(Site site, const FunctionalRules& rules, bool may_be_dead)
      : site_(std::move(site)), node_(site_.node()), rules_(rules), may_be_dead_(may_be_dead) {}

  bool Run() {
    const auto is_off_limits = [](Graph function) {
      return !functions::MarkOn(function).empty() || functions::HasInPlaceOps(function) ||
             functions::HasControlFlow(function);
    };
    if (!functions::MarkOn(node_).empty() ||
        std::ranges::any_of(site_.functions(), is_off_limits)) {
      return false;
    }
    Survey();
    return MakeStateless() || ForwardInvariants() || SinkConstants() || MergeEqualVariables() ||
           RemoveUnused() || Hoist();
  }

 private:
  void Survey() {
    arguments_.clear();
    for (const Graph function : site_.functions()) arguments_.push_back(function.arguments());
    results_ = site_.functions()[0].results();
    fixed_ = site_.is_loop() && Model().is_trainable() ? 2 : 0;
    for (size_t port = 0; port < node_.output_count(); ++port) {
      if (node_.output(port).is_kept()) fixed_ = std::max(fixed_, port + 1);
    }
  }

  bool Own() {
    if (is_owned_) return true;
    is_owned_ = site_.Own(rules_.calls, rules_.max_growth_bytes);
    if (is_owned_) Survey();
    return is_owned_;
  }

  // Whether the functions always get the tensor that the site does.
  bool IsInvariant(size_t index) const {
    if (!site_.is_loop()) return true;
    const Output next = ThroughIdentities(results_[index].input(0));
    return next == arguments_[0][index] || AreEqualConstants(next, site_.argument(index));
  }

  bool IsOutputNeeded(size_t port) const {
    return port < fixed_ || node_.output(port).use_count() > 0;
  }

  // The number of functions that compute with the argument.
  size_t UserCount(size_t index) const {
    return std::ranges::count_if(arguments_, [&](const std::vector<Node>& arguments) {
      return !WorkingUses(arguments[index]).empty();
    });
  }

  bool MakeStateless() {
    // The GraphDef versions of TensorFlow 2.1 and 2.4, which have these ops with all their
    // attributes.
    const int since = node_.is("Case") ? 561 : 175;
    const auto has_effects = [](Graph function) {
      return std::ranges::any_of(function.Nodes().list(), HasEffects);
    };
    if (!node_.is("If", "Case", "While") || Model().producer() < since ||
        std::ranges::any_of(site_.functions(), has_effects)) {
      return false;
    }
    node_.Mutate(std::string("Stateless").append(node_.op()), node_.inputs(), node_.own_attrs());
    Count("sites made stateless");
    return true;
  }

  // Readers can skip a loop only if it gives them nothing else to wait for.
  bool ForwardInvariants() {
    if (!site_.is_loop() || node_.is_guarded()) return false;
    for (size_t index = 0; index < site_.argument_count(); ++index) {
      if (node_.output(index).use_count() == 0 || !IsInvariant(index)) continue;
      for (const Use& use : node_.output(index).uses()) {
        use.reader.SetInput(use.slot, site_.argument(index));
      }
      Count("unchanging loop variables found");
    }
    return changed_;
  }

  bool SinkConstants() {
    for (size_t index = 0; index < site_.argument_count(); ++index) {
      const Output value = site_.argument(index);
      if (!value.constant() || !IsInvariant(index)) continue;
      const size_t users = UserCount(index);
      const bool is_a_move = users == 1 && !(site_.is_loop() && IsOutputNeeded(index));
      if (users == 0 || !IsPortableConstant(value, is_a_move ? node_ : Node()) || !Own()) continue;
      for (const std::vector<Node>& arguments : arguments_) {
        const std::vector<Use> uses = WorkingUses(arguments[index]);
        if (uses.empty()) continue;
        const Node copy =
            arguments[index].graph().Copy(value.node().name(), value.node(), {}, {{"_class", {}}});
        for (const Use& use : uses) use.reader.SetInput(use.slot, copy);
      }
      Count("constants moved into bodies");
    }
    return changed_;
  }

  bool MergeEqualVariables() {
    std::map<Output, size_t> invariants;
    std::map<Counter, size_t> counters;
    for (size_t index = 0; index < site_.argument_count(); ++index) {
      const Output initial = site_.argument(index);
      size_t first = index;
      if (IsInvariant(index)) {
        first = invariants.try_emplace(initial, index).first->second;
      } else if (const std::optional<Counter> counter = CounterOf(
                     initial, arguments_[0][index], ThroughIdentities(results_[index].input(0)))) {
        first = counters.try_emplace(*counter, index).first->second;
      }
      // Once loop variables are lowered, each carries the order of its own resource's effects.
      const bool is_resource = initial.type() == DType::kResource;
      if (first == index || is_resource || UserCount(index) == 0 || !Own()) continue;
      for (const std::vector<Node>& arguments : arguments_) {
        for (const Use& use : WorkingUses(arguments[index])) {
          use.reader.SetInput(use.slot, arguments[first]);
        }
      }
      Count("equal arguments merged");
    }
    return changed_;
  }

  struct Needs {
    std::vector<NodeMap<bool>> nodes;
    std::vector<bool> arguments;
    std::vector<bool> outputs;
  };

  // In a loop, to need an argument is to need the result that gives it on the next trip.
  Needs FindNeeds() const {
    const std::vector<Graph>& graphs = site_.functions();
    Needs needs = {std::vector<NodeMap<bool>>(graphs.size()),
                   std::vector<bool>(site_.argument_count()),
                   std::vector<bool>(node_.output_count())};
    std::vector<std::pair<size_t, Node>> todo;
    for (size_t port = 0; port < needs.outputs.size(); ++port) {
      needs.outputs[port] = IsOutputNeeded(port);
      if (site_.is_loop() && needs.outputs[port]) todo.emplace_back(0, arguments_[0][port]);
    }
    for (size_t which = 0; which < graphs.size(); ++which) {
      for (const Node node : graphs[which].Nodes()) {
        const bool is_needed_result =
            node.is("_Retval") &&
            (site_.is_loop() ? which == 1 : needs.outputs[node.attr("index").integer()]);
        if (is_needed_result || HasEffects(node) ||
            (node.is_kept() && !node.is("_Arg", "_Retval"))) {
          todo.emplace_back(which, node);
        }
      }
    }
    while (!todo.empty()) {
      const auto [which, node] = todo.back();
      todo.pop_back();
      if (std::exchange(needs.nodes[which][node], true)) continue;
      for (const Node source : functions::SourcesOf(node)) todo.emplace_back(which, source);
      if (!node.is("_Arg")) continue;
      const int64_t index = node.attr("index").integer();
      needs.arguments[index] = true;
      if (site_.is_loop()) todo.emplace_back(0, results_[index]);
    }
    if (site_.is_loop()) needs.outputs = needs.arguments;
    return needs;
  }

  bool RemoveUnused() {
    Needs needs = FindNeeds();
    const int64_t arguments = std::ranges::count(needs.arguments, false);
    const int64_t outputs = std::ranges::count(needs.outputs, false);
    // A node that would be left with no outputs is there for its effects, or not for long.
    const bool loses_all = outputs > 0 && outputs == std::ssize(needs.outputs);
    if (arguments + outputs == 0 || loses_all || !Own()) return false;
    // A copy of a function has the same node indices, so the marks hold for it too.
    for (size_t which = 0; const Graph function : site_.functions()) {
      RemoveUnneededCode(function, needs.nodes[which++]);
    }
    site_.Narrow(needs.arguments, needs.outputs);
    if (site_.is_loop()) {
      Count("unused loop variables removed", arguments);
    } else {
      Count("unused branch arguments removed", arguments);
      Count("unused branch outputs removed", outputs);
    }
    return true;
  }

  void RemoveUnneededCode(Graph function, NodeMap<bool>& is_needed) {
    const auto needs = [&](Node reader) { return is_needed[reader]; };
    const std::vector<Node> nodes = function.Nodes().list();
    for (const Node node : nodes) {
      // When TensorFlow lowers the site, it runs only the effects that something waits for.
      const std::vector<Node> readers = functions::ReadersOf(node);
      if (HasEffects(node) && !readers.empty() && std::ranges::none_of(readers, needs)) {
        node.SetControlOutput(true);
      }
    }
    for (const Node node : nodes) {
      if (is_needed[node] || node.is("_Arg", "_Retval")) continue;
      rules_.calls.Note(node, -1);
      node.Remove();
    }
  }

  // The nodes of the body that can be computed before the loop, inputs first.
  std::vector<Node> FindHoistable(bool is_sure_to_run) const {
    NodeMap<bool> is_invariant;
    for (size_t index = 0; index < site_.argument_count(); ++index) {
      // A reference would be read at another time.
      const Output value = site_.argument(index);
      is_invariant[arguments_[0][index]] =
          IsInvariant(index) && value.type() == arguments_[0][index].output().type();
    }
    std::vector<Node> found;
    for (const Node node : site_.functions()[0].Nodes()) {
      const std::vector<Output> inputs = node.inputs();
      const auto stays = [&](Output input) { return is_invariant[input.node()]; };
      const auto is_at_hand = [&](Output input) {
        return stays(input) ||
               (IsPortableConstant(input, node) && !input.node().has_control_inputs());
      };
      if (node.has_control_inputs() || std::ranges::none_of(inputs, stays) ||
          !std::ranges::all_of(inputs, is_at_hand) || !IsHoistable(node, is_sure_to_run)) {
        continue;
      }
      is_invariant[node] = true;
      found.push_back(node);
    }
    return found;
  }

  bool Hoist() {
    if (!site_.is_loop() || Model().is_trainable() || node_.is_kept()) return false;
    const bool is_sure_to_run = !may_be_dead_ && !node_.has_control_inputs() &&
                                site_.functions()[1].is_pure() && Enters(site_) == true;
    if (FindHoistable(is_sure_to_run).empty() || !Own()) return false;

    const Graph graph = node_.graph();
    const std::string scope = std::string(node_.name()) + "/";
    NodeMap<Output> outside;
    for (size_t index = 0; index < site_.argument_count(); ++index) {
      outside[arguments_[0][index]] = site_.argument(index);
    }
    const auto copy_out = [&](Node node, List<Output> inputs) {
      const Node copy =
          graph.Copy(scope + std::string(node.name()), node, inputs, {{"_class", {}}});
      if (node.device().empty()) copy.SetDevice(node_.device());
      return copy;
    };
    const std::vector<Node> nodes = FindHoistable(is_sure_to_run);
    for (const Node node : nodes) {
      std::vector<Output> inputs = node.inputs();
      for (Output& input : inputs) {
        input = input.constant() ? copy_out(input.node(), {}) : outside[input.node()];
      }
      const Node copy = copy_out(node, inputs);
      outside[node] = copy;
    }
    for (const Node node : functions::Reversed(nodes)) {
      const Node argument = node.use_count() > 0 ? site_.AddInvariant(outside[node]) : Node();
      for (const Use& use : node.uses()) use.reader.SetInput(use.slot, argument);
      const std::vector<Node> sources = functions::SourcesOf(node);
      node.Remove();
      for (const Node source : sources) {
        if (source.is("Const")) RemoveIfUnread(source);
      }
      Count("loop invariants hoisted");
    }
    return true;
  }

  void Count(std::string_view counter, int64_t amount = 1) {
    if (amount > 0) rules_.context.Count(counter, amount);
    changed_ = true;
  }

  Site site_;
  Node node_;
  const FunctionalRules& rules_;
  bool may_be_dead_;
  // For each function of the site.
  std::vector<std::vector<Node>> arguments_;
  // Of the first function.
  std::vector<Node> results_;
  // The outputs before this one keep their ports.
  size_t fixed_ = 0;
  bool is_owned_ = false;
  bool changed_ = false;
};

}  // namespace

bool FunctionalRules::Resolve(Graph graph, SelectorValue value_of) const {
  const std::vector<Site> sites = SitesIn(graph);
  if (sites.empty()) return false;
  functions::Splicer splicer(graph);
  const auto skip_loop = [&](const Site& loop) {
    if (!loop.functions()[1].is_pure() || Enters(loop) != false) return false;
    if (!functions::MarkOn(loop.node()).empty() || functions::HasInPlaceOps(graph)) return false;
    calls.Note(loop.node(), -1);
    splicer.Bypass(loop.node(), loop.node().inputs());
    context.Count("loops that never run removed");
    return true;
  };
  std::map<Graph, functions::Body> bodies;
  const auto take_branch = [&](const Site& branch) {
    const Graph taken = Taken(branch, value_of);
    if (!taken || calls.is_recursive(taken)) return false;
    const functions::Body& body = bodies.try_emplace(taken, taken).first->second;
    const functions::Obstacle obstacle = splicer.Check(branch.node(), body, 1);
    if (!obstacle.empty()) return context.Decline(branch.node(), obstacle);
    const int64_t copies = calls.references(taken) - (taken.is_pinned() ? 0 : 1);
    if (copies > 0 && (body.has_seeded_stream || body.bytes > max_growth_bytes / copies)) {
      return context.Decline(branch.node(), "its branch is shared, and cannot be copied");
    }
    calls.Note(branch.node(), -1);
    for (const Node copy : splicer.Splice(branch.node(), body, 1)) calls.Note(copy, 1);
    context.Count("known branches inlined");
    return true;
  };

  bool changed = false;
  for (const Site& site : sites) {
    if (!(site.is_loop() ? skip_loop(site) : take_branch(site))) continue;
    for (const Graph function : site.functions()) calls.RemoveIfUnnamed(function);
    changed = true;
  }
  return changed;
}

bool FunctionalRules::Narrow(Graph graph) const {
  const std::vector<Site> sites = SitesIn(graph);
  if (sites.empty() || functions::HasInPlaceOps(graph)) return false;
  const bool may_be_dead = functions::HasControlFlow(graph);
  bool changed = false;
  // Readers first, since an argument that one site drops may be an output of the one before.
  for (const Site& found : functions::Reversed(sites)) {
    const Node node = found.node();
    while (node.alive()) {
      const std::optional<Site> site = Site::Of(node);
      if (!site || !SiteRules(*site, *this, may_be_dead).Run()) break;
      changed = true;
    }
  }
  return changed;
}

bool ReleaseIdleControlOutputs(Graph function, Context context) {
  std::vector<Node> nodes = function.NodesWithOp("Identity", "NoOp", "Const").list();
  std::erase_if(nodes, [](Node node) { return !node.is_control_output() || node.is_protected(); });
  if (nodes.empty()) return false;
  NodeMap<bool> is_after_effect = functions::FindAfterEffects(function);
  std::erase_if(nodes, [&](Node node) { return is_after_effect[node]; });
  for (const Node node : nodes) {
    node.SetControlOutput(false);
    context.Count("idle control outputs released");
  }
  return !nodes.empty();
}

}  // namespace grapnel::flow
