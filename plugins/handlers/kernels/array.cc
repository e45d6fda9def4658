#include "array.h"

#include <atomic>
#include <numeric>

namespace grapnel::kernels {
namespace {

constexpr int64_t kMostSteps = int64_t{1} << 41;
// Starting a thread takes about as long as half of these.
constexpr int64_t kStepsPerThread = 1 << 22;
constexpr int64_t kRangesPerThread = 8;
constexpr TypeSet kConvertible = kNumbers | kBools;

using WideCast = void(const void* from, int64_t count, void* to);

WideCast* WideCastFor(DType from, DType to) {
  return WithWideType<kConvertible, WideCast*>(from, [to]<typename From>(From) {
    return WithWideType<kConvertible, WideCast*>(to, []<typename To>(To) -> WideCast* {
      if constexpr (std::floating_point<From> && std::integral<To>) {
        return nullptr;
      } else {
        return [](const void* in, int64_t count, void* out) {
          std::copy_n(static_cast<const From*>(in), count, static_cast<To*>(out));
        };
      }
    });
  });
}

}  // namespace

void Decline() { throw Declined(); }

bool RunChecked(void (*kernel)(EvalCall), EvalCall call) {
  try {
    kernel(call);
    return true;
  } catch (const Declined&) {
    return false;
  }
}

int64_t Count(List<int64_t> dims) {
  int64_t bound = 1;
  for (const int64_t size : dims) {
    Expect(size >= 0 && size <= kMostElements / bound);
    bound *= std::max<int64_t>(size, 1);
  }
  return CountOf(dims);
}

int64_t Work(List<int64_t> factors) {
  const int64_t steps = CountOf(factors);
  Expect(steps >= 0 && steps <= kMostSteps);
  return steps;
}

DType StorageOf(DType type) {
  switch (static_cast<int32_t>(type)) {
    // clang-format off
    case GRAPNEL_DT_QINT8:   return DType::kInt8;
    case GRAPNEL_DT_QUINT8:  return DType::kUInt8;
    case GRAPNEL_DT_QINT16:  return DType::kInt16;
    case GRAPNEL_DT_QUINT16: return DType::kUInt16;
    case GRAPNEL_DT_QINT32:  return DType::kInt32;
    default:                 return type;
      // clang-format on
  }
}

NewTensor<char> Allocate(DType type, List<int64_t> dims, bool is_cleared) {
  Count(dims);
  const NewTensor<char> made = Tensor::Allocate<char>(type, dims);
  Need(made.tensor);
  if (is_cleared) std::ranges::fill(made.values, 0);
  return made;
}

Tensor Converted(Tensor x, DType type) {
  Count(Need(x).dims());
  if (x.stored() < x.elements()) x = Need(x.Expanded());
  const std::string_view bytes = x.stored_bytes();
  const size_t width = SizeOf(x.type());
  Expect(width > 0);
  if (x.type() == type && reinterpret_cast<uintptr_t>(bytes.data()) % width == 0) return x;
  const NewTensor<char> out = Allocate(type, x.dims(), false);
  const DType from = StorageOf(x.type());
  const DType to = StorageOf(type);
  if (from == to) {
    InParallel(std::ssize(bytes), x.elements() * kElementSteps, [&](int64_t begin, int64_t end) {
      std::memcpy(out.values.data() + begin, bytes.data() + begin, end - begin);
    });
    return out.tensor;
  }
  WideCast* const cast = WideCastFor(from, to);
  Expect(cast != nullptr);
  InParallel(x.elements(), x.elements() * kElementSteps, [&](int64_t begin, int64_t end) {
    constexpr int64_t kBlock = 512;
    alignas(64) char blocks[2][kBlock * sizeof(int64_t)];
    for (; begin < end; begin += kBlock) {
      const int64_t count = std::min(kBlock, end - begin);
      std::memcpy(blocks[0], bytes.data() + begin * width, count * width);
      Widen(from, blocks[0], count, blocks[1]);
      cast(blocks[1], count, blocks[0]);
      Narrow(to, blocks[0], count, out.values.data() + begin * SizeOf(to));
    }
  });
  return out.tensor;
}

Dims LoadSizes(Tensor x) { return Need(IntVector(x)); }

Indices LoadIndices(Tensor x, int64_t limit, int rank) {
  const Indices indices = Load<int64_t>(x, rank);
  for (const int64_t index : indices) Expect(index >= 0 && index < limit);
  return indices;
}

Array<int64_t> Positions(List<int64_t> dims) {
  const Array<int64_t> positions = New<int64_t>(dims);
  std::iota(positions.begin(), positions.end(), int64_t{0});
  return positions;
}

void Give(EvalCall call, size_t port, Tensor value) {
  const DType type = call.output_type(port);
  call.SetOutput(port, Need(value).type() == type ? value : Converted(value, type));
}

void GiveVector(EvalCall call, size_t port, List<int64_t> values) {
  Give(call, port, Tensor::Of<int64_t>({std::ssize(values)}, values));
}

Tensor Reshape(Tensor x, List<int64_t> dims) { return Need(Need(x).Reshaped(dims)); }

Tensor Transpose(Tensor x, List<int64_t> order) {
  if (std::ranges::is_sorted(order)) return x;
  View view = Need(View::Of(x));
  view.Permute(order);
  return Need(Materialize(view));
}

Tensor Broadcast(Tensor x, List<int64_t> dims) {
  return std::ranges::equal(x.dims(), dims) ? x : Need(Materialize(Need(View::Of(x, dims))));
}

Dims Joined(List<int64_t> first, List<int64_t> second) {
  Dims dims(first.size() + second.size());
  std::ranges::copy(second, std::ranges::copy(first, dims.begin()).out);
  return dims;
}

void InParallel(int64_t count, int64_t steps, const std::function<void(int64_t, int64_t)>& body) {
  const int64_t threads = std::min(count, steps / kStepsPerThread);
  if (threads <= 1) return count > 0 ? body(0, count) : void();
  // Threads take ranges as they come free, since they start late and cores are shared.
  const int64_t each = std::max<int64_t>(count / (threads * kRangesPerThread), 1);
  std::atomic<int64_t> next = 0;
  ParallelFor(threads, 1, [&](size_t, size_t) {
    for (int64_t begin = next.fetch_add(each); begin < count; begin = next.fetch_add(each)) {
      body(begin, std::min(begin + each, count));
    }
  });
}

}  // namespace grapnel::kernels
