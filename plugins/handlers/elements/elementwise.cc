#include "elementwise.h"

#include <algorithm>
#include <atomic>

#include "view.h"

namespace grapnel::evaluators {
namespace {

// Four blocks fit the first-level cache.
constexpr size_t kBlock = 1024;
struct Block {
  alignas(64) char bytes[kBlock * sizeof(int64_t)];
};

struct Operand {
  const void* Load(size_t begin, size_t count, Block& scratch, Block& wide) const {
    if (dense != nullptr) return dense + begin * SizeOf(type);
    reader.Read(begin, count, IsWide(type) ? wide.bytes : scratch.bytes);
    if (!IsWide(type)) Widen(type, scratch.bytes, count, wide.bytes);
    return wide.bytes;
  }

  DType type;
  Reader reader;
  // The elements, if a kernel can read them where they lie.
  const char* dense;
};

}  // namespace

bool KernelCanBroadcast(List<Tensor> operands, std::span<const int64_t> dims) {
  // The kernels merge neighbouring axes along which the same operands repeat, and take five.
  int runs = 0;
  uint32_t previous = ~0U;
  for (size_t back = 1; back <= dims.size(); ++back) {
    if (dims[dims.size() - back] == 1) continue;
    uint32_t repeating = 0;
    for (const Tensor operand : operands) {
      const auto own = operand.dims();
      repeating = repeating << 1 | (back > own.size() || own[own.size() - back] == 1);
    }
    runs += std::exchange(previous, repeating) != repeating;
  }
  return runs <= 5;
}

Tensor Map(Kernel* kernel, DType type, Tensor x, Tensor y) {
  if (kernel == nullptr) return {};
  const std::optional<Dims> dims = y ? BroadcastDims(x.dims(), y.dims()) : DimsOf(x);
  if (!dims || (y && !KernelCanBroadcast({x, y}, *dims))) return {};

  // Where the operands only repeat their last elements, so does the result.
  const int64_t elements = CountOf(*dims);
  int64_t stored = 1;
  std::vector<Operand> operands;
  for (const Tensor operand : {x, y}) {
    if (!operand) continue;
    const bool is_flat = operand.elements() == elements || operand.stored() == 1;
    stored = std::max(stored, is_flat ? operand.stored() : elements);
    const std::optional<View> view = View::Of(operand, *dims);
    if (!view) return {};
    const bool is_dense = IsWide(operand.type()) && operand.stored() == elements &&
                          reinterpret_cast<uintptr_t>(view->first) % view->width == 0;
    operands.push_back({operand.type(), Reader(*view), is_dense ? view->first : nullptr});
  }
  const Destination out(type, *dims, stored);
  if (!out) return {};

  const IntegerRange range = {BitsOf(type), Lowest(type)};
  std::atomic<bool> is_defined = true;
  const auto compute = [&](size_t begin, size_t end) {
    Block blocks[2];
    const void* inputs[2] = {};
    Block scratch;
    for (; begin < end && is_defined; begin += kBlock) {
      const size_t count = std::min(kBlock, end - begin);
      for (size_t i = 0; i < operands.size(); ++i) {
        inputs[i] = operands[i].Load(begin, count, scratch, blocks[i]);
      }
      char* const results = IsWide(type) ? out.at(begin) : scratch.bytes;
      if (!kernel(inputs[0], inputs[1], results, count, range)) {
        is_defined = false;
      } else if (!IsWide(type)) {
        Narrow(type, results, count, out.at(begin));
      }
    }
  };
  ParallelFor(out.stored(), kGrain, compute);
  return is_defined ? out.Finish() : Tensor();
}

}  // namespace grapnel::evaluators
