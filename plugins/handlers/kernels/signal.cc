// Complex numbers, Fourier transforms and the features of audio. All are computed in double.
#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

#include "families.h"
#include "rearranging.h"

namespace grapnel::kernels {
namespace {

using Complex = std::complex<double>;

// The transform holds several buffers of this length.
constexpr int64_t kLongestTransform = 1 << 24;

DType PartOf(DType type) { return type == DType::kComplex64 ? DType::kFloat : DType::kDouble; }

Array<Complex> NewComplex(List<int64_t> dims) {
  const auto [tensor, bytes] = Allocate(DType::kComplex128, dims, true);
  return {tensor, reinterpret_cast<Complex*>(bytes.data()), tensor.elements()};
}

// A copy. Takes real numbers too.
Array<Complex> LoadComplex(Tensor x) {
  const Array<Complex> out = NewComplex(x.dims());
  const bool has_pairs = IsComplex(x.type());
  const auto parts = Load<double>(has_pairs ? Reinterpreted(x, PartOf(x.type())) : x);
  for (int64_t i = 0; i < out.size; ++i) {
    out[i] = has_pairs ? Complex(parts[2 * i], parts[2 * i + 1]) : parts[i];
  }
  return out;
}

// A real output takes the real parts.
void GiveComplex(EvalCall call, const Array<Complex>& z) {
  const DType type = call.output_type();
  if (IsComplex(type)) {
    const Tensor parts = Converted(Reinterpreted(z.tensor, DType::kDouble), PartOf(type));
    return Give(call, 0, Reinterpreted(parts, type));
  }
  const Array<double> real = New<double>(z.dims());
  for (int64_t i = 0; i < z.size; ++i) real[i] = z[i].real();
  Give(call, 0, real);
}

// An op of one operand ignores the second.
struct ComplexFunction {
  std::string_view op;
  Complex (*function)(Complex, Complex);
};
constexpr ComplexFunction kComplexFunctions[] = {
    {"Add", [](Complex x, Complex y) { return x + y; }},
    {"AddV2", [](Complex x, Complex y) { return x + y; }},
    {"Angle", [](Complex x, Complex) { return Complex(std::arg(x)); }},
    {"Cast", [](Complex x, Complex) { return x; }},
    {"Complex", [](Complex x, Complex y) { return Complex(x.real(), y.real()); }},
    {"ComplexAbs", [](Complex x, Complex) { return Complex(std::abs(x)); }},
    {"Conj", [](Complex x, Complex) { return std::conj(x); }},
    {"Exp", [](Complex x, Complex) { return std::exp(x); }},
    {"Imag", [](Complex x, Complex) { return Complex(x.imag()); }},
    {"Mul", [](Complex x, Complex y) { return x * y; }},
    {"Neg", [](Complex x, Complex) { return -x; }},
    {"Real", [](Complex x, Complex) { return x; }},
    {"RealDiv", [](Complex x, Complex y) { return x / y; }},
    {"Reciprocal", [](Complex x, Complex) { return 1.0 / x; }},
    {"Sqrt", [](Complex x, Complex) { return std::sqrt(x); }},
    {"Square", [](Complex x, Complex) { return x * x; }},
    {"SquaredDifference", [](Complex x, Complex y) { return Complex(std::norm(x - y)); }},
    {"Sub", [](Complex x, Complex y) { return x - y; }},
};

void MapComplex(EvalCall call) {
  const auto function =
      std::ranges::find(kComplexFunctions, call.op(), &ComplexFunction::op)->function;
  const Tensor last = call.input(call.input_count() - 1);
  const Dims dims = Need(BroadcastDims(call.input(0).dims(), last.dims()));
  const Array<Complex> x = LoadComplex(Broadcast(call.input(0), dims));
  const Array<Complex> y = call.input_count() > 1 ? LoadComplex(Broadcast(last, dims)) : x;
  for (int64_t i = 0; i < x.size; ++i) x[i] = function(x[i], y[i]);
  GiveComplex(call, x);
}

bool ComplexArithmetic(EvalCall call) {
  return (IsComplex(call.input_type(0)) || IsComplex(call.output_type())) &&
         Checked<MapComplex>(call);
}

void ConjugateTranspose(EvalCall call) {
  const Tensor moved = Need(Evaluate("Transpose", {call.input(0), call.input(1)}));
  if (!IsComplex(moved.type())) return Give(call, 0, moved);
  const Array<Complex> z = LoadComplex(moved);
  for (Complex& value : z) value = std::conj(value);
  GiveComplex(call, z);
}

// What is known of each line of a transform, and what is wanted.
enum class Spectrum { kWhole, kHalfWanted, kHalfGiven };

// Transforms the lines along `axis`, which are first cut or filled with zeros to `length`.
Array<Complex> Transform(const Array<Complex>& x, int axis, int64_t length, bool is_inverse,
                         Spectrum spectrum) {
  Expect(length > 0 && length <= kLongestTransform);
  Dims dims = x.dims();
  const int64_t half = length / 2 + 1;
  const int64_t wanted = spectrum == Spectrum::kHalfWanted ? half : length;
  const int64_t given = std::exchange(dims[axis], wanted);
  const int64_t used = std::min(given, spectrum == Spectrum::kHalfGiven ? half : length);
  const Array<Complex> y = NewComplex(dims);
  // The time grows with the largest prime factor.
  int64_t prime = length;
  for (int64_t factor = 2; factor * factor <= prime;)
    prime % factor == 0 ? prime /= factor : ++factor;
  Work({y.size, prime + 32, kElementSteps * 2});

  const int64_t inner = Count(std::span(dims).subspan(axis + 1));
  Eigen::FFT<double> fft;
  std::vector<Complex> line(length);
  std::vector<Complex> result(length);
  for (int64_t i = 0; i < y.size / wanted; ++i) {
    std::ranges::fill(line, 0);
    for (int64_t k = 0; k < used; ++k) {
      const Complex value = x[(i / inner * given + k) * inner + i % inner];
      if (spectrum == Spectrum::kHalfGiven) line[(length - k) % length] = std::conj(value);
      line[k] = value;
    }
    if (length == 1) {
      result = line;
    } else if (is_inverse) {
      fft.inv(result.data(), line.data(), length);
    } else {
      fft.fwd(result.data(), line.data(), length);
    }
    for (int64_t k = 0; k < wanted; ++k)
      y[(i / inner * wanted + k) * inner + i % inner] = result[k];
  }
  return y;
}

template <int kAxes, bool kIsInverse>
void Fourier(EvalCall call) {
  Array<Complex> z = LoadComplex(call.input(0));
  const bool is_real = call.input_count() > 1;
  const int first = z.rank() - kAxes;
  Expect(first >= 0);
  const Dims dims = z.dims();
  const Dims lengths = is_real ? LoadSizes(call.input(1)) : Dims(dims.begin() + first, dims.end());
  Expect(lengths.size() == kAxes);
  // The halved axis is the last, and must be transformed while it is real.
  for (int step = 0; step < kAxes; ++step) {
    const int i = kIsInverse ? step : kAxes - 1 - step;
    const Spectrum halved = kIsInverse ? Spectrum::kHalfGiven : Spectrum::kHalfWanted;
    const Spectrum spectrum = is_real && i == kAxes - 1 ? halved : Spectrum::kWhole;
    Expect(dims[first + i] >= (spectrum == Spectrum::kHalfGiven ? lengths[i] / 2 + 1 : lengths[i]));
    z = Transform(z, first + i, lengths[i], kIsInverse, spectrum);
  }
  GiveComplex(call, z);
}

// Frames under a periodic Hann window, each filled with zeros to a power of two.
void AudioSpectrogram(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0), 2);
  const int64_t size = Count({call.attr("window_size").integer()});
  const int64_t stride = Count({call.attr("stride").integer()});
  Expect(size >= 2 && stride >= 1);
  const int64_t count = x.dim(0) < size ? 0 : (x.dim(0) - size) / stride + 1;
  const Array<Complex> frames = NewComplex({x.dim(1), count, size});
  for (int64_t i = 0; i < frames.size; ++i) {
    const double phase = static_cast<double>(i % size) / static_cast<double>(size);
    const float sample = x[(i / size % count * stride + i % size) * x.dim(1) + i / size / count];
    frames[i] = sample * (0.5 - 0.5 * std::cos(2 * std::numbers::pi * phase));
  }
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const Array<Complex> spectrum = Transform(frames, 2, length, false, Spectrum::kHalfWanted);
  const bool is_squared = call.attr("magnitude_squared").boolean();
  for (Complex& value : spectrum) value = is_squared ? std::norm(value) : std::abs(value);
  GiveComplex(call, spectrum);
}

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

