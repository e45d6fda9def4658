// Multiplies all the steps of a sequence at once, before the loop that walks it.
//
//   steps = TensorListFromTensor(x)               steps = TensorListFromTensor(x * w)
//   loop:  MatMul(TensorListGetItem(steps, i), w)  ->  loop:  TensorListGetItem(steps, i)
//
// This is the input half of every recurrent cell. Each row of a product depends on one row of `x`
// alone, so the values are the same but for the order of the sums. The shapes are proved to fit, so
// the new product cannot fail, and an index out of range is still an error. It holds the products
// of all steps in memory at once, and computes those that a loop which stops early never reads.
//
// It declines unless `w` is a constant, `i` counts up from 0 and the number of steps is known, and
// in a trainable model.
#ifndef GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_PRODUCTS_H_
#define GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_PRODUCTS_H_

#include <grapnel/context.hpp>
#include <grapnel/graph.hpp>

namespace grapnel::flow {

struct HoistLoopProducts {
  static constexpr auto kName = "hoist_loop_products";
  static constexpr auto kSummary =
      "Multiplies all steps of a sequence by a weight at once, before the loop that walks it.";

  void Describe(Options& options) {
    options.Add("max_bytes", max_bytes,
                "The most memory that the products of one sequence may take. An open batch counts "
                "as 1.",
                0, kMaxTensorBytes);
  }

  void Run(Model model, Context context) const;

  int64_t max_bytes = int64_t{1} << 24;
};

}  // namespace grapnel::flow

#endif  // GRAPNEL_PLUGINS_CONTROL_FLOW_SIMPLIFICATION_LOOP_PRODUCTS_H_
