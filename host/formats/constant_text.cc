#include "host/formats/constant_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "host/formats/meta_graph.h"
#include "host/values/literal.h"

namespace grapnel::host {
namespace {

struct ValueText {
  Dims dims;
  // As ParseElements reads them, each with a comma after it.
  std::string elements;
};

class NestedListReader {
 public:
  NestedListReader(std::string_view text, DType type) : in_(text), type_(type) {}

  // Nothing unless the lists at each depth are of one length, with elements only in the deepest.
  std::optional<ValueText> Read() {
    ReadItem(0);
    if (!in_.AtEnd() || !in_.ok() || rank_.value_or(value_.dims.size()) != value_.dims.size())
      return std::nullopt;
    return value_;
  }

 private:
  void ReadItem(size_t depth) {
    if (depth > kMaxRank || !in_.Accept("[")) return ReadElement(depth);
    int64_t size = 0;
    in_.List("]", [&] {
      ReadItem(depth + 1);
      ++size;
    });
    if (value_.dims.size() <= depth) value_.dims.resize(depth + 1, -1);
    const int64_t before = std::exchange(value_.dims[depth], size);
    if (before >= 0 && before != size) in_.Fail("the lists differ in length");
  }

  void ReadElement(size_t depth) {
    if (std::exchange(rank_, depth).value_or(depth) != depth) in_.Fail("the lists differ in depth");
    value_.elements += type_ == GRAPNEL_DT_STRING ? Quoted(in_.String())
                                                  : absl::AsciiStrToLower(ToAbsl(in_.Word()));
    const bool is_complex = type_ == GRAPNEL_DT_COMPLEX64 || type_ == GRAPNEL_DT_COMPLEX128;
    value_.elements += is_complex ? ",0," : ",";
  }

  Scanner in_;
  DType type_;
  ValueText value_;
  std::optional<size_t> rank_;
};

std::optional<ValueText> NumbersIn(std::string_view text, DType type) {
  // The outermost brackets may be left out.
  std::optional<ValueText> value = NestedListReader(Concat("[", text, "]"), type).Read();
  if (value && value->dims[0] == 1) value->dims.erase(value->dims.begin());
  return value;
}

// Text such as [CLS] is no list.
std::optional<ValueText> StringsIn(std::string_view text, const PartialShape& shape) {
  if (text.starts_with('[') && !(shape && shape->empty())) {
    std::optional<ValueText> list = NestedListReader(text, GRAPNEL_DT_STRING).Read();
    if (list || (shape && text.find_first_of(",\"") != std::string_view::npos)) return list;
  }
  return ValueText{{}, Quoted(text)};
}

PartialShape ShapeOfConstant(const Dims& written, const PartialShape& declared) {
  if (Refines(written, declared)) return written;
  if (written.size() > 1) return std::nullopt;
  Dims dims = *declared;
  const int64_t count = written.empty() ? 1 : written[0];
  if (auto* open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    *open = count / std::max<int64_t>(ElementCount(dims).value_or(1), 1);
  } else if (written.empty()) {
    return dims;
  }
  return ElementCount(dims) == count ? PartialShape(dims) : std::nullopt;
}

}  // namespace

TensorPtr ParseConstant(std::string_view text, DType type, const PartialShape& shape) {
  const std::optional<ValueText> written =
      type == GRAPNEL_DT_STRING ? StringsIn(text, shape) : NumbersIn(text, type);
  if (text.empty() || !written) return nullptr;
  const PartialShape dims = ShapeOfConstant(written->dims, shape);
  if (!dims) return nullptr;
  const std::string elements = written->elements + ']';
  Scanner in(elements);
  TensorPtr value = ParseElements(in, type, *dims);
  return in.ok() ? value : nullptr;
}

}  // namespace grapnel::host
