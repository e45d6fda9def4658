// Teaches grapnel a custom op: its signature, shape, cost and value, and a fusion that emits it.
//
//   ConcatV2(Relu(x), Relu(Neg(x)), axis)  ->  AcmeCRelu(x) {axis}
//
// The op is defined as the left side, so the fusion is valid for any runtime that has its kernel.
// Stock TensorFlow has none, and the pass declares that. It declines unless the axis is known and
// nothing else needs the tensors in between, which would then be computed twice.

#include <grapnel/plugin.hpp>

namespace {

using grapnel::Attr;
using grapnel::Node;
using grapnel::Output;
using grapnel::Tensor;

// Without a signature an op is opaque: never merged, folded or asked about.
constexpr grapnel::OpSignature kSignature = {
    "AcmeCRelu(features: T) -> (activations: T) {T: type, axis: int = -1}"};

// The axis comes from a file, so it may be out of range. The output then stays unknown.
void InferShape(grapnel::ShapeCall call) {
  grapnel::Shape shape = call.input_shape(0);
  const int64_t axis = call.attr("axis").integer();
  if (!shape.has_rank() || axis < -shape.rank() || axis >= shape.rank()) return;
  shape.dims()[axis < 0 ? axis + shape.rank() : axis] = shape[axis] * 2;
  call.SetOutput(0, shape);
}

// Each element is read once, negated once, and compared and written twice. An unknown size counts
// as 1, and the host marks the cost as inaccurate.
std::optional<grapnel::Work> EstimateWork(grapnel::CostCall call) {
  const grapnel::Shape shape = call.input_shape(0);
  double elements = 1;
  for (const grapnel::Dim size : shape.dims()) elements *= static_cast<double>(size.value_or(1));
  const double bytes = elements * static_cast<double>(grapnel::SizeOf(call.input_type(0)));
  return grapnel::Work{.family = "elementwise",
                       .operations = 3 * elements,
                       .bytes_read = bytes,
                       .bytes_written = 2 * bytes};
}

// Borrows the evaluators of the parts, and declines if one of them does. An op that has no such
// parts fills a `Tensor::Allocate` itself.
bool Compute(grapnel::EvalCall call) {
  using grapnel::Evaluate;
  const Tensor x = call.input(0);
  const Tensor axis = Tensor::Scalar(call.attr("axis").integer());
  const Tensor positive = Evaluate("Relu", {x});
  const Tensor negative = Evaluate("Relu", {Evaluate("Neg", {x})});
  return call.SetOutput(0, Evaluate("ConcatV2", {positive, negative, axis}));
}

// The input of the node that gives `value`, if it has this op and a fusion would free it; else
// none.
Output OperandOf(std::string_view op, Output value) {
  const Node node = value.node();
  return node.is(op) && value.sole_reader() ? node.input(0) : Output();
}

struct FuseCRelu {
  static constexpr auto kName = "acme.fuse_crelu";
  static constexpr auto kSummary = "Fuses concatenated Relus of x and -x into AcmeCRelu.";
  static constexpr auto kGivesUp = "the model needs a kernel for AcmeCRelu";

  void Run(grapnel::Graph graph, grapnel::Context context) const {
    for (const Node concat : graph.NodesWithOp("ConcatV2")) {
      if (concat.input_count() != 3) continue;
      const Output x = OperandOf("Relu", concat.input(0));
      if (!x || x != OperandOf("Neg", OperandOf("Relu", concat.input(1)))) continue;
      const grapnel::Dim axis = concat.input(2).facts().scalar();
      if (!axis.known()) continue;
      const Node fused =
          grapnel::Builder(concat).Op("AcmeCRelu", {x}, {{"axis", Attr::Int(axis.value())}});
      if (graph.Replace(concat, fused)) context.Count("fused");
    }
  }
};

constexpr grapnel::ShapeRule kShapeRules[] = {{"AcmeCRelu", InferShape}};
constexpr grapnel::CostRule kCostRules[] = {{"AcmeCRelu", EstimateWork}};
constexpr grapnel::EvalRule kEvalRules[] = {{"AcmeCRelu", Compute}};

constexpr grapnel::ShapeFunctions kShapes = {"acme.crelu", "Doubles one axis.", kShapeRules};
constexpr grapnel::CostHandler kCosts = {"acme.crelu", "One sweep over the input.", kCostRules};
constexpr grapnel::Evaluators kValues = {"acme.crelu", "Computes it from its parts.", kEvalRules};

}  // namespace

GRAPNEL_PLUGIN("crelu", "1.0", kSignature, kShapes, kCosts, kValues, FuseCRelu)
