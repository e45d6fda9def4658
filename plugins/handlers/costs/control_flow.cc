// Calls, branches and loops cost what their functions do.
#include <algorithm>

#include "sizes.h"
#include "trip_count.h"

namespace grapnel::costs {
namespace {

std::vector<Facts> InputsFrom(CostCall call, size_t first) {
  std::vector<Facts> inputs;
  for (size_t slot = first; slot < call.input_count(); ++slot) inputs.push_back(call.input(slot));
  return inputs;
}

Graph Callee(CostCall call, std::string_view attribute) {
  return Model().FindFunction(call.attr(attribute).function());
}

std::optional<Work> Call(CostCall call) {
  const Graph function = Callee(call, "f");
  if (!function) return std::nullopt;
  call.ChargeFunction(function, InputsFrom(call, 0));
  return Work{.family = kFree};
}

/// An index that is out of range, at either end, takes the last branch.
std::optional<Work> Branch(CostCall call, List<std::string_view> branches, Dim index) {
  if (branches.empty()) return std::nullopt;
  const std::vector<Facts> arguments = InputsFrom(call, 1);
  const size_t taken = std::min(static_cast<size_t>(index.value()), branches.size() - 1);
  for (size_t branch = 0; branch < branches.size(); ++branch) {
    if (index.known() && branch != taken) continue;
    const Graph function = Model().FindFunction(branches[branch]);
    if (!function) return std::nullopt;
    call.ChargeFunction(function, arguments);
  }
  return Free<GRAPNEL_COST_ONE_BRANCH>(call);
}

std::optional<Work> If(CostCall call) {
  const Dim condition = call.input(0).rank() == 0 ? call.input(0).scalar() : Dim();
  return Branch(call, {call.attr("else_branch").function(), call.attr("then_branch").function()},
                condition);
}

std::optional<Work> Case(CostCall call) {
  return Branch(call, call.attr("branches").functions(), call.input(0).scalar());
}

/// A loop whose trip count is unknown counts once.
std::optional<Work> While(CostCall call) {
  const Graph condition = Callee(call, "cond");
  const Graph body = Callee(call, "body");
  if (!condition || !body) return std::nullopt;
  const std::optional<double> trips = TripCount(condition, body, InputsFrom(call, 0));
  // What is known of the outputs holds in every round.
  std::vector<Facts> variables;
  for (size_t port = 0; port < call.output_count(); ++port) variables.push_back(call.output(port));
  call.ChargeFunction(condition, variables, trips.value_or(1) + 1);
  call.ChargeFunction(body, variables, trips.value_or(1));
  return trips ? Free<0>(call) : Free<GRAPNEL_COST_INACCURATE>(call);
}

std::optional<Work> LoopCond(CostCall call) {
  return Work{.family = kFree,
              .flags = GRAPNEL_COST_VIEW,
              .iterations = TripCount(call.node()).value_or(-1)};
}

constexpr CostRule kControlFlowRules[] = {
    {"PartitionedCall StatefulPartitionedCall", Call},
    {"If StatelessIf", If},
    {"Case StatelessCase", Case},
    {"StatelessWhile While", While},
    {"LoopCond", LoopCond},
    {"Enter Exit Merge NextIteration RefEnter RefExit RefMerge RefNextIteration RefSwitch Switch "
     "_SwitchN",
     Free<GRAPNEL_COST_VIEW>},
    {"ControlTrigger DeviceIndex ToBool", Free<0>},
};

}  // namespace

constinit const CostHandler kControlFlowCosts = {
    "control_flow_costs", "Calls, branches and loops, in both forms.", kControlFlowRules};

}  // namespace grapnel::costs
