#include "fusion.h"

#include "window.h"

namespace grapnel::kernels {

Tensor ApplyFusedOps(EvalCall call, Tensor x) {
  size_t slot = 2;
  const auto next = [&] {
    Expect(slot < call.input_count());
    return Converted(call.input(slot++), x.type());
  };
  for (const std::string_view op : call.attr("fused_ops").strings()) {
    if (op == "BiasAdd" || op == "Add") {
      const Tensor term = op == "Add" ? Layout(call, x.rank()).Read(next()) : next();
      Expect(std::ranges::equal(term.dims(), op == "Add" ? x.dims() : x.dims().last(1)));
      x = Need(MapBinary<kFloats>(x, term, kPlus));
    } else if (op == "FusedBatchNorm") {
      const Tensor given[] = {next(), next(), next(), next()};
      x = Normalize(x, given[0], given[1], given[2], given[3], call.attr("epsilon").real());
    } else {
      x = Activate(op, x, call.attr("leakyrelu_alpha").real());
    }
  }
  Expect(slot > 2 && slot == call.input_count());
  return x;
}

}  // namespace grapnel::kernels
