// Computes ahead of time what does not depend on the graph's inputs.
//
//   y = Mul(x, Sqrt(Const 4))                    ->  y = Mul(x, Const 2)
//   y = Reshape(x, Pack(Shape(x)[0], Const -1))  ->  y = Reshape(x, Const [-1, 12])
//
// A pure node has the same outputs whenever its inputs are the same, so one with constant inputs
// may be replaced by its value. So may one whose value shape inference has worked out. `Replace`
// ties each new constant to the effects, branch and loop that the node waited for.
//
// A node stays if no evaluator vouches for its value, if the value would bloat the file
// (regions.h), if it depends on the thread that computes it (denormals.h), or if its last bit may
// differ from TensorFlow's and a quantizer reads it.
#include <algorithm>
#include <grapnel/plugin.hpp>

#include "gradient_axes.h"
#include "known_values.h"
#include "regions.h"
#include "reshape_targets.h"

namespace grapnel::folding {
namespace {

bool ReadsOnlyShapes(Node node) {
  return node.is("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike");
}

// One walk over a graph, inputs first, so that a fold can enable those after it.
class Sweep {
 public:
  Sweep(Graph graph, Context context, Limits limits)
      : graph_(graph), context_(context), folder_(context, limits) {}

  // Returns whether another sweep may find more.
  bool Run() {
    for (const Node node : graph_.Nodes()) {
      if (node.is_pure()) Visit(node);
    }
    bool folded = false;
    for (const std::vector<Node>& region : SplitIntoRegions(left_)) folded |= folder_.Fold(region);
    if (folded) return true;
    for (const Node node : left_) {
      if (node.alive()) folder_.Explain(node);
    }
    return false;
  }

 private:
  enum class Inputs { kConstant, kComputable, kVarying };

  Inputs Classify(Node node) {
    Inputs inputs = Inputs::kConstant;
    for (size_t slot = 0, count = node.input_count(); slot < count; ++slot) {
      const Output input = node.input(slot);
      if (input.constant()) continue;
      if (!is_left_[input.node()]) return Inputs::kVarying;
      inputs = Inputs::kComputable;
    }
    return inputs;
  }

  void Visit(Node node) {
    if (node.input_count() == 0) return;
    const Inputs inputs = Classify(node);
    // This is what `Replace` leaves of a node with several outputs that must stay.
    if (node.is("IdentityN") &&
        (node.is_kept() || node.is_guarded() || node.control_reader_count() > 0))
      return;
    if (!node.is_rewritable() || (node.use_count() == 0 && !node.is_kept())) return;
    if (inputs == Inputs::kConstant) {
      if (folder_.Fold({&node, 1})) return;
    } else if (inputs == Inputs::kVarying || ReadsOnlyShapes(node)) {
      // Inference is not asked for the value of what an evaluator declined, since that may fail.
      if (Infer(node)) return;
    }
    if (inputs != Inputs::kVarying) {
      left_.push_back(node);
      is_left_[node] = true;
    }
  }

  // Returns whether `node` is gone.
  bool Infer(Node node) {
    const std::string_view op = node.op();
    if (op == "Reshape" && targets_.Simplify(node, context_)) return true;
    if (op == "Mul" || op == "Prod") targets_.NoteProduct(node);
    if (op == "ZerosLike" || op == "OnesLike") return FoldFromShape(node);
    if (op == "BroadcastGradientArgs") return FoldGradientAxes(node, context_);
    return HasIntegerOutputs(node) &&
           (FoldKnownValues(node, context_) || BypassShapeChain(node, context_));
  }

  bool FoldFromShape(Node node) {
    const Shape shape = node.input(0).shape();
    const DType type = node.output().type();
    if (!shape.known() || SizeOf(type) == 0) return false;
    const auto [stand_in, bytes] =
        Tensor::Allocate<char>(type, shape.sizes(), shape.elements() == 0 ? 0 : 1);
    std::ranges::fill(bytes, 0);
    return stand_in && folder_.FoldOn(node, stand_in);
  }

  Graph graph_;
  Context context_;
  Folder folder_;
  ReshapeTargets targets_;
  // The nodes that depend on constants alone, but could not be folded one by one.
  std::vector<Node> left_;
  NodeMap<bool> is_left_;
};

struct ConstantFolding {
  static constexpr auto kName = "constant_folding";
  static constexpr auto kSummary = "Computes what depends only on constants and known shapes.";

  void Describe(Options& options) {
    options.Add("max_growth_bytes", limits.max_growth_bytes,
                "The most that one new constant may add to the file.", 0, kMaxTensorBytes);
    options.Add("max_repeated_bytes", limits.max_repeated_bytes,
                "The most memory that the repeats in a new constant may take once it is loaded.", 0,
                kMaxTensorBytes);
  }

  void Run(Graph graph, Context context) const {
    while (Sweep(graph, context, limits).Run()) {
    }
  }

  Limits limits;
};

}  // namespace
}  // namespace grapnel::folding

GRAPNEL_PLUGIN("constant_folding", "1.0", grapnel::folding::ConstantFolding)
