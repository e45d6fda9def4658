// Batch and local response normalization, softmax and cross entropy.
#include <numeric>

#include "families.h"
#include "fusion.h"
#include "simd/simd.h"
#include "window.h"

namespace grapnel::kernels {
namespace {

using PerChannel = Array<const double>;

// The sum over all pixels of `term(index, channel)`, times `factor`.
template <typename Term>
Array<double> ChannelSums(Tensor x, double factor, Term term) {
  const Array<double> sums = Cleared<double>(x.dims().last(1));
  for (int64_t first = 0; first < x.elements(); first += sums.size) {
    for (int64_t i = 0; i < sums.size; ++i) sums[i] += term(first + i, i);
  }
  for (double& sum : sums) sum *= factor;
  return sums;
}

double PixelsOf(Tensor x) { return static_cast<double>(Count(x.dims().first(x.rank() - 1))); }

Layout BatchNormLayout(EvalCall call) {
  const int rank = call.input(0).rank();
  Expect(rank == 4 || rank == 5);
  return {call, rank};
}

// Sets the statistics that a training step reports, and returns those of the batch.
std::pair<Tensor, Tensor> Train(EvalCall call, Tensor input) {
  const Array<const double> x = Load<double>(input);
  const double count = PixelsOf(input);
  const auto mean = ChannelSums(input, 1 / count, [&](int64_t i, int64_t) { return x[i]; });
  const auto variance = ChannelSums(input, 1 / count, [&](int64_t i, int64_t channel) {
    return (x[i] - mean[channel]) * (x[i] - mean[channel]);
  });
  const double weight = call.attr("exponential_avg_factor").real();
  const auto report = [&](size_t port, const Array<double>& batch, double correction) {
    const Array<double> running = New<double>({batch.size});
    for (int64_t i = 0; i < batch.size; ++i) running[i] = weight * correction * batch[i];
    if (weight != 1) {
      const PerChannel old = LoadShaped<double>(call.input(port + 2), {batch.size});
      for (int64_t i = 0; i < batch.size; ++i) running[i] += (1 - weight) * old[i];
    }
    Give(call, port, running);
  };
  report(1, mean, 1);
  report(2, variance, count / std::max(count - 1, 1.0));
  return {mean.tensor, variance.tensor};
}

void FusedBatchNorm(EvalCall call) {
  const Layout layout = BatchNormLayout(call);
  const Tensor x = layout.Read(call.input(0));
  Tensor mean = call.input(3);
  Tensor variance = call.input(4);
  if (call.attr("is_training").boolean()) {
    std::tie(mean, variance) = Train(call, x);
  } else {
    Give(call, 1, mean);
    Give(call, 2, variance);
  }
  Tensor y =
      Normalize(x, call.input(1), call.input(2), mean, variance, call.attr("epsilon").real());
  Expect(call.input_count() == 5);
  const std::string_view activation = call.attr("activation_mode").string();
  if (!activation.empty() && activation != "Identity") y = Activate(activation, y);
  Give(call, 0, layout.Write(y));
  Give(call, 3, mean);
  Give(call, 4, variance);
  if (call.output_count() > 5) Give(call, 5, Tensor::Scalar(0.0F));
}

void BatchNormWithGlobalNormalization(EvalCall call) {
  Expect(call.input(0).rank() == 4);
  const Tensor scale = call.attr("scale_after_normalization").boolean()
                           ? call.input(4)
                           : Need(Filled(Tensor::Scalar(1.0), call.input(4).dims()));
  Give(call, 0,
       Normalize(call.input(0), scale, call.input(3), call.input(1), call.input(2),
                 call.attr("variance_epsilon").real()));
}

void FusedBatchNormGrad(EvalCall call) {
  const Layout layout = BatchNormLayout(call);
  const Array<const double> dy = Load<double>(layout.Read(call.input(0)));
  const Array<const double> x = LoadShaped<double>(layout.Read(call.input(1)), dy.dims());
  const int64_t channels = x.dim(-1);
  const PerChannel scale = LoadShaped<double>(call.input(2), {channels});
  const PerChannel mean = LoadShaped<double>(call.input(3), {channels});
  const PerChannel variance = LoadShaped<double>(call.input(4), {channels});
  const Array<double> inverse = New<double>({channels});
  const double epsilon = call.attr("epsilon").real();
  for (int64_t i = 0; i < channels; ++i) inverse[i] = 1 / std::sqrt(variance[i] + epsilon);
  const auto standard = [&](int64_t i, int64_t c) { return (x[i] - mean[c]) * inverse[c]; };

  const auto of_offset = ChannelSums(x.tensor, 1, [&](int64_t i, int64_t) { return dy[i]; });
  const auto of_scale =
      ChannelSums(x.tensor, 1, [&](int64_t i, int64_t c) { return dy[i] * standard(i, c); });
  const bool is_training = call.attr("is_training").boolean();
  const double count = PixelsOf(x.tensor);
  const Array<double> dx = New<double>(x.dims());
  for (int64_t i = 0; i < dx.size; ++i) {
    const int64_t c = i % channels;
    const double shared = is_training ? (of_offset[c] + standard(i, c) * of_scale[c]) / count : 0;
    dx[i] = scale[c] * inverse[c] * (dy[i] - shared);
  }
  Give(call, 0, layout.Write(dx.tensor));
  Give(call, 1, of_scale);
  Give(call, 2, of_offset);
  for (const size_t port : {3, 4}) Give(call, port, New<float>({0}));
}

void BiasAddGrad(EvalCall call) {
  const auto dy = Load<double>(Layout(call, call.input(0).rank()).Read(call.input(0)));
  Give(call, 0, ChannelSums(dy.tensor, 1, [&](int64_t i, int64_t) { return dy[i]; }));
}

void LocalResponseNormalization(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0), 4);
  const int64_t channels = x.dim(3);
  const int64_t radius = std::min(Count({call.attr("depth_radius").integer()}), channels);
  const float bias = call.attr("bias").real();
  const float alpha = call.attr("alpha").real();
  const float beta = call.attr("beta").real();
  const Array<float> y = New<float>(x.dims());
  InParallel(x.size, Work({x.size, radius + 1, kElementSteps}), [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      const int64_t last = i + std::min(radius, channels - 1 - i % channels);
      float sum = 0;
      for (int64_t j = i - std::min(radius, i % channels); j <= last; ++j) sum += x[j] * x[j];
      y[i] = x[i] * std::pow(bias + alpha * sum, -beta);
    }
  });
  Give(call, 0, y);
}

