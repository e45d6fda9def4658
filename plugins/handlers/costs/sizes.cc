#include "sizes.h"

#include <algorithm>

namespace grapnel::costs {
namespace {

/// Far past what the host calls accurate, and low enough that a product of a few stays finite.
constexpr double kMaxElements = 1e60;

double ElementBytes(DType type) { return static_cast<double>(SizeOf(WithoutRef(type))); }

}  // namespace

double Elements(const Shape& shape) {
  double product = 1;
  for (const Dim dim : shape.dims()) product = std::min(product * Size(dim), kMaxElements);
  return product;
}

double InputElements(CostCall call, size_t slot) {
  return slot < call.input_count() ? Elements(call.input_shape(slot)) : 0;
}

double OutputElements(CostCall call, size_t port) {
  return port < call.output_count() ? Elements(call.output_shape(port)) : 0;
}

double InputBytes(CostCall call, size_t slot) {
  if (slot >= call.input_count()) return 0;
  return InputElements(call, slot) * ElementBytes(call.input_type(slot));
}

double OutputBytes(CostCall call, size_t port) {
  if (port >= call.output_count()) return 0;
  return OutputElements(call, port) * ElementBytes(call.output_type(port));
}

Work Streaming(CostCall call, std::string_view family, double operations, uint32_t flags) {
  Work work = {.family = family, .operations = operations, .flags = flags | AbsorptionOf(call)};
  for (size_t slot = 0; slot < call.input_count(); ++slot) {
    work.bytes_read += InputBytes(call, slot);
  }
  for (size_t port = 0; port < call.output_count(); ++port) {
    work.bytes_written += OutputBytes(call, port);
  }
  return work;
}

double FusedOperations(CostCall call) {
  double operations = 0;
  for (const std::string_view op : call.attr("fused_ops").strings()) {
    if (op == "FusedBatchNorm") {
      operations += 2;
    } else if (op == "Elu" || op == "Sigmoid" || op == "Tanh" || op == "GeluApproximate" ||
               op == "GeluExact") {
      operations += kTranscendentalOperations;
    } else {
      operations += 1;
    }
  }
  return operations;
}

}  // namespace grapnel::costs
