#include "control_flow_simplification/loop_products.h"

#include <algorithm>
#include <set>

#include "control_flow_simplification/frame_loops.h"
#include "control_flow_simplification/loop_values.h"
#include "control_flow_simplification/site.h"
#include "functions/dependence.h"
#include "functions/marks.h"

namespace grapnel::flow {
namespace {

struct Match {
  Node product;
  Node item;
  // The tensor that the list was cut from, outside the loop.
  Output sequence;
  int64_t steps;
  int64_t depth;
  int64_t width;
};

bool CountsSteps(Output initial, Output current, Output next) {
  return CounterOf(initial, current, next) == Counter(DType::kInt32, 0, 1);
}

// `item` reads, inside a loop, what is `list` outside.
std::optional<Match> MatchProduct(Node item, Output list, int64_t max_bytes) {
  if (!item.is("TensorListGetItem") || !list.node().is("TensorListFromTensor")) return {};
  const Node product = item.output().sole_reader();
  if (item.is_kept() || !product.is("MatMul") || product.is_kept() || product.is_protected() ||
      product.attr("transpose_a").boolean() || product.attr("transpose_b").boolean() ||
      product.has_control_inputs() || product.control_reader_count() > 0 ||
      list.node().has_control_inputs()) {
    return {};
  }
  const Output sequence = list.node().input(0);
  const Tensor weight = product.input(1).constant();
  if (!weight || weight.rank() != 2 || weight.elements() == 0 || !IsFloat(weight.type()) ||
      weight.type() != sequence.type() || !IsPortableConstant(product.input(1), product)) {
    return {};
  }
  const Shape shape = sequence.shape();
  const int64_t width = weight.dims()[1];
  const Dim bytes =
      shape[0] * shape[1].value_or(1) * width * static_cast<int64_t>(SizeOf(weight.type()));
  if (shape.rank() != 3 || shape[0].value_or(0) < 2 || shape[2] != weight.dims()[0] ||
      !bytes.known() || bytes.value() == 0 || bytes.value() > max_bytes ||
      weight.dims()[0] > INT32_MAX) {
    return {};
  }
  return Match{product, item, sequence, shape[0].value(), weight.dims()[0], width};
}

// The list of all the products, beside the node that made the list of steps.
Node MultiplyAll(const Match& match, Node list) {
  const Builder build(list);
  const Node weight = build.Const(match.product.input(1).constant());
  const Node rows = build.Op("Reshape", {match.sequence, build.Ints({-1, match.depth})});
  const Node all = build.Op("MatMul", {rows, weight});
  const Node steps = build.Op("Reshape", {all, build.Ints({match.steps, -1, match.width})});
  return build.Op("TensorListFromTensor", {steps, build.Ints({-1, match.width})});
}

void ReadProducts(const Match& match, Output products, Context context) {
  const std::vector<Node> former = {match.product.input(1).node(), match.item.input(2).node()};
  match.item.SetInputs(
      {products, match.item.input(1), Builder(match.item).Ints({-1, match.width})});
  for (const Use& use : match.product.uses()) use.reader.SetInput(use.slot, match.item);
  match.product.Remove();
  std::ranges::for_each(former, RemoveIfUnread);
  context.Count("products hoisted");
}

void HoistFrom(const FrameLoop& loop, NodeMap<bool>& is_significant, int64_t max_bytes,
               Context context) {
  std::set<Output> counters;
  for (const auto& [enter, merge, fork, next] : loop.variables) {
    if (fork && CountsSteps(enter.input(0), fork.output(1), next.input(0))) {
      counters.insert(fork.output(1));
    }
  }
  for (const Node enter : loop.invariants) {
    if (enter.has_control_inputs()) continue;
    for (const Use& use : enter.uses()) {
      const std::optional<Match> match = MatchProduct(use.reader, enter.input(0), max_bytes);
      if (!match || !counters.contains(match->item.input(1)) || is_significant[match->product]) {
        continue;
      }
      const Node products = MultiplyAll(*match, enter.input(0).node());
      ReadProducts(*match, Builder(enter).Copy(enter, {products}), context);
    }
  }
}

void HoistFrom(Site loop, functions::CallGraph& calls, int64_t max_bytes, Context context) {
  const Graph body = loop.functions()[0];
  const auto is_off_limits = [](Graph function) {
    return !functions::MarkOn(function).empty() || functions::HasControlFlow(function) ||
           functions::HasInPlaceOps(function);
  };
  // A body that others run would have to be copied, weights and all.
  if (body.is_pinned() || calls.all_references(body) > 1 || loop.node().is_kept() ||
      !functions::MarkOn(loop.node()).empty() ||
      std::ranges::any_of(loop.functions(), is_off_limits)) {
    return;
  }
  const std::vector<Node> arguments = body.arguments();
  const std::vector<Node> results = body.results();
  std::set<Output> counters;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (CountsSteps(loop.argument(index), arguments[index], results[index].input(0))) {
      counters.insert(arguments[index]);
    }
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (results[index].input(0) != arguments[index]) continue;
    for (const Use& use : arguments[index].uses()) {
      const Output list = loop.argument(index);
      const std::optional<Match> match = MatchProduct(use.reader, list, max_bytes);
      if (!match || !counters.contains(match->item.input(1)) ||
          match->product.input(1).node().has_control_inputs() || !loop.Own(calls, max_bytes)) {
        continue;
      }
      ReadProducts(*match, loop.AddInvariant(MultiplyAll(*match, list.node())), context);
    }
  }
}

}  // namespace

void HoistLoopProducts::Run(Model model, Context context) const {
  if (model.is_trainable()) return;
  std::optional<functions::CallGraph> calls;
  for (const Graph graph : model.graphs()) {
    if (graph.NodesWithOp("TensorListFromTensor").empty() || functions::HasInPlaceOps(graph)) {
      continue;
    }
    FrameLoops found = FindFrameLoops(graph);
    for (const FrameLoop& loop : found.loops) {
      HoistFrom(loop, found.is_significant, max_bytes, context);
    }
    for (const Node node : graph.NodesWithOp("While", "StatelessWhile")) {
      if (!calls) calls.emplace(model);
      if (const std::optional<Site> loop = Site::Of(node)) {
        HoistFrom(*loop, *calls, max_bytes, context);
      }
    }
  }
}

}  // namespace grapnel::flow
