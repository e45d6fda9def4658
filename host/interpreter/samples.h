// Seeded tensors to try a graph on. They are the same on every machine.
#ifndef GRAPNEL_HOST_INTERPRETER_SAMPLES_H_
#define GRAPNEL_HOST_INTERPRETER_SAMPLES_H_

#include "host/values/tensor.h"

namespace grapnel::host {

// SplitMix64. The standard library's distributions differ between its makers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Bits() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }
  int64_t Below(int64_t end) { return static_cast<int64_t>((Bits() >> 32) * end >> 32); }
  // From -1 to 1.
  double Signed() { return static_cast<double>(static_cast<int64_t>(Bits())) * 0x1p-63; }

 private:
  uint64_t state_;
};

enum class Spread {
  // Floats from -1 to 1. Integers from 0 to the bound, which most uses of an index allow.
  kOrdinary,
  // Where roots and logarithms are defined, and nothing is zero.
  kPositive,
  // Floats up to 30, past the bends of activations. Integers of both signs.
  kLarge,
  // Floats up to 0.001, where an epsilon counts. Integers are 0.
  kSmall,
  // Few values, so that operands are often equal, zero, or halfway between integers.
  kTies,
  // With NaN, infinities, -0.0 and the limits of integers.
  kSpecial,
};

// Null for a type whose elements are neither numbers nor strings, or past `max_bytes`.
TensorPtr Sample(DType type, std::span<const int64_t> dims, Spread spread, int64_t integer_bound,
                 Random& random, int64_t max_bytes = kMaxMessageBytes);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_SAMPLES_H_
