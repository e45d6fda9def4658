#include "host/analysis/simulator.h"

#include <algorithm>

#include "host/analysis/memory.h"
#include "host/analysis/schedule.h"

namespace grapnel::host {
namespace {

constexpr uint32_t kOverLink = GRAPNEL_COST_TO_HOST | GRAPNEL_COST_FROM_HOST;

// Keeps a handler's figure finite, and notes when it does not fit 64 bits.
double Sane(double figure, uint32_t& flags) {
  if (figure >= 0 && figure < 0x1p63) return figure;
  flags |= GRAPNEL_COST_INACCURATE;
  return figure > 0 ? std::min(figure, 1e100) : 0;
}

// Side outputs that nothing reads, such as a batch norm's reserves, do not count.
bool HasWholeOutputs(const Node& node, const OpCall& call) {
  for (int32_t port = 0; std::cmp_less(port, call.output_facts.size()); ++port) {
    if (call.output_facts[port]->has_whole_shape()) continue;
    if (port == 0 || node.use_count(port) > 0) return false;
  }
  return true;
}

}  // namespace

const Placement& Simulator::PlacementOf(const Node& node) {
  const Symbol device = DeviceOf(node);
  return placements_.try_emplace(device, device, analysis_.machine()).first->second;
}

NodeCost Simulator::CostOf(Inference& shapes, NodeId id) {
  const Node& node = shapes.graph()[id];
  if (node.role() == Role::kArg || node.role() == Role::kFeed)
    return {.flags = GRAPNEL_COST_PERSISTENT};
  if (node.role() == Role::kRetval) return {};
  grapnel_work work = {.size = sizeof(work), .iterations = -1};
  OpCall call = {GRAPNEL_COST_HANDLER, node.op, node.typing, &node.attrs, &shapes, id};
  call.work = &work;
  for (const Edge& edge : node.inputs()) call.input_facts.push_back(shapes.Of(edge));
  for (int32_t port = 0; std::cmp_less(port, node.output_count()); ++port)
    call.output_facts.push_back(shapes.Of({id, port}));

  NodeCost cost;
  if (const Graph* callee =
          node.calls_functions ? analysis_.model().FindFunction(node.op) : nullptr) {
    call.charges.push_back({callee->id(), call.input_facts, 1});
  } else if (node.input_count != node.typing->inputs.size() ||
             !(cost.handler = analysis_.handlers().Ask(call))) {
    work = {.flags = GRAPNEL_COST_INACCURATE, .iterations = -1};
  }
  cost.family = Symbol(FromC(work.family));
  cost.flags = work.flags;
  cost.operations = Sane(work.operations, cost.flags);
  cost.bytes_read = Sane(work.bytes_read, cost.flags);
  cost.bytes_written = Sane(work.bytes_written, cost.flags);
  cost.scratch_bytes = Sane(work.scratch_bytes, cost.flags);
  cost.iterations = work.iterations >= 0 ? Sane(work.iterations, cost.flags) : -1;
  cost.is_work_known = !cost.is_inaccurate();
  if (cost.operations + cost.bytes() > 0) {
    const bool has_inputs = std::ranges::all_of(call.input_facts, &Facts::has_whole_shape);
    const bool has_outputs = HasWholeOutputs(node, call);
    const bool only_reads = cost.bytes_read > 0 && cost.bytes_written == 0;
    cost.is_work_known &= has_inputs && (has_outputs || only_reads);
    if (!has_inputs || !has_outputs) cost.flags |= GRAPNEL_COST_INACCURATE;
  }
  const Machine& machine = analysis_.machine();
  const Device& device = *PlacementOf(node).device;
  cost.seconds = (cost.flags & kOverLink) != 0
                     ? cost.bytes_read / machine.LinkRate(device, machine.host())
                     : device.Seconds(cost.family, cost.operations, cost.bytes());
  const bool is_absorbed = (cost.flags & GRAPNEL_COST_ABSORBED) != 0 && device.rewrites_at_load;
  if (is_absorbed) cost.seconds = 0;
  if (!call.charges.empty()) ChargeAll(call, cost);
  return cost;
}

void Simulator::ChargeAll(const OpCall& call, NodeCost& cost) {
  const NodeCost own = cost;
  const bool one_branch = (own.flags & GRAPNEL_COST_ONE_BRANCH) != 0;
  const std::pair caller(Instance(call.inference, inherited_), call.node);
  const Symbol device = DeviceOf(call.inference->graph()[call.node]);
  for (const FunctionCharge& charge : call.charges) {
    NodeCost total = one_branch ? own : cost;
    const std::optional<Instance> body = Charge(charge, device, total);
    total.flags = cost.flags |= total.flags;
    total.scratch_bytes = cost.scratch_bytes = std::max(cost.scratch_bytes, total.scratch_bytes);
    if (!body || total.seconds < cost.seconds) continue;
    cost = total;
    if (one_branch) calls_.erase(caller);
    calls_.insert({caller, {*body, charge.times}});
  }
  // The function's peak holds its results, which are this node's outputs.
  for (size_t port = 0; port < call.output_facts.size(); ++port) {
    cost.scratch_bytes = std::max(
        0.0, cost.scratch_bytes - BytesOf(*call.output_facts[port], call.typing->outputs[port]));
  }
}

auto Simulator::Charge(const FunctionCharge& charge, Symbol device, NodeCost& cost)
    -> std::optional<Instance> {
  Inference* body = analysis_.Instantiate(analysis_.model()[charge.function], charge.arguments);
  if (body == nullptr || depth_ >= kMaxCallDepth) {
    cost.flags |= GRAPNEL_COST_INACCURATE;
    return std::nullopt;
  }
  const Instance instance(body, device);
  // The first entry is what a function that calls itself finds.
  if (function_costs_.try_emplace(instance, NodeCost{.flags = GRAPNEL_COST_INACCURATE}).second) {
    ++depth_;
    const Symbol outer = std::exchange(inherited_, device);
    Timeline run = Run(*body);
    inherited_ = outer;
    --depth_;
    NodeCost& total = function_costs_[instance] = {
        .flags = run.is_inaccurate ? uint32_t{GRAPNEL_COST_INACCURATE} : 0};
    for (const Step& step : run.steps) {
      total.bytes_read += step.runs * step.cost.bytes_read;
      total.bytes_written += step.runs * step.cost.bytes_written;
    }
    total.operations = run.operations;
    total.seconds = run.seconds;
    total.scratch_bytes = static_cast<double>(run.peak_bytes());
    function_runs_.emplace_back(instance, std::move(run.steps));
  }
  const NodeCost& once = function_costs_[instance];
  const double times = Sane(charge.times, cost.flags);
  cost.flags |= once.flags;
  cost.operations = Sane(cost.operations + times * once.operations, cost.flags);
  cost.bytes_read = Sane(cost.bytes_read + times * once.bytes_read, cost.flags);
  cost.bytes_written = Sane(cost.bytes_written + times * once.bytes_written, cost.flags);
  cost.seconds = Sane(cost.seconds + times * once.seconds, cost.flags);
  if (times > 0) cost.scratch_bytes = std::max(cost.scratch_bytes, once.scratch_bytes);
  return instance;
}

Timeline Simulator::Run(const Graph& graph) {
  Inference& shapes = analysis_.ShapesInRun(graph);
  shapes.Update();
  return Run(shapes);
}

Timeline Simulator::Run(Inference& shapes) {
  const Graph& graph = shapes.graph();
  const Machine& machine = analysis_.machine();
  Timeline timeline;
  timeline.devices.push_back({"CPU:0", &machine.host()});
  absl::flat_hash_map<std::string, uint32_t> device_numbers = {{"CPU:0", 0}};
  const std::vector<NodeId> order = Schedule(analysis_.structure(), graph);
  std::vector<uint32_t> step_of(graph.capacity(), kNoStep);
  for (uint32_t step = 0; step < order.size(); ++step) step_of[order[step]] = step;
  // In the order of the nodes in memory, which is kinder to the cache than that of the run.
  timeline.steps.resize(order.size());
  for (NodeId id = 0; id < graph.capacity(); ++id) {
    if (step_of[id] == kNoStep) continue;
    const Placement& place = PlacementOf(graph[id]);
    const auto [entry, is_new] = device_numbers.try_emplace(place.name, timeline.devices.size());
    if (is_new) timeline.devices.push_back({place.name, place.device});
    timeline.steps[step_of[id]] = {id, entry->second, CostOf(shapes, id)};
  }
  CountRuns(graph, timeline);
  AssignTimes(shapes, step_of, timeline);
  TraceMemory(shapes, step_of, timeline);
  return timeline;
}

std::vector<Leaves> Simulator::Flatten(const Inference& shapes, const Timeline& run) const {
  std::vector<Leaves> all;
  const Instance top(&shapes, Symbol());
  std::map<Instance, double> entered = {{top, 1}};
  const auto add = [&](const Instance& instance, const LargeVector<Step>& steps) {
    const double times = entered[instance];
    Leaves& leaves = all.emplace_back(Leaves{&instance.first->graph()});
    for (Step step : steps) {
      step.runs *= times;
      const auto [first, last] = calls_.equal_range({instance, step.node});
      for (auto call = first; call != last; ++call)
        entered[call->second.first] += step.runs * call->second.second;
      if (first == last && times > 0) leaves.steps.push_back(step);
    }
  };
  add(top, run.steps);
  for (auto body = function_runs_.rbegin(); body != function_runs_.rend(); ++body)
    add(body->first, body->second);
  return all;
}

void Simulator::CountRuns(const Graph& graph, Timeline& timeline) {
  if (graph.WithOp(Symbol("Enter")).empty()) return;
  Structure& structure = analysis_.structure();
  absl::flat_hash_map<FrameId, double> trips;
  for (const Step& step : timeline.steps) {
    if (step.cost.iterations >= 0)
      trips[structure.FrameOf(graph, step.node)] = step.cost.iterations;
  }
  for (Step& step : timeline.steps) {
    FrameId frame = structure.FrameOf(graph, step.node);
    if (graph[step.node].role() == Role::kEnter) frame = structure.ParentOf(frame);
    for (; frame != kRootFrame; frame = structure.ParentOf(frame)) {
      const auto found = trips.find(frame);
      if (found == trips.end()) step.cost.flags |= GRAPNEL_COST_INACCURATE;
      if (found != trips.end()) step.runs = Sane(step.runs * found->second, step.cost.flags);
    }
  }
}

void Simulator::AssignTimes(Inference& shapes, const std::vector<uint32_t>& step_of,
                            Timeline& timeline) {
  const Graph& graph = shapes.graph();
  const auto link_rate = [&](const Step& a, const Step& b) {
    return analysis_.machine().LinkRate(*timeline.devices[a.device].device,
                                        *timeline.devices[b.device].device);
  };
  // Each device computes one node at a time, and meanwhile can copy to the host and from it.
  std::vector<std::array<double, 3>> free_at(timeline.devices.size());
  struct Chain {
    double seconds = 0;
    uint32_t previous = kNoStep;
  };
  std::vector<Chain> chains(timeline.steps.size());
  for (uint32_t now = 0; now < timeline.steps.size(); ++now) {
    Step& step = timeline.steps[now];
    const uint32_t flags = step.cost.flags;
    double& lane = free_at[step.device][(flags & GRAPNEL_COST_TO_HOST) != 0     ? 1
                                        : (flags & GRAPNEL_COST_FROM_HOST) != 0 ? 2
                                                                                : 0];
    step.start = lane;
    for (const Edge& edge : EdgesAwaited(graph[step.node])) {
      const uint32_t before = step_of[edge.node];
      if (before >= now) continue;
      const bool crosses =
          timeline.steps[before].device != step.device && edge.port != kControlPort;
      const double transfer = crosses ? BytesOf(*shapes.Peek(edge), graph.TypeOf(edge)) /
                                            link_rate(timeline.steps[before], step)
                                      : 0;
      step.start = std::max(step.start, timeline.steps[before].finish + transfer);
      if (chains[before].seconds + transfer >= chains[now].seconds)
        chains[now] = {chains[before].seconds + transfer, before};
    }
    lane = step.finish = step.start + step.seconds();
    chains[now].seconds += step.seconds();
    timeline.seconds = std::max(timeline.seconds, step.finish);
    timeline.operations += step.operations();
    timeline.bytes += step.bytes();
    timeline.is_inaccurate |= step.cost.is_inaccurate();
  }
  timeline.is_inaccurate |= std::max(timeline.operations, timeline.bytes) >= 0x1p63;
  if (chains.empty()) return;
  uint32_t at = std::ranges::max_element(chains, {}, &Chain::seconds) - chains.begin();
  for (; at != kNoStep; at = chains[at].previous) timeline.critical_path.push_back(at);
  std::ranges::reverse(timeline.critical_path);
}

}  // namespace grapnel::host
