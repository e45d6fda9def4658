#include "handle_flow.h"

#include <algorithm>
#include <numeric>

namespace grapnel {
namespace {

// Calls are followed by recursion, so deeper ones count as obstacles.
constexpr int kMaxCallDepth = 200;

bool ReadsHandle(Node node) {
  if (node.is("ResourceGather")) return node.attr("batch_dims").integer() >= 0;
  return node.is("ReadVariableOp", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp");
}

// An input that is not declared as a reference gets the value.
bool ReadsReference(Use use) {
  const Node node = use.reader;
  if (node.is("IsVariableInitialized")) return true;
  if (node.is_opaque() || Forwards(node)) return !node.has(GRAPNEL_TRAIT_REFERENCE);
  return !node.changes_input(use.slot) &&
         (!node.has(GRAPNEL_TRAIT_REFERENCE) || node.has(GRAPNEL_TRAIT_WRITES));
}

// Whether the attribute is bare names, which others can replace without loss.
bool IsBareNames(Attr attr) {
  const std::vector<std::string_view> names = attr.functions();
  return !names.empty() &&
         attr == (attr.is_list() ? Attr::Functions(names) : Attr::Function(names[0]));
}

}  // namespace

std::optional<Call> Call::Of(Node node) {
  if (!node.calls_functions() || node.is_opaque()) return std::nullopt;
  if (const Graph function = Model().FindFunction(node.op())) {
    return Call{kPlain, {}, {function}, 0};
  }
  Call call = {kPlain, {"f"}, {}, 0};
  if (node.is("If", "StatelessIf")) {
    call = {kBranches, {"then_branch", "else_branch"}, {}, 1};
  } else if (node.is("Case", "StatelessCase")) {
    call = {kBranches, {"branches"}, {}, 1};
  } else if (node.is("While", "StatelessWhile")) {
    call = {kLoop, {"cond", "body"}, {}, 0};
  } else if (!node.is("PartitionedCall", "StatefulPartitionedCall")) {
    return std::nullopt;
  }
  for (const std::string_view name : call.attrs) {
    if (!IsBareNames(node.attr(name))) return std::nullopt;
    for (const std::string_view callee : node.attr(name).functions()) {
      call.callees.push_back(Model().FindFunction(callee));
      if (!call.callees.back()) return std::nullopt;
    }
  }
  return call;
}

HandleFlow::Function& HandleFlow::Known(Graph function) {
  const auto [entry, is_new] = functions_.try_emplace(function);
  if (is_new) entry->second.arguments = function.arguments();
  return entry->second;
}

Node HandleFlow::ObstacleTo(Node variable) { return Follow(variable).obstacle; }

const HandleFlow::Fate& HandleFlow::OfArgument(Graph function, size_t index) {
  Function& known = Known(function);
  const Node argument = known.arguments[index];
  // Until it is known, the argument is its own obstacle, which is what a recursive call finds.
  const auto [entry, is_new] = known.fates.try_emplace(index, Fate{argument, {}});
  if (is_new && depth_ < kMaxCallDepth && argument.output().type() == DType::kResource) {
    ++depth_;
    entry->second = Follow(argument);
    --depth_;
  }
  return entry->second;
}

HandleFlow::Fate HandleFlow::OfCall(Node node, const Call& call, size_t slot) {
  if (slot < call.first_slot) return {node, {}};
  const size_t index = slot - call.first_slot;
  std::vector<Fate> fates;
  for (const Graph callee : call.callees) {
    if (Known(callee).arguments.size() != node.input_count() - call.first_slot) return {node, {}};
    fates.push_back(OfArgument(callee, index));
    if (fates.back().obstacle) return fates.back();
  }
  // An output must be this one handle whichever branch runs, and however often a loop does.
  const std::vector<size_t>& results = fates.back().results;
  const bool agree =
      call.kind == Call::kLoop
          ? fates.front().results.empty() && results == std::vector{index}
          : std::ranges::all_of(fates, [&](const Fate& fate) { return fate.results == results; });
  if (!agree || (!results.empty() && results.back() >= node.output_count())) return {node, {}};
  return fates.back();
}

HandleFlow::Fate HandleFlow::OfUse(Use use, bool is_reference) {
  const Node reader = use.reader;
  // A node that takes a handle would have to become another op.
  if (!is_reference && ReadsHandle(reader) && !reader.is_rewritable(~GRAPNEL_OBSTACLE_PINNED))
    return {reader, {}};
  if (is_reference ? ReadsReference(use) : use.slot == 0 && ReadsHandle(reader)) return {};
  if (const std::optional<Call> call = Call::Of(reader)) return OfCall(reader, *call, use.slot);
  if (reader.is("IdentityN")) return {{}, {use.slot}};
  if (!Forwards(reader) || use.slot != 0) return {reader, {}};
  std::vector<size_t> ports(reader.output_count());
  std::iota(ports.begin(), ports.end(), 0);
  return {{}, ports};
}

HandleFlow::Fate HandleFlow::Follow(Output handle) {
  const bool is_reference = IsRef(handle.type());
  const bool in_function = handle.node().graph().is_function();
  Fate fate;
  for (std::vector<Output> todo = {handle}; !todo.empty();) {
    const Output at = todo.back();
    todo.pop_back();
    if (!in_function && at.is_kept()) return {at.node(), {}};
    for (const Use use : at.uses()) {
      if (!used_.contains(use.reader)) continue;
      if (in_function && use.reader.is("_Retval")) {
        fate.results.push_back(static_cast<size_t>(use.reader.attr("index").integer()));
        continue;
      }
      Fate step = OfUse(use, is_reference);
      if (step.obstacle) return step;
      for (const size_t port : step.results) {
        if (!in_function && saver_.contains(use.reader)) return {use.reader, {}};
        todo.emplace_back(use.reader, port);
      }
    }
  }
  std::ranges::sort(fate.results);
  return fate;
}

}  // namespace grapnel