template <typename T>
Array<T> SoftmaxOf(Tensor logits, bool is_log) {
  const Array<const T> all = Load<T>(logits);
  Expect(all.rank() >= 1);
  const Array<T> out = New<T>(all.dims());
  const int64_t length = all.dim(-1);
  const int64_t rows = length > 0 ? all.size / length : 0;
  InParallel(rows, all.size * kElementSteps * 4, [&, length](int64_t row, int64_t end) {
    for (; row < end; ++row) {
      const T* __restrict x = &all[row * length];
      T* __restrict y = &out[row * length];
      const T largest = *std::max_element(x, x + length);
      for (int64_t i = 0; i < length; ++i) y[i] = x[i] - largest;
      if constexpr (std::same_as<T, float>) {
        simd::Exp(length, y, y);
      } else {
        for (int64_t i = 0; i < length; ++i) y[i] = std::exp(y[i]);
      }
      const double sum = std::reduce(y, y + length, 0.0);
      const auto by = static_cast<T>(is_log ? std::log(sum) : 1 / sum);
      for (int64_t i = 0; i < length; ++i) y[i] = is_log ? x[i] - largest - by : y[i] * by;
    }
  });
  return out;
}

void Softmax(EvalCall call) {
  WithFloat(call.input_type(0), [&]<typename T>(T) {
    Give(call, 0, SoftmaxOf<T>(call.input(0), call.op() == "LogSoftmax"));
  });
}

