#include "tests/op_graphs/draft.h"

#include <charconv>
#include <cmath>

#include "host/interpreter/numbers.h"
#include "host/values/literal.h"
#include "tests/fuzz/harness.h"

namespace grapnel::host::op_graphs {
namespace {

constexpr DType kEveryType[] = {GRAPNEL_DT_FLOAT,    GRAPNEL_DT_DOUBLE,    GRAPNEL_DT_HALF,
                                GRAPNEL_DT_BFLOAT16, GRAPNEL_DT_INT8,      GRAPNEL_DT_INT16,
                                GRAPNEL_DT_INT32,    GRAPNEL_DT_INT64,     GRAPNEL_DT_UINT8,
                                GRAPNEL_DT_UINT16,   GRAPNEL_DT_UINT32,    GRAPNEL_DT_UINT64,
                                GRAPNEL_DT_BOOL,     GRAPNEL_DT_COMPLEX64, GRAPNEL_DT_COMPLEX128,
                                GRAPNEL_DT_STRING,   GRAPNEL_DT_QINT8,     GRAPNEL_DT_QUINT8,
                                GRAPNEL_DT_QINT16,   GRAPNEL_DT_QUINT16,   GRAPNEL_DT_QINT32};

std::string Spelt(DType type, double number) {
  if (const std::optional<FloatFormat> format = FloatFormatOf(type)) {
    char text[32];
    const std::string real(text, std::to_chars(text, std::end(text), number).ptr);
    return format->parts == 1 ? real : Concat(real, ", ", number == 0 || number == 1 ? 0 : 0.5);
  }
  const int64_t whole = std::isfinite(number) ? std::llround(number) : 0;
  if (type == GRAPNEL_DT_STRING) return Concat("\"", whole, "\"");
  if (type == GRAPNEL_DT_BOOL) return whole % 2 != 0 ? "true" : "false";
  return FormatElementAt(*ScalarOf(type, whole), 0);
}

}  // namespace

AttrPtr Parsed(const std::string& literal, bool as_float) {
  Scanner in(literal);
  AttrPtr value = ParseLiteral(in, as_float);
  fuzz::Require(in.status(), literal);
  return value;
}

bool IsTame(const Tensor& tensor) {
  const std::optional<FloatFormat> format = FloatFormatOf(tensor.dtype);
  if (!format) return true;
  std::vector<double> numbers(tensor.elements * format->parts);
  ReadFloats(tensor, 0, numbers);
  const double most = tensor.dtype == GRAPNEL_DT_HALF ? 3e4 : 1e9;
  return std::ranges::all_of(numbers, [&](double number) { return std::abs(number) < most; });
}

Draft::Draft(uint64_t seed) : random_(Random(seed).Bits()), is_whole_(Chance(20)) {
  made.seed = seed;
  usual_type = Chance(60)   ? GRAPNEL_DT_FLOAT
               : Chance(50) ? OneOf<DType>({GRAPNEL_DT_HALF, GRAPNEL_DT_DOUBLE, GRAPNEL_DT_INT32})
                            : AnyOf(kEveryType);
  if (Chance(5)) marks = {"", "_xla_compile_id: \"a\"", "_xla_compile_id: \"b\""};
  if (Chance(5)) marks = {"", "_XlaScope: \"a\"", "_XlaCompile: true, _XlaScope: \"b\""};
}

DType Draft::AnyType() { return Chance(75) ? usual_type : AnyOf(kEveryType); }

Dims Draft::AnyShape() {
  Dims dims(Chance(60) ? OneOf({2, 4, 4}) : Between(0, kMostAxes));
  for (int64_t& size : dims) {
    size = dims.size() > 4 ? Between(1, 2) : OneOf({1, 2, 2, 3, 4, 4});
    if (Chance(1)) size = 0;
  }
  return dims;
}

std::string Draft::Literal(DType type, std::span<const int64_t> dims,
                           std::span<const double> numbers) {
  std::string text = Concat(DTypeName(type), FormatDims(dims), "[");
  const int64_t count = std::min(std::ssize(numbers), ElementCount(dims).value_or(0));
  for (int64_t i = 0; i < count; ++i)
    text.append(i == 0 ? "" : ", ").append(Spelt(type, numbers[i]));
  return text + "]";
}

std::string Draft::AnyLiteral(DType type, std::span<const int64_t> dims, bool is_positive) {
  std::vector<double> numbers(ElementCount(dims).value_or(0));
  const bool is_whole = !FloatFormatOf(type) || (is_whole_ && Chance(75));
  const bool has_specials = !is_positive && Chance(6);
  const double offset = is_whole_ && Chance(25) ? OneOf({200.0, 3e3, 3e5, 3e5}) : 0;
  for (double& number : numbers) {
    number =
        is_whole ? static_cast<double>(Between(-3, 6)) : std::round(2e3 * random_.Signed()) / 1e3;
    number = offset + (is_positive ? std::abs(number) + 1 : number);
    if (has_specials && Chance(30))
      number = OneOf<double>({NAN, INFINITY, -INFINITY, -0.0, 0, 6, 127, -128, 70000});
  }
  return Literal(type, dims, numbers);
}

std::string Draft::Add(std::string_view definition) {
  std::string name = NewName();
  made.lines.push_back({name, Concat(name, " = ", definition, "\n")});
  return name;
}

Operand Draft::Constant(const std::string& literal) {
  return {Add(Concat("Const() {value: ", literal, "}")), Parsed(literal)->tensor()};
}

Operand Draft::Input(DType type, std::span<const int64_t> dims) {
  const std::string literal = AnyLiteral(type, dims);
  if (is_nested) return Constant(literal);
  Dims declared(dims.begin(), dims.end());
  const bool is_open = Chance(30);
  for (int64_t& size : declared) size = is_open && Chance(40) ? -1 : size;
  const int32_t rank = is_open && Chance(10) ? -1 : static_cast<int32_t>(declared.size());
  made.feeds.push_back({Add(Concat("Placeholder() {dtype: ", DTypeName(type),
                                   ", shape: ", FormatShape({declared.data(), rank}), "}")),
                        Parsed(literal)->tensor()});
  return made.feeds.back();
}

void Draft::Offer(const Operand& operand) {
  pool.push_back(operand);
  if (!is_nested) made.cuts.push_back(operand);
}

}  // namespace grapnel::host::op_graphs