// Triangular filters at equal distances in mel, the logarithm, and a cosine transform.
void Mfcc(EvalCall call) {
  const Array<const float> x = Load<float>(call.input(0), 3);
  const double low = call.attr("lower_frequency_limit").real();
  const double high = call.attr("upper_frequency_limit").real();
  const int64_t bands = call.attr("filterbank_channel_count").integer();
  const int64_t wanted = call.attr("dct_coefficient_count").integer();
  const int64_t bins = x.dim(2);
  const auto rate = LoadScalar<double>(call.input(1));
  Expect(bins >= 2 && rate > 0 && low >= 0 && high > low && wanted > 0 && wanted <= bands);
  const double bin_width = rate / 2 / static_cast<double>(bins - 1);
  Expect(high / bin_width < static_cast<double>(bins));
  const auto first = static_cast<int64_t>(1.5 + low / bin_width);
  const auto last = static_cast<int64_t>(high / bin_width);
  // One more on each side, for the outer halves of the first and last triangle.
  const Array<double> energies = New<double>({Count({bands}) + 2});
  const double spacing = (Mel(high) - Mel(low)) / static_cast<double>(bands + 1);
  const Array<double> out = Cleared<double>({x.dim(0), x.dim(1), wanted});
  Work({out.size, bands, kElementSteps * 16});
  const double angle = std::numbers::pi / static_cast<double>(bands);
  for (int64_t frame = 0; frame * wanted < out.size; ++frame) {
    std::ranges::fill(energies, 0);
    for (int64_t bin = first; bin <= last; ++bin) {
      const double place = (Mel(static_cast<double>(bin) * bin_width) - Mel(low)) / spacing;
      const int64_t band = std::clamp<int64_t>(std::llround(std::floor(place)), 0, bands);
      const double share = place - static_cast<double>(band);
      const double amplitude = std::sqrt(double{x[frame * bins + bin]});
      energies[band] += amplitude * (1 - share);
      energies[band + 1] += amplitude * share;
    }
    for (int64_t band = 0; band < bands; ++band) {
      const double level =
          std::log(std::max(energies[band + 1], 1e-12)) * std::sqrt(2 / static_cast<double>(bands));
      for (int64_t i = 0; i < wanted; ++i) {
        out[frame * wanted + i] +=
            level * std::cos(angle * static_cast<double>(i * (2 * band + 1)) / 2);
      }
    }
  }
  Give(call, 0, out);
}

constexpr EvalRule kSignalRules[] = {
    {"Add AddV2 Angle Cast Complex ComplexAbs Conj Exp Imag Mul Neg Real RealDiv Reciprocal "
     "Sqrt Square SquaredDifference Sub",
     ComplexArithmetic},
    {"AudioSpectrogram", Checked<AudioSpectrogram>},
    {"ConjugateTranspose", Checked<ConjugateTranspose>},
    {"FFT RFFT", Checked<Fourier<1, false>>},
    {"FFT2D RFFT2D", Checked<Fourier<2, false>>},
    {"IFFT IRFFT", Checked<Fourier<1, true>>},
    {"IFFT2D IRFFT2D", Checked<Fourier<2, true>>},
    {"Mfcc", Checked<Mfcc>},
};

}  // namespace

constinit const Evaluators kSignal = {
    "run_signal", "Complex numbers, Fourier transforms and the features of audio.", kSignalRules};

}  // namespace grapnel::kernels
