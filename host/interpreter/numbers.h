// The elements of tensors of any numeric type, as doubles. A complex element is two numbers.
#ifndef GRAPNEL_HOST_INTERPRETER_NUMBERS_H_
#define GRAPNEL_HOST_INTERPRETER_NUMBERS_H_

#include "host/values/tensor.h"

namespace grapnel::host {

struct FloatFormat {
  // The gap between 1 and the next number.
  double epsilon;
  // The least normal number.
  double least;
  int parts;
};

// Nothing for a type that is neither floating nor complex.
std::optional<FloatFormat> FloatFormatOf(DType type);

// Numbers `first` and onwards of a floating or complex tensor, as many as fill `out`.
void ReadFloats(const Tensor& tensor, int64_t first, std::span<double> out);
// The same into a tensor that was just allocated, rounded to its type.
void WriteFloats(std::span<const double> numbers, int64_t first, const Tensor& tensor);

// A tensor of an integer type or of bool, from values that are cut to its width.
TensorPtr FromIntegers(DType type, std::span<const int64_t> dims, std::span<const int64_t> values);
inline TensorPtr ScalarOf(DType type, int64_t value) { return FromIntegers(type, {}, {&value, 1}); }
// Null for a type that has no zero.
TensorPtr ZerosOf(DType type, std::span<const int64_t> dims);

// The length of all its strings, repeated ones too, or a number past every limit. 0 if it has none.
int64_t TextBytes(const Tensor& tensor);

// "0.5", "true" or a string in quotes.
std::string FormatElementAt(const Tensor& tensor, int64_t index);
// "<2,3>".
std::string FormatDims(std::span<const int64_t> dims);
// "[1,0]", or nothing for a scalar.
std::string FormatIndex(std::span<const int64_t> dims, int64_t index);

}  // namespace grapnel::host

#endif  // GRAPNEL_HOST_INTERPRETER_NUMBERS_H_
