// Gives convolutions and products the forms that a device file shows to be faster.
//
// Each of these forms wins on some machines and loses on others, so without a measurement this pass
// does nothing. phases.cc and winograd.cc explain the forms of a convolution. A product of few rows
// may have its weights transposed, which changes how its kernel packs them.
#include <grapnel/plugin.hpp>
#include <grapnel/sdk/forms.hpp>
#include <grapnel/sdk/layers.hpp>

#include "convolution.h"

namespace grapnel::measured {
namespace {

// These only keep `tune` from spending its time on what has won nowhere.
constexpr int64_t kFewOutputs = 32;
constexpr int64_t kFewInputs = 8;
constexpr int64_t kWinogradChannels = 32;
constexpr int64_t kWinogradPixels = 49;
constexpr int64_t kFewRows = 16;

class Offers {
 public:
  Offers(std::vector<Node> layer, Context context) : layer_(std::move(layer)), context_(context) {}

  void Add(std::string_view name, std::function<Output()> build) {
    alternatives_.push_back({name, forms::Needs::kMeasurement, [this, build = std::move(build)] {
                               const Output value = build();
                               return value && forms::Replace(layer_.back(), value, context_);
                             }});
  }

  void Choose() const {
    if (alternatives_.empty() || layer_[0].is_compiled() || forms::MustKeepBits(layer_[0])) return;
    const std::string_view chosen = forms::Choose(layer_, alternatives_);
    if (!chosen.empty()) context_.Count(chosen);
  }

 private:
  std::vector<Node> layer_;
  Context context_;
  std::vector<forms::Alternative> alternatives_;
};

struct MeasuredForms {
  static constexpr auto kName = "measured_forms";
  static constexpr auto kSummary = "Takes the forms of layers that a tuned device file prefers.";
  static constexpr GivesUp kGivesUp = {
      GRAPNEL_GIVES_UP_BITS,
      "up to 1e-5 of a layer's largest result; a NaN or an infinity may spread over 4x4 pixels"};

  int64_t max_weight_bytes = forms::kMostFoldedBytes;

  void Describe(Options& options) {
    options.Add("max_weight_bytes", max_weight_bytes,
                "The most memory that the weights of one layer may grow to, once loaded.", 0,
                kMaxTensorBytes);
  }

  void Run(Graph graph, Context context) const {
    for (const Node node : graph.NodesWithOp("Conv2D")) {
      if (const auto convolution = Convolution::Of(node)) OfferForms(*convolution, context);
    }
    for (const Node product : graph.NodesWithOp("MatMul")) OfferTransposed(product, context);
  }

  void OfferForms(const Convolution& convolution, Context context) const {
    const auto& [size, stride, is_padded, first_axis] = convolution.window;
    const auto fits = [&](int64_t taps) {
      return taps * convolution.inputs * convolution.outputs <=
             max_weight_bytes / int64_t{sizeof(float)};
    };
    Offers offers(convolution.layer, context);
    if (size[1] > 1 && (convolution.outputs < kFewOutputs || convolution.inputs < kFewInputs)) {
      for (const auto& [name, count] :
           {std::pair("space_to_depth", 1), {"phases_2", 2}, {"phases_4", 4}}) {
        const int64_t phases = count;
        if (phases * stride[1] > 1 && phases * stride[1] <= convolution.before[1] &&
            fits(size[0] * (size[1] + 2 * phases * stride[1]) * phases)) {
          offers.Add(name, [&, phases] { return ByPhases(convolution, phases); });
        }
      }
    }
    if (size == layers::Extent{3, 3} && stride == layers::kUnit &&
        std::min(convolution.inputs, convolution.outputs) >= kWinogradChannels &&
        convolution.batch * convolution.after[0] * convolution.after[1] >= kWinogradPixels) {
      if (fits(4 * 4)) offers.Add("winograd_2", [&] { return ByWinograd(convolution, 2); });
      if (fits(6 * 6)) offers.Add("winograd_4", [&] { return ByWinograd(convolution, 4); });
    }
    offers.Choose();
  }

  static void OfferTransposed(Node product, Context context) {
    const auto linear = layers::AsLinear(product);
    if (!linear || linear->weights_slot != 1 || product.attr("transpose_b").boolean()) return;
    if (product.output().shape()[0].value_or(kFewRows + 1) > kFewRows) return;
    // Each reader of shared weights would make a copy.
    if (!product.input(1).sole_reader() || linear->weights.stored() != linear->weights.elements())
      return;
    const std::vector<Node> layer = forms::WithEpilogue(product);
    Offers offers(layer, context);
    offers.Add("transposed_weights", [&]() -> Output {
      const Tensor weights =
          Evaluate("Transpose", {linear->weights, Tensor::Ints(DType::kInt32, {2}, {1, 0})});
      if (!weights) return {};
      const Builder build(product);
      return forms::CopyEpilogue(layer,
                                 build.Copy(product, {product.input(0), build.Const(weights)},
                                            {{"transpose_b", Attr::Bool(true)}}));
    });
    offers.Choose();
  }
};

}  // namespace
}  // namespace grapnel::measured

GRAPNEL_PLUGIN("measured_forms", "1.0", grapnel::measured::MeasuredForms)