void SoftmaxCrossEntropy(EvalCall call) {
  const Dims dims = Need(BroadcastDims(call.input(0).dims(), call.input(1).dims()));
  const Array<const double> labels = Load<double>(Broadcast(call.input(1), dims), 2);
  const Array<double> logs = SoftmaxOf<double>(Broadcast(call.input(0), dims), true);
  const Array<double> loss = Cleared<double>({dims[0]});
  for (int64_t i = 0; i < logs.size; ++i) {
    loss[i / dims[1]] -= labels[i] * logs[i];
    logs[i] = std::exp(logs[i]) - labels[i];
  }
  Give(call, 0, loss);
  Give(call, 1, logs);
}

void SparseSoftmaxCrossEntropy(EvalCall call) {
  const Array<double> logs = SoftmaxOf<double>(call.input(0), true);
  Expect(logs.rank() == 2 && logs.dim(1) > 0);
  const Indices labels = LoadIndices(call.input(1), logs.dim(1), 1);
  Expect(labels.size == logs.dim(0));
  const Array<double> loss = New<double>({labels.size});
  for (int64_t i = 0; i < logs.size; ++i) {
    const int64_t row = i / logs.dim(1);
    const bool is_label = labels[row] == i % logs.dim(1);
    if (is_label) loss[row] = -logs[i];
    logs[i] = std::exp(logs[i]) - is_label;
  }
  Give(call, 0, loss);
  Give(call, 1, logs);
}

constexpr EvalRule kNormalizationRules[] = {
    {"BatchNormWithGlobalNormalization", Checked<BatchNormWithGlobalNormalization>},
    {"BiasAddGrad", Checked<BiasAddGrad>},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", Checked<FusedBatchNorm>},
    {"FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", Checked<FusedBatchNormGrad>},
    {"LRN", Checked<LocalResponseNormalization>},
    {"LogSoftmax Softmax", Checked<Softmax>},
    {"SoftmaxCrossEntropyWithLogits", Checked<SoftmaxCrossEntropy>},
    {"SparseSoftmaxCrossEntropyWithLogits", Checked<SparseSoftmaxCrossEntropy>},
};

}  // namespace

Tensor Normalize(Tensor x, Tensor scale, Tensor offset, Tensor mean, Tensor variance,
                 float epsilon) {
  return WithFloat(x.type(), [&]<typename T>(T) {
    const Array<const T> in = Load<T>(x);
    const int64_t channels = in.dim(-1);
    const T* const scales = LoadShaped<T>(scale, {channels}).data;
    const T* const offsets = LoadShaped<T>(offset, {channels}).data;
    const T* const means = LoadShaped<T>(mean, {channels}).data;
    const T* const variances = LoadShaped<T>(variance, {channels}).data;
    T* const factors = New<T>({channels}).data;
    for (int64_t i = 0; i < channels; ++i) {
      factors[i] = scales[i] / std::sqrt(variances[i] + epsilon);
    }
    const Array<T> out = New<T>(in.dims());
    const int64_t pixels = channels > 0 ? in.size / channels : 0;
    InParallel(pixels, in.size * kElementSteps, [=](int64_t pixel, int64_t end) {
      for (; pixel < end; ++pixel) {
        const T* __restrict from = &in[pixel * channels];
        T* __restrict to = &out[pixel * channels];
        for (int64_t i = 0; i < channels; ++i)
          to[i] = (from[i] - means[i]) * factors[i] + offsets[i];
      }
    });
    return out.tensor;
  });
}

constinit const Evaluators kNormalization = {
    "run_normalization", "Normalization, softmax and cross entropy.", kNormalizationRules};

}  // namespace grapnel::kernels
