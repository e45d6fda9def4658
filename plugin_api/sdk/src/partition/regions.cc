// Putting one node in the place of a region. Each function takes time by the size of the region,
// not of the graph, since there may be many.
#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "grapnel/cost.hpp"
#include "grapnel/sdk/partition.hpp"
#include "partition/classes.h"

namespace grapnel {
namespace {

constexpr std::string_view kColocationAttr = "_class";

// Such as an axis or a shape, which a compiler must see.
bool IsSmallConstant(Output tensor) {
  constexpr int64_t kMostElements = 64;
  const Tensor value = tensor.constant();
  return value && value.elements() <= kMostElements && !tensor.node().has_control_inputs() &&
         partition::MayMove(tensor.node());
}

// Builds the body of a function from the nodes of another graph.
class BodyBuilder {
 public:
  BodyBuilder(Graph function, bool keeps_devices)
      : function_(function), keeps_devices_(keeps_devices) {}

  void AddArgument(Output outer, int64_t index) {
    arguments_[outer] =
        function_.Add("input_" + std::to_string(index), "_Arg", {},
                      {{"T", Attr::Type(outer.type())}, {"index", Attr::Int(index)}});
  }

  void AddCopy(Node node) {
    std::vector<Output> inputs = node.inputs();
    for (Output& input : inputs) input = Inner(input);
    const Node copy = function_.Copy(node.name(), node, inputs, {{kColocationAttr, Attr()}});
    if (!keeps_devices_) copy.SetDevice({});
    for (const Node source : node.control_inputs()) {
      if (copies_.contains(source)) copy.AddControlInput(copies_[source]);
    }
    copies_[node] = copy;
  }

  void AddResult(Output outer, int64_t index) {
    function_.Add("output_" + std::to_string(index), "_Retval", {Inner(outer)},
                  {{"index", Attr::Int(index)}});
  }

  // What waits for an inlined call waits for its control outputs alone.
  void MarkIfAwaited(Node node) const {
    const auto is_outside = [&](Node reader) { return !copies_.contains(reader); };
    if (std::ranges::any_of(node.control_readers(), is_outside))
      copies_.at(node).SetControlOutput(true);
  }

 private:
  Output Inner(Output outer) const {
    const auto argument = arguments_.find(outer);
    return argument != arguments_.end() ? argument->second
                                        : copies_.at(outer.node()).output(outer.port());
  }

  Graph function_;
  bool keeps_devices_;
  std::map<Output, Output> arguments_;
  std::map<Node, Node> copies_;
};

// Of copying the inputs to `device`, and the outputs from there to where they are needed.
double BoundarySeconds(const Region& region, List<Output> inputs, std::string_view device) {
  const std::set<Node> members(region.nodes.begin(), region.nodes.end());
  double seconds = 0;
  for (const Output input : std::set(inputs.begin(), inputs.end()))
    seconds += TransferSeconds(input, input.node().device(), device);
  for (const Output output : region.outputs) {
    std::set<std::string_view> places;
    if (output.is_kept()) places.insert(output.node().device());
    for (const Use& use : output.uses()) {
      if (!members.contains(use.reader)) places.insert(use.reader.device());
    }
    for (const std::string_view place : places) seconds += TransferSeconds(output, device, place);
  }
  return seconds;
}

}  // namespace

Node Outline(const Region& region, std::string_view name, std::string_view device) {
  const Model model;
  if (model.is_live() || region.nodes.empty()) return {};
  const Graph function = model.AddFunction(name);
  function.SetAttr("_noinline", Attr::Bool(true));
  function.SetAttr(partition::kOutlinedAttr, Attr::Bool(true));
  BodyBuilder body(function, /*keeps_devices=*/device.empty());
  std::vector<Output> inputs = region.inputs;
  std::erase_if(inputs, IsSmallConstant);
  std::vector<DType> input_types;
  for (const Output input : inputs) {
    body.AddArgument(input, std::ssize(input_types));
    input_types.push_back(input.type());
  }
  for (const Output input : region.inputs) {
    if (IsSmallConstant(input)) body.AddCopy(input.node());
  }
  for (const Node node : region.nodes) body.AddCopy(node);
  std::vector<DType> output_types;
  for (const Output output : region.outputs) {
    body.AddResult(output, std::ssize(output_types));
    output_types.push_back(output.type());
  }
  for (const Node node : region.nodes) body.MarkIfAwaited(node);

  const Node last = region.nodes.back();
  const Node call = last.graph().Add(function.name(), "PartitionedCall", inputs,
                                     {{"f", Attr::Function(function.name())},
                                      {"Tin", Attr::Types(input_types)},
                                      {"Tout", Attr::Types(output_types)}},
                                     device.empty() ? last : Node());
  if (!device.empty()) call.SetDevice(device);
  return call;
}

double PredictedGain(const Region& region, Node replacement) {
  if (region.nodes.empty() || !replacement) return 0;
  const auto [work, seconds] = CostOf(replacement);
  if ((work.flags & GRAPNEL_COST_INACCURATE) != 0 && work.family.empty()) return 0;
  double before = BoundarySeconds(region, region.inputs, region.nodes.back().device());
  for (const Node node : region.nodes) before += CostOf(node).seconds;
  return before - seconds - BoundarySeconds(region, replacement.inputs(), replacement.device());
}

bool ReplaceRegion(const Region& region, Node replacement) {
  if (!std::ranges::all_of(region.nodes, partition::MayMove) ||
      !std::ranges::equal(region.outputs, replacement.outputs(), {}, &Output::type,
                          &Output::type)) {
    return false;
  }
  const std::set<Node> members(region.nodes.begin(), region.nodes.end());
  for (const Node source : region.control_inputs) replacement.AddControlInput(source);
  for (const Node node : region.nodes) {
    for (const Node reader : node.control_readers()) {
      reader.RemoveControlInput(node);
      if (!members.contains(reader)) reader.AddControlInput(replacement);
    }
  }
  for (size_t port = 0; port < region.outputs.size(); ++port) {
    const Node node = region.outputs[port].node();
    for (const Use& use : region.outputs[port].uses()) {
      if (!members.contains(use.reader)) use.reader.SetInput(use.slot, replacement.output(port));
    }
    if (!node.is_kept()) continue;
    for (const Node source : node.control_inputs()) node.RemoveControlInput(source);
    node.Mutate("Identity", {replacement.output(port)});
  }
  for (const Node node : Reversed(region.nodes)) {
    if (!node.is_kept()) node.Remove();
  }
  for (const Output input : region.inputs) {
    const Node source = input.node();
    const bool is_unread = source.use_count() + source.control_reader_count() == 0;
    if (is_unread && source.is("Const") && !source.is_kept()) source.Remove();
  }
  return true;
}

}  // namespace grapnel
