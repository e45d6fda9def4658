// A pass and a cost handler to start from.

#include <grapnel/plugin.hpp>

namespace {

// Squares a tensor that is multiplied by itself:  Mul(x, x)  ->  Square(x)
//
// Both round one product, so the values are the same. Declines for other types than float and
// double.
struct Square {
  static constexpr auto kName = "my_plugin.square";
  static constexpr auto kSummary = "Turns the product of a tensor with itself into a square.";

  // Called for the main graph and for the body of each function.
  void Run(grapnel::Graph graph, grapnel::Context context) const {
    for (const grapnel::Node product : graph.NodesWithOp("Mul")) {
      if (!Matches(product, context)) continue;
      const grapnel::Node square = grapnel::Builder(product).Op("Square", {product.input(0)});
      // Replace looks after control edges, fetched names and feeds, or declines.
      if (graph.Replace(product, square)) context.Count("products squared");
    }
  }

  static bool Matches(grapnel::Node product, grapnel::Context context) {
    if (product.input(0) != product.input(1)) return false;
    const grapnel::DType type = product.output().type();
    if (type == grapnel::DType::kFloat || type == grapnel::DType::kDouble) return true;
    return context.Decline(product, "its type is neither float nor double");
  }
};

// Stands for what you know of your own kernel.
constexpr double kOperationsPerElement = 12;

// A handler gives the work, and the device file turns that into time.
std::optional<grapnel::Work> SoftmaxCost(grapnel::CostCall call) {
  const grapnel::Dim count = call.input_shape(0).elements();
  // The next handler is asked.
  if (!count.known()) return std::nullopt;
  const auto elements = static_cast<double>(count.value());
  const double bytes = elements * static_cast<double>(grapnel::SizeOf(call.input_type(0)));
  return grapnel::Work{.family = "normalization",
                       .operations = kOperationsPerElement * elements,
                       .bytes_read = bytes,
                       .bytes_written = bytes};
}

constexpr grapnel::CostRule kCostRules[] = {{"Softmax LogSoftmax", SoftmaxCost}};
constexpr grapnel::CostHandler kCosts = {"my_plugin.softmax", "Our softmax kernel.", kCostRules};

}  // namespace

GRAPNEL_PLUGIN("my_plugin", "1.0", Square, kCosts)
