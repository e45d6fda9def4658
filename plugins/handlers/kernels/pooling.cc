// Pools and their gradients. Padding takes no part in a maximum or a mean.
#include <atomic>

#include "families.h"
#include "window.h"

namespace grapnel::kernels {
namespace {

Layout PoolLayout(EvalCall call) {
  const bool is_3d = match::IsOneOf(call.op(), "AvgPool3D AvgPool3DGrad MaxPool3D MaxPool3DGrad");
  return {call, is_3d ? 5 : 4};
}

// The sizes and strides are attributes, or else the last two inputs.
Window PoolWindow(EvalCall call, const Layout& layout, const Dims& input) {
  const auto spatial = [&](const char* name, size_t from_end) {
    if (const Attr list = call.attr(name)) return layout.Spatial(list.ints());
    return layout.Spatial(LoadSizes(call.input(call.input_count() - from_end)));
  };
  const Dims sizes = spatial("ksize", 2);
  Window window(call, layout, input, sizes, spatial("strides", 1), Dims(sizes.size(), 1));
  Work({window.pixels(), window.taps(), std::max<int64_t>(input.back(), 1), kElementSteps});
  return window;
}

// The pixels under the window, without the padding.
void Covered(const Window& window, int64_t pixel, Dims& sources) {
  sources.resize(window.taps());
  window.Sources(pixel, sources.data());
  std::erase(sources, kOutside);
}

template <bool kIsMean, typename T>
Tensor Pooled(const Window& window, const Array<const T>& x) {
  const int64_t channels = x.dim(-1);
  const Array<T> out = New<T>(window.Result(channels));
  std::atomic<bool> is_defined = true;
  const int64_t steps = out.size * window.taps() * kElementSteps / 4;
  InParallel(window.pixels(), steps, [&, channels](int64_t pixel, int64_t end) {
    for (Dims sources; pixel < end; ++pixel) {
      Covered(window, pixel, sources);
      if (sources.empty()) return is_defined.store(false);
      T* __restrict y = out.data + pixel * channels;
      std::copy_n(x.data + sources[0] * channels, channels, y);
      for (const int64_t source : std::span(sources).subspan(1)) {
        const T* __restrict next = x.data + source * channels;
        for (int64_t i = 0; i < channels; ++i) {
          y[i] = kIsMean ? y[i] + next[i] : kLarger(next[i], y[i]);
        }
      }
      for (int64_t i = 0; kIsMean && i < channels; ++i) y[i] /= static_cast<T>(sources.size());
    }
  });
  Expect(is_defined);
  return out.tensor;
}

template <bool kIsMean>
void Pool(EvalCall call) {
  const Layout layout = PoolLayout(call);
  const Tensor x = layout.Read(call.input(0));
  const Window window = PoolWindow(call, layout, DimsOf(x));
  const auto pool = [&]<typename T>(T) { return Pooled<kIsMean>(window, Load<T>(x)); };
  if constexpr (kIsMean) {
    Give(call, 0, layout.Write(WithFloat(x.type(), pool)));
  } else {
    Give(call, 0, layout.Write(WithNumber(x.type(), pool)));
  }
}

// The index in `x` of the first largest element of each window and channel.
Array<int64_t> Winners(const Window& window, const Array<const double>& x) {
  const int64_t channels = x.dim(-1);
  const Array<int64_t> winners = New<int64_t>(window.Result(channels));
  Dims sources;
  for (int64_t i = 0; i < winners.size; ++i) {
    if (i % channels == 0) Covered(window, i / channels, sources);
    Expect(!sources.empty());
    int64_t& best = winners[i] = sources[0] * channels + i % channels;
    for (const int64_t source : sources) {
      const int64_t index = source * channels + i % channels;
      if (x[index] > x[best]) best = index;
    }
  }
  return winners;
}

void MaxPoolWithArgmax(EvalCall call) {
  Pool<false>(call);
  const Array<const double> x = Load<double>(call.input(0));
  const Array<int64_t> winners = Winners(PoolWindow(call, PoolLayout(call), x.dims()), x);
  if (!call.attr("include_batch_in_index").boolean()) {
    for (int64_t& index : winners) index %= x.size / x.dim(0);
  }
  Give(call, 1, winners);
}

void MaxPoolGrad(EvalCall call) {
  const Layout layout = PoolLayout(call);
  const Array<const double> x = Load<double>(layout.Read(call.input(0)));
  const Array<int64_t> winners = Winners(PoolWindow(call, layout, x.dims()), x);
  const Array<const double> dy = LoadShaped<double>(layout.Read(call.input(2)), winners.dims());
  Expect(DimsOf(call.input(1)) == DimsOf(call.input(2)));
  const Array<double> dx = Cleared<double>(x.dims());
  for (int64_t i = 0; i < dy.size; ++i) dx[winners[i]] += dy[i];
  Give(call, 0, layout.Write(dx.tensor));
}

void AvgPoolGrad(EvalCall call) {
  const Layout layout = PoolLayout(call);
  const Array<double> dx = Cleared<double>(layout.Read(LoadSizes(call.input(0))));
  const Window window = PoolWindow(call, layout, dx.dims());
  const int64_t channels = dx.dim(-1);
  const auto dy = LoadShaped<double>(layout.Read(call.input(1)), window.Result(channels));
  Dims sources;
  for (int64_t first = 0; first < dy.size; first += channels) {
    Covered(window, first / channels, sources);
    const double share = 1.0 / static_cast<double>(sources.size());
    for (const int64_t source : sources) {
      for (int64_t i = 0; i < channels; ++i) dx[source * channels + i] += dy[first + i] * share;
    }
  }
  Give(call, 0, layout.Write(dx.tensor));
}

constexpr EvalRule kPoolingRules[] = {
    {"AvgPool AvgPool3D", Checked<Pool<true>>},
    {"AvgPoolGrad AvgPool3DGrad", Checked<AvgPoolGrad>},
    {"MaxPool MaxPoolV2 MaxPool3D", Checked<Pool<false>>},
    {"MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", Checked<MaxPoolGrad>},
    {"MaxPoolWithArgmax", Checked<MaxPoolWithArgmax>},
};

}  // namespace

constinit const Evaluators kPooling = {"run_pooling", "Pools and their gradients.", kPoolingRules};

}  // namespace grapnel::kernels
