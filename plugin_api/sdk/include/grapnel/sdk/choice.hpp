// Choosing among forms of a region that give the same values.
//
// Which is fastest depends on the runtime and the machine. So a pass offers each, and says what it
// takes to prefer it. Times that `python -m grapnel tune` has put in the device file come first.
//
//   forms::Choose({product}, {{"transposed", forms::Needs::kMeasurement,
//                              [&] { return forms::Replace(product, Transposed(product), context);
//                              }}});
#ifndef GRAPNEL_SDK_CHOICE_HPP_
#define GRAPNEL_SDK_CHOICE_HPP_

#include <functional>

#include "grapnel/cost.hpp"

namespace grapnel::forms {

/// What must speak for a form where the region has not been measured.
enum class Needs : uint8_t {
  /// It is never taken then.
  kMeasurement,
  /// The cost handlers must predict a gain of a tenth.
  kPrediction,
  /// It is known to win, with oneDNN off and on.
  kNothing,
};

struct Alternative {
  /// Letters, digits and underscores. Device files hold it, so it should not change.
  std::string_view name;
  Needs needs = Needs::kMeasurement;
  /// Puts the form in the place of the region, or returns false. It may be called several times,
  /// and undone, so it must not count or keep the nodes that it makes.
  std::function<bool()> apply;
};

/// Applies the best of `alternatives` and returns its name, or leaves `region` as it is and returns
/// nothing. The region's nodes are pure, and each comes after its inputs. Without a measurement,
/// the first that has what it needs is the best.
std::string_view Choose(List<Node> region, List<Alternative> alternatives);

/// The most bytes of a tensor that TensorFlow computes ahead of time as it loads a graph.
inline constexpr int64_t kMostFoldedBytes = 10 << 20;

/// TensorFlow reduces and broadcasts each row by itself. On this many rows that are no longer than
/// this, it may be faster to transpose there and back.
inline constexpr int64_t kManyRows = 2048;
inline constexpr int64_t kShortRow = 16;

/// Whether `tensor` is a constant, or a few pure ops away from constants, as decoded weights are.
bool IsComputedFromConstants(Output tensor);

/// A convolution or a product, then the BiasAdd and the activation that alone read it, if any.
/// TensorFlow makes one kernel of these, so they are timed together.
std::vector<Node> WithEpilogue(Node linear);

/// Copies of the nodes after the first of such a list, on `value`. `bias` may be none for the same.
Output CopyEpilogue(List<Node> layer, Output value, Output bias = {});

}  // namespace grapnel::forms

#endif  // GRAPNEL_SDK_CHOICE_HPP_
